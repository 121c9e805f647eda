//! Tasks that wait for a time, and the plans of the thread that waits for it.

use std::sync::Arc;

use super::effects::Effects;
use crate::queue::{Heap, Indexed};
use crate::sync::Parker;
use crate::task::cell::{Header, Place};
use crate::task::record::Task;
use crate::time::clock::Time;

impl Indexed for Task {
    #[inline]
    fn moved_to(&self, index: usize) {
        self.file_under(Place::Timer, index as u64);
    }
}

/// Tasks that are not yet due, or have only just become so.
#[derive(Default)]
pub(crate) struct Timers(Heap<Time, Task>);

impl Timers {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn next_due(&self) -> Time {
        self.0.key(0).unwrap_or(Time::NEVER)
    }

    /// Of a task whose place is `Timer`.
    pub fn due(&self, task: &Header) -> Time {
        self.0.key(task.index() as usize).unwrap_or(Time::NEVER)
    }

    #[inline]
    pub fn push(&mut self, due: Time, task: Task) {
        self.0.push(due, task);
    }

    /// Removes the earliest. There must be one.
    pub fn pop(&mut self) -> Task {
        self.0.remove(0)
    }

    #[inline]
    pub fn remove(&mut self, task: &Header) -> Task {
        self.0.remove(task.index() as usize)
    }

    /// Removes the timers that are not to be kept, and returns them earliest first.
    pub fn remove_unless(&mut self, keep: impl Fn(&Task) -> bool) -> Vec<Task> {
        let mut removed = Vec::new();
        for (due, task) in std::mem::take(&mut self.0).into_sorted() {
            if keep(&task) { self.push(due, task) } else { removed.push(task) }
        }
        removed
    }
}

/// The timer's thread, as the pool knows it.
#[derive(Default)]
pub(crate) enum Alarm {
    #[default]
    Unstarted,
    /// The thread will look at the pool by this time, unprompted.
    Set(Arc<Parker>, Time),
    /// It has seen the pool finish.
    Gone,
}

impl Alarm {
    #[inline(always)]
    pub fn is_alive(&self) -> bool {
        matches!(self, Self::Set(..))
    }

    /// Wakes the thread if it would look later than `time`.
    #[inline(always)]
    pub fn ring_by(&mut self, time: Time, effects: &mut Effects) {
        if let Self::Set(parker, look) = self {
            if time < *look {
                *look = time;
                effects.unpark(parker);
            }
        }
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::{HOUR, MS};

    #[test]
    fn the_thread_is_woken_only_for_what_comes_before_its_next_look() {
        let mut alarm = Alarm::Set(Arc::default(), Time::ZERO + HOUR);
        let wakes = [2 * HOUR, HOUR, MS, MS].map(|delay| {
            let mut effects = Effects::default();
            alarm.ring_by(Time::ZERO + delay, &mut effects);
            !effects.is_empty()
        });
        assert_eq!(wakes, [false, false, true, false]);
    }
}
