//! The dispatcher against simulated workers, with every limit checked at every start.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::*;

const MS: u64 = 1_000_000;

/// What the simulation knows of a flow.
#[derive(Default)]
struct Tasks {
    queued: usize,
    running: usize,
    /// Of each task, give or take a half.
    length: u64,
    time_had: u64,
    last_start: u64,
}

#[derive(Default)]
struct Running(usize);

struct World {
    dispatcher: Dispatcher<Running, Tasks>,
    workers: usize,
    now: u64,
    ends: BinaryHeap<Reverse<(u64, u64)>>,
    slots: BTreeMap<u64, Slot>,
    started: u64,
    random: fastrand::Rng,
}

fn rules(weight: u32) -> Rules {
    Rules { weight, ..Rules::of(&LaneConfig::default()) }
}

impl World {
    fn new(workers: usize) -> Self {
        let (dispatcher, ends, slots) = Default::default();
        let random = fastrand::Rng::with_seed(workers as u64);
        Self { dispatcher, workers, now: 0, ends, slots, started: 0, random }
    }

    fn lane(&mut self, rules: Rules) -> LaneId {
        self.dispatcher.add_lane(rules, Running(0))
    }

    fn flow(&mut self, lane: LaneId, length: u64, tasks: usize) -> FlowId {
        let flow = self.dispatcher.add_flow(lane, Tasks { length, ..Tasks::default() });
        self.add(flow, tasks);
        flow
    }

    fn backlogged(&mut self, rules: Rules, length: u64) -> FlowId {
        let lane = self.lane(rules);
        self.flow(lane, length, 1 << 24)
    }

    fn edit(&mut self, flow: FlowId, change: impl FnOnce(&mut Running, &mut Tasks)) {
        let (lane, tasks) = self.dispatcher.flow_mut(flow).unwrap();
        change(lane, tasks);
        let queued = tasks.queued;
        self.dispatcher.set_demand(flow, queued);
    }

    fn add(&mut self, flow: FlowId, count: usize) {
        self.edit(flow, |_, tasks| tasks.queued += count);
    }

    fn vacant(&self) -> usize {
        self.workers - self.slots.len()
    }

    fn fill_workers(&mut self) {
        while self.vacant() > 0 {
            let ready = self.dispatcher.ready(self.vacant());
            let Some((flow, start)) = self.dispatcher.next(self.vacant()) else {
                return assert_eq!(ready, 0);
            };
            let (rules, now) = (self.dispatcher.rules(flow.lane), self.now);
            let length = self.dispatcher.flow(flow).length;
            let length = self.random.u64(length / 2..=length + length / 2);
            self.started += 1;
            self.slots.insert(self.started, self.dispatcher.start(flow, start));
            self.ends.push(Reverse((now + length, self.started)));
            self.edit(flow, |lane, tasks| {
                (lane.0, tasks.running, tasks.queued) =
                    (lane.0 + 1, tasks.running + 1, tasks.queued - 1);
                (tasks.time_had, tasks.last_start) = (tasks.time_had + length, now);
                assert!(lane.0 <= rules.max_active && tasks.running <= rules.max_per_key);
                assert!(ready > 0 && !rules.is_paused);
            });
        }
    }

    fn set_time(&mut self, now: u64) {
        self.now = now;
        self.dispatcher.set_time(Time::ZERO + Duration::from_nanos(now));
    }

    fn run_for(&mut self, time: u64) {
        let until = self.now + time;
        self.fill_workers();
        while let Some(&Reverse((end, task))) = self.ends.peek().filter(|it| it.0.0 <= until) {
            self.ends.pop();
            self.set_time(end);
            let slot = self.slots.remove(&task).unwrap();
            let flow = slot.flow;
            self.dispatcher.finish(slot);
            self.edit(flow, |lane, tasks| {
                (lane.0, tasks.running) = (lane.0 - 1, tasks.running - 1)
            });
            self.fill_workers();
        }
        self.set_time(until);
    }

    /// The part of the workers' time that each of `flows` has had since the last call.
    fn take_shares<const N: usize>(&mut self, flows: [FlowId; N]) -> [f64; N] {
        let times = flows
            .map(|flow| std::mem::take(&mut self.dispatcher.flow_mut(flow).unwrap().1.time_had));
        times.map(|time| time as f64 / times.iter().sum::<u64>() as f64)
    }
}

#[track_caller]
fn assert_near<const N: usize>(shares: [f64; N], expected: [f64; N]) {
    let is_near = |(share, expected): (&f64, f64)| (share / expected - 1.0).abs() < 0.1;
    assert!(shares.iter().zip(expected).all(is_near), "{shares:?} is not {expected:?}");
}

#[test]
fn lanes_share_time_by_weight_however_long_their_tasks() {
    for workers in [1, 2, 4, 64] {
        for (light, heavy) in [(20 * MS, MS / 2), (MS / 2, 20 * MS), (5 * MS, 5 * MS)] {
            let mut world = World::new(workers);
            let flows = [world.backlogged(rules(1), light), world.backlogged(rules(3), heavy)];
            world.run_for(1_000 * MS);
            assert_near(world.take_shares(flows), [0.25, 0.75]);
        }
    }
}

#[test]
fn a_new_weight_changes_the_shares_from_then_on() {
    let mut world = World::new(4);
    let flows = [(); 2].map(|()| world.backlogged(rules(1), 5 * MS));
    world.run_for(1_000 * MS);
    assert_near(world.take_shares(flows), [0.5; 2]);
    world.dispatcher.set_rules(flows[1].lane, rules(3));
    world.run_for(1_000 * MS);
    assert_near(world.take_shares(flows), [0.25, 0.75]);
}

#[test]
fn a_sequence_gets_its_share_or_else_all_that_it_can_use() {
    let sequence = Rules { max_active: 1, ..rules(1) };
    for (workers, share) in [(1, 0.25), (2, 0.25), (8, 0.125)] {
        for (own, other) in [(20 * MS, MS / 2), (MS / 2, 20 * MS)] {
            let mut world = World::new(workers);
            let flows = [world.backlogged(sequence, own), world.backlogged(rules(3), other)];
            world.run_for(3_000 * MS);
            assert_near(world.take_shares(flows), [share, 1.0 - share]);
        }
    }
}

#[test]
fn keys_share_their_lanes_time_equally() {
    let mut world = World::new(4);
    let (lane, other) = (world.lane(rules(3)), world.backlogged(rules(1), MS));
    let [a, b, c] = [MS / 2, 3 * MS, 20 * MS].map(|length| world.flow(lane, length, 1 << 24));
    world.run_for(2_000 * MS);
    assert_near(world.take_shares([a, b, c, other]), [0.25; 4]);
}

#[test]
fn time_idle_paused_or_at_a_limit_earns_no_credit() {
    let ways = [
        (0, rules(1)),
        (1 << 24, Rules { is_paused: true, ..rules(1) }),
        (1 << 24, Rules { max_active: 1, ..rules(1) }),
    ];
    for (tasks, at_first) in ways {
        let mut world = World::new(8);
        let [busy, rival] = [(); 2].map(|()| world.backlogged(rules(1), 5 * MS));
        let lane = world.lane(at_first);
        let late = world.flow(lane, 5 * MS, tasks);
        world.run_for(10_000 * MS);
        world.take_shares([busy, rival, late]);
        world.dispatcher.set_rules(lane, rules(1));
        world.add(late, 1 << 24);
        world.run_for(500 * MS);
        assert_near(world.take_shares([busy, rival, late]), [1.0 / 3.0; 3]);
    }
}

#[test]
fn time_that_nobody_else_wanted_is_not_held_against_a_lane() {
    let mut world = World::new(4);
    let lanes = [(); 2].map(|()| world.lane(rules(1)));
    let (long, light) = (world.flow(lanes[0], 20_000 * MS, 2), world.flow(lanes[1], MS, 0));
    while world.now == 0 || world.dispatcher.flow(long).running > 0 {
        world.add(light, 1);
        world.run_for(10 * MS);
    }
    world.take_shares([long, light]);
    world.edit(long, |_, tasks| tasks.length = MS);
    [long, light].into_iter().for_each(|flow| world.add(flow, 1 << 24));
    world.run_for(100 * MS);
    assert_near(world.take_shares([long, light]), [0.5; 2]);
}

#[test]
fn a_quiet_key_waits_for_no_more_than_a_worker_among_a_hundred_thousand() {
    let mut world = World::new(64);
    let lane = world.lane(Rules { max_per_key: 1, ..rules(1) });
    (0..100_000).for_each(|_| _ = world.flow(lane, 10 * MS, 1_000));
    world.run_for(20_000 * MS);
    for _ in 0..100 {
        let quiet = world.flow(lane, MS, 1);
        let arrived = world.now;
        world.run_for(20 * MS);
        let tasks = world.dispatcher.flow(quiet);
        assert!(tasks.queued == 0 && tasks.last_start - arrived < 2 * MS);
        world.dispatcher.remove_flow(quiet);
    }
}

#[test]
fn a_flood_of_newcomers_starves_no_veteran() {
    let mut world = World::new(2);
    let lane = world.lane(rules(1));
    let veteran = world.flow(lane, MS, 1 << 24);
    for _ in 0..2_000 {
        world.flow(lane, MS, 1);
        world.flow(lane, MS, 1);
        world.run_for(MS);
        assert!(world.now - world.dispatcher.flow(veteran).last_start < 20 * MS + world.now / 10);
    }
}

#[test]
fn random_lanes_keep_their_limits_and_reserves_and_leave_no_worker_idle_in_vain() {
    for workers in [2, 3, 5, 16, 64] {
        let (mut world, mut random) = (World::new(workers), fastrand::Rng::with_seed(7));
        let limit = |random: &mut fastrand::Rng| [1, 2, 5, usize::MAX][random.usize(..4)];
        let reserving = world.lane(Rules { reserved: 1, ..rules(1) });
        let (urgent, mut flows) = (world.flow(reserving, MS, 0), Vec::new());
        let lanes = [(); 5].map(|()| world.lane(rules(1)));
        flows.extend((0..40).map(|key| world.flow(lanes[key % 5], random.u64(1..30) * MS, 0)));
        for _ in 0..1_000 {
            let (max_active, max_per_key) = (limit(&mut random), limit(&mut random));
            let (weight, is_paused) = (random.u32(1..9), random.u8(..5) == 0);
            let rules = Rules { weight, max_active, max_per_key, reserved: 0, is_paused };
            world.dispatcher.set_rules(lanes[random.usize(..5)], rules);
            world.add(flows[random.usize(..40)], random.usize(..workers));
            world.add(urgent, 1);
            world.fill_workers();
            assert_eq!(world.dispatcher.flow(urgent).queued, 0);
            let could_start = |&flow: &FlowId| {
                let (rules, tasks) =
                    (world.dispatcher.rules(flow.lane), world.dispatcher.flow(flow));
                let has_slots = world.dispatcher.lane(flow.lane).0 < rules.max_active
                    && tasks.running < rules.max_per_key;
                tasks.queued > 0 && has_slots && !rules.is_paused
            };
            assert!(world.vacant() == 0 || !flows.iter().any(could_start));
            world.run_for(2 * MS);
        }
    }
}

#[test]
fn a_slot_is_kept_only_within_the_rules_and_never_before_a_newcomer() {
    let mut world = World::new(2);
    let limited = Rules { max_active: 2, ..rules(1) };
    let flow = world.backlogged(limited, MS);
    world.run_for(10 * MS);
    let renewal = |world: &mut World| world.dispatcher.renewal(flow, 1);
    let tighter = [
        Rules { max_active: 1, ..limited },
        Rules { max_per_key: 1, ..limited },
        Rules { is_paused: true, ..limited },
        Rules { reserved: 3, ..limited },
    ];
    for rules in tighter {
        world.dispatcher.set_rules(flow.lane, Rules { max_per_key: 2, ..limited });
        assert_eq!(renewal(&mut world), Renewal::Open);
        world.dispatcher.set_rules(flow.lane, rules);
        assert_eq!(renewal(&mut world), Renewal::Refused, "{rules:?}");
    }
    world.dispatcher.set_rules(flow.lane, rules(1));
    for lane in [world.lane(rules(1)), flow.lane] {
        world.flow(lane, MS, 1 << 24);
        assert_eq!(renewal(&mut world), Renewal::Refused);
        world.run_for(10 * MS);
        assert_eq!(renewal(&mut world), Renewal::Brief);
    }
}

#[test]
fn lengthening_a_flow_gives_what_setting_its_demand_would() {
    let (mut worlds, mut random) = ([(); 2].map(|()| World::new(4)), fastrand::Rng::with_seed(3));
    let [flows, _] = worlds.each_mut().map(|world| {
        let lanes = [(); 3].map(|()| world.lane(rules(1)));
        [0, 1, 1, 2, 2, 2].map(|lane| world.flow(lanes[lane], MS, 0))
    });
    let mut shortcuts = 0;
    for _ in 0..3_000 {
        let [max_active, max_per_key] = [(); 2].map(|()| [1, 2, usize::MAX][random.usize(..3)]);
        let (reserved, is_paused) = (usize::from(random.u8(..4) == 0), random.u8(..5) == 0);
        let rules = Rules { weight: 1, max_active, max_per_key, reserved, is_paused };
        let [changed, flow] = [(); 2].map(|()| flows[random.usize(..flows.len())]);
        worlds.iter_mut().for_each(|world| world.dispatcher.set_rules(changed.lane, rules));
        let [quick, plain] = &mut worlds;
        let ready = quick.dispatcher.ready(4);
        let mut found = None;
        if quick.dispatcher.lengthen(flow, |_, _, slots| found.replace(slots).is_none()) {
            quick.dispatcher.flow_mut(flow).unwrap().1.queued += 1;
            assert!(found == Some(Slots::Free) || quick.dispatcher.ready(4) == ready);
            shortcuts += 1;
        } else {
            quick.add(flow, 1);
        }
        plain.add(flow, 1);
        let [quick, plain] = worlds.each_mut().map(|world| {
            let sums = world.dispatcher.sums;
            world.run_for(MS / 5);
            (sums, flows.map(|flow| world.dispatcher.flow(flow).last_start))
        });
        assert_eq!(quick, plain);
    }
    assert!(shortcuts > 500, "{shortcuts}");
}

#[test]
fn tasks_are_ready_only_within_their_limits_and_outside_others_reserves() {
    let mut world = World::new(1);
    let limited = Rules { max_active: 9, max_per_key: 2, ..rules(1) };
    let [reserving, keyed] = [Rules { reserved: 2, ..rules(1) }, limited].map(|it| world.lane(it));
    let urgent = world.flow(reserving, MS, 3);
    let [long, short, _, empty] = [5, 1, 1, 0].map(|tasks| world.flow(keyed, MS, tasks));
    let dispatcher = &mut world.dispatcher;
    assert_eq!([2, 5, 20].map(|vacant| dispatcher.ready(vacant)), [2, 5, 7]);
    assert_eq!([2, 3, 20].map(|vacant| dispatcher.ready_in_flow(long, vacant)), [0, 1, 2]);
    assert_eq!([2, 20].map(|vacant| dispatcher.ready_in_flow(urgent, vacant)), [2, 3]);
    assert_eq!([7, 8, 20].map(|vacant| dispatcher.openings(empty, vacant)), [0, 1, 2]);
    assert_eq!([long, short].map(|flow| dispatcher.openings(flow, 20)), [0, 1]);
    assert_eq!([reserving, keyed].map(|lane| dispatcher.rivals(lane)), [3, 5]);
    dispatcher.set_rules(keyed, Rules { max_active: 5, ..limited });
    assert_eq!(dispatcher.openings(empty, 20), 1);
    dispatcher.set_rules(reserving, Rules { reserved: 5, ..rules(1) });
    assert_eq!(dispatcher.openings(urgent, 5), 2);
}

#[test]
fn a_start_out_of_turn_uses_up_a_keys_turn_only_if_it_was_next_and_takes_a_thread() {
    let mut world = World::new(9);
    let lane = world.lane(rules(1));
    let [first, second] = [(); 2].map(|()| world.flow(lane, MS, 9));
    let starts = [
        (first, Start::InPlace(Holding::Nothing)),
        (second, Start::OutOfTurn),
        (first, Start::OutOfTurn),
        (second, Start::OutOfTurn),
    ];
    let next = starts.map(|(flow, start)| {
        _ = world.dispatcher.start(flow, start);
        world.edit(flow, |_, tasks| tasks.queued -= 1);
        world.dispatcher.next_in(lane).unwrap()
    });
    assert_eq!(next, [first, first, second, first]);
}
