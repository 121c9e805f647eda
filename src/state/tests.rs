//! The parts put together by hand, with no threads, where only a race would lead a live pool.

use std::time::Duration;

use super::backlog::Watched;
use super::effects::Effect;
use super::pool::{State, Sweep};
use super::waiters::{Origin, Waiter};
use super::workers::{Phase, Purpose};
use crate::base::clock::{Clock, Now, Time};
use crate::base::config::{Config, Growth};
use crate::base::flow::FlowId;
use crate::support::{HOUR, MS};
use crate::task::label::{Class, Label};
use crate::task::record::{Storable, Task};
use crate::task::work::{Ending, Plain};

fn config(core: usize, max: usize) -> Config {
    Config { queue_capacity: Some(9), ..Config::default() }.with_threads(Some(core), Some(max))
}

fn adaptive() -> Config {
    Config { growth: Growth::Adaptive, ..config(1, 8) }
}

fn task(mut label: Label) -> Task {
    Task::new(Some(&mut label), Storable::new(Plain(|| ())))
}

fn accept(state: &mut State, label: Label) {
    state.accept(FlowId::OWN, task(label));
}

/// A pool with workers in these phases, and so many queued tasks. The workers' ids count from 0.
fn staged<const N: usize>(config: Config, phases: [Phase; N], backlog: usize) -> State {
    let mut state = State::new(config, None);
    for phase in phases {
        let id = state.workers.reserve(Purpose::Spare);
        state.workers.enter(id, phase);
    }
    (0..backlog).for_each(|_| accept(&mut state, Label::default()));
    state
}

fn at<R>(time: Duration, action: impl FnOnce(&Now) -> R) -> R {
    action(&Now::roughly(&Clock::default(), Some(Time::ZERO + time)))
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
    state
        .backlog
        .add_waiter(FlowId::OWN, Waiter::Detached(task(Label::default()), Origin::Outsider));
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
