//! A min-heap whose items know where they are, so that any of them can be removed without a search.

/// An item that remembers its index.
pub(crate) trait Indexed {
    fn moved_to(&self, index: usize);
}

/// Four children to a node halve the depth, and leave three items in four at the bottom, where
/// pushing and removing cost almost nothing.
const CHILDREN: usize = 4;

/// Items with equal keys leave in order of arrival.
#[derive(Debug)]
pub(crate) struct Heap<K, T> {
    nodes: Vec<((K, u64), T)>,
    arrivals: u64,
}

impl<K, T> Default for Heap<K, T> {
    fn default() -> Self {
        Self { nodes: Vec::new(), arrivals: 0 }
    }
}

impl<K: Ord + Copy, T: Indexed> Heap<K, T> {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The key at `index`. The least is at 0.
    pub fn key(&self, index: usize) -> Option<K> {
        Some(self.nodes.get(index)?.0.0)
    }

    pub fn push(&mut self, key: K, item: T) {
        self.arrivals += 1;
        self.nodes.push(((key, self.arrivals), item));
        self.settle(self.nodes.len() - 1);
    }

    pub fn remove(&mut self, index: usize) -> T {
        let (_, item) = self.nodes.swap_remove(index);
        if index < self.nodes.len() {
            self.settle(index);
        }
        let wanted = (2 * self.nodes.len()).max(16);
        if self.nodes.capacity() > 2 * wanted {
            self.nodes.shrink_to(wanted);
        }
        item
    }

    /// Everything, least first.
    pub fn into_sorted(mut self) -> impl Iterator<Item = (K, T)> {
        self.nodes.sort_unstable_by_key(|node| node.0);
        self.nodes.into_iter().map(|((key, _), item)| (key, item))
    }

    /// Moves the item at `index` up or down to where it belongs.
    fn settle(&mut self, mut index: usize) {
        while let Some(other) = self.misplaced_against(index) {
            self.nodes.swap(index, other);
            self.nodes[index].1.moved_to(index);
            index = other;
        }
        self.nodes[index].1.moved_to(index);
    }

    fn misplaced_against(&self, index: usize) -> Option<usize> {
        let rank = |index: usize| self.nodes[index].0;
        let parent = index.checked_sub(1).map(|index| index / CHILDREN);
        parent.filter(|&parent| rank(index) < rank(parent)).or_else(|| {
            let children = CHILDREN * index + 1..self.nodes.len().min(CHILDREN * (index + 1) + 1);
            children.min_by_key(|&child| rank(child)).filter(|&child| rank(child) < rank(index))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::BTreeMap;
    use std::rc::Rc;

    use super::*;

    impl Indexed for Rc<Cell<usize>> {
        fn moved_to(&self, index: usize) {
            self.set(index);
        }
    }

    #[test]
    fn behaves_as_a_sorted_map_and_gives_memory_back() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut heap, mut model) = (Heap::default(), BTreeMap::new());
        for step in 0..6_000 {
            if step < 3_000 && random.u8(0..4) > 0 {
                let (key, item) = (random.u8(0..50), Rc::new(Cell::new(usize::MAX)));
                heap.push(key, item.clone());
                model.insert((key, step), item);
            } else if !model.is_empty() {
                let rank = if random.bool() { 0 } else { random.usize(..model.len()) };
                let key = *model.keys().nth(rank).unwrap();
                let item = model.remove(&key).unwrap();
                assert_eq!((heap.key(item.get()), item.get() == 0), (Some(key.0), rank == 0));
                assert!(Rc::ptr_eq(&heap.remove(item.get()), &item));
            }
            assert_eq!(heap.len(), model.len());
            assert!(heap.nodes.capacity() <= 64.max(4 * heap.len()));
        }
    }

    #[test]
    fn it_shrinks_to_half_full_once_under_a_quarter_is_in_use() {
        let mut heap = Heap::default();
        heap.nodes.reserve_exact(128);
        (0..33).for_each(|key| heap.push(key, Rc::<Cell<usize>>::default()));
        assert_eq!([0, 0].map(|index| (heap.remove(index), heap.nodes.capacity()).1), [128, 62]);
    }
}
