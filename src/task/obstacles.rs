//! The tasks that a joiner may not run yet, by the event that it must wait for.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::home::Obstacle;
use crate::event::{Event, Listener};
use crate::sync::Mutex;

pub(super) struct Obstructed<T> {
    /// By the address of the event, which the listener keeps alive.
    groups: BTreeMap<usize, (Obstacle, VecDeque<T>, Listener)>,
    /// Made on first need.
    released: Option<Arc<Mutex<Released>>>,
    joiner: Option<Waker>,
}

impl<T> Default for Obstructed<T> {
    fn default() -> Self {
        Self { groups: BTreeMap::new(), released: None, joiner: None }
    }
}

struct Released {
    groups: VecDeque<usize>,
    joiner: Option<Waker>,
}

/// Tells the joiner which event has been set.
struct Messenger(usize, Arc<Mutex<Released>>);

impl Wake for Messenger {
    fn wake(self: Arc<Self>) {
        let mut released = self.1.lock();
        released.groups.push_back(self.0);
        let joiner = released.joiner.clone();
        drop(released);
        joiner.into_iter().for_each(Waker::wake);
    }
}

impl<T> Obstructed<T> {
    /// `joiner` must only unpark a thread.
    pub fn wake_with(&mut self, joiner: &Waker) {
        self.joiner = Some(joiner.clone());
        self.released.iter().for_each(|released| released.lock().joiner = self.joiner.clone());
    }

    /// Whether a task that `is_it` picks waits for this event.
    pub fn waits_for(&self, event: &Arc<Event>, is_it: impl Fn(&T) -> bool) -> bool {
        let group = self.groups.get(&Arc::as_ptr(event).addr());
        group.is_some_and(|(_, tasks, _)| tasks.back().is_some_and(is_it))
    }

    pub fn add(&mut self, obstacle: Obstacle, event: Arc<Event>, mut tasks: VecDeque<T>) {
        let address = Arc::as_ptr(&event).addr();
        if let Some((_, held, _)) = self.groups.get_mut(&address) {
            return held.append(&mut tasks);
        }
        let first =
            || Mutex::new(Released { groups: VecDeque::new(), joiner: self.joiner.clone() });
        let released = self.released.get_or_insert_with(|| Arc::new(first()));
        let messenger = Waker::from(Arc::new(Messenger(address, released.clone())));
        let mut listener = Listener::new(event);
        if listener.poll_parker(&messenger).is_ready() {
            messenger.wake();
        }
        self.groups.insert(address, (obstacle, tasks, listener));
    }

    /// Some tasks whose event has been set, and what held them.
    pub fn take_released(&mut self) -> Option<(Obstacle, VecDeque<T>)> {
        let address = self.released.as_ref()?.lock().groups.pop_front()?;
        self.groups.remove(&address).map(|(obstacle, tasks, _)| (obstacle, tasks))
    }
}
