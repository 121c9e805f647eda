//! Each thread's store of `WorkerLocal` values, which a worker empties before its pool terminates.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::contain::dispose;
use crate::sync::Mutex;
use crate::sync::per_thread;

/// The owners that have gone since a thread last looked.
type Orphans = Mutex<Vec<u64>>;

/// How many owners have gone, so that a worker can see with one load that it has nothing to drop.
static GONE: AtomicU64 = AtomicU64::new(0);

/// Identifies a `WorkerLocal`. When it goes, it tells the threads that hold a value for it.
pub(crate) struct Owner {
    id: u64,
    threads: Mutex<Vec<Weak<Orphans>>>,
}

impl Owner {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Ordering::Relaxed), threads: Mutex::default() }
    }

    fn enrol(&self, thread: &Arc<Orphans>) {
        let mut threads = self.threads.lock();
        if threads.len() == threads.capacity() {
            threads.retain(|thread| thread.strong_count() > 0);
            let kept = threads.len();
            threads.reserve(kept);
        }
        threads.push(Arc::downgrade(thread));
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let threads = self.threads.lock();
        threads.iter().filter_map(Weak::upgrade).for_each(|thread| thread.lock().push(self.id));
        GONE.fetch_add(1, Ordering::Release);
    }
}

/// One owner's values on one thread: more than one after a nested use.
#[derive(Default)]
struct Values {
    spare: Vec<Box<dyn Any>>,
    /// How often they have been discarded. One that was lent out meanwhile does not come back.
    generation: u64,
}

impl Drop for Values {
    fn drop(&mut self) {
        self.spare.drain(..).rev().for_each(dispose);
    }
}

struct Store {
    values: BTreeMap<u64, Values>,
    orphans: Option<Arc<Orphans>>,
}

per_thread! {
    static STORE: RefCell<Store> = RefCell::new(Store { values: BTreeMap::new(), orphans: None });
}

/// Values are never dropped inside `change`, since their destructors may use the store.
fn edit<R: Default>(change: impl FnOnce(&mut Store) -> R) -> R {
    STORE.try_with(|store| change(&mut store.borrow_mut())).unwrap_or_default()
}

fn edit_values<R: Default>(owner: &Owner, change: impl FnOnce(&mut Values) -> R) -> R {
    edit(|Store { values, orphans }| {
        change(values.entry(owner.id).or_insert_with(|| {
            owner.enrol(orphans.get_or_insert_default());
            Values::default()
        }))
    })
}

/// Takes out the value that `owner` put here last, and gives the generation to put one back with.
pub(crate) fn take(owner: &Owner) -> (Option<Box<dyn Any>>, u64) {
    edit_values(owner, |values| (values.spare.pop(), values.generation))
}

pub(crate) fn put(owner: &Owner, value: Box<dyn Any>, generation: u64) {
    let mut value = Some(value);
    edit_values(owner, |it| it.spare.extend(value.take_if(|_| it.generation == generation)));
}

/// Drops the owner's values on this thread: those that are lent out, when they come back.
pub(crate) fn discard(owner: &Owner) {
    drop(edit_values(owner, |values| {
        let next = Values { spare: Vec::new(), generation: values.generation + 1 };
        std::mem::replace(values, next)
    }));
}

/// Drops the values whose `WorkerLocal` is gone.
pub(crate) fn sweep() {
    while let Some(id) = edit(|store| store.orphans.as_ref()?.lock().pop()) {
        drop(edit(|store| store.values.remove(&id)));
    }
}

/// [`sweep`], cheap enough to call before each task.
#[derive(Default)]
pub(crate) struct Sweeper(u64);

impl Sweeper {
    #[inline(always)]
    pub fn sweep(&mut self) {
        let gone = GONE.load(Ordering::Acquire);
        if std::mem::replace(&mut self.0, gone) != gone {
            sweep();
        }
    }
}

/// Drops every value.
pub(crate) fn clear() {
    while edit(|store| store.values.pop_last()).is_some() {}
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_visits_only_the_owners_that_have_gone() {
        let mut owners: Vec<_> = (0..100).map(|_| Owner::new()).collect();
        owners.iter().for_each(|owner| put(owner, Box::new(()), 0));
        owners.truncate(97);
        assert_eq!(edit(|store| store.orphans.as_ref().unwrap().lock().len()), 3);
        sweep();
        assert_eq!(edit(|store| store.values.len()), 97);
    }

    #[test]
    fn an_owner_forgets_threads_that_have_ended() {
        let owner = Owner::new();
        (0..1_000).for_each(|_| owner.enrol(&Arc::default()));
        assert!(owner.threads.lock().len() <= 4);
    }
}
