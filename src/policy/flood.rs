//! Whether a worker in a lane should let a flood of tiny tasks gather.
//!
//! A worker that keeps up with a submitter's loop finds one task in each flow, and pays for a whole
//! turn for each, under the lock that the submitter needs. Both then slow down, and
//! stay in step. Once flows have a backlog, a turn serves many tasks, and the two ends run side by side.

use crate::base::clock::Time;

/// A flood is over when no submitter has been seen in a tight loop for so many nanoseconds.
const EBB: u64 = 200_000;
/// A turn of so many tasks pays for itself, and so does one of so many nanoseconds.
const LONG_TURN: u64 = 32;
const SLOW_TURN: u64 = 10_000;
/// Nothing gathers past so many tasks, or in a queue that holds fewer.
const MOST_TASKS: usize = 1 << 17;
/// Nor among so many flows, which would have too few tasks each.
const MOST_FLOWS: usize = 4_096;

/// What a worker saw as its turn began.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Look {
    pub time: Time,
    /// The tasks that this worker had run.
    pub run: u64,
    /// When a submitter was last seen in a tight loop.
    pub flooded: Time,
    pub tasks: usize,
    pub flows: usize,
    pub capacity: usize,
}

impl Look {
    /// For a worker that has now `run` so many tasks.
    pub fn calls_for_gathering(&self, now: Time, run: u64) -> bool {
        let is_short = run - self.run < LONG_TURN && now.nanos_since(self.time) < SLOW_TURN;
        let has_room = self.tasks < MOST_TASKS && self.capacity >= MOST_TASKS;
        now.nanos_since(self.flooded) < EBB && is_short && has_room && self.flows < MOST_FLOWS
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn tasks_gather_only_in_a_flood_of_short_turns_that_has_room() {
        let at = |nanos| Time::ZERO + Duration::from_nanos(nanos);
        let (tasks, flows) = (MOST_TASKS - 1, MOST_FLOWS - 1);
        let look =
            Look { time: at(EBB), run: 9, flooded: at(EBB), tasks, flows, capacity: MOST_TASKS };
        assert!(look.calls_for_gathering(at(EBB + SLOW_TURN - 1), 8 + LONG_TURN));
        assert!(!look.calls_for_gathering(at(EBB + SLOW_TURN), 10));
        assert!(!look.calls_for_gathering(at(EBB), 9 + LONG_TURN));
        let others = [
            Look { flooded: at(0), ..look },
            Look { tasks: MOST_TASKS, ..look },
            Look { flows: MOST_FLOWS, ..look },
            Look { capacity: MOST_TASKS - 1, ..look },
        ];
        assert!(others.iter().all(|look| !look.calls_for_gathering(at(EBB), 10)));
    }
}
