//! Whatever waits for room, by priority and then in arrival order.
//!
//! A waiter leaves its task here, and whoever makes room moves that task on. So order does not
//! depend on which waiter wakes first, and a slow waiter holds nobody up.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::context::role::PoolId;
use crate::error::{Rejected, TaskError};
use crate::event::Event;
use crate::state::effects::Effects;
use crate::state::offers::{Lapses, OfferId};
use crate::sync::Mutex;
use crate::task::cell::{Header, Place};
use crate::task::record::Task;

/// A task that was not accepted, on its way back to the submitter.
pub(crate) struct Refused {
    pub task: Task,
    pub error: TaskError,
}

impl Refused {
    /// Gives the closure back, from the work of type `W` that the task was made of.
    pub fn into_rejected<W: 'static, F>(self, closure: impl FnOnce(W) -> F) -> Rejected<F> {
        Rejected::new(closure(self.task.into_work()), self.error)
    }
}

/// How a waiter learns that it has left the line, and anything else that there is to say.
pub(crate) struct Ticket<News> {
    decided: Arc<Event>,
    news: Mutex<Option<News>>,
}

impl<News> Ticket<News> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { decided: Arc::default(), news: Mutex::new(None) })
    }

    pub fn decided(&self) -> &Arc<Event> {
        &self.decided
    }

    pub fn decide(&self, news: Option<News>, effects: &mut Effects) {
        *self.news.lock() = news;
        effects.set(&self.decided);
    }

    /// For a waiter that is no longer in the line.
    pub fn news(&self) -> Option<News> {
        self.news.lock().take()
    }
}

/// What a wait for a permit comes to. With neither, it must ask again.
pub(crate) enum Answer {
    Offer(OfferId),
    Refusal(TaskError),
}

/// Which thread made a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    OwnWorker,
    Outsider,
}

impl Origin {
    pub fn of_caller(pool: PoolId) -> Self {
        if pool.own_worker().is_some() { Self::OwnWorker } else { Self::Outsider }
    }
}

pub(crate) enum Waiter {
    /// A thread that is blocked in a call, and wants a refused task back.
    Caller(Task, Arc<Ticket<Refused>>, Origin),
    /// A task whose handle is out already, and hears of a refusal.
    Detached(Task, Origin),
    /// A timer that has fired, or a dependant whose inputs have ended. It is accepted already.
    Due(Task),
    /// A `reserve` future, and how many offers had lapsed when it last asked.
    Permit(Arc<Ticket<Answer>>, Origin, Lapses),
}

impl Waiter {
    pub fn task(&self) -> Option<&Task> {
        match self {
            Self::Caller(task, ..) | Self::Detached(task, _) | Self::Due(task) => Some(task),
            Self::Permit(..) => None,
        }
    }

    /// `None` for a task that is accepted already.
    pub fn origin(&self) -> Option<Origin> {
        match self {
            Self::Caller(.., it) | Self::Detached(_, it) | Self::Permit(_, it, _) => Some(*it),
            Self::Due(_) => None,
        }
    }

    /// Only such a waiter has a handle that can cancel it unaccepted.
    pub fn into_detached(self) -> Option<Task> {
        match self {
            Self::Detached(task, _) => Some(task),
            _ => unreachable!("a blocked caller has no handle yet"),
        }
    }
}

/// A waiter's place in the order of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn(Reverse<i32>, u64);

impl Turn {
    /// `arrival` must be larger than any before it.
    pub(super) fn new(priority: i32, arrival: u64) -> Self {
        Self(Reverse(priority), arrival)
    }

    /// Of a task whose place is `Waiter`.
    pub fn of(task: &Header) -> Self {
        Self(Reverse(task.priority), task.index())
    }
}

#[derive(Default)]
pub(crate) struct Line {
    by_turn: BTreeMap<Turn, Waiter>,
    due: usize,
}

impl Line {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.by_turn.len()
    }

    /// How many are accepted already.
    pub(super) fn due(&self) -> usize {
        self.due
    }

    pub(super) fn insert(&mut self, turn: Turn, waiter: Waiter) {
        if let Some(task) = waiter.task() {
            task.file_under(Place::Waiter, turn.1);
        }
        self.due += usize::from(matches!(waiter, Waiter::Due(_)));
        self.by_turn.insert(turn, waiter);
    }

    pub fn first(&self) -> Option<(Turn, &Waiter)> {
        self.by_turn.first_key_value().map(|(turn, waiter)| (*turn, waiter))
    }

    pub fn get(&self, turn: Turn) -> Option<&Waiter> {
        self.by_turn.get(&turn)
    }

    pub(super) fn remove(&mut self, turn: Turn) -> Option<Waiter> {
        let waiter = self.by_turn.remove(&turn)?;
        self.due -= usize::from(matches!(waiter, Waiter::Due(_)));
        Some(waiter)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Turn, &Waiter)> {
        self.by_turn.iter().map(|(turn, waiter)| (*turn, waiter))
    }
}
