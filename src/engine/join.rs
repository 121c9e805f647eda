//! Letting a worker run the task that it waits for.

use super::core::Engine;
use super::run::{self, Runner};
use crate::base::clock::Now;
use crate::state::pool::Sweep;
use crate::task::cell::{Header, Place};
use crate::task::home::Help;

pub(super) fn help(engine: &Engine, task: &Header) -> Help {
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
        let Some(task) = state.withdraw(task) else { return Help::NotNeeded };
        run::nested(engine, state, task, Runner::Joiner);
        return Help::Ran;
    }
}
