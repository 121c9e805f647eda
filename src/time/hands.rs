//! A time that moves only by hand, and the threads that it waits for.
//!
//! Each such thread has a seat. It marks the seat as resting before it parks, and as busy before it
//! takes its wake-up. So under the lock, a resting thread that has no wake-up cannot move.

use std::cell::RefCell;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use slab::Slab;

use super::moment::Time;
use crate::sync::Mutex;
use crate::sync::Parker;
use crate::sync::{Condvar, MODELLED, per_thread};

#[derive(Debug)]
pub(crate) struct Hands {
    state: Mutex<State>,
    stilled: Condvar,
}

#[derive(Debug)]
struct State {
    now: Time,
    /// What each resting thread is parked on.
    seats: Slab<Option<Arc<Parker>>>,
    /// Of any thread. One that has rung is set to never.
    alarms: Slab<(Time, Arc<Parker>)>,
}

impl State {
    fn is_still(&self) -> bool {
        self.seats.iter().all(|(_, seat)| seat.as_ref().is_some_and(|it| !it.is_notified()))
    }
}

impl Hands {
    pub fn new(now: Time) -> Self {
        let state = Mutex::new(State { now, seats: Slab::new(), alarms: Slab::new() });
        Self { state, stilled: Condvar::new() }
    }

    pub fn now(&self) -> Time {
        self.state.lock().now
    }

    /// Moves straight to `time`, and wakes whoever is due by then. It waits for nobody.
    pub fn jump_to(&self, time: Time) {
        let mut state = self.state.lock();
        state.now = state.now.max(time);
        for (_, (due, parker)) in state.alarms.iter_mut().filter(|(_, (due, _))| *due <= time) {
            *due = Time::NEVER;
            parker.unpark();
        }
    }

    /// Waits until every seated thread rests, and gives the earliest alarm. `None` after `patience`.
    pub fn await_stillness(&self, patience: Duration) -> Option<Time> {
        let start = std::time::Instant::now();
        let mut state = self.state.lock();
        while !state.is_still() {
            let waited = self.stilled.wait_timeout(state, patience.checked_sub(start.elapsed())?);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        Some(state.alarms.iter().map(|(_, (due, _))| *due).min().unwrap_or(Time::NEVER))
    }

    /// A model's threads have none: it moves the hands without waiting.
    pub fn seat(self: &Arc<Self>) -> Option<Seat> {
        (!MODELLED).then(|| Seat { hands: self.clone(), key: self.state.lock().seats.insert(None) })
    }

    fn change_seats(&self, change: impl FnOnce(&mut Slab<Option<Arc<Parker>>>)) {
        let mut state = self.state.lock();
        change(&mut state.seats);
        if state.is_still() {
            self.stilled.notify_all();
        }
    }

    /// `None` if `due` has come.
    fn set_alarm(&self, due: Time, parker: &Arc<Parker>) -> Option<usize> {
        let mut state = self.state.lock();
        (state.now < due).then(|| state.alarms.insert((due, parker.clone())))
    }
}

pub(crate) struct Seat {
    hands: Arc<Hands>,
    key: usize,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.hands.change_seats(|seats| drop(seats.remove(self.key)));
    }
}

per_thread! {
    static SEAT: RefCell<Option<Seat>> = RefCell::new(None);
}

pub(crate) fn take_seat(seat: Option<Seat>) {
    if !MODELLED {
        SEAT.with(|own| own.replace(seat));
    }
}

fn own_seat() -> Option<(Arc<Hands>, usize)> {
    let read =
        |own: &RefCell<Option<Seat>>| own.borrow().as_ref().map(|it| (it.hands.clone(), it.key));
    if MODELLED { None } else { SEAT.try_with(read).ok()? }
}

pub(crate) fn of_thread() -> Option<Arc<Hands>> {
    own_seat().map(|(hands, _)| hands)
}

/// Parks until woken, or until some hands reach a time.
pub(crate) fn park(parker: &Arc<Parker>, until: Option<(&Arc<Hands>, Time)>) {
    let mut alarm = None;
    if let Some((hands, due)) = until {
        let Some(key) = hands.set_alarm(due, parker) else { return };
        alarm = Some((hands, key));
    }
    if let Some((hands, key)) = own_seat() {
        hands.change_seats(|seats| seats[key] = Some(parker.clone()));
        parker.await_token(None);
        hands.change_seats(|seats| seats[key] = None);
        parker.take_token();
    } else {
        parker.park(None);
    }
    alarm.inspect(|(hands, key)| drop(hands.state.lock().alarms.remove(*key)));
}
