//! Taking a snapshot of what a pool is doing.

use super::core::Engine;
use super::report::{Activity, Dump, LaneDump, TaskDump, WorkerDump};
use crate::base::clock::Time;
use crate::base::flow::{FlowId, LaneId};
use crate::state::head::Running;
use crate::state::lanes::Lanes;
use crate::state::workers::Phase;
use crate::task::record::{Record, StoredLabel};

/// The most queued tasks that a dump lists.
const LISTED: usize = 10;

fn lane_name(lanes: &Lanes, lane: LaneId) -> Option<String> {
    (lane != FlowId::OWN.lane).then(|| lanes.identity(lane).name.to_string())
}

fn running(lanes: &Lanes, task: &Running, now: Time) -> TaskDump {
    TaskDump {
        name: task.name.as_ref().map(|name| name.as_str().to_owned()),
        priority: task.priority,
        lane: lane_name(lanes, task.lane),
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

pub(super) fn stuck_worker(lanes: &Lanes, thread: String, task: &Running, now: Time) -> WorkerDump {
    WorkerDump { thread, activity: Activity::Busy, tasks: vec![running(lanes, task, now)] }
}

pub(crate) fn dump(engine: &Engine) -> Dump {
    engine.read(|state| {
        let (now, lanes) = (engine.setup.clock.now(), &state.backlog.lanes);
        let lane_dumps = lanes.ids().skip(1).map(|id| LaneDump {
            name: lanes.identity(id).name.to_string(),
            paused: lanes.rules(id).is_paused,
            config: lanes.config(id).clone(),
            stats: state.lane_stats(id),
        });
        let next_queued = lanes.flows().flat_map(|flow| {
            let tasks = state.backlog.iter(flow);
            tasks.map(move |task| queued(engine, lane_name(lanes, flow.lane), task, now))
        });
        let workers = state.workers.iter().map(|(id, worker)| WorkerDump {
            thread: engine.thread_name(worker.number()),
            activity: match worker.phase() {
                Phase::Spawning(_) | Phase::Arriving | Phase::Assigned => Activity::Starting,
                Phase::Idle | Phase::Searching => Activity::Idle,
                Phase::Busy | Phase::Notifying => Activity::Busy,
                Phase::Exiting => Activity::Stopping,
            },
            tasks: state.head().running(id).iter().map(|task| running(lanes, task, now)).collect(),
        });
        Dump {
            name: engine.name.clone(),
            state: state.lifecycle.run_state(),
            config: state.config().clone(),
            stats: state.stats(),
            workers: workers.collect(),
            lanes: lane_dumps.collect(),
            next_queued: next_queued.take(LISTED).collect(),
            waiting: state.backlog.waiting(),
            permits: state.backlog.permits(),
            dependants: state.dependants.len(),
            timers: state.timers.len(),
            next_timer: Some(state.timers.next_due())
                .filter(|&due| due != Time::NEVER)
                .map(|due| due - now),
        }
    })
}
