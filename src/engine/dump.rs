//! Taking a snapshot of what a pool is doing.

use super::core::Engine;
use super::report::{Activity, Dump, TaskDump, WorkerDump};
use crate::base::clock::Time;
use crate::state::head::Running;
use crate::state::workers::Phase;
use crate::task::record::{Record, StoredLabel};

/// The most queued tasks that a dump lists.
const LISTED: usize = 10;

fn running(task: &Running, now: Time) -> TaskDump {
    TaskDump {
        name: task.name.as_ref().map(|name| name.as_str().to_owned()),
        priority: task.priority,
        age: task.started.map(|started| now - started),
        location: task.location,
    }
}

fn queued(engine: &Engine, task: &Record, now: Time) -> TaskDump {
    TaskDump {
        name: task.name().map(|name| name.as_str().to_owned()),
        priority: task.class().priority,
        age: task.since().filter(|_| engine.setup.records_timings).map(|since| now - since),
        location: task.label().and_then(StoredLabel::location),
    }
}

pub(super) fn stuck_worker(thread: String, task: &Running, now: Time) -> WorkerDump {
    WorkerDump { thread, activity: Activity::Busy, tasks: vec![running(task, now)] }
}

pub(crate) fn dump(engine: &Engine) -> Dump {
    engine.read(|state| {
        let now = engine.setup.clock.now();
        let workers = state.workers.iter().map(|(id, worker)| WorkerDump {
            thread: engine.thread_name(worker.number()),
            activity: match worker.phase() {
                Phase::Spawning(_) | Phase::Arriving | Phase::Assigned => Activity::Starting,
                Phase::Idle | Phase::Searching => Activity::Idle,
                Phase::Busy | Phase::Notifying => Activity::Busy,
                Phase::Exiting => Activity::Stopping,
            },
            tasks: state.head().running(id).iter().map(|task| running(task, now)).collect(),
        });
        Dump {
            name: engine.name.clone(),
            state: state.lifecycle.run_state(),
            config: state.config().clone(),
            stats: state.stats(),
            workers: workers.collect(),
            next_queued: state
                .backlog
                .iter()
                .take(LISTED)
                .map(|task| queued(engine, task, now))
                .collect(),
            waiting: state.backlog.waiting(),
            permits: state.backlog.permits(),
            timers: state.timers.len(),
            next_timer: Some(state.timers.next_due())
                .filter(|&due| due != Time::NEVER)
                .map(|due| due - now),
        }
    })
}
