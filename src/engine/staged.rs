//! Tests that put the state together by hand, with no threads, where only a race would lead a live pool.

use std::time::Duration;

use super::crew::{Phase, Purpose};
use super::line::Waiter;
use super::state::{Chore, State};
use super::step::{Step, Streak};
use super::*;
use crate::base::clock::Deadline;
use crate::base::config::Growth;
use crate::support::*;
use crate::task::cell::Interest;
use crate::task::entry::Entry;
use crate::task::header::{Kind, Options};
use crate::task::inline::Fitted;

pub(super) fn config(core: usize, max: usize) -> Config {
    Config { queue_capacity: Some(9), ..Config::default() }.with_threads(Some(core), Some(max))
}

fn adaptive() -> Config {
    Config { growth: Growth::Adaptive, ..config(1, 8) }
}

pub(super) fn manual() -> Setup {
    Setup { clock: Clock::manual(), ..Setup::default() }
}

fn plain() -> Entry {
    Entry::Plain(Fitted::new(|| ()).erase())
}

/// Adds workers in these phases, and so many queued tasks. The workers' ids count from 0.
fn stage<const N: usize>(state: &mut State, phases: [Phase; N], backlog: usize) {
    for phase in phases {
        let id = state.crew.reserve(Purpose::Spare).id;
        state.crew.enter(id, phase);
    }
    (0..backlog).for_each(|_| state.accept(plain()));
}

fn staged<const N: usize>(config: Config, phases: [Phase; N], backlog: usize) -> (State, Clock) {
    let setup = manual();
    let mut state = State::new(config, &setup);
    stage(&mut state, phases, backlog);
    (state, setup.clock)
}

pub(super) fn wake_ups(state: &mut State) -> usize {
    state.chores.drain(..).filter(|chore| matches!(chore, Chore::Unpark(_))).count()
}

#[test]
fn after_a_burst_one_worker_lingers_and_the_others_sleep() {
    let (mut state, clock) = staged(config(3, 3), [Phase::Busy, Phase::Busy, Phase::Busy], 0);
    let mut step =
        |id, tasks| state.next_step(id, || clock.now(), Streak { tasks, ..Streak::default() });
    assert!(matches!(
        [step(0, 1), step(1, 100), step(2, 100)],
        [Step::Sleep(_), Step::Linger, Step::Sleep(_)]
    ));
}

#[test]
fn a_sleeper_whose_time_is_up_stays_only_for_a_task_that_counts_on_it() {
    for (backlog, stays) in [(1, false), (2, true), (3, true)] {
        let (mut state, clock) = staged(config(0, 2), [Phase::Idle, Phase::Searching], backlog);
        state.crew.idle_since(0, clock.now());
        clock.advance(HOUR);
        let step = state.next_step(0, || clock.now(), Streak::default());
        assert!(matches!((step, stays), (Step::Run(_), true) | (Step::Leave, false)), "{backlog}");
    }
}

#[test]
fn only_the_worker_next_in_turn_wakes_for_a_timer() {
    let engine = Engine::new(config(2, 2), manual());
    let (state, clock) = (&mut *engine.state.lock(), &engine.setup.clock);
    stage(state, [Phase::Idle, Phase::Idle], 0);
    let timer = engine.make_cell::<_, ()>(Kind::Scheduled, None, || (), Interest::Unwanted);
    state.timers.push(clock.after(HOUR), timer);
    assert!(matches!(
        [0, 1].map(|id| state.next_step(id, || clock.now(), Streak::default())),
        [Step::Sleep(Deadline::Never), Step::Sleep(Deadline::At(_))]
    ));
}

#[test]
fn a_thread_beyond_the_core_makes_the_sleepers_set_a_deadline() {
    for (core, woken) in [(1, 1), (2, 0), (3, 0)] {
        let (mut state, _) = staged(config(core, 3), [Phase::Idle], 0);
        let seat = state.crew.reserve(Purpose::Spare);
        state.confirm(&seat, std::thread::spawn(|| ()));
        assert_eq!(wake_ups(&mut state), woken, "core {core}");
    }
}

#[test]
fn a_task_stays_in_the_queue_for_a_free_worker_until_another_would_overtake_it() {
    let engine = Engine::new(config(1, 1), manual());
    let state = &mut *engine.state.lock();
    stage(state, [Phase::Searching], 2);
    assert!(state.reconcile().is_none() && state.queue.len() == 2);
    let urgent = Some(Box::new(Options { priority: 1, ..Options::default() }));
    let urgent = engine.make_cell(Kind::Single, urgent, || (), Interest::Unwanted);
    state.accept(Entry::Tracked(urgent));
    assert!(matches!(state.crew.phase(0), Phase::Mailed(Entry::Plain(_))));
}

#[test]
fn a_waiter_is_not_accepted_before_there_is_a_thread() {
    let (mut state, _) = staged(config(1, 1), [], 0);
    state.line.join(Waiter::Task(plain()));
    state.admit_waiters();
    assert_eq!((state.line.len(), state.stats.accepted), (1, 0));
}

#[test]
fn a_task_inside_a_start_hook_keeps_the_pool_from_rest() {
    for backlog in [0, 1] {
        let (mut state, _) = staged(config(1, 1), [Phase::Arriving], backlog);
        state.nested = 1;
        assert!(!state.is_at_rest());
    }
}

fn next_sample(state: &State) -> Deadline {
    state.sizing.as_ref().unwrap().next_sample
}

#[test]
fn sampling_starts_when_a_task_has_no_worker_and_no_task_slips_by_on_credit() {
    for (backlog, credit, samples) in [(0, 1, false), (2, 0, false), (3, 0, true)] {
        let crew = [Phase::Searching, Phase::Launching(Purpose::Spare)];
        let (mut state, _) = staged(adaptive(), crew, backlog);
        state.credit = 9;
        state.wake_sizer();
        assert_eq!((state.credit, next_sample(&state) != Deadline::Never), (credit, samples));
    }
}

#[test]
fn samples_are_a_tick_apart_and_a_refusal_counts_for_a_while() {
    let (mut state, clock) = staged(adaptive(), [Phase::Busy], 0);
    state.note_overflow();
    state.wake_sizer();
    assert_eq!(state.resize(&clock, &mut None), Some(true));
    state.note_overflow();
    state.wake_sizer();
    assert_eq!(next_sample(&state), clock.after(10 * MS));
    let after = |millis| (clock.advance(millis * MS), state.resize(&clock, &mut None)).1;
    assert_eq!([9, 1, 90, 10].map(after), [None, Some(true), Some(true), Some(false)]);
}

#[test]
fn tasks_that_return_or_panic_both_count_as_progress() {
    for (completed, panicked, target) in [(0, 0, 2), (1, 0, 1), (0, 1, 1)] {
        let (mut state, clock) = staged(adaptive(), [Phase::Busy], 1);
        state.wake_sizer();
        state.resize(&clock, &mut None);
        (state.stats.completed, state.stats.panicked) = (completed, panicked);
        clock.advance(100 * MS);
        state.resize(&clock, &mut None);
        assert_eq!(state.limits.max, target);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn only_an_adaptive_pool_meters_its_workers() {
    for (config, metered) in [(adaptive(), true), (config(1, 1), false)] {
        let engine = Engine::new(config, Setup::default());
        engine.prestart().unwrap();
        eventually(|| matches!(engine.lock().crew.phase(0), Phase::Idle));
        let found = engine.lock().crew.seats().all(|(seat, _)| seat.times_file.get().is_some());
        engine.shutdown();
        assert_eq!(found, metered);
    }
}

#[test]
fn the_watch_for_stuck_tasks_lasts_while_any_runs_and_then_sleeps() {
    let mut setup = manual();
    setup.hooks.on_stuck = Some((HOUR, Box::new(|_| ())));
    let engine = Engine::new(config(1, 1), setup);
    let (state, clock) = (&mut *engine.state.lock(), &engine.setup.clock);
    let wait = |state: &State| match state.stuck.as_ref().unwrap().next_look() {
        Deadline::At(time) => Some(time.saturating_duration_since(clock.now())),
        Deadline::Never => None,
    };
    stage(state, [Phase::Idle], 0);
    let mut reconcile = |phase| (state.crew.enter(0, phase), state.reconcile(), wait(state)).2;
    assert_eq!([Phase::Idle, Phase::Busy].map(&mut reconcile), [None, Some(Duration::ZERO)]);
    let look = |phase| {
        state.crew.enter(0, phase);
        clock.advance(HOUR);
        engine.find_stuck(state);
        wait(state)
    };
    assert_eq!([Phase::Idle, Phase::Busy, Phase::Idle].map(look), [Some(HOUR), Some(HOUR), None]);
}
