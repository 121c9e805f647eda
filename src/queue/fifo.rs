//! A first-in, first-out queue in chunks.
//!
//! It never copies its backlog to grow, frees memory as it drains, removes any item by
//! number, and can give its oldest chunk away and take it back.

use std::collections::BTreeMap;
use std::mem;

use super::chunk::Chunk;

const SPARES: usize = 4;

#[derive(Debug)]
pub(super) struct Fifo<T> {
    tail: Chunk<T>,
    /// Items in `head` and `middle`.
    ahead: usize,
    head: Chunk<T>,
    /// No chunk here is empty. Each is filed under the first number that it had.
    middle: BTreeMap<u64, Chunk<T>>,
    /// Empty buffers, so that a steady flow allocates nothing.
    spare: Vec<Chunk<T>>,
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        let (tail, head, spare) = Default::default();
        Self { tail, ahead: 0, head, middle: BTreeMap::new(), spare }
    }
}

impl<T> Fifo<T> {
    pub fn len(&self) -> usize {
        self.ahead + self.tail.len()
    }

    #[inline(always)]
    pub fn push(&mut self, make: impl FnOnce(u64) -> T) {
        if !self.tail.has_room() {
            self.renew_tail();
        }
        self.tail.push(make);
    }

    #[cold]
    fn renew_tail(&mut self) {
        let sealed = self.take_tail();
        if !sealed.is_empty() {
            self.middle.insert(sealed.first(), sealed);
        }
        self.tail.allocate();
    }

    fn take_tail(&mut self) -> Chunk<T> {
        let mut fresh = self.spare.pop().unwrap_or_default();
        fresh.restart_at(self.tail.end());
        self.ahead += self.tail.len();
        mem::replace(&mut self.tail, fresh)
    }

    pub fn pop(&mut self) -> Option<T> {
        if self.ahead == 0 {
            return self.tail.pop();
        }
        self.refill_head();
        self.ahead -= 1;
        self.head.pop()
    }

    fn refill_head(&mut self) {
        if self.head.is_empty() {
            let next = self.middle.pop_first().map_or_else(|| self.take_tail(), |(_, chunk)| chunk);
            let used = mem::replace(&mut self.head, next);
            if self.spare.len() < SPARES {
                self.spare.push(used);
            }
        }
    }

    pub fn remove(&mut self, number: u64) -> Option<T> {
        if number >= self.tail.first() {
            return self.tail.remove(number);
        }
        let item = match self.middle.range_mut(..=number).next_back() {
            Some((&key, chunk)) => {
                let item = chunk.remove(number);
                if chunk.is_empty() {
                    self.middle.remove(&key);
                }
                item
            }
            None => self.head.remove(number),
        }?;
        self.ahead -= 1;
        Some(item)
    }

    /// Moves the oldest items into the empty `loan`. Until `take_back`, only `push` is allowed.
    pub fn lend(&mut self, loan: &mut Chunk<T>) {
        self.refill_head();
        self.ahead -= self.head.len();
        mem::swap(&mut self.head, loan);
    }

    pub fn take_back(&mut self, loan: &mut Chunk<T>) {
        mem::swap(&mut self.head, loan);
        self.ahead += self.head.len();
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        [&self.head]
            .into_iter()
            .chain(self.middle.values())
            .chain([&self.tail])
            .flat_map(Chunk::iter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_goes_out_in_bounded_chunks_and_a_few_are_kept_for_reuse() {
        let mut fifo = Fifo::default();
        (0..2_560).for_each(|_| fifo.push(|number| number));
        let mut loan = Chunk::default();
        fifo.lend(&mut loan);
        assert_eq!(loan.len(), 256);
        fifo.take_back(&mut loan);
        assert!(std::iter::from_fn(|| fifo.pop()).eq(0..2_560));
        assert_eq!(fifo.spare.len(), SPARES);
    }
}
