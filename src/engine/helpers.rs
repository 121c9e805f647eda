//! Threads for user code that must not run where it came up: the destructors and wakers of tasks
//! that expire or are shed, and `on_stuck`. They exist only while there is such code.
//!
//! Any of it may block. So while some waits, one helper is always outside user code, and if the
//! others make no progress it joins them and starts the next.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use slab::Slab;

use super::reaper::Reaper;
use crate::context::system::{self, Cores};
use crate::sync::Mutex;
use crate::sync::thread::{Builder, JoinHandle};
use crate::sync::{Condvar, MODELLED};

/// So many run at once without a stall.
const EAGER: usize = 16;
/// With no progress for this long, all that are running count as blocked.
const STALL: Duration = Duration::from_millis(5);
/// Spares a steady trickle a thread's start for each.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// Must not unwind.
type Callback = Box<dyn FnOnce() + Send>;

pub(super) struct Helpers {
    thread_name: String,
    cores: Cores,
    reaper: Arc<Reaper>,
    state: Mutex<State>,
    posted: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Callback>,
    threads: Slab<JoinHandle<()>>,
    running: usize,
    taken: u64,
    closed: bool,
}

impl Helpers {
    pub fn new(thread_name: String, cores: Cores, reaper: Arc<Reaper>) -> Arc<Self> {
        let (state, posted) = Default::default();
        Arc::new(Self { thread_name, cores, reaper, state, posted })
    }

    pub fn run(self: &Arc<Self>, callback: Callback) {
        let mut state = self.state.lock();
        if !self.keep_one_spare(&mut state) {
            // With no thread to be had, late is better than never.
            drop(state);
            return callback();
        }
        state.queue.push_back(callback);
        if state.queue.len() == 1 {
            self.posted.notify_one();
        }
    }

    /// Returns whether there is a helper outside user code.
    fn keep_one_spare(self: &Arc<Self>, state: &mut State) -> bool {
        if state.threads.len() > state.running {
            return true;
        }
        let (helpers, key) = (self.clone(), state.threads.vacant_key());
        let builder = Builder::new().name(self.thread_name.clone());
        let thread = self.cores.pass_on(|| builder.spawn(move || helpers.serve(key)));
        thread.map(|thread| state.threads.insert(thread)).is_ok()
    }

    fn serve(self: Arc<Self>, key: usize) {
        system::show_name(&self.thread_name);
        let (mut state, mut stalled, mut idle) = (self.state.lock(), false, false);
        loop {
            let may_run = state.running < EAGER || stalled || MODELLED;
            if let Some(callback) = may_run.then(|| state.queue.pop_front()).flatten() {
                (state.running, state.taken) = (state.running + 1, state.taken + 1);
                if !state.queue.is_empty() && self.keep_one_spare(&mut state) {
                    self.posted.notify_one();
                }
                drop(state);
                callback();
                (state, stalled, idle) = (self.state.lock(), false, false);
                state.running -= 1;
            } else if state.queue.is_empty() && (idle || state.closed) {
                break;
            } else {
                let (had_work, taken) = (!state.queue.is_empty(), state.taken);
                let waited =
                    self.posted.wait_timeout(state, if had_work { STALL } else { KEEP_ALIVE });
                let timeout;
                (state, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
                idle = timeout.timed_out() && !had_work;
                stalled = timeout.timed_out() && had_work && state.taken == taken;
            }
        }
        state.queue.shrink_to_fit();
        state.threads.try_remove(key).into_iter().for_each(|thread| self.reaper.adopt(thread));
    }

    /// Lets every helper exit. No callback may be waiting, and none may come.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        self.reaper.keep(state.threads.drain());
        self.posted.notify_all();
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::{Log, eventually};
    use crate::time::clock::Time;

    crate::watched!(
        fn callbacks_that_come_one_at_a_time_share_a_helper() {
            let (reaper, log) = (Arc::<Reaper>::default(), Log::new());
            let helpers = Helpers::new("helper".into(), Cores::of_this_thread(), reaper.clone());
            for count in 1..=9 {
                helpers.run(Box::new(log.task(())));
                eventually(|| log.len() == count && helpers.state.lock().running == 0);
                assert!(helpers.state.lock().threads.len() <= 1);
            }
            assert_eq!(helpers.state.lock().taken, 9);
            helpers.close();
            assert!(reaper.join_by(Time::NEVER));
            assert_eq!(Arc::strong_count(&helpers), 1);
        }
    );
}
