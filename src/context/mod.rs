//! The thread that the pool finds itself on: its role, its stack, its values, and the user code that it calls.

pub(crate) mod cascade;
pub(crate) mod contain;
pub(crate) mod locals;
pub(crate) mod role;
pub(crate) mod stack;
mod stack_bounds;
pub(crate) mod system;
