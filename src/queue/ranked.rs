//! A queue of tasks by priority, first in, first out within each. Priority 0 pays nothing for the others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::fifo::{Fifo, Segment};
use super::spares::Spares;
use crate::task::cell::Header;
use crate::task::record::{Draft, Record, Task};
use crate::task::work::Tracking;

/// Names a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub priority: i32,
    pub segment: u64,
}

#[derive(Default)]
pub(crate) struct RankedQueue {
    len: usize,

    /// The other priorities, in the order of service. None is empty.
    ranked: BTreeMap<Reverse<i32>, Box<Fifo>>,
    ordinary: Fifo,
    /// Emptied levels. A priority that comes and goes takes the same one each time.
    #[allow(clippy::vec_box, reason = "the boxes are what is reused")]
    retired: Vec<Box<Fifo>>,
}

const MOST_RETIRED: usize = 4;

impl RankedQueue {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether a task of `priority` would go before one that is here.
    #[inline(always)]
    pub fn would_overtake(&self, priority: i32) -> bool {
        (priority > 0 && !self.ordinary.is_empty())
            || (!self.ranked.is_empty() && self.has_ranked_below(priority))
    }

    fn has_ranked_below(&self, priority: i32) -> bool {
        self.ranked.last_key_value().is_some_and(|(lowest, _)| lowest.0 < priority)
    }

    /// Returns the segment that the task is now in.
    #[inline(always)]
    pub fn push<W: Tracking>(
        &mut self,
        priority: i32,
        draft: Draft<'_, W>,
        spares: &mut Spares,
    ) -> &mut Segment {
        self.level_for(priority).push(draft, spares)
    }

    pub fn push_task(&mut self, task: Task, spares: &mut Spares) -> &mut Segment {
        self.level_for(task.class().priority).push_task(task, spares)
    }

    #[inline(always)]
    fn level_for(&mut self, priority: i32) -> &mut Fifo {
        self.len += 1;
        if priority == 0 { &mut self.ordinary } else { self.ranked_level(priority) }
    }

    fn ranked_level(&mut self, priority: i32) -> &mut Fifo {
        self.ranked
            .entry(Reverse(priority))
            .or_insert_with(|| self.retired.pop().unwrap_or_default())
    }

    fn level(&mut self, priority: i32) -> Option<&mut Fifo> {
        match priority {
            0 => Some(&mut self.ordinary),
            _ => self.ranked.get_mut(&Reverse(priority)).map(|level| &mut **level),
        }
    }

    /// Moves the next task into the empty `task`. The queue must not be empty.
    #[inline(always)]
    pub fn pop_into(&mut self, task: &mut Task, spares: &mut Spares) {
        self.len -= 1;
        if self.ranked.is_empty() || !self.pop_ranked(task, spares) {
            self.ordinary.pop_into(task, spares);
        }
    }

    fn pop_ranked(&mut self, task: &mut Task, spares: &mut Spares) -> bool {
        let first = self.ranked.first_entry();
        let Some(mut first) = first.filter(|level| level.key().0 > 0 || self.ordinary.is_empty())
        else {
            return false;
        };
        first.get_mut().pop_into(task, spares);
        if first.get().is_empty() {
            let level = first.remove();
            self.retire(level, spares);
        }
        true
    }

    fn retire(&mut self, mut level: Box<Fifo>, spares: &mut Spares) {
        level.clear(spares);
        if self.retired.len() < MOST_RETIRED {
            self.retired.push(level);
        }
    }

    fn note_removals(&mut self, priority: i32, count: usize, spares: &mut Spares) {
        self.len -= count;
        if self.ranked.get(&Reverse(priority)).is_some_and(|level| level.is_empty()) {
            let level = self.ranked.remove(&Reverse(priority)).expect("just found");
            self.retire(level, spares);
        }
    }

    pub fn remove(&mut self, task: &Header, spares: &mut Spares) -> Option<Task> {
        let removed = self.level(task.priority)?.remove(task.index(), spares)?;
        self.note_removals(task.priority, 1, spares);
        Some(removed)
    }

    pub fn segment(&mut self, at: Position) -> Option<&mut Segment> {
        self.level(at.priority)?.segment(at.segment)
    }

    /// Removes tasks from one segment for as long as `choose` says `Some(true)`, and passes over
    /// those for which it says `Some(false)`.
    pub fn extract(
        &mut self,
        at: Position,
        choose: impl FnMut(&Record) -> Option<bool>,
        spares: &mut Spares,
    ) -> Vec<Task> {
        let level = self.level(at.priority);
        let tasks = level.map_or(Vec::new(), |level| level.extract(at.segment, choose, spares));
        self.note_removals(at.priority, tasks.len(), spares);
        tasks
    }

    /// Removes the oldest task of the lowest priority, up to `ceiling`, that may be evicted.
    pub fn evict(&mut self, ceiling: i32, spares: &mut Spares) -> Option<Task> {
        let mut ordinary = (ceiling >= 0).then_some(&mut self.ordinary);
        let mut ranked = self.ranked.range_mut(Reverse(ceiling)..).rev().peekable();
        let lowest_first = std::iter::from_fn(|| {
            let is_next = |(priority, _): &(&Reverse<i32>, _)| priority.0 < 0 || ordinary.is_none();
            ranked.next_if(is_next).map(|(_, level)| &mut **level).or_else(|| ordinary.take())
        });
        let victim = { lowest_first }.find_map(|level| level.evict(spares))?;
        self.note_removals(victim.class().priority, 1, spares);
        Some(victim)
    }

    /// Gives back the chunks of a queue that is empty.
    pub fn reset(&mut self, spares: &mut Spares) {
        self.ordinary.reset(spares);
        self.retired.clear();
    }

    /// Every task, in the order of service.
    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.levels().flat_map(Fifo::iter)
    }

    /// As [`Fifo::iter_protected`].
    pub fn iter_protected(&self) -> impl Iterator<Item = &Record> {
        self.levels().flat_map(Fifo::iter_protected)
    }

    fn levels(&self) -> impl Iterator<Item = &Fifo> {
        let [urgent, idle] = [self.ranked.range(..Reverse(0)), self.ranked.range(Reverse(0)..)]
            .map(|levels| levels.map(|(_, level)| &**level));
        urgent.chain([&self.ordinary]).chain(idle)
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::task::cell::{AnyCell, Cell, Interest, Promise};
    use crate::task::label::{Class, Kind, Label};
    use crate::task::record::Storable;
    use crate::task::work::Tracked;

    #[derive(Default)]
    struct Rig {
        queue: RankedQueue,
        spares: Spares,
        /// The obvious implementation: a vector in the order of service.
        model: Vec<(Class, Arc<Cell<()>>)>,
    }

    fn is(task: &Record, cell: &Cell<()>) -> bool {
        std::ptr::eq(task.header().unwrap(), cell.header())
    }

    impl Rig {
        fn push(&mut self, priority: i32, kind: Kind) {
            let class = Class { priority, kind, ..Class::default() };
            let (promise, padding) = (Promise::new(priority, Interest::Unwanted, None), [0u64; 3]);
            let cell = promise.cell().clone();
            let work = Tracked { closure: move || drop([padding].to_vec()), promise };
            let index = self.model.partition_point(|(other, _)| other.priority >= priority);
            assert_eq!(self.queue.would_overtake(priority), index < self.model.len());
            let mut label = Label { class, ..Label::default() };
            self.queue.push(
                priority,
                Draft::new(&mut label, Storable::new(work)),
                &mut self.spares,
            );
            self.model.insert(index, (class, cell));
        }

        fn remove(&mut self, index: usize) {
            let (_, cell) = self.model.remove(index);
            assert!(is(&self.queue.remove(cell.header(), &mut self.spares).unwrap(), &cell));
        }

        fn step(&mut self, random: &mut fastrand::Rng, pushes: u32) {
            match random.u32(0..100) {
                roll if roll < pushes => {
                    let kind = if random.u8(..3) == 0 { Kind::Single } else { Kind::Timer };
                    self.push(if roll < 8 { random.i32(-2..3) } else { 0 }, kind);
                }
                _ if self.model.is_empty() => {}
                ..78 => {
                    let mut task = Task::default();
                    self.queue.pop_into(&mut task, &mut self.spares);
                    assert!(is(&task, &self.model.remove(0).1));
                }
                78..96 => self.remove(random.usize(..self.model.len())),
                _ => {
                    let ceiling = random.i32(-3..3);
                    let expected = (self.model.iter().enumerate())
                        .filter(|(_, (class, _))| {
                            class.priority <= ceiling && class.kind == Kind::Single
                        })
                        .min_by_key(|(_, (class, _))| class.priority)
                        .map(|(index, _)| index);
                    match (self.queue.evict(ceiling, &mut self.spares), expected) {
                        (Some(task), Some(index)) => {
                            assert!(is(&task, &self.model.remove(index).1))
                        }
                        (victim, _) => assert!(victim.is_none() && expected.is_none()),
                    }
                }
            }
        }
    }

    #[test]
    fn behaves_as_a_sorted_vector() {
        for seed in 0..8 {
            let (mut rig, mut random) = (Rig::default(), fastrand::Rng::with_seed(seed));
            for step in 0..12_000 {
                // Long tides of growth and drain take the queue through many chunks and back to none.
                rig.step(&mut random, if (step / 3_000) % 2 == 0 { 70 } else { 25 });
                assert_eq!(rig.queue.len(), rig.model.len(), "seed {seed}");
                let mut pairs = rig.queue.iter().zip(&rig.model);
                assert!(step % 100 > 0 || pairs.all(|(task, (_, cell))| is(task, cell)));
            }
        }
    }

    #[test]
    fn memory_follows_the_tasks_that_survive() {
        let mut rig = Rig::default();
        (0..256 * 100).for_each(|_| rig.push(0, Kind::Single));
        (0..256 * 100).rev().filter(|index| index % 256 != 0).for_each(|index| rig.remove(index));
        let words = rig.queue.ordinary.capacity();
        assert!(words < 100 * 32 + 2_048, "{words}");
    }

    #[test]
    fn a_few_emptied_levels_are_kept_without_their_chunks() {
        let mut rig = Rig::default();
        (0..10).for_each(|priority| rig.push(priority, Kind::Single));
        (0..10).for_each(|_| rig.remove(0));
        let retired = Vec::from_iter(rig.queue.retired.iter().map(|level| level.capacity()));
        assert_eq!(retired, [0; MOST_RETIRED]);
        rig.queue.reset(&mut rig.spares);
        assert_eq!((rig.queue.retired.len(), rig.queue.ordinary.capacity()), (0, 0));
    }

    #[test]
    fn a_task_can_be_evicted_after_a_protected_one_has_left_its_chunk() {
        let mut rig = Rig::default();
        [Kind::Timer, Kind::Single].into_iter().for_each(|kind| rig.push(0, kind));
        rig.remove(0);
        assert!(is(&rig.queue.evict(0, &mut rig.spares).unwrap(), &rig.model[0].1));
    }
}
