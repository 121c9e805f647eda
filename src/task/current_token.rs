//! Passing a running task's interrupt on to a token, until the task ends.

use std::cell::{Cell, RefCell};

use super::interrupt::{self, Guard};
use super::surroundings::Surroundings;
use crate::base::stack;
use crate::base::sync::per_thread;
use crate::base::token::CancelToken;

/// The parent of all the tokens that one task has asked for.
struct Relay {
    /// Tells a task from those that run inside it.
    depth: usize,
    surroundings: Surroundings,
    token: CancelToken,
    _guard: Guard,
}

per_thread! {
    static RELAYS: RefCell<Vec<Relay>> = RefCell::new(Vec::new());
    /// Has no destructor, so that every task's end can afford to read it.
    static HAS_RELAYS: Cell<bool> = Cell::new(false);
}

impl CancelToken {
    /// A new token, which is cancelled if the calling task is [interrupted](crate::interrupt)
    /// before it ends. Tie a task's children to it, and they stop with their parent.
    ///
    /// Cancelling it does not interrupt the calling task. Outside a task it is [`new`](Self::new).
    pub fn current() -> Self {
        let (depth, surroundings) = (stack::depth(), Surroundings::current());
        if surroundings.sources().iter().all(Option::is_none) {
            return Self::new();
        }
        let known = RELAYS.with(|relays| {
            let is_it = |it: &&Relay| it.depth == depth && it.surroundings.is_same(&surroundings);
            relays.borrow().last().filter(is_it).map(|relay| relay.token.clone())
        });
        let token = known.unwrap_or_else(|| {
            let token = Self::new();
            let relayed = token.clone();
            let _guard = interrupt::on_request(move || relayed.cancel());
            let relay = Relay { depth, surroundings, token: token.clone(), _guard };
            RELAYS.with(|relays| relays.borrow_mut().push(relay));
            HAS_RELAYS.with(|has_relays| has_relays.set(true));
            token
        });
        token.child()
    }
}

/// To be called as a task ends, while its interrupts still reach this thread.
#[inline(always)]
pub(crate) fn end_task() {
    if HAS_RELAYS.try_with(Cell::get).unwrap_or(false) {
        drop_relays();
    }
}

#[cold]
fn drop_relays() {
    let pop = |relays: &RefCell<Vec<Relay>>| {
        let mut relays = relays.borrow_mut();
        HAS_RELAYS.with(|has_relays| has_relays.set(!relays.is_empty()));
        relays.last().filter(|relay| relay.depth >= stack::depth())?;
        relays.pop()
    };
    while let Ok(Some(relay)) = RELAYS.try_with(pop) {
        // The task may have seen its interrupt, and ended, before the callback's turn came.
        if relay.surroundings.sources().into_iter().flatten().any(|source| source.is_set()) {
            relay.token.cancel();
        }
    }
}
