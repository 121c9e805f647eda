//! Keeps a panic in user code from reaching the pool's own.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a panic carries.
pub(crate) type Payload = Box<dyn Any + Send>;

/// Runs user code and returns its panic.
#[inline]
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Payload> {
    catch_unwind(AssertUnwindSafe(code))
}

/// Runs user code whose panic has nobody to go to. The process's panic hook has reported it.
#[inline]
pub(crate) fn contain(code: impl FnOnce()) {
    if let Err(payload) = catch(code) {
        drop_payload(payload);
    }
}

#[cold]
fn drop_payload(payload: Payload) {
    let mut outcome = Err(payload);
    // Dropping a payload may panic in turn. Leak the end of a chain that does not stop.
    for _ in 0..4 {
        match outcome {
            Ok(()) => return,
            Err(payload) => outcome = catch(|| drop(payload)),
        }
    }
    std::mem::forget(outcome);
}

/// Drops a user's value.
pub(crate) fn dispose<T>(value: T) {
    contain(|| drop(value));
}

/// A user's value that can be dropped anywhere without unwinding.
pub(crate) struct Contained<T>(Option<T>);

impl<T> Contained<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn get(&self) -> &T {
        self.0.as_ref().expect("only `into_inner` and `drop` take it")
    }

    pub fn into_inner(mut self) -> T {
        self.0.take().expect("only `into_inner` and `drop` take it")
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        dispose(self.0.take());
    }
}

/// The text of a `panic!`, if it had one.
pub(crate) fn message(payload: &(dyn Any + Send)) -> Option<&str> {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
}
