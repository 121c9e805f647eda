//! Random trees of work, each task with what the guarantees say must become of it.
//!
//! No tree can deadlock. A task waits only for parts in its own place, or for work in a later place
//! of `places`. It blocks only if a token or a time limit is bound to interrupt it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Share {
    Own,
    /// A lane of two slots, whose keys are sequences.
    Keyed,
    /// A lane of two slots.
    Pair,
    Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub pool: usize,
    pub share: Share,
    pub key: usize,
}

impl Place {
    pub fn lane(self) -> Self {
        Self { key: 0, ..self }
    }

    pub fn is_sequence(self) -> bool {
        matches!(self.share, Share::Keyed | Share::Sequence)
    }
}

pub fn places() -> impl Iterator<Item = Place> {
    use Share::*;
    let shares = [(Own, 0), (Keyed, 0), (Keyed, 1), (Keyed, 2), (Pair, 0), (Sequence, 0)];
    (0..2).flat_map(move |pool| shares.map(|(share, key)| Place { pool, share, key }))
}

/// The parent of each token.
pub const TOKENS: [Option<usize>; 5] = [None, Some(0), Some(1), None, Some(3)];

/// What can stop a task.
#[derive(Clone, Debug, Default)]
pub struct Fate {
    pub tokens: Vec<usize>,
    /// One of those is cancelled at some time, so the task may never start.
    pub may_be_dropped: bool,
    pub may_be_interrupted: bool,
    /// If it runs for long enough.
    pub will_be_interrupted: bool,
}

#[derive(Debug)]
pub struct Task {
    pub id: usize,
    pub place: Place,
    pub fate: Fate,
    pub calls: Vec<Call>,
    /// It ends by waiting for its interrupt.
    pub blocks: bool,
    pub has_run: AtomicBool,
}

#[derive(Debug)]
pub struct Call {
    pub shape: Shape,
    /// `None` is `Executor::current()`.
    pub place: Option<Place>,
    pub token: Option<usize>,
    pub time_limit: Option<Duration>,
    pub tasks: Vec<Arc<Task>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Scope {
        joins_last_first: bool,
    },
    Map {
        window: usize,
    },
    Batch,
    Pipeline {
        window: usize,
        fails_at: Option<usize>,
    },
    /// Three tasks: `submit`, `then_submit` and `on_result`.
    Chain,
}

pub struct Planner {
    pub rng: Rng,
    /// The tokens that are cancelled during the round, in order.
    pub cancels: Vec<usize>,
    tasks: usize,
}

impl Planner {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let cancels = (0..rng.usize(..3)).map(|_| rng.usize(..TOKENS.len())).collect();
        Self { rng, cancels, tasks: 0 }
    }

    /// A chain, for a thread outside the pools to submit.
    pub fn root(&mut self) -> Call {
        let place = self.pick(|_| true);
        self.call(Shape::Chain, place, None, 3)
    }

    pub fn pick(&mut self, is_allowed: impl Fn(&Place) -> bool) -> Option<Place> {
        self.rng.choice(Vec::from_iter(places().filter(is_allowed)))
    }

    fn is_doomed(&self, token: usize) -> bool {
        std::iter::successors(Some(token), |&it| TOKENS[it]).any(|it| self.cancels.contains(&it))
    }

    fn task(&mut self, place: Place, fate: Fate, depth: usize) -> Arc<Task> {
        self.tasks += 1;
        let id = self.tasks;
        let calls = (0..self.rng.usize(..=depth.min(2)))
            .map(|_| self.nested_call(place, &fate, depth - 1))
            .collect();
        let blocks = fate.will_be_interrupted && self.rng.u8(..4) == 0;
        Arc::new(Task { id, place, fate, calls, blocks, has_run: false.into() })
    }

    fn nested_call(&mut self, from: Place, fate: &Fate, depth: usize) -> Call {
        let window = self.rng.usize(1..4);
        // Only parts may pass a pause, so a chain must leave the lane.
        let (shape, place) = match (self.rng.u8(..9), self.pick(|it| it.lane() > from.lane())) {
            (0 | 1, Some(place)) => return self.call(Shape::Chain, Some(place), None, depth),
            (0..4, _) => (Shape::Scope { joins_last_first: self.rng.bool() }, from),
            (4 | 5, _) => (Shape::Map { window }, from),
            (6, _) => (Shape::Batch, from),
            _ => {
                let fails_at = (self.rng.u8(..3) == 0).then(|| self.rng.usize(..3));
                (Shape::Pipeline { window, fails_at }, from)
            }
        };
        let named = if self.rng.bool() { self.pick(|it| *it >= place) } else { None };
        self.call(shape, named, Some((from, fate)), depth)
    }

    /// `whole` is the task that the call's tasks are parts of.
    fn call(
        &mut self,
        shape: Shape,
        named: Option<Place>,
        whole: Option<(Place, &Fate)>,
        depth: usize,
    ) -> Call {
        let token = (self.rng.u8(..4) == 0).then(|| self.rng.usize(..TOKENS.len()));
        let time_limit =
            (self.rng.u8(..6) == 0).then(|| Duration::from_micros(self.rng.u64(..300)));
        let place = named.or(whole.map(|(place, _)| place)).unwrap();
        let above = whole.map(|(_, fate)| fate.clone()).unwrap_or_default();
        let inherited = if named.is_none() { &above.tokens[..] } else { &[] };
        let tokens = Vec::from_iter(inherited.iter().copied().chain(token));
        let is_doomed = tokens.iter().any(|&token| self.is_doomed(token));

        let count = if shape == Shape::Chain { 3 } else { self.rng.usize(1..4) };
        let tasks = (0..count).map(|index| {
            // A follow-up takes no time limit, and `on_result` no token.
            let is_limited = time_limit.is_some() && (shape != Shape::Chain || index == 0);
            let is_tied = shape != Shape::Chain || index < 2;
            let is_late = matches!(shape, Shape::Pipeline { fails_at: Some(at), .. } if index > at);
            let is_stopped = is_limited || is_tied && is_doomed;
            let fate = Fate {
                tokens: if is_tied { tokens.clone() } else { Vec::new() },
                may_be_dropped: is_tied && is_doomed || is_late,
                may_be_interrupted: is_stopped || is_late || above.may_be_interrupted,
                will_be_interrupted: is_stopped || above.will_be_interrupted,
            };
            let depth = if self.rng.bool() { depth } else { depth / 2 };
            self.task(place, fate, depth)
        });
        Call { tasks: tasks.collect(), shape, place: named, token, time_limit }
    }
}
