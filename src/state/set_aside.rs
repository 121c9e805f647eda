//! Unstarted tasks that are in no order, kept where their handles can still cancel them.

use slab::Slab;

use crate::task::cell::{Header, Place};
use crate::task::record::Task;

#[derive(Default)]
pub(crate) struct SetAside(Slab<Task>);

impl SetAside {
    /// The task must have a cell.
    pub fn insert(&mut self, place: Place, task: Task) {
        task.file_under(place, self.0.vacant_key() as u64);
        self.0.insert(task);
    }

    pub fn remove(&mut self, task: &Header) -> Task {
        let task = self.0.remove(task.key() as usize);
        if self.0.is_empty() && self.0.capacity() > 64 {
            self.0 = Slab::new();
        }
        task
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::task::cell::{AnyCell, Cell, Interest};
    use crate::task::record::Storable;
    use crate::task::work::Tracked;

    #[test]
    fn only_a_crowds_memory_is_given_back_and_only_when_all_have_gone() {
        for (count, kept) in [(3, 4), (64, 64), (65, 0)] {
            let mut aside = SetAside::default();
            let cells = Vec::from_iter((0..count).map(|_| Cell::<()>::new(0, Interest::Wanted)));
            for cell in &cells {
                let work = Tracked { closure: || (), cell: cell.clone() };
                aside.insert(Place::Job, Task::new(None, Storable::new(work)));
            }
            cells.iter().for_each(|cell| _ = aside.remove(cell.header()));
            assert_eq!(aside.0.capacity(), kept);
        }
    }
}
