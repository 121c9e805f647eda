//! Taking a snapshot of what a pool is doing.

use std::collections::BTreeMap;

use super::core::Engine;
use super::report::{Activity, Dump, LaneDump, TaskDump, WorkerDump};
use crate::state::lanes::Lanes;
use crate::state::running::RunningTask;
use crate::state::workers::Phase;
use crate::task::record::{Record, StoredLabel};
use crate::task::route::FlowId;
use crate::time::clock::Time;

/// The most queued tasks that a dump lists.
const LISTED: usize = 10;

fn lane_name(lanes: &Lanes, flow: FlowId) -> Option<String> {
    (flow != FlowId::OWN).then(|| lanes.lane(flow.lane).identity().name.to_string())
}

fn running(lanes: &Lanes, task: &RunningTask, now: Time) -> TaskDump {
    TaskDump {
        name: task.name.as_ref().map(|name| name.as_str().to_owned()),
        priority: task.priority,
        lane: task.flow().and_then(|flow| lane_name(lanes, flow)),
        age: task.started.map(|started| now - started),
        location: task.location,
    }
}

fn queued(engine: &Engine, lane: Option<String>, task: &Record, now: Time) -> TaskDump {
    TaskDump {
        name: task.name().map(|name| name.as_str().to_owned()),
        priority: task.class().priority,
        lane,
        age: task.since().filter(|_| engine.setup.records_timings).map(|since| now - since),
        location: task.label().and_then(StoredLabel::location),
    }
}

pub(super) fn stuck_worker(
    lanes: &Lanes,
    thread: String,
    task: &RunningTask,
    now: Time,
) -> WorkerDump {
    WorkerDump { thread, activity: Activity::Busy, tasks: vec![running(lanes, task, now)] }
}

pub(crate) fn dump(engine: &Engine) -> Dump {
    engine.read(|state| {
        let (now, lanes) = (engine.setup.clock.now(), &state.lanes);
        let lane_dumps = lanes.ids().skip(1).map(|id| LaneDump {
            name: lanes.lane(id).identity().name.to_string(),
            paused: lanes.lane(id).rules().is_paused,
            config: lanes.lane(id).config().clone(),
            stats: state.lane_stats(id),
        });
        let next_queued = lanes.flows().flat_map(|flow| {
            lanes.tasks(flow).map(move |task| queued(engine, lane_name(lanes, flow), task, now))
        });
        let tasks = BTreeMap::from_iter(
            state.running.tasks().map(|task| ((task.worker, task.number), task)),
        );
        let workers = state.workers.iter().map(|(id, worker)| WorkerDump {
            thread: engine.thread_name(worker.number()),
            activity: match worker.phase() {
                Phase::Spawning(_) | Phase::Arriving | Phase::Assigned => Activity::Starting,
                Phase::Idle | Phase::Searching => Activity::Idle,
                Phase::Busy | Phase::Returning => Activity::Busy,
                Phase::Exiting => Activity::Stopping,
            },
            tasks: (tasks.range((Some(id), 0)..=(Some(id), u64::MAX)))
                .map(|(_, task)| running(lanes, task, now))
                .collect(),
        });
        Dump {
            name: engine.name.clone(),
            state: state.lifecycle.run_state(),
            config: state.config().clone(),
            stats: state.stats(),
            workers: workers.collect(),
            lanes: lane_dumps.collect(),
            next_queued: next_queued.take(LISTED).collect(),
            waiting: lanes.strain().waiting,
            permits: lanes.strain().permits,
            dependants: state.dependants.len(),
            timers: state.timers.len(),
            next_timer: Some(state.timers.next_due())
                .filter(|&due| due != Time::NEVER)
                .map(|due| due - now),
        }
    })
}
