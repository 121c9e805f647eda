//! What must be true whenever the state lock is let go. Builds with debug assertions check it.

use super::RunState;
use super::crew::Phase;
use super::state::State;

impl State {
    /// Aborts if not, since the pool would contain a panic.
    pub fn check_invariants(&self) {
        if let Some((rule, _)) = self.invariants().into_iter().find(|(_, holds)| !holds) {
            eprintln!("shiftwork: a broken invariant: {rule}: {:?}", self.snapshot());
            std::process::abort();
        }
    }

    fn invariants(&self) -> [(&'static str, bool); 6] {
        let (stats, load) = (&self.stats, self.load());
        let count = |is: fn(&Phase) -> bool| self.crew.seats().filter(|seat| is(seat.1)).count();
        let (idle, mailed) = (
            count(|phase| matches!(phase, Phase::Idle)),
            count(|phase| matches!(phase, Phase::Mailed(_))),
        );
        let unrun = stats.cancelled + stats.discarded + stats.expired + stats.shed + stats.drained;
        let open = (stats.accepted - stats.completed - stats.panicked - unrun) as usize;
        let held = load.backlog + mailed + self.timers.len();
        let running = self.crew.busy() + self.nested;
        [
            (
                "every task is counted once",
                (held..=held + running + self.line.len()).contains(&open),
            ),
            (
                "no task waits beside a sleeping worker",
                load.backlog == 0 || idle == 0 || self.crew.has_searcher(),
            ),
            ("a queued task has a thread", load.backlog == 0 || load.threads > 0),
            ("credit is for room that exists", self.credit <= self.limits.room(load)),
            (
                "a pool that is shut down gives no credit",
                self.run_state == RunState::Running || self.credit == 0,
            ),
            ("a pool ends empty", self.run_state < RunState::Tidying || open + load.threads == 0),
        ]
    }
}
