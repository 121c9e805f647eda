//! A short run of consecutively numbered items.

/// Items in a chunk. Large enough that trading chunks is rare, small enough that none is slow to scan or free.
const CAPACITY: usize = 256;

/// Removing an item leaves a hole, so the others keep their numbers.
#[derive(Debug)]
pub(crate) struct Chunk<T> {
    /// Never ends in a hole, so pushing and removing in turn reuses one slot.
    slots: Vec<Option<T>>,
    len: usize,
    /// The slots before this are all holes.
    head: usize,
    /// The number of slot 0.
    first: u64,
}

impl<T> Default for Chunk<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), len: 0, head: 0, first: 0 }
    }
}

impl<T> Chunk<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn pop_if(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        loop {
            match self.slots.get_mut(self.head)? {
                None => self.head += 1,
                Some(item) if !wanted(item) => return None,
                slot => {
                    self.head += 1;
                    self.len -= 1;
                    return slot.take();
                }
            }
        }
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let item = self.pop_if(|_| true);
        if self.is_empty() {
            self.restart_at(self.end());
        }
        item
    }

    /// The number that the next item pushed will get.
    #[inline]
    pub(super) fn end(&self) -> u64 {
        self.first + self.slots.len() as u64
    }

    pub(super) fn first(&self) -> u64 {
        self.first
    }

    /// Makes an empty chunk carry on from `number`.
    pub(super) fn restart_at(&mut self, number: u64) {
        debug_assert!(self.is_empty());
        self.slots.clear();
        (self.head, self.first) = (0, number);
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.slots.len() < self.slots.capacity()
    }

    pub(super) fn allocate(&mut self) {
        self.slots.reserve_exact(CAPACITY);
    }

    /// Makes the item from its number, in its slot: copying it there costs as much as the lock.
    #[inline(always)]
    pub(super) fn push(&mut self, make: impl FnOnce(u64) -> T) {
        assert!(self.has_room());
        let number = self.end();
        self.slots.extend(std::iter::once_with(|| Some(make(number))));
        self.len += 1;
    }

    pub(super) fn remove(&mut self, number: u64) -> Option<T> {
        let index = usize::try_from(number.checked_sub(self.first)?).ok()?;
        let item = self.slots.get_mut(index)?.take()?;
        self.len -= 1;
        let was_last = index + 1 == self.slots.len();
        while was_last
            && self.slots.len() > self.head
            && self.slots.last().is_some_and(Option::is_none)
        {
            self.slots.pop();
        }
        Some(item)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        let slots = (self.first + self.head as u64..).zip(&self.slots[self.head..]);
        slots.filter_map(|(number, slot)| Some((number, slot.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_at_the_end_are_used_again() {
        let mut chunk = Chunk::default();
        chunk.allocate();
        (0..4).for_each(|_| chunk.push(|number| number));
        let end_without = |number| (chunk.remove(number), chunk.end()).1;
        assert_eq!([2, 3, 1].map(end_without), [4, 2, 1]);
    }
}
