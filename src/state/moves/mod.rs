//! The moves of a task from one part of the state to another.
//!
//! Any move may leave the parts out of step. [`reconcile`](reconcile::reconcile) runs at every
//! unlock and puts that right, so no move has to remember to admit a waiter, or start or wake a thread.

pub(crate) mod admission;
pub(crate) mod dispatch;
pub(crate) mod reconcile;
pub(crate) mod release;
pub(crate) mod removal;
