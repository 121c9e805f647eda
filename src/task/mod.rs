//! One task, from closure to result. This layer sees a pool only as a [`Home`].

pub(crate) mod cell;
pub(crate) mod entry;
pub(crate) mod handle;
pub(crate) mod header;
#[allow(unsafe_code)]
pub(crate) mod inline;
pub mod interrupt;
pub(crate) mod job;
pub(crate) mod surroundings;

use crate::base::clock::{Clock, Deadline};
use crate::base::contain::Payload;
use header::Header;

/// What came of [`Home::help`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Help {
    Ran,
    /// The task is some other thread's to run.
    NotNeeded,
    /// The task is a timer. Offer again at this time.
    NotBefore(Deadline),
}

/// What a handle needs from the pool that accepted its task.
pub(crate) trait Home: Send + Sync {
    /// Cancels the task if the pool holds it unstarted, and returns whether it did.
    fn withdraw(&self, task: &Header) -> bool;

    /// Runs the task here and now, if this thread is one of the pool's workers and the task is waiting for one.
    fn help(&self, task: &Header) -> Help;

    /// Hears of every task that panics.
    fn note_panic(&self, name: Option<&str>);

    /// Takes a panic that no handle will collect.
    fn report_panic(&self, name: Option<&str>, payload: Payload);

    /// Runs `code`, which may call wakers and destructors, as the pool runs its hooks.
    fn as_callback(&self, code: &mut dyn FnMut());

    fn clock(&self) -> &Clock;
}

/// [`Home::as_callback`], for code that runs once.
pub(crate) fn callback(home: &dyn Home, code: impl FnOnce()) {
    let mut code = Some(code);
    home.as_callback(&mut || code.take().into_iter().for_each(|code| code()));
}
