//! A pool's or a lane's limit, as a gauge shows it.

/// A limit that is too large to reach stands for none, and would flatten a graph.
pub(super) fn limit(most: usize) -> f64 {
    if most < i32::MAX as usize { most as f64 } else { f64::INFINITY }
}
