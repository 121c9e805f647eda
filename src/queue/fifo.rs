//! A first-in, first-out queue of tasks, in chunks.
//!
//! It never copies its backlog to grow, frees memory as it drains or thins out, and removes any
//! task that has a cell without a search: the cell holds the task's *index*.

use std::collections::VecDeque;
use std::mem;

use super::spares::{LARGEST, Spares};
use crate::task::cell::Place;
use crate::task::label::Kind;
use crate::task::record::{Chunk, Draft, Record, Task};
use crate::task::work::Tracking;
use crate::time::clock::Time;

/// A time that limits how long a task may wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    /// When it expires.
    Expiry,
    /// When it was submitted, if it may be shed.
    Age,
}

impl Limit {
    #[inline(always)]
    pub fn of(self, task: &Record) -> Option<Time> {
        match self {
            Self::Expiry => task.expiry(),
            Self::Age => task.since().filter(|_| task.class().may_be_shed),
        }
    }
}

/// One chunk of a queue, and what is known of its tasks without looking at them.
#[repr(C)]
pub(crate) struct Segment {
    /// The words of the tasks that `DiscardOldest` may not evict.
    protected: usize,
    chunk: Chunk,
    number: u64,
    /// For each `Limit`, a time no later than that of any task here.
    earliest: [Time; 2],
}

const OFFSETS: u64 = LARGEST as u64;

#[inline(always)]
fn is_evictable(task: &Record) -> bool {
    task.class().kind == Kind::Single
}

impl Segment {
    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn earliest(&self, limit: Limit) -> Time {
        self.earliest[limit as usize]
    }

    /// Notes a new task's time, and returns whether it is the earliest.
    #[inline]
    pub fn lower(&mut self, limit: Limit, time: Time) -> bool {
        let is_earliest = time < self.earliest(limit);
        if is_earliest {
            self.earliest[limit as usize] = time;
        }
        is_earliest
    }

    /// Makes `earliest` exact again, counting no task from before `from`. Tasks are in order of age already.
    pub fn refresh(&mut self, limit: Limit, from: Time) -> Time {
        let mut times = self.chunk.iter().filter_map(|(_, task)| limit.of(task));
        let earliest = if limit == Limit::Age { times.next() } else { times.min() };
        self.earliest[limit as usize] = earliest.unwrap_or(Time::NEVER).max(from);
        self.earliest(limit)
    }

    #[inline(always)]
    pub(super) fn pop_into(&mut self, task: &mut Task) {
        self.chunk.pop_into(task);
        self.note_removal(task);
    }

    /// The index of the next task.
    #[inline(always)]
    fn next_index(&self) -> u64 {
        self.number * OFFSETS + self.chunk.next_offset() as u64
    }

    fn add(&mut self, task: Task) {
        task.file_under(Place::Queue, self.next_index());
        if !is_evictable(&task) {
            self.protected += task.words();
        }
        self.chunk.push_task(task);
    }

    #[inline(always)]
    fn note_removal(&mut self, task: &Record) {
        if self.protected > 0 && !is_evictable(task) {
            self.protected -= task.words();
        }
    }

    /// Moves the tasks into a chunk that fits them, if they use little of this one.
    fn shrink(&mut self, spares: &mut Spares) {
        if self.chunk.used() * 4 > self.chunk.capacity() || self.chunk.capacity() < 64 {
            return;
        }
        let fitting = spares.take(self.chunk.used());
        let mut sparse = mem::replace(&mut self.chunk, fitting);
        self.protected = 0;
        sparse.extract(|_| Some(true), |task| self.add(task));
        spares.keep(sparse);
    }
}

#[derive(Default)]
pub(super) struct Fifo {
    /// In order of their numbers. Only the last can be empty.
    segments: VecDeque<Segment>,
    next_number: u64,
    /// The words in the last chunk that it took.
    chunk_size: usize,
    /// No segment before the one with this number has a task to evict.
    evictable_from: u64,
}

impl Fifo {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.segments.front().is_none_or(|head| head.chunk.is_empty())
    }

    #[inline(always)]
    pub fn push<W: Tracking>(&mut self, draft: Draft<'_, W>, spares: &mut Spares) -> &mut Segment {
        let tail = self.tail_for(draft.words(), spares);
        if let Some(header) = draft.header() {
            header.file_under(Place::Queue, tail.next_index());
        }
        if draft.kind() != Kind::Single {
            tail.protected += draft.words();
        }
        tail.chunk.push(draft);
        tail
    }

    pub fn push_task(&mut self, task: Task, spares: &mut Spares) -> &mut Segment {
        let tail = self.tail_for(task.words(), spares);
        tail.add(task);
        tail
    }

    #[inline(always)]
    fn tail_for(&mut self, words: usize, spares: &mut Spares) -> &mut Segment {
        if !self.segments.back().is_some_and(|tail| tail.chunk.has_room(words)) {
            self.grow(words, spares);
        }
        self.segments.back_mut().expect("just made")
    }

    /// Chunks grow with the queue, so that many short queues take little memory.
    #[cold]
    fn grow(&mut self, words: usize, spares: &mut Spares) {
        let is_full = !self.segments.is_empty();
        let chunk = spares.take(words.max(self.chunk_size * if is_full { 4 } else { 1 }));
        self.chunk_size = chunk.capacity();
        let (number, earliest) = (self.next_number, [Time::NEVER; 2]);
        self.next_number += 1;
        self.segments.push_back(Segment { chunk, number, protected: 0, earliest });
        if let Some(full) = self.segments.len().checked_sub(2) {
            self.tidy(full, spares);
        }
    }

    /// The queue must not be empty.
    #[inline(always)]
    pub fn pop_into(&mut self, task: &mut Task, spares: &mut Spares) {
        let head = self.segments.front_mut().expect("not empty");
        head.pop_into(task);
        if head.chunk.is_empty() && self.segments.len() > 1 {
            self.retire_head(spares);
        }
    }

    #[cold]
    fn retire_head(&mut self, spares: &mut Spares) {
        self.segments.pop_front().into_iter().for_each(|head| spares.keep_while_busy(head.chunk));
        self.shrink_table();
    }

    fn shrink_table(&mut self) {
        if self.segments.capacity() > 4 * self.segments.len().max(8) {
            self.segments.shrink_to(2 * self.segments.len());
        }
    }

    /// Gives back the memory that a segment no longer needs.
    fn tidy(&mut self, index: usize, spares: &mut Spares) {
        if index + 1 == self.segments.len() {
            return;
        }
        if !self.segments[index].chunk.is_empty() {
            return self.segments[index].shrink(spares);
        }
        self.segments.remove(index).into_iter().for_each(|empty| spares.keep(empty.chunk));
        self.shrink_table();
    }

    /// Gives back the chunk of a queue that is empty.
    pub fn clear(&mut self, spares: &mut Spares) {
        self.segments.drain(..).for_each(|empty| spares.keep_while_busy(empty.chunk));
    }

    /// `clear`, for a queue that will have another owner, who may have few tasks.
    pub fn reset(&mut self, spares: &mut Spares) {
        self.clear(spares);
        self.chunk_size = 0;
    }

    fn index_of(&self, number: u64) -> Option<usize> {
        // Unless a segment has gone from the middle, the number gives the index.
        let guess = usize::try_from(number.checked_sub(self.segments.front()?.number)?).ok()?;
        if self.segments.get(guess).is_some_and(|segment| segment.number == number) {
            return Some(guess);
        }
        self.segments.binary_search_by_key(&number, Segment::number).ok()
    }

    pub fn segment(&mut self, number: u64) -> Option<&mut Segment> {
        self.index_of(number).map(|index| &mut self.segments[index])
    }

    pub fn remove(&mut self, task: u64, spares: &mut Spares) -> Option<Task> {
        let index = self.index_of(task / OFFSETS)?;
        let task = self.segments[index].chunk.remove((task % OFFSETS) as usize)?;
        self.segments[index].note_removal(&task);
        self.tidy(index, spares);
        Some(task)
    }

    /// As [`Chunk::extract`], for one segment.
    pub fn extract(
        &mut self,
        number: u64,
        choose: impl FnMut(&Record) -> Option<bool>,
        spares: &mut Spares,
    ) -> Vec<Task> {
        let (Some(index), mut tasks) = (self.index_of(number), Vec::new()) else {
            return Vec::new();
        };
        let segment = &mut self.segments[index];
        segment.chunk.extract(choose, |task| tasks.push(task));
        tasks.iter().for_each(|task| segment.note_removal(task));
        self.tidy(index, spares);
        tasks
    }

    /// Removes the oldest task that `DiscardOldest` may evict.
    pub fn evict(&mut self, spares: &mut Spares) -> Option<Task> {
        let from = self.segments.partition_point(|segment| segment.number < self.evictable_from);
        let found =
            self.segments.range(from..).find(|segment| segment.chunk.used() > segment.protected);
        self.evictable_from = found.or(self.segments.back())?.number;
        let (number, mut is_found) = (found?.number, false);
        let first = |task: &Record| {
            (!is_found).then(|| {
                is_found = is_evictable(task);
                is_found
            })
        };
        self.extract(number, first, spares).pop()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.segments.iter().flat_map(|segment| segment.chunk.iter().map(|(_, task)| task))
    }

    /// Every task that may not be evicted, and some that may.
    pub fn iter_protected(&self) -> impl Iterator<Item = &Record> {
        let segments = self.segments.iter().filter(|segment| segment.protected > 0);
        segments.flat_map(|segment| segment.chunk.iter().map(|(_, task)| task))
    }

    /// The words in its chunks.
    #[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
    pub fn capacity(&self) -> usize {
        self.segments.iter().map(|segment| segment.chunk.capacity()).sum()
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::shrinkings;
    use crate::task::record::Storable;
    use crate::task::work::Plain;

    #[derive(Default)]
    struct Rig(Fifo, Spares);

    impl Rig {
        /// The task takes one word.
        fn push(&mut self) {
            self.0.push_task(
                Task::new(&mut Default::default(), Storable::new(Plain(|| ()))),
                &mut self.1,
            );
        }

        fn pop(&mut self) {
            self.0.pop_into(&mut Task::default(), &mut self.1);
        }

        fn with_chunks(count: usize) -> Self {
            let mut rig = Self::default();
            while rig.0.segments.len() < count {
                rig.push();
            }
            rig
        }

        fn chunks(&self) -> Vec<usize> {
            self.0.segments.iter().map(|segment| segment.chunk.capacity()).collect()
        }
    }

    #[test]
    fn chunks_grow_fourfold() {
        assert_eq!(Rig::with_chunks(6).chunks(), [16, 64, 256, 1_024, LARGEST, LARGEST]);
    }

    #[test]
    fn an_emptied_queue_keeps_its_size_of_chunk_until_it_is_reset() {
        let mut rig = Rig::with_chunks(3);
        let chunks = [Fifo::clear, Fifo::reset].map(|give_back| {
            while !rig.0.is_empty() {
                rig.pop();
            }
            give_back(&mut rig.0, &mut rig.1);
            assert_eq!(rig.0.capacity(), 0);
            rig.push();
            rig.chunks()
        });
        assert_eq!(chunks, [[256], [16]]);
    }

    #[test]
    fn tasks_move_to_a_smaller_chunk_once_they_fill_only_a_quarter() {
        let mut rig = Rig::with_chunks(4);
        let sizes = (1..256).rev().map(|left| {
            let mut first = Some(true);
            rig.0.extract(2, |_| first.take(), &mut rig.1);
            (left, rig.chunks()[2])
        });
        assert_eq!(shrinkings(sizes, |left| (4 * left - 1).max(16)), [(64, 64), (16, 16)]);
    }

    #[test]
    fn the_table_of_chunks_shrinks_however_they_leave() {
        let ways: [fn(&mut Rig); 2] = [Rig::pop, |Rig(fifo, spares)| {
            _ = fifo.extract(fifo.segments[0].number, |_| Some(true), spares)
        }];
        for remove_one in ways {
            let mut rig = Rig::default();
            for _ in 0..256 {
                // So that each task has a small chunk to itself.
                rig.0.chunk_size = 0;
                rig.0.grow(1, &mut rig.1);
                rig.push();
            }
            let sizes = (1..256).map(|_| {
                remove_one(&mut rig);
                (rig.0.segments.len(), rig.0.segments.capacity())
            });
            let steps = shrinkings(sizes, |left| 4 * left.max(8));
            assert_eq!(steps, [(63, 126), (31, 62), (15, 30)]);
        }
    }
}
