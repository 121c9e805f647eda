//! Tasks that start later, once or again and again.

mod delayed;
mod periodic;
mod series;

pub use periodic::{Periodic, PeriodicHandle};
pub use series::{AfterPanic, SeriesEnd};
