//! Letting a worker run the task that it waits for.

use super::core::Engine;
use super::run::{self, Runner};
use crate::base::clock::Now;
use crate::base::error::ErrorKind;
use crate::base::flow;
use crate::policy::dispatch::Leave;
use crate::state::dependants::{DependantId, Input};
use crate::state::effects::Dropper;
use crate::state::pool::Sweep;
use crate::task::cell::{Header, Place};
use crate::task::home::{Help, Hold, TaskRef};

pub(super) fn help(engine: &Engine, task: &Header) -> Help {
    // Even another pool's dependant may have inputs in this worker's.
    if let Some(help) = (task.place() == Place::Blocked).then(|| inputs_of(engine, task)).flatten()
    {
        return help;
    }
    if !engine.id.tasks_depend_on_caller() || task.place() == Place::Started || task.done.is_set() {
        return Help::NotNeeded;
    }
    let worker = engine.id.own_worker();
    loop {
        let (mut state, now) = (engine.lock(), Now::exactly(&engine.setup.clock));
        if task.place() == Place::Timer {
            let due = state.timers.due(task);
            if !now.has_reached(due) {
                return Help::NotBefore(due);
            }
            // It goes the way of any due timer, behind those that were due before it.
            state.fire_timers(&now);
        }
        if state.expire(&now) == Sweep::Unfinished || task.place() == Place::Timer {
            continue;
        }
        // Another worker's task is about to start. This one's own, seen from its start hook, is not.
        if task.place() == Place::Assigned && worker != Some(task.key() as usize) {
            return Help::NotNeeded;
        }
        let flow = task.flow();
        if !flow.is_own() && matches!(task.place(), Place::Queue | Place::Waiter) {
            let lanes = &mut state.backlog.lanes;
            match lanes.leave_to_run(flow, flow::holding(engine.id, flow)) {
                Leave::AwaitLane => return Help::Held(Hold::Lane, lanes.lane_vacancy(flow.lane)),
                Leave::AwaitKey => return Help::Held(Hold::Key, lanes.key_vacancy(flow)),
                Leave::Never => {
                    let doomed = state.withdraw(task).expect("it is queued or waiting");
                    state.abandon(flow, doomed, ErrorKind::WouldDeadlock.into(), Dropper::Caller);
                    return Help::NotNeeded;
                }
                Leave::Granted if lanes.rules(flow.lane).is_sequence() => {
                    let first = state.withdraw_first(flow).expect("it is queued or waiting");
                    let is_it = first.header().is_some_and(|first| std::ptr::eq(first, task));
                    run::nested(engine, state, flow, first, Runner::Joiner);
                    return if is_it { Help::Ran } else { Help::RanAnother };
                }
                Leave::Granted => {}
            }
        }
        let Some(task) = state.withdraw(task) else { return Help::NotNeeded };
        run::nested(engine, state, flow, task, Runner::Joiner);
        return Help::Ran;
    }
}

/// Whether some worker has the task, once the free ones have been given what they were about to take.
pub(crate) fn is_taken(engine: &Engine, task: &Header) -> bool {
    let is_taken = || matches!(task.place(), Place::Assigned | Place::Started);
    is_taken() || {
        engine.lock().hand_off();
        is_taken()
    }
}

/// `None` if the task has stopped waiting for them.
fn inputs_of(engine: &Engine, task: &Header) -> Option<Help> {
    let mut state = engine.lock();
    let is_blocked = task.place() == Place::Blocked;
    let (inputs, unblocked) =
        is_blocked.then(|| state.dependants.watch(task.key() as DependantId))?;
    drop(state);
    let with_home =
        |Input { cell, abroad }| TaskRef { cell, home: abroad.unwrap_or_else(|| engine.shared()) };
    Some(Help::Blocked(inputs.into_iter().map(with_home).collect(), unblocked))
}
