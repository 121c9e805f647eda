//! One stage: its function, the items that wait for it, and the batches that it is working on.

use std::sync::Arc;

use super::link::{Item, Link, Stretch};
use super::pace::{Duty, Pace};
use super::tray::{Demand, Tray};
use crate::context::contain::{Payload, catch};
use crate::policy::window::Portion;
use crate::sync::Mutex;
use crate::task::frame::Interrupt;

/// A stage, whatever its items' types. All but `dismantle` are called under the board's lock, and run no user code.
pub(super) trait AnyStage<E>: Send + Sync {
    /// Whether it could start on an item, if the right one came.
    fn is_open(&self) -> bool;

    /// Whether it could start on an item that comes before position `end`.
    fn has_work(&self, end: u64) -> bool;

    /// It must have work. A parallel stage leaves enough for the rest of the `runners`.
    fn claim(
        &self,
        portion: Portion,
        runners: usize,
        runner: &Arc<Duty>,
    ) -> Box<dyn AnyBatch<E> + '_>;

    /// Passes on the results of the batches in progress.
    fn gather(&self, demand: Demand);

    /// Takes back from those batches some items that another runner could start.
    fn share(&self);

    /// Relieves the runners that are at items after this position. Adds the interrupts that this raises to `raised`.
    fn cut(&self, position: u64, raised: &mut Vec<Arc<Interrupt>>);

    /// Drops its items and its function.
    fn dismantle(self: Box<Self>, on_panic: &dyn Fn(Payload));
}

/// Items that one runner has claimed.
pub(super) trait AnyBatch<E> {
    /// Calls the stage until it fails, `pace` says to stop, or the tray has nothing more to give.
    fn run(&mut self, pace: &mut Pace<'_>) -> Result<(), E>;

    /// The position of the item that it is at, which is the one that failed if any has.
    fn position(&self) -> u64;

    /// Hands in the results, and the items that are left. Called under the board's lock.
    fn close(self: Box<Self>);
}

type Stateful<'a, T, U, E> = Box<dyn FnMut(T) -> Result<U, E> + Send + 'a>;

pub(super) enum Function<'a, T, U, E> {
    Parallel(Box<dyn Fn(T) -> Result<U, E> + Send + Sync + 'a>),
    /// Only one batch at a time is claimed, so nobody waits for this lock.
    InOrder(Mutex<Stateful<'a, T, U, E>>),
}

pub(super) struct Stage<'a, T, U, E> {
    function: Function<'a, T, U, E>,
    input: Arc<Link<T>>,
    output: Arc<Link<U>>,
    progress: Mutex<Progress<T, U>>,
}

/// A batch's tray, and the runner that has it.
type Claimed<T, U> = (Arc<Tray<T, U>>, Arc<Duty>);

struct Progress<T, U> {
    trays: Vec<Claimed<T, U>>,
    /// In order: the position of the next item to call it with, once there is no tray.
    turn: u64,
}

impl<'a, T, U, E> Stage<'a, T, U, E> {
    pub fn new(function: Function<'a, T, U, E>, input: Arc<Link<T>>, output: Arc<Link<U>>) -> Self {
        let progress = Mutex::new(Progress { trays: Vec::new(), turn: 0 });
        Self { function, input, output, progress }
    }

    fn is_parallel(&self) -> bool {
        matches!(self.function, Function::Parallel(_))
    }
}

impl<T: Send, U: Send, E> AnyStage<E> for Stage<'_, T, U, E> {
    fn is_open(&self) -> bool {
        self.is_parallel() || self.progress.lock().trays.is_empty()
    }

    fn has_work(&self, end: u64) -> bool {
        let is_next = |start| self.is_open() && start == self.progress.lock().turn;
        self.input
            .start()
            .is_some_and(|start| start < end && (self.is_parallel() || is_next(start)))
    }

    fn claim(
        &self,
        portion: Portion,
        runners: usize,
        runner: &Arc<Duty>,
    ) -> Box<dyn AnyBatch<E> + '_> {
        let sharers = if self.is_parallel() { runners } else { 1 };
        let count = |waiting: usize| waiting.div_ceil(sharers).min(portion.calls);
        let mut items = self.input.take(count).expect("it has work");
        let (start, in_hand) = (items.start, items.pop());
        let tray = Arc::new(Tray::new(start, items, Demand::Relaxed));
        self.progress.lock().trays.push((tray.clone(), runner.clone()));
        Box::new(Batch { stage: self, tray, in_hand })
    }

    fn gather(&self, demand: Demand) {
        self.progress.lock().trays.iter().for_each(|(tray, _)| tray.gather(&self.output, demand));
    }

    fn share(&self) {
        if self.is_parallel() {
            self.progress.lock().trays.iter().for_each(|(tray, _)| tray.share(&self.input));
        }
    }

    fn cut(&self, position: u64, raised: &mut Vec<Arc<Interrupt>>) {
        let progress = self.progress.lock();
        let later = progress.trays.iter().filter(|(tray, _)| tray.position() > position);
        raised.extend(later.filter_map(|(_, runner)| runner.relieve()));
    }

    fn dismantle(self: Box<Self>, on_panic: &dyn Fn(Payload)) {
        for item in self.input.drain().flat_map(|stretch| stretch.items) {
            catch(|| drop(item)).unwrap_or_else(on_panic);
        }
        catch(|| drop(self)).unwrap_or_else(on_panic);
    }
}

struct Batch<'s, 'a, T, U, E> {
    stage: &'s Stage<'a, T, U, E>,
    tray: Arc<Tray<T, U>>,
    /// The next to start. It is not in the tray, so nobody is woken to take it.
    in_hand: Option<Item<T>>,
}

impl<T, U, E> Batch<'_, '_, T, U, E> {
    #[inline]
    fn call_each(
        &mut self,
        mut function: impl FnMut(T) -> Result<U, E>,
        pace: &mut Pace<'_>,
    ) -> Result<(), E> {
        while let Some(Item { value, size }) = self.in_hand.take_if(|_| pace.allows_call()) {
            self.in_hand = self.tray.exchange(Item { value: function(value)?, size });
        }
        Ok(())
    }
}

impl<T, U, E> AnyBatch<E> for Batch<'_, '_, T, U, E> {
    fn run(&mut self, pace: &mut Pace<'_>) -> Result<(), E> {
        match &self.stage.function {
            Function::Parallel(function) => self.call_each(&**function, pace),
            Function::InOrder(function) => self.call_each(&mut **function.lock(), pace),
        }
    }

    fn position(&self) -> u64 {
        self.tray.position()
    }

    fn close(self: Box<Self>) {
        let Self { stage, tray, in_hand } = *self;
        let start = tray.close(&stage.input, &stage.output);
        stage.input.put(Stretch { start, items: in_hand.into_iter().collect() });
        let mut progress = stage.progress.lock();
        progress.trays.retain(|(other, _)| !Arc::ptr_eq(other, &tray));
        progress.turn = start;
    }
}
