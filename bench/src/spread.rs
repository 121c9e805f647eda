//! Medians and other quantiles.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

/// The value that `share` of the sorted `values` do not exceed.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    values[((values.len() - 1) as f64 * share).round() as usize]
}

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

impl Spread {
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let samples = sorted(samples);
        let [least, median, most] = [0.0, 0.5, 1.0].map(|share| quantile(&samples, share));
        Self { least, median, most }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_is_least_median_and_most() {
        assert_eq!(Spread::of([9.0, 1.0, 4.0]), Spread { least: 1.0, median: 4.0, most: 9.0 });
    }
}
