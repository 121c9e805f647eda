//! One task, from closure to result. This layer sees a pool only as a [`Home`](home::Home).

#[allow(unsafe_code)]
pub(crate) mod cell;
pub(crate) mod frame;
pub(crate) mod handle;
pub(crate) mod home;
pub mod interrupt;
pub(crate) mod job;
pub(crate) mod joiner;
pub(crate) mod label;
pub(crate) mod links;
mod obstacles;
#[allow(unsafe_code)]
pub(crate) mod record;
pub(crate) mod resources;
pub(crate) mod route;
pub(crate) mod token;
pub(crate) mod wave;
pub(crate) mod work;
