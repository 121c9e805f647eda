//! Puts a pool's state together by hand, with no threads, for tests.

use std::time::Duration;

use super::pool::State;
use super::waiters::{Origin, Waiter};
use super::workers::{Phase, Purpose};
use crate::base::clock::{Clock, Now, Time};
use crate::base::config::Config;
use crate::base::flow::{FlowId, LaneId};
use crate::base::lane_config::{LaneConfig, LaneKind};
use crate::task::label::Label;
use crate::task::record::{Storable, Task};
use crate::task::route::{Key, LaneLink, Route};
use crate::task::work::Plain;

pub(crate) fn config(core: usize, max: usize) -> Config {
    Config { queue_capacity: Some(9), ..Config::default() }.with_threads(Some(core), Some(max))
}

pub(crate) fn task(mut label: Label) -> Task {
    Task::new(Some(&mut label), Storable::new(Plain(|| ())))
}

/// A pool with workers in these phases, and so many queued tasks. The workers' ids count from 0.
pub(crate) fn staged<const N: usize>(config: Config, phases: [Phase; N], backlog: usize) -> State {
    let mut state = State::new(config, None);
    for phase in phases {
        let id = state.workers.reserve(Purpose::Spare);
        state.workers.enter(id, phase);
    }
    fill(&mut state, FlowId::OWN, backlog);
    state
}

pub(crate) fn add_lane(state: &mut State, kind: LaneKind, config: LaneConfig) -> FlowId {
    let pool = state.config().clone();
    FlowId { lane: state.backlog.lanes.add("staged", kind, config, &pool), key: 0 }
}

pub(crate) fn plain_lane(state: &mut State) -> FlowId {
    add_lane(state, LaneKind::Plain, LaneConfig::default())
}

pub(crate) fn key(state: &mut State, lane: LaneId, number: u64) -> FlowId {
    let route = Route { lane: LaneLink::new(lane, |_| ()), key: Some(Key::new(number, number)) };
    state.backlog.lanes.flow_for(Some(&route))
}

pub(crate) fn fill(state: &mut State, flow: FlowId, tasks: usize) {
    (0..tasks).for_each(|_| state.accept(flow, task(Label::default())));
}

pub(crate) fn add_waiter(state: &mut State, flow: FlowId) {
    state.backlog.add_waiter(flow, Waiter::Detached(task(Label::default()), Origin::Outsider));
}

pub(crate) fn at<R>(time: Duration, action: impl FnOnce(&Now) -> R) -> R {
    action(&Now::roughly(&Clock::default(), Some(Time::ZERO + time)))
}
