//! Joining a pool's threads, which takes as long as their `thread_local!` destructors.
//!
//! Only `close` may wait that long, so any other joining is done by a thread started for it.

use std::mem;
use std::sync::Arc;

use crate::context::contain::dispose;
use crate::event::Event;
use crate::sync::Mutex;
use crate::sync::thread::{Builder, JoinHandle};
use crate::time::clock::Time;

/// A thread keeps its stack until it is joined, so no more than this many are left for `close`.
const MOST_UNJOINED: usize = 4;

#[derive(Default)]
pub(crate) struct Reaper {
    exiting: Mutex<Vec<JoinHandle<()>>>,
    /// The timer's thread, which lives as long as the pool.
    lasting: Mutex<Option<JoinHandle<()>>>,
}

impl Reaper {
    /// Takes on a thread that is exiting from a pool that goes on.
    pub fn adopt(&self, thread: JoinHandle<()>) {
        let mut threads = self.exiting.lock();
        threads.push(thread);
        if threads.len() > MOST_UNJOINED {
            join_aside(&mut threads);
        }
    }

    /// Takes on threads that are exiting from a pool that is closing.
    pub fn keep(&self, threads: impl IntoIterator<Item = JoinHandle<()>>) {
        self.exiting.lock().extend(threads);
    }

    pub fn keep_until_close(&self, thread: JoinHandle<()>) {
        *self.lasting.lock() = Some(thread);
    }

    /// Joins every thread, and returns whether that was done by `deadline`.
    pub fn join_by(&self, deadline: Time) -> bool {
        let mut threads = self.exiting.lock();
        threads.extend(self.lasting.lock().take());
        let is_timed = deadline != Time::NEVER && !threads.is_empty();
        let joined = is_timed.then(|| join_aside(&mut threads)).flatten();
        drop(threads);
        let in_time = joined.is_none_or(|joined| joined.wait_until(deadline));
        if in_time {
            join_all(&self.exiting);
        }
        in_time
    }
}

fn join_all(threads: &Mutex<Vec<JoinHandle<()>>>) {
    let threads = mem::take(&mut *threads.lock());
    // Only a custom spawner's own code can have panicked, and that has been reported.
    threads.into_iter().for_each(|thread| dispose(thread.join()));
}

/// Replaces `threads` with one that joins them and then sets the event, if one can start.
fn join_aside(threads: &mut Vec<JoinHandle<()>>) -> Option<Arc<Event>> {
    let batch = Arc::new(Mutex::new(mem::take(threads)));
    let joined = Arc::new(Event::default());
    let (theirs, done) = (batch.clone(), joined.clone());
    let reaper = Builder::new().name("pool-reaper".into()).spawn(move || {
        join_all(&theirs);
        done.set();
    });
    match reaper {
        Ok(reaper) => threads.push(reaper),
        Err(_) => {
            threads.append(&mut batch.lock());
            return None;
        }
    }
    Some(joined)
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::{Gate, Log};

    crate::watched!(
        fn a_few_threads_wait_for_close_and_more_are_joined_aside() {
            let (reaper, log) = (Reaper::default(), Log::new());
            let unjoined = [(); MOST_UNJOINED + 2].map(|()| {
                reaper.adopt(Builder::new().spawn(log.task(())).unwrap());
                reaper.exiting.lock().len()
            });
            assert_eq!(unjoined, [1, 2, 3, 4, 1, 2]);
            assert!(reaper.join_by(Time::NEVER));
            assert_eq!((log.len(), reaper.exiting.lock().len()), (MOST_UNJOINED + 2, 0));
        }

        fn joining_waits_for_the_timers_thread_too() {
            let (reaper, gate) = (Reaper::default(), Gate::new());
            reaper.keep_until_close(Builder::new().spawn(gate.task()).unwrap());
            assert!(!reaper.join_by(Time::ZERO));
            gate.open();
            assert!(reaper.join_by(Time::NEVER));
        }
    );
}
