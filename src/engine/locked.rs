//! Taking the state lock, and all that letting go of it entails.

use std::mem;
use std::ops::{Deref, DerefMut};

use super::Engine;
use super::context::Callee;
use super::state::{Chore, State};
use super::stats::Endings;
use crate::base::contain::dispose;
use crate::base::error::TaskError;
use crate::base::sync::MutexGuard;
use crate::queue::Chunk;
use crate::task::entry::Entry;

/// The head of the queue, on loan to the workers.
///
/// They pop from here while submitters append under the state lock, so the two sides seldom share
/// a cache line. It is common to all workers, so none can hoard tasks. When it is empty they come
/// to the state lock, which makes "do not lend" the way to get their attention.
#[derive(Default)]
pub(super) struct Outlet {
    pub loan: Chunk<Entry>,
    /// Tasks that ended since the loan was made.
    pub endings: Endings,
    /// The change in `State::waking` since then.
    pub waking: isize,
}

/// The state lock, with the loan called in: the queue and the counters are whole and exact.
pub(super) struct Locked<'a> {
    engine: &'a Engine,
    state: Option<MutexGuard<'a, State>>,
}

impl<'a> Locked<'a> {
    pub fn new(engine: &'a Engine, mut state: MutexGuard<'a, State>) -> Self {
        if mem::take(&mut state.lent) {
            let mut outlet = engine.outlet.lock_brief();
            state.queue.take_back(&mut outlet.loan);
            state.stats.absorb(mem::take(&mut outlet.endings));
            state.waking = state.waking.wrapping_add_signed(mem::take(&mut outlet.waking));
        }
        Self { engine, state: Some(state) }
    }

    /// Reconciles, lends and unlocks. Adds what is left to do to `after`.
    pub fn unlock(&mut self, after: &mut Aftermath) {
        let Some(mut state) = self.state.take() else { return };
        let searcher = state.reconcile();
        #[cfg(debug_assertions)]
        state.check_invariants();
        if state.can_lend() {
            state.queue.lend(&mut self.engine.outlet.lock_brief().loan);
            state.lent = true;
        }
        take_all(&mut state.chores, &mut after.chores);
        take_all(&mut state.abandoned, &mut after.abandoned);
        drop(state);
        if let Some(parker) = searcher {
            parker.unpark();
        }
    }
}

#[inline]
fn take_all<T>(from: &mut Vec<T>, to: &mut Vec<T>) {
    if to.is_empty() && !from.is_empty() {
        mem::swap(from, to);
    } else if !from.is_empty() {
        to.extend(mem::take(from));
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let mut after = Aftermath::default();
        self.unlock(&mut after);
        if !after.chores.is_empty() || !after.abandoned.is_empty() {
            after.run(self.engine);
        }
    }
}

/// What was decided under the lock and remains to be done.
#[derive(Default)]
pub(super) struct Aftermath {
    pub chores: Vec<Chore>,
    pub abandoned: Vec<(Entry, TaskError)>,
}

impl Aftermath {
    /// Does first what others wait for, and last the destructors and hooks, which may be slow.
    pub fn run(mut self, engine: &Engine) {
        let mut terminate = false;
        while !self.chores.is_empty() {
            let mut launch = None;
            for chore in mem::take(&mut self.chores) {
                match chore {
                    Chore::Unpark(parker) => parker.unpark(),
                    Chore::Set(event) => engine.call(Callee::Hook, || event.set()),
                    Chore::Delegate(entry, error) => engine.delegate(|| entry.abandon(error)),
                    Chore::Dispose(error) => dispose(error),
                    Chore::Emit(notice) => engine.emit(notice),
                    Chore::Launch(seat) => launch = Some(seat),
                    Chore::Terminate => terminate = true,
                }
            }
            // One launch leads to the next. Looping keeps a thousand of them off the stack.
            if let Some(seat) = launch {
                engine.launch(&seat).0.unlock(&mut self);
            }
        }
        for (entry, error) in self.abandoned {
            engine.call(Callee::Hook, || entry.abandon(error));
        }
        if terminate {
            engine.terminate();
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_deref().expect("not yet released")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_deref_mut().expect("not yet released")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn chores_add_up_in_order() {
        for (mut to, mut from) in [(vec![], vec![1, 2]), (vec![1], vec![2]), (vec![1, 2], vec![])] {
            super::take_all(&mut from, &mut to);
            assert_eq!((to, from), (vec![1, 2], vec![]));
        }
    }
}
