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
        let task = self.0.remove(task.index() as usize);
        if self.0.is_empty() && self.0.capacity() > 64 {
            self.0 = Slab::new();
        }
        task
    }
}
