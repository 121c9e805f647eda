//! Seeded random pipelines, each against a serial run of the same stages.

use std::sync::Mutex;

use fastrand::Rng;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Parallel,
    InOrder,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Error,
    Panic,
    Cancel,
}

#[derive(Debug)]
struct Plan {
    sizes: Vec<usize>,
    stages: Vec<Kind>,
    window: Option<usize>,
    budget: usize,
    /// Each is at a stage and an item.
    mishaps: Vec<(usize, usize, Mishap)>,
}

struct Item {
    index: usize,
    value: u64,
    _owner: Arc<()>,
}

/// For each stage, the items that it has finished and their results.
type Trace = Vec<Vec<(usize, u64)>>;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A stage's result. That of an `in_order` stage depends on all that it has seen.
fn mix(stage: usize, value: u64, state: &mut u64) -> u64 {
    *state = (*state ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(stage as u32 + 1);
    *state
}

impl Plan {
    fn random(rng: &mut Rng) -> Self {
        let (items, largest) = (pick(rng, &[1, 3, 30, 300, 2_000]), pick(rng, &[1, 10, 200]));
        let stages = (0..rng.usize(1..6)).map(|_| pick(rng, &[Kind::Parallel, Kind::InOrder]));
        let stages: Vec<_> = stages.collect();
        let mishaps = (0..pick(rng, &[0, 0, 1, 3])).map(|_| {
            let mishap = pick(rng, &[Mishap::Error, Mishap::Panic, Mishap::Cancel]);
            (rng.usize(..stages.len()), rng.usize(..items), mishap)
        });
        Self {
            mishaps: mishaps.collect(),
            sizes: (0..items).map(|_| rng.usize(..=largest)).collect(),
            window: pick(rng, &[None, None, Some(1), Some(2), Some(17), Some(usize::MAX)]),
            budget: pick(rng, &[0, 100, 1_000, usize::MAX, usize::MAX]),
            stages,
        }
    }

    fn run_serially(&self) -> Trace {
        let mut values = Vec::from_iter((1..=self.sizes.len()).map(|number| number as u64));
        let run_stage = |(stage, &kind)| {
            let mut state = 0;
            for value in &mut values {
                state = if kind == Kind::InOrder { state } else { 0 };
                *value = mix(stage, *value, &mut state);
            }
            values.iter().copied().enumerate().collect()
        };
        self.stages.iter().enumerate().map(run_stage).collect()
    }

    fn run(&self, task: TaskBuilder) -> (Result<(), Fault>, Trace) {
        let trace = Vec::from_iter(self.stages.iter().map(|_| Mutex::new(Vec::new())));
        let (token, owners, last) = (CancelToken::new(), Arc::new(()), self.stages.len() - 1);
        let (left, load) = (Counter::default(), Mutex::new((0, 0)));
        let call = |stage: usize, mut item: Item, state: &mut u64| {
            let size = self.sizes[item.index];
            if stage == 0 {
                let mut load = load.lock().unwrap();
                *load = (load.0 + 1, load.1 + size);
                assert!(load.0 == 1 || load.1 <= self.budget, "over the budget");
            }
            match self.mishaps.iter().find(|it| (it.0, it.1) == (stage, item.index)) {
                Some((.., Mishap::Error)) => return Err(Fault::Item(item.index)),
                Some((.., Mishap::Panic)) => boom(),
                Some((.., Mishap::Cancel)) => token.cancel(),
                None => {}
            }
            item.value = mix(stage, item.value, state);
            (item.value % 64 == 0).then(thread::yield_now);
            trace[stage].lock().unwrap().push((item.index, item.value));
            if stage == last {
                let mut load = load.lock().unwrap();
                *load = (load.0 - 1, load.1 - size);
                left.add();
            }
            Ok(item)
        };
        let input = (0..self.sizes.len()).map(|index| {
            assert!(index - left.get() < self.window.unwrap_or(4_096), "over the window");
            Item { index, value: index as u64 + 1, _owner: owners.clone() }
        });
        let pipeline = task.cancel_with(&token).pipeline(input);
        let pipeline =
            if let Some(items) = self.window { pipeline.window(items) } else { pipeline };
        let pipeline = pipeline.budget(self.budget, |item| self.sizes[item.index]);
        let parallel = |stage| move |item| call(stage, item, &mut 0);
        let in_order = |stage| {
            let mut state = 0;
            move |item| call(stage, item, &mut state)
        };
        let mut stages = match self.stages[0] {
            Kind::Parallel => pipeline.parallel(parallel(0)),
            Kind::InOrder => pipeline.in_order(in_order(0)),
        };
        for (stage, kind) in self.stages.iter().enumerate().skip(1) {
            stages = match kind {
                Kind::Parallel => stages.parallel(parallel(stage)),
                Kind::InOrder => stages.in_order(in_order(stage)),
            };
        }
        let outcome = stages.parallel(|_| Ok(())).run();
        assert_eq!(Arc::strong_count(&owners), 1, "an item outlived the run");
        (outcome, trace.into_iter().map(|calls| calls.into_inner().unwrap()).collect())
    }

    fn check(&self, (outcome, trace): (Result<(), Fault>, Trace)) {
        let mut faults = self.mishaps.iter().map(|&(_, item, mishap)| match mishap {
            Mishap::Error => Fault::Item(item),
            Mishap::Panic => Fault::Pool(Panicked),
            Mishap::Cancel => Fault::Pool(Cancelled),
        });
        match &outcome {
            Ok(()) => assert_eq!(faults.next(), None),
            Err(fault) => assert!(faults.any(|planned| planned == *fault), "{fault:?}"),
        }
        for ((mut calls, serial), kind) in
            trace.into_iter().zip(self.run_serially()).zip(&self.stages)
        {
            match kind {
                Kind::InOrder => assert!(serial.starts_with(&calls), "a gap, or a wrong result"),
                Kind::Parallel => {
                    calls.sort_unstable();
                    assert!(calls.is_sorted_by(|left, right| left.0 < right.0), "a repeated call");
                    assert!(calls.iter().all(|call| serial[call.0] == *call), "a wrong result");
                }
            }
            assert!(outcome.is_err() || calls == serial, "an item was lost");
        }
    }
}

watched!(
    fn random_pipelines_agree_with_a_serial_run() {
        for seed in 0..sized(30, 2_500) {
            let _report = on_drop(|| _ = thread::panicking().then(|| eprintln!("seed {seed}")));
            let rng = &mut Rng::with_seed(seed);
            let plan = Plan::random(rng);
            // A stage's failed assertion must not pass for a planned panic.
            let panics = Log::new();
            let log = panics.clone();
            let pool = bounded(rng.usize(1..5), pick(rng, &[0, 1, 99]))
                .on_panic(move |panic| log.push(panic.message() == Some("boom")))
                .build()
                .unwrap();
            let lane =
                rng.bool().then(|| pool.lane("lane").max_active(rng.usize(1..4)).build().unwrap());
            let run = || plan.run(lane.as_ref().map_or_else(|| pool.task(), Lane::task));
            plan.check(if rng.u8(..3) == 0 { on_worker(&pool, run) } else { run() });
            pool.wait_idle();
            assert_balanced(pool.stats());
            assert!(!panics.events().contains(&false));
        }
    }
);
