//! Tasks that start later, once or again and again.

mod delayed;
mod periodic;
mod series;

pub use periodic::{AfterPanic, Periodic, PeriodicHandle};
pub use series::SeriesEnd;
