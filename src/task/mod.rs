//! One task, from closure to result. This layer sees a pool only as a [`Home`](home::Home).

pub(crate) mod cell;
pub(crate) mod current_token;
pub(crate) mod handle;
mod held;
pub(crate) mod home;
pub mod interrupt;
pub(crate) mod job;
pub(crate) mod joiner;
pub(crate) mod label;
#[allow(unsafe_code)]
pub(crate) mod record;
pub(crate) mod route;
pub(crate) mod surroundings;
pub(crate) mod work;
