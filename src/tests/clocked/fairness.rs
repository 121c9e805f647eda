//! G31, G44, G45: seeded mixes of tenants, judged by what each gets against an ideal fluid share.
//!
//! The test's thread plays every client. It moves the clock from one arrival or end to the next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::*;

const SHORTEST: Duration = Duration::from_micros(100);
/// An equal share of a mix's span is at least so many of its longest tasks.
const ROUNDS: u32 = 30;

#[derive(Clone, Debug)]
enum Habit {
    Backlogged,
    /// It calls again as soon as it has its answer.
    OneAtATime,
    /// So many tasks at each of these times, which is less than its share. One task once is a one-shot.
    Bursts(usize, Vec<Duration>),
}

#[derive(Clone, Debug)]
struct Tenant {
    habit: Habit,
    length: Duration,
    weight: u32,
    limit: Option<usize>,
}

#[derive(Debug)]
struct Mix {
    threads: usize,
    shed_delay: Option<Duration>,
    span: Duration,
    tenants: Vec<Tenant>,
}

/// As likely in one order of magnitude as in the next.
fn between(rng: &mut Rng, low: Duration, high: Duration) -> Duration {
    low.mul_f64(high.div_duration_f64(low).powf(rng.f64()))
}

impl Mix {
    /// Of so many `keys`, some are `regulars` and the rest come once. It runs fewer than about so many `tasks`.
    fn random(seed: u64, regulars: usize, keys: usize, tasks: u32) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let threads = [1, 2, 4, 16, 3, 8][seed as usize % 6];
        let longest = [10 * SECOND, MS, 100 * MS, SECOND, 10 * MS][seed as usize % 5];
        let sheds = seed % 4 == 3 && regulars <= 12;
        let shed_delay = sheds.then(|| between(rng, longest / 2, 4 * longest));
        let heaviest = if rng.bool() && regulars <= 50 { 4 } else { 1 };
        let weights = Vec::from_iter((0..regulars).map(|_| rng.u32(1..=heaviest)));
        // The one-shot keys together ask for less than one more regular's share.
        let shares = (weights.iter().sum::<u32>() + 1).max(threads as u32);
        let span = longest * ROUNDS * shares / threads as u32;
        let shortest = (longest * ROUNDS * shares / tasks).clamp(SHORTEST, longest);
        // The last fifth is left for the last arrivals to be served in.
        let (arrivals, share) = (span * 4 / 5, longest * ROUNDS * 4 / 5);
        let mut tenants = Vec::new();
        for (number, weight) in weights.into_iter().enumerate() {
            let limit = (rng.u8(..4) == 0).then(|| rng.usize(1..=threads));
            let mut length = if number == 1 { longest } else { between(rng, shortest, longest) };
            let habit = match if number == 0 { 0 } else { rng.u8(..3) } {
                0 => Habit::Backlogged,
                1 => Habit::OneAtATime,
                // Only a quiet key is spared by shedding.
                _ if sheds => {
                    length = between(rng, SHORTEST, (longest / 4).min(20 * MS));
                    Habit::Bursts(1, Vec::from_iter((0..3).map(|call| arrivals * call / 3)))
                }
                _ => {
                    let size = rng.usize(1..=5);
                    let work = (share * weight).min(arrivals).mul_f64(0.2 + 0.6 * rng.f64());
                    let bursts = work.div_duration_f64(length * size as u32).max(1.0) as u32;
                    let time = |burst| (arrivals / bursts).mul_f64(f64::from(burst) + rng.f64());
                    Habit::Bursts(size, (0..bursts).map(time).collect())
                }
            };
            tenants.push(Tenant { habit, length, weight, limit });
        }
        for _ in regulars..keys {
            let most = (share / (keys - regulars) as u32).clamp(SHORTEST, longest);
            let habit = Habit::Bursts(1, vec![arrivals.mul_f64(rng.f64())]);
            let length = between(rng, SHORTEST, most);
            tenants.push(Tenant { habit, length, weight: 1, limit: None });
        }
        Self { threads, shed_delay, span, tenants }
    }

    /// Each burst's time, tenant and size, the latest first.
    fn bursts(&self) -> Vec<(Duration, usize, usize)> {
        let mut bursts = Vec::new();
        for (who, tenant) in self.tenants.iter().enumerate() {
            if let Habit::Bursts(size, times) = &tenant.habit {
                bursts.extend(times.iter().map(|&time| (time, who, *size)));
            }
        }
        bursts.sort_by_key(|&burst| Reverse(burst));
        bursts
    }

    /// The most threads that a tenant can use.
    fn width(&self, tenant: &Tenant) -> usize {
        let wanted = match tenant.habit {
            Habit::Backlogged => self.threads,
            Habit::OneAtATime => 1,
            Habit::Bursts(size, _) => size,
        };
        wanted.min(tenant.limit.unwrap_or(usize::MAX))
    }

    /// The seconds that each would get if threads could be divided at will, by weighted max-min fairness.
    fn ideal(&self) -> Vec<f64> {
        let tenants = &self.tenants;
        let endless = |it: &Tenant| !matches!(it.habit, Habit::Bursts(..));
        let mut work =
            Vec::from_iter(tenants.iter().map(|it| if endless(it) { f64::INFINITY } else { 0.0 }));
        let (mut got, mut bursts, mut now) = (vec![0.0; tenants.len()], self.bursts(), 0.0);
        let weight = |who: usize| f64::from(tenants[who].weight);
        let width = |who: usize| self.width(&tenants[who]) as f64;
        let mut narrowest_first = Vec::from_iter(0..tenants.len());
        narrowest_first.sort_by(|&a, &b| (width(a) / weight(a)).total_cmp(&(width(b) / weight(b))));
        while now < self.span.as_secs_f64() {
            let asking = narrowest_first.iter().copied().filter(|&who| work[who] > 1e-9);
            let (mut threads, mut weights) =
                (self.threads as f64, asking.clone().map(weight).sum::<f64>());
            let rates = Vec::from_iter(asking.map(|who| {
                let rate = width(who).min(threads * weight(who) / weights);
                (threads, weights) = (threads - rate, weights - weight(who));
                (who, rate)
            }));
            let until = bursts.last().map_or(self.span, |burst| burst.0).as_secs_f64();
            let next =
                rates.iter().map(|&(who, rate)| now + work[who] / rate).fold(until, f64::min);
            for (who, rate) in rates {
                work[who] -= rate * (next - now);
                got[who] += rate * (next - now);
            }
            now = next;
            if let Some(&(_, who, size)) = bursts.last().filter(|_| now == until) {
                work[who] += tenants[who].length.as_secs_f64() * size as f64;
                bursts.pop();
            }
        }
        got
    }

    /// The seconds that each gets from a real pool.
    fn play(&self, step: &dyn Fn()) -> Vec<f64> {
        let (pool, clock) = on_manual_clock(ThreadPool::builder().threads(self.threads));
        let lane = pool.lane("tenants").shed_delay(self.shed_delay.unwrap_or(Duration::MAX));
        let lane = lane.build_keyed::<usize>().unwrap();
        for (who, tenant) in self.tenants.iter().enumerate() {
            let settings = (tenant.weight, tenant.limit);
            lane.configure_key(who, |key| (key.weight, key.max_active) = settings).unwrap();
        }
        let (started, left) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Vec::new())));
        let call = |who: usize, is_replaced: bool| {
            let (started, left, length) = (started.clone(), left.clone(), self.tenants[who].length);
            let leaving = on_drop(move || left.lock().unwrap().extend(is_replaced.then_some(who)));
            let task = move || {
                let _leaving = leaving;
                started.lock().unwrap().push(who);
                _ = interrupt::sleep(length);
            };
            lane.key(who).try_execute(task).unwrap();
        };
        let backlog = |tenant: &Tenant| match tenant.habit {
            // Some are still queued when all that were running have just been replaced.
            Habit::Backlogged => 2 * self.width(tenant) + 1,
            Habit::OneAtATime => 1,
            Habit::Bursts(..) => 0,
        };
        let mut lacking = Vec::from_iter(self.tenants.iter().map(backlog));
        let (mut got, mut bursts) = (vec![0.0; self.tenants.len()], self.bursts());
        let (mut ends, mut next_flood) = (BinaryHeap::new(), Duration::ZERO);
        while clock.elapsed() < self.span {
            let now = clock.elapsed();
            for who in std::mem::take(&mut *left.lock().unwrap()) {
                lacking[who] += usize::from(backlog(&self.tenants[who]) > 0);
            }
            while let Some(&(_, who, size)) = bursts.last().filter(|burst| burst.0 <= now) {
                lacking[who] += size;
                bursts.pop();
            }
            // A backlog that is shed lasts only if fresh tasks keep coming.
            if now >= next_flood {
                next_flood = self.shed_delay.map_or(self.span, |delay| now + delay / 2);
                for (who, tenant) in self.tenants.iter().enumerate() {
                    if self.shed_delay.is_some() && matches!(tenant.habit, Habit::Backlogged) {
                        (0..self.width(tenant)).for_each(|_| call(who, false));
                    }
                }
            }
            for (who, lacking) in lacking.iter_mut().enumerate().filter(|it| *it.1 > 0) {
                (0..std::mem::take(lacking)).for_each(|_| call(who, true));
            }
            clock.advance(Duration::ZERO);
            for who in std::mem::take(&mut *started.lock().unwrap()) {
                let end = self.span.min(now + self.tenants[who].length);
                got[who] += (end - now).as_secs_f64();
                ends.push(Reverse(end));
            }
            while ends.peek().is_some_and(|end| end.0 <= now) {
                ends.pop();
            }
            let next = [ends.peek().map(|end| end.0), bursts.last().map(|burst| burst.0)];
            clock.advance(
                next.into_iter().flatten().fold(next_flood.min(self.span), Ord::min) - now,
            );
            step();
        }
        lane.cancel_all();
        clock.advance(HOUR);
        got
    }
}

/// The least part of its ideal that a backlogged tenant got, and that a modest one did.
fn judge(mix: &Mix, name: &str, step: &dyn Fn()) -> [f64; 2] {
    let (ideal, got, mut worst) = (mix.ideal(), mix.play(step), [f64::INFINITY; 2]);
    for (who, tenant) in mix.tenants.iter().enumerate() {
        let (kind, least) = match tenant.habit {
            Habit::Backlogged => (0, 0.85),
            Habit::Bursts(..) => (1, 0.9999),
            // It loses its thread between calls. That it takes no more than its share shows in the others'.
            Habit::OneAtATime => continue,
        };
        let part = got[who] / ideal[who];
        let Mix { threads, shed_delay, .. } = mix;
        assert!(
            part >= least,
            "{name}, {threads} threads, shed_delay {shed_delay:?}: {part:.3} for {who}, {tenant:?}"
        );
        worst[kind] = worst[kind].min(part);
    }
    worst
}

/// Each size is a number of regulars and of keys in all.
fn sweep(seeds: std::ops::Range<u64>, sizes: &'static [(usize, usize)], tasks: u32) {
    watch_steps(move |step| {
        let mut worst = [f64::INFINITY; 2];
        for (seed, &(regulars, keys)) in seeds.clone().zip(sizes.iter().cycle()) {
            let name = format!("seed {seed}, {keys} keys");
            let parts = judge(&Mix::random(seed, regulars, keys, tasks), &name, step);
            worst = [0, 1].map(|kind| worst[kind].min(parts[kind]));
        }
        println!("seeds {seeds:?}: worst backlogged {:.3}, worst modest {:.3}", worst[0], worst[1]);
    });
}

#[test]
fn every_tenant_of_a_mix_gets_its_share_or_all_that_it_asks() {
    sweep(0..16, &[(2, 2), (5, 5), (4, 1_000), (3, 3), (8, 30), (4, 4), (12, 12)], 1_500);
}

#[test]
#[ignore = "slow in a debug build"]
fn every_tenant_of_a_wide_sweep_of_mixes_gets_its_share() {
    sweep(12..152, &[(2, 2), (3, 3), (5, 5), (6, 1_000), (8, 100), (12, 12), (30, 30)], 4_000);
}

#[test]
#[ignore = "slow in a debug build"]
fn every_one_of_a_thousand_regular_tenants_gets_its_share() {
    sweep(2..4, &[(200, 200), (1_000, 1_000)], 10_000);
}
