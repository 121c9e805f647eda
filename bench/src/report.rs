//! Medians, spreads and ratios, as Markdown.

use crate::rows::Row;

#[derive(Clone, Copy, Debug, PartialEq)]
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

pub struct Outcome<'a> {
    pub row: &'a Row,
    /// By entrant, then by measure.
    pub spreads: Vec<Vec<Spread>>,
    /// By entrant: what its first sample held beyond the measures.
    pub series: Vec<Vec<f64>>,
}

impl Outcome<'_> {
    pub fn column(&self, measure: usize) -> impl Iterator<Item = (&'static str, Spread)> {
        self.row
            .entrants
            .iter()
            .zip(&self.spreads)
            .map(move |(entrant, spreads)| (entrant.name, spreads[measure]))
    }

    /// The best peer, and its median over that of shiftwork's first entrant.
    pub fn lead(&self, measure: usize) -> Option<(&'static str, f64)> {
        let is_ours = |(name, _): &(&str, Spread)| name.starts_with("shiftwork");
        let ours = self.column(measure).find(is_ours)?.1.median;
        let peers = self.column(measure).filter(|entry| !is_ours(entry));
        let (name, best) = peers.min_by(|a, b| a.1.median.total_cmp(&b.1.median))?;
        // A ratio of shortfalls, which may be about zero, would mean nothing.
        let is_share = self.row.measures[measure].starts_with('%');
        Some((name, best.median / ours)).filter(|(_, lead)| lead.is_finite() && !is_share)
    }
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let decimals =
        if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) };
    format!("{value:.0$}", decimals as usize)
}

pub fn print(outcome: &Outcome) {
    let row = outcome.row;
    println!("\n### {} (`{}`)\n", row.title, row.name);
    println!("| | {} |\n|---|{}", row.measures.join(" | "), "--:|".repeat(row.measures.len()));
    let cell = |spread: &Spread| {
        format!("{} ({} to {})", figure(spread.median), figure(spread.least), figure(spread.most))
    };
    for (entrant, spreads) in row.entrants.iter().zip(&outcome.spreads) {
        println!(
            "| {} | {} |",
            entrant.name,
            spreads.iter().map(cell).collect::<Vec<_>>().join(" | ")
        );
    }
    let leads: Vec<_> = (0..row.measures.len()).map(|measure| outcome.lead(measure)).collect();
    if leads.iter().any(Option::is_some) {
        let cell = |lead: &Option<(&str, f64)>| {
            lead.map_or(String::new(), |(name, lead)| format!("**{lead:.2}×** {name}"))
        };
        println!(
            "| lead over the best peer | {} |",
            leads.iter().map(cell).collect::<Vec<_>>().join(" | ")
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_is_least_median_and_most() {
        assert_eq!(Spread::of([9.0, 1.0, 4.0]), Spread { least: 1.0, median: 4.0, most: 9.0 });
    }

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([1234.5, 12.345, 0.012345, 0.0].map(figure), ["1234", "12.3", "0.0123", "0"]);
    }
}
