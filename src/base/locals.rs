//! Each thread's store of `WorkerLocal` values, which a worker empties before its pool terminates.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Weak};

use super::contain::dispose;
use super::sync::per_thread;

/// Identifies a `WorkerLocal` by its allocation, which a `Weak` keeps from being reused.
pub(crate) type Owner = Arc<dyn Any + Send + Sync>;

struct Stored {
    owner: Weak<dyn Any + Send + Sync>,
    value: Option<Box<dyn Any>>,
}

impl Drop for Stored {
    fn drop(&mut self) {
        dispose(self.value.take());
    }
}

per_thread! {
    static STORE: RefCell<Vec<Stored>> = RefCell::new(Vec::new());
}

/// Values are never dropped inside `change`, since their destructors may use the store.
fn edit<R: Default>(change: impl FnOnce(&mut Vec<Stored>) -> R) -> R {
    STORE.try_with(|store| change(&mut store.borrow_mut())).unwrap_or_default()
}

/// Takes out the value that `owner` put here last.
pub(crate) fn take(owner: &Owner) -> Option<Box<dyn Any>> {
    edit(|store| {
        let index = store
            .iter()
            .rposition(|stored| std::ptr::addr_eq(stored.owner.as_ptr(), Arc::as_ptr(owner)))?;
        store.remove(index).value.take()
    })
}

pub(crate) fn put(owner: &Owner, value: Box<dyn Any>) {
    let stored = Stored { owner: Arc::downgrade(owner), value: Some(value) };
    edit(|store| store.push(stored));
}

/// Drops the values whose `WorkerLocal` is gone.
pub(crate) fn sweep() {
    let orphan = |store: &mut Vec<Stored>| {
        let index = store.iter().position(|stored| stored.owner.strong_count() == 0)?;
        Some(store.remove(index))
    };
    while edit(orphan).is_some() {}
}

/// Drops every value.
pub(crate) fn clear() {
    while edit(Vec::pop).is_some() {}
}
