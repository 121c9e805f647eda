//! Moments, and the clocks that show them.

pub(crate) mod clock;
#[cfg(any(test, feature = "test-util"))]
pub(crate) mod hands;
mod moment;
