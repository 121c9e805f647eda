//! The public face of the engine: building, submitting, operating and closing.

// First, so that the docs list the presets, `execute` and `submit` first.
mod presets;
mod submit;

mod builder;
mod executor;
mod futures;
mod handle;
mod lane;
mod lane_builder;
#[cfg(any(test, feature = "test-util"))]
pub(crate) mod manual_clock;
mod owner;
mod permit;
mod resource_lane;

pub use builder::Builder;
pub use executor::Executor;
pub use futures::{Idle, Run, Terminated};
pub use handle::{PoolHandle, WeakPoolHandle};
pub use lane::{KeyedLane, Lane};
pub use lane_builder::LaneBuilder;
pub use owner::{CloseTimeout, ThreadPool};
pub use permit::{Permit, Reserve};
pub use resource_lane::{ResourceLane, ResourceTaskBuilder};
pub use submit::TaskBuilder;
