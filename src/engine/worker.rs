//! A worker's life: one loop, which takes the lock, decides on a step, and takes that step.
//!
//! It exits when it has been idle for the keep-alive, when the pool has more threads than max,
//! or when a shutdown has nothing left to finish. A panic is never a reason.

use std::sync::Arc;
use std::time::Duration;

use super::core::Engine;
use super::run::{Execution, Resolved};
use crate::context::locals;
use crate::context::role::WorkerId;
use crate::policy::growth;
use crate::state::moves::dispatch::{self, Taken};
use crate::state::moves::removal::{self, Sweep};
use crate::state::moves::{admission, reconcile};
use crate::state::pool::State;
use crate::state::running::Executant;
use crate::state::workers::{Assignment, Phase};
use crate::sync::{Parker, spin};
use crate::task::record::Task;
use crate::time::clock::Time;

/// A worker that has been idle this long gives back the memory that was kept for a burst.
const TRIM_AFTER: Duration = Duration::from_millis(20);

#[must_use]
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Run,
    LookAgain,
    /// It has only just run out of work, so more may well come before it could fall asleep.
    SpinThenSleep(Time),
    Sleep(Time),
    Exit,
}

pub(super) fn live(engine: &Engine, id: WorkerId, parker: &Arc<Parker>) {
    engine.id.as_worker(id, || {
        engine.setup.hooks.thread_started(engine.id);
        engine.cores.watch_during(|| work(engine, id, parker));
        engine.setup.hooks.thread_stopping(engine.id);
        locals::clear();
    });
}

fn work(engine: &Engine, id: WorkerId, parker: &Arc<Parker>) {
    let mut execution = Execution::open(&mut engine.lock(), Task::default(), Executant::Worker);
    let (mut step, mut sweeper) = (Step::LookAgain, locals::Sweeper::default());
    loop {
        let mut state = engine.lock();
        let resolved =
            if step == Step::Run { come_back(&mut state, id, &mut execution) } else { None };
        // Wakers and keys' destructors may be slow, so they run while no task depends on this worker.
        let has_user_code =
            resolved.as_ref().is_some_and(Resolved::has_wakers) || state.effects.run_user_code();
        step =
            if has_user_code { Step::LookAgain } else { next_step(&mut state, id, &mut execution) };
        if !has_user_code && state.lanes.needs_tidying() {
            tidy_on_helper(&mut state);
        }
        state.unlock_and(|| resolved.into_iter().for_each(Resolved::tell));
        match step {
            Step::Run => {
                sweeper.sweep();
                execution.run(engine);
            }
            Step::LookAgain => {}
            Step::SpinThenSleep(_) if spin::briefly(|| parker.is_notified()) => parker.take_token(),
            Step::SpinThenSleep(deadline) | Step::Sleep(deadline) => {
                engine.setup.clock.park(parker, deadline);
            }
            Step::Exit => return,
        }
    }
}

/// Tasks that were shed or had expired have left keys behind, and by now tasks depend on this worker.
#[cold]
fn tidy_on_helper(state: &mut State) {
    reconcile::tidy(state);
    let keys = state.effects.take_keys();
    if !keys.is_empty() {
        state.dispose(|| drop(keys));
    }
}

/// Ends the worker's task, which leaves it free.
#[inline(always)]
fn come_back(state: &mut State, id: WorkerId, execution: &mut Execution) -> Option<Resolved> {
    let resolved = execution.end(state);
    state.workers.enter(id, Phase::Returning);
    if state.lanes.needs_tidying() {
        reconcile::tidy(state);
    }
    resolved
}

#[inline(always)]
fn next_step(state: &mut State, id: WorkerId, execution: &mut Execution) -> Step {
    admission::fire_timers(state);
    if removal::expire(state) == Sweep::Unfinished {
        return Step::LookAgain;
    }
    if state.lanes.strain().waiting > 0 {
        admission::admit_waiters(state);
    }
    let phase = state.workers.get(id).phase();
    let slot = match phase {
        Phase::Assigned => {
            let Assignment { task, slot } =
                state.workers.unassign(id, Phase::Busy).expect("it has one");
            execution.task = task;
            slot
        }
        _ if phase == Phase::Exiting || state.has_surplus() => return exit(state, id, execution),
        // A sleeper that nobody woke leaves the queue to the searcher, and so keeps its idle time.
        // Once that is up, it stays only for a task that was accepted on its account.
        Phase::Idle if !is_due_to_retire(state, id) || state.workers.free() > state.ready() => {
            return rest(state, id, execution);
        }
        _ => match dispatch::take(state, phase, &mut execution.task) {
            Taken::Task(slot) => slot,
            Taken::NotYet => return Step::LookAgain,
            Taken::Nothing => return rest(state, id, execution),
        },
    };
    state.workers.enter(id, Phase::Busy);
    execution.start(state, slot);
    Step::Run
}

fn retirement(state: &mut State, id: WorkerId) -> Time {
    let since = state.workers.idle_since(id, state.now.get());
    growth::retirement(state.config(), state.workers.threads(), since)
}

fn is_due_to_retire(state: &mut State, id: WorkerId) -> bool {
    retirement(state, id) <= state.now.get()
}

/// The step of a worker that has nothing to do.
#[inline(never)]
fn rest(state: &mut State, id: WorkerId, execution: &Execution) -> Step {
    let (now, mut deadline) = (state.now.get(), retirement(state, id));
    if deadline <= now {
        return exit(state, id, execution);
    }
    let phase = state.workers.get(id).phase();
    if phase != Phase::Idle {
        state.workers.enter(id, Phase::Idle);
    }
    if state.lanes.needs_trimming() {
        match state.workers.idle_since(id, now) + TRIM_AFTER {
            time if time <= now => state.lanes.trim(),
            time => deadline = deadline.min(time),
        }
    }
    // The worker that would get the next timer wakes for it by itself, which halves its lateness.
    if state.workers.next_idle(state.config().wake_order) == Some(id) {
        deadline = deadline.min(state.timers.next_due().less_slack(now));
    }
    // A spin must leave a core for whoever is to submit the next task.
    if phase == Phase::Returning && state.workers.awake() + 1 < state.cores {
        Step::SpinThenSleep(deadline)
    } else {
        Step::Sleep(deadline)
    }
}

#[cold]
fn exit(state: &mut State, id: WorkerId, execution: &Execution) -> Step {
    state.workers.enter(id, Phase::Exiting);
    execution.close(state);
    state.lanes.trim();
    Step::Exit
}
