//! The parts together, where only a race would lead a live pool, or where no result shows what they did.

use std::time::Duration;

use super::backlog::Watched;
use super::effects::Effect;
use super::pool::{State, Sweep};
use super::staged::*;
use super::workers::{Phase, Purpose};
use crate::base::clock::Time;
use crate::base::config::{Config, Growth};
use crate::base::flow::FlowId;
use crate::base::lane_config::{LaneConfig, LaneKind};
use crate::support::{HOUR, MS};
use crate::task::label::{Class, Label};
use crate::task::work::Ending;

fn adaptive() -> Config {
    Config { growth: Growth::Adaptive, ..config(1, 8) }
}

fn accept(state: &mut State, label: Label) {
    state.accept(FlowId::OWN, task(label));
}

#[test]
fn a_task_stays_in_the_queue_for_a_free_worker_until_another_would_overtake_it() {
    let mut state = staged(config(1, 1), [Phase::Searching], 2);
    state.reconcile();
    assert!(state.effects.is_empty() && state.backlog.len() == 2);
    for (priority, phase) in [(-1, Phase::Searching), (1, Phase::Assigned)] {
        accept(
            &mut state,
            Label { class: Class { priority, ..Class::default() }, ..Label::default() },
        );
        assert_eq!(state.workers.get(0).phase(), phase);
    }
    assert_eq!(state.workers.unassign(0, Phase::Busy).unwrap().task.class().priority, 0);
}

#[test]
fn a_waiter_is_not_accepted_before_there_is_a_thread() {
    let mut state = staged(config(1, 1), [], 0);
    add_waiter(&mut state, FlowId::OWN);
    state.reconcile();
    assert_eq!((state.stats().waiting, state.stats().accepted), (1, 0));
    assert!(matches!(state.effects.take().1[..], [Effect::Spawn(0)]));
}

#[test]
fn a_task_inside_a_start_hook_keeps_the_pool_from_rest() {
    let mut state = staged(config(1, 1), [Phase::Arriving], 0);
    let at_rest = state.lifecycle.watch_for_rest(Time::ZERO);
    state.workers.begin_nested();
    state.reconcile();
    assert!(!at_rest.is_set());
    state.workers.end_nested();
    state.reconcile();
    assert!(at_rest.is_set());
}

#[test]
fn timers_that_fall_due_together_fire_in_batches() {
    let mut state = staged(config(1, 1), [Phase::Busy], 0);
    (0..3_000).for_each(|_| state.timers.push(Time::ZERO, task(Label::default())));
    at(MS, |now| state.fire_timers(now));
    assert_eq!((state.stats().waiting, state.timers.len()), (1_024, 1_976));
}

#[test]
fn tasks_expire_in_batches_and_in_time_whatever_their_order() {
    let (mut state, mut random) =
        (staged(config(1, 1), [Phase::Busy], 0), fastrand::Rng::with_seed(5));
    let expiries: Vec<_> = (0..20_000).map(|_| MS * random.u32(1..=10)).collect();
    for &expiry in &expiries {
        accept(&mut state, Label { expiry: Some(Time::ZERO + expiry), ..Label::default() });
    }
    for time in [MS * 3, MS * 9, HOUR] {
        let batches = (1..).find(|_| at(time, |now| state.expire(now)) == Sweep::Done).unwrap();
        let due = expiries.iter().filter(|&&expiry| expiry <= time).count();
        assert_eq!((state.stats().expired as usize, state.backlog.len()), (due, 20_000 - due));
        assert!(batches > 1);
    }
    assert_eq!(state.backlog.earliest(Watched::Expiries), Time::NEVER);
}

#[test]
fn the_times_of_tasks_that_have_gone_are_forgotten_once_the_queue_is_empty() {
    let mut state = staged(config(1, 1), [Phase::Busy], 0);
    for _ in 0..2 {
        accept(&mut state, Label { expiry: Some(Time::ZERO + HOUR), ..Label::default() });
        state.backlog.forget_times();
        assert_eq!(state.next_alarm(), Time::ZERO + HOUR);
        state.backlog.pop(FlowId::OWN);
        state.backlog.forget_times();
        assert_eq!(state.next_alarm(), Time::NEVER);
    }
}

#[test]
fn sampling_starts_when_a_task_has_no_worker() {
    for (backlog, samples) in [(0, false), (2, false), (3, true)] {
        let mut state =
            staged(adaptive(), [Phase::Searching, Phase::Spawning(Purpose::Spare)], backlog);
        state.alarm = super::timers::Alarm::Set(Default::default(), Time::NEVER);
        state.reconcile();
        assert_eq!(state.next_alarm() != Time::NEVER, samples);
    }
}

#[test]
fn tasks_that_return_or_panic_both_count_as_progress() {
    for (ending, target) in [(None, 2), (Some(Ending::Returned), 1), (Some(Ending::Panicked), 1)] {
        let mut state = staged(adaptive(), [Phase::Busy], 1);
        state.note_saturation(FlowId::OWN);
        at(Duration::ZERO, |now| state.resize(now, &mut None));
        ending.into_iter().for_each(|ending| state.head_mut().count(ending));
        at(100 * MS, |now| state.resize(now, &mut None));
        assert_eq!(state.limits().max, target);
    }
}

#[test]
fn sampling_starts_when_a_lanes_task_has_no_worker() {
    for (backlog, samples) in [(0, false), (2, false), (3, true)] {
        let mut state = staged(adaptive(), [Phase::Searching, Phase::Spawning(Purpose::Spare)], 0);
        let flow = plain_lane(&mut state);
        fill(&mut state, flow, backlog);
        state.alarm = super::timers::Alarm::Set(Default::default(), Time::NEVER);
        state.reconcile();
        assert_eq!(state.next_alarm() != Time::NEVER, samples);
    }
}

#[test]
fn a_task_that_has_a_worker_coming_does_not_count_as_queued() {
    let coming = Phase::Spawning(Purpose::Spare);
    let mut state = staged(config(9, 9), [Phase::Searching, Phase::Arriving, coming], 0);
    let flow = plain_lane(&mut state);
    fill(&mut state, flow, 8);
    assert_eq!((state.stats().queued, state.lane_stats(flow.lane).queued), (5, 5));
}

#[test]
fn a_task_takes_the_quick_way_in_while_it_has_room_and_needs_no_thread() {
    for (core, backlog, is_quick) in [(1, 1, true), (1, 8, true), (1, 9, false), (2, 1, false)] {
        let mut state = staged(config(core, 2), [Phase::Busy], backlog);
        assert_eq!(state.has_place(0), is_quick);
        let flow = plain_lane(&mut state);
        fill(&mut state, flow, backlog);
        assert_eq!(state.has_place_in(flow, 0), is_quick);
        assert_eq!(at(MS, |now| state.lengthen(flow, 0, now)), is_quick);
    }
}

#[test]
fn queueing_a_task_that_is_held_back_wakes_nobody() {
    for (ready, phase) in [(0, Phase::Idle), (1, Phase::Searching)] {
        let mut state = staged(config(1, 1), [Phase::Idle], 0);
        state.reconcile_after_queueing(ready, None);
        assert_eq!(state.workers.get(0).phase(), phase);
    }
}

#[test]
fn a_newcomer_evicts_from_another_key_only_if_that_is_longer_and_its_own_has_room() {
    for (own, permits, evicts_own) in [(2, 0, false), (2, 1, false), (1, 3, true), (3, 0, true)] {
        let mut state = staged(config(1, 1), [Phase::Busy], 0);
        let config = LaneConfig { queue_capacity_per_key: Some(4), ..LaneConfig::default() };
        let lane = add_lane(&mut state, LaneKind::Keyed, config).lane;
        let [newcomer, other] = [0, 1].map(|number| key(&mut state, lane, number));
        fill(&mut state, newcomer, own);
        fill(&mut state, other, 3);
        (0..permits).for_each(|_| state.backlog.add_permit(newcomer));
        let (from, _) = state.backlog.evict(newcomer, 0).unwrap();
        assert_eq!(from == newcomer, evicts_own, "{own} tasks, {permits} permits");
    }
}

#[test]
fn a_burst_of_tasks_or_of_keys_leaves_memory_to_trim() {
    let mut state = staged(config(1, 1), [Phase::Busy], 0);
    let mut trim_after = |burst: fn(&mut State)| {
        burst(&mut state);
        let before = state.backlog.needs_trimming();
        state.backlog.trim();
        (before, state.backlog.needs_trimming())
    };
    let tasks = trim_after(|state| {
        fill(state, FlowId::OWN, 10_000);
        while state.backlog.pop(FlowId::OWN).is_some() {}
    });
    let keys = trim_after(|state| {
        let lane = add_lane(state, LaneKind::Keyed, LaneConfig::default()).lane;
        key(state, lane, 0);
        state.backlog.tidy();
    });
    assert_eq!([tasks, keys], [(true, false); 2]);
}

#[test]
fn a_lane_that_goes_takes_its_reserve_out_of_an_adaptive_limit() {
    let mut state = staged(adaptive(), [], 0);
    let config = LaneConfig { reserved_threads: 2, ..LaneConfig::default() };
    let flow = add_lane(&mut state, LaneKind::Plain, config);
    state.set_limits();
    assert_eq!(state.limits().max, 3);
    state.backlog.lanes.release(flow.lane);
    state.reconcile();
    assert_eq!((state.limits().max, state.is_shared()), (1, false));
}

#[test]
fn a_lane_forgets_the_ages_of_its_tasks_once_none_is_queued_or_waits() {
    for (queued, waiting, forgets) in [(0, 0, true), (1, 0, false), (0, 1, false), (1, 1, false)] {
        let mut state = staged(config(1, 1), [Phase::Busy], 0);
        let lane = add_lane(&mut state, LaneKind::Keyed, LaneConfig::default()).lane;
        let [gone, other] = [0, 1].map(|number| key(&mut state, lane, number));
        let class = Class { may_be_shed: true, ..Class::default() };
        state.accept(gone, task(Label { class, since: Some(Time::ZERO), ..Label::default() }));
        fill(&mut state, other, queued);
        (0..waiting).for_each(|_| add_waiter(&mut state, other));
        state.backlog.pop(gone);
        state.backlog.tidy();
        assert_eq!(state.backlog.earliest(Watched::Ages(lane)) == Time::NEVER, forgets);
    }
}
