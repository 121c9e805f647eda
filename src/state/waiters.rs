//! Whatever waits for room, by priority and then in arrival order.
//!
//! A waiter leaves its task here, and whoever makes room moves that task on. So order does not
//! depend on which waiter wakes first, and a slow waiter holds nobody up.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::effects::Effects;
use crate::base::context::PoolId;
use crate::base::error::{Rejected, TaskError};
use crate::base::event::Event;
use crate::base::lock::Mutex;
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

/// How a waiter learns its fate.
pub(crate) struct Ticket<Refusal> {
    decided: Arc<Event>,
    refusal: Mutex<Option<Refusal>>,
}

impl<Refusal> Ticket<Refusal> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { decided: Arc::default(), refusal: Mutex::new(None) })
    }

    pub fn decided(&self) -> &Arc<Event> {
        &self.decided
    }

    pub fn decide(&self, verdict: Result<(), Refusal>, effects: &mut Effects) {
        if let Err(refusal) = verdict {
            *self.refusal.lock() = Some(refusal);
        }
        effects.set(&self.decided);
    }

    /// For a waiter that is no longer listed.
    pub fn verdict(&self) -> Result<(), Refusal> {
        self.refusal.lock().take().map_or(Ok(()), Err)
    }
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
    Permit(i32, Arc<Ticket<TaskError>>, Origin),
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
            Self::Caller(.., it) | Self::Detached(_, it) | Self::Permit(.., it) => Some(*it),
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

    fn priority(&self) -> i32 {
        match self {
            Self::Caller(task, ..) | Self::Detached(task, _) | Self::Due(task) => {
                task.class().priority
            }
            Self::Permit(priority, ..) => *priority,
        }
    }
}

/// A waiter's place in the order of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn(Reverse<i32>, u64);

impl Turn {
    /// Of a task whose place is `Waiter`.
    pub fn of(task: &Header) -> Self {
        Self(Reverse(task.priority), task.key())
    }
}

#[derive(Default)]
pub(crate) struct Waiters {
    by_turn: BTreeMap<Turn, Waiter>,
}

impl Waiters {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.by_turn.len()
    }

    /// `arrival` must be larger than any before it.
    pub fn push(&mut self, arrival: u64, waiter: Waiter) -> Turn {
        waiter.task().inspect(|task| task.file_under(Place::Waiter, arrival));
        let turn = Turn(Reverse(waiter.priority()), arrival);
        self.by_turn.insert(turn, waiter);
        turn
    }

    pub fn first(&self) -> Option<(Turn, &Waiter)> {
        self.by_turn.first_key_value().map(|(turn, waiter)| (*turn, waiter))
    }

    pub fn get(&self, turn: Turn) -> Option<&Waiter> {
        self.by_turn.get(&turn)
    }

    pub fn remove(&mut self, turn: Turn) -> Option<Waiter> {
        self.by_turn.remove(&turn)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Turn, &Waiter)> {
        self.by_turn.iter().map(|(turn, waiter)| (*turn, waiter))
    }
}
