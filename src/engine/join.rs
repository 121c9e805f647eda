//! Letting a worker run the task that it waits for.

use super::core::Engine;
use super::run;
use crate::error::ErrorKind;
use crate::state::dependants::{DependantId, Input};
use crate::state::effects::Dropper;
use crate::state::lanes::slot::Leave;
use crate::state::moves::removal::{self, Sweep};
use crate::state::moves::{admission, dispatch};
use crate::state::running::Executant;
use crate::task::cell::{Header, Place};
use crate::task::home::{Help, Obstacle, OnDeadlock, TaskRef};

pub(super) fn help(engine: &Engine, task: &Header, on_deadlock: OnDeadlock) -> Help {
    // Even another pool's dependant may have inputs in this worker's.
    if let Some(help) = (task.place() == Place::Blocked).then(|| inputs_of(engine, task)).flatten()
    {
        return help;
    }
    if !engine.id.tasks_depend_on_caller() || task.place() == Place::Started || task.is_done() {
        return Help::NotNeeded;
    }
    loop {
        let mut state = engine.lock();
        if task.place() == Place::Timer {
            let due = state.timers.due(task);
            if !state.now.has_reached(due) {
                return Help::NotBefore(due);
            }
            // It goes the way of any due timer, behind those that were due before it.
            admission::fire_timers(&mut state);
        }
        if removal::expire(&mut state) == Sweep::Unfinished || task.place() == Place::Timer {
            continue;
        }
        // Another worker's task is about to start. This one's own, seen from its start hook, is not.
        if task.place() == Place::Assigned && engine.id.own_worker() != Some(task.index() as usize)
        {
            return Help::NotNeeded;
        }
        let flow = task.flow();
        if matches!(task.place(), Place::Queue | Place::Waiter) {
            match state.leave_to_run(engine.id, flow, task.whole()) {
                Leave::AwaitLane => {
                    return Help::Obstructed(Obstacle::Lane, state.lanes.lane_vacancy(flow.lane));
                }
                Leave::AwaitKey => {
                    return Help::Obstructed(Obstacle::Key, state.lanes.key_vacancy(flow));
                }
                Leave::Never if on_deadlock == OnDeadlock::Report => return Help::Impossible,
                Leave::Never => {
                    let doomed =
                        removal::withdraw(&mut state, task).expect("it is queued or waiting");
                    removal::abandon(
                        &mut state,
                        flow,
                        doomed,
                        ErrorKind::WouldDeadlock.into(),
                        Dropper::Caller,
                    );
                    return Help::NotNeeded;
                }
                leave if state.lanes.limit(flow) == 1 => {
                    let first = match task.whole().filter(|_| leave == Leave::Ahead) {
                        Some(whole) => (state.lanes.first_part(flow, whole))
                            .and_then(|first| removal::withdraw(&mut state, first.header())),
                        None => removal::withdraw_first(&mut state, flow),
                    };
                    let first = first.expect("it is queued or waiting");
                    let is_it = first.header().is_some_and(|first| std::ptr::eq(first, task));
                    run::in_place(state, Some(flow), first, Executant::Joiner);
                    return if is_it { Help::Ran } else { Help::RanAnother };
                }
                Leave::Granted | Leave::Ahead => {}
            }
        }
        let Some(task) = removal::withdraw(&mut state, task) else { return Help::NotNeeded };
        run::in_place(state, Some(flow), task, Executant::Joiner);
        return Help::Ran;
    }
}

/// Whether some worker has the task, once the free ones have been given what they were about to take.
pub(crate) fn is_taken(engine: &Engine, task: &Header) -> bool {
    let is_taken = || matches!(task.place(), Place::Assigned | Place::Started);
    is_taken() || {
        dispatch::hand_off(&mut engine.lock());
        is_taken()
    }
}

/// `None` if the task has stopped waiting for them.
fn inputs_of(engine: &Engine, task: &Header) -> Option<Help> {
    let mut state = engine.lock();
    let is_blocked = task.place() == Place::Blocked;
    let (inputs, unblocked) =
        is_blocked.then(|| state.dependants.watch(task.index() as DependantId))?;
    drop(state);
    let with_home =
        |Input { cell, abroad }| TaskRef { cell, home: abroad.unwrap_or_else(|| engine.shared()) };
    Some(Help::Blocked(inputs.into_iter().map(with_home).collect(), unblocked))
}
