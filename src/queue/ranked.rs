//! A queue by priority, first in, first out within each. Priority 0 pays nothing for the others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::chunk::Chunk;
use super::fifo::Fifo;

/// Names an item for as long as it is queued.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Position {
    pub priority: i32,
    pub number: u64,
}

type Key = (Reverse<i32>, u64);

#[derive(Debug)]
pub(crate) struct RankedQueue<T> {
    ordinary: Fifo<T>,
    /// Every item whose priority is not 0, in the order of service.
    ranked: BTreeMap<Key, T>,
    ranked_pushes: u64,
}

impl<T> Default for RankedQueue<T> {
    fn default() -> Self {
        Self { ordinary: Fifo::default(), ranked: BTreeMap::new(), ranked_pushes: 0 }
    }
}

impl<T> RankedQueue<T> {
    pub fn len(&self) -> usize {
        self.ordinary.len() + self.ranked.len()
    }

    pub fn has_ranked(&self) -> bool {
        !self.ranked.is_empty()
    }

    fn has_urgent(&self) -> bool {
        self.ranked.first_key_value().is_some_and(|((priority, _), _)| priority.0 > 0)
    }

    /// Queues the item that `make` builds from its number.
    #[inline(always)]
    pub fn push(&mut self, priority: i32, make: impl FnOnce(u64) -> T) {
        if priority == 0 {
            self.ordinary.push(make);
        } else {
            self.ranked.insert((Reverse(priority), self.ranked_pushes), make(self.ranked_pushes));
            self.ranked_pushes += 1;
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        if self.has_urgent() || self.ordinary.len() == 0 {
            self.ranked.pop_first().map(|(_, item)| item)
        } else {
            self.ordinary.pop()
        }
    }

    pub fn remove(&mut self, Position { priority, number }: Position) -> Option<T> {
        match priority {
            0 => self.ordinary.remove(number),
            _ => self.ranked.remove(&(Reverse(priority), number)),
        }
    }

    /// Whether the next items to serve are ordinary ones, which `lend` can move in bulk.
    pub fn can_lend(&self) -> bool {
        self.ordinary.len() > 0 && !self.has_urgent()
    }

    /// Moves the next items into the empty `loan`. Until `take_back`, only `push` at priority 0 is allowed.
    pub fn lend(&mut self, loan: &mut Chunk<T>) {
        self.ordinary.lend(loan);
    }

    pub fn take_back(&mut self, loan: &mut Chunk<T>) {
        self.ordinary.take_back(loan);
    }

    /// Every item, in the order of service.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let ordinary = (Reverse(0), 0);
        let (urgent, idle) = (self.ranked.range(..ordinary), self.ranked.range(ordinary..));
        let ordinary = self.ordinary.iter().map(|(_, item)| item);
        urgent.map(|(_, item)| item).chain(ordinary).chain(idle.map(|(_, item)| item))
    }

    /// The oldest item of the lowest priority, up to `ceiling`, among those that are `eligible`.
    pub fn least(&self, ceiling: i32, eligible: impl Fn(&T) -> bool) -> Option<Position> {
        let higher = |&priority: &i32| {
            let next = self.ranked.range(..(Reverse(priority), 0)).next_back();
            let next = next.map(|((priority, _), _)| priority.0);
            if priority < 0 { Some(next.unwrap_or(0).min(0)) } else { next }
        };
        let lowest = self.ranked.last_key_value().map_or(0, |((priority, _), _)| priority.0.min(0));
        std::iter::successors(Some(lowest), higher)
            .take_while(|&priority| priority <= ceiling)
            .find_map(|priority| {
                let number = if priority == 0 {
                    self.ordinary.iter().find(|(_, item)| eligible(item))?.0
                } else {
                    let rank = (Reverse(priority), 0)..=(Reverse(priority), u64::MAX);
                    self.ranked.range(rank).find(|(_, item)| eligible(item))?.0.1
                };
                Some(Position { priority, number })
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The obvious implementation: a vector in the order of service.
    type Model = Vec<(Position, u32)>;

    fn step(queue: &mut RankedQueue<u32>, model: &mut Model, random: &mut fastrand::Rng, id: u32) {
        let push = |queue: &mut RankedQueue<u32>, model: &mut Model, priority| {
            queue.push(priority, |number| {
                let index = model.partition_point(|(at, _)| at.priority >= priority);
                model.insert(index, (Position { priority, number }, id));
                id
            });
        };
        // Long tides of growth and drain take the queue through many chunks and back to none.
        let pushes = if (id / 3_000) % 2 == 0 { 70 } else { 25 };
        match random.u32(0..100) {
            roll if roll < pushes => {
                push(queue, model, if roll < 8 { random.i32(-2..3) } else { 0 })
            }
            roll if roll < 80 => {
                assert_eq!(queue.pop(), (!model.is_empty()).then(|| model.remove(0).1));
            }
            80..94 if !model.is_empty() => {
                let (position, item) = model.remove(random.usize(..model.len()));
                assert_eq!(queue.remove(position), Some(item));
            }
            94..97 if queue.can_lend() => {
                let mut loan = Chunk::default();
                queue.lend(&mut loan);
                push(queue, model, 0);
                for _ in 0..random.usize(0..=loan.len().min(4)) {
                    assert_eq!(loan.pop(), Some(model.remove(0).1));
                }
                queue.take_back(&mut loan);
            }
            _ => {
                let ceiling = random.i32(-3..3);
                let eligible =
                    model.iter().filter(|(at, id)| at.priority <= ceiling && id % 3 == 0);
                let expected = eligible.map(|(at, _)| *at).min_by_key(|at| at.priority);
                assert_eq!(queue.least(ceiling, |id| id % 3 == 0), expected);
            }
        }
    }

    #[test]
    fn behaves_as_a_sorted_vector() {
        for seed in 0..8 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut queue, mut model) = Default::default();
            for id in 0..12_000 {
                step(&mut queue, &mut model, &mut random, id);
                assert_eq!(queue.len(), model.len(), "seed {seed}");
                assert!(id % 100 > 0 || queue.iter().eq(model.iter().map(|(_, item)| item)));
            }
        }
    }
}
