//! The public face of the engine: building, submitting, operating and closing.

mod builder;
mod handle;
mod owner;
mod submit;

pub use builder::Builder;
pub use handle::PoolHandle;
pub use owner::{CloseTimeout, ThreadPool};
pub use submit::TaskBuilder;
