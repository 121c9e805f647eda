//! Outcomes as Markdown.

use crate::outcome::{Outcome, Score};
use crate::spread::Spread;

#[derive(Clone, Copy)]
pub enum Layout {
    /// A table for each row, with every entrant.
    Full,
    /// One table, with a line for each row, measure and shiftwork entrant.
    Summary,
}

impl Layout {
    pub fn print_heading(self) {
        if let Self::Summary = self {
            println!(
                "| row | work | shiftwork median (least to most) | best peer: median (least to most) | lead |"
            );
            println!("|---|---|--:|--:|--:|");
        }
    }

    pub fn print(self, outcome: &Outcome) {
        match self {
            Self::Full => print_table(outcome),
            Self::Summary => print_summary(outcome),
        }
    }
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let decimals =
        if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) };
    format!("{value:.0$}", decimals as usize)
}

fn range(spread: &Spread) -> String {
    format!("{} ({} to {})", figure(spread.median), figure(spread.least), figure(spread.most))
}

fn times(lead: f64) -> String {
    if lead.is_finite() { format!("{lead:.2}×") } else { "∞".into() }
}

fn print_line(label: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {label} | {} |", Vec::from_iter(cells).join(" | "));
}

fn print_table(outcome: &Outcome) {
    println!("\n### {} (`{}`)\n", outcome.title, outcome.name);
    println!(
        "| | {} |\n|---|{}",
        outcome.measures.join(" | "),
        "--:|".repeat(outcome.measures.len())
    );
    for score in &outcome.scores {
        print_line(&score.entrant, score.spreads.iter().map(range));
    }
    for ours in outcome.ours() {
        let cell = |measure| {
            let (lead, peer) = (outcome.lead(ours, measure)?, outcome.best_peer(measure)?);
            Some(format!("**{}** {}", times(lead), peer.entrant))
        };
        let cells: Vec<_> = (0..outcome.measures.len()).map(cell).collect();
        if cells.iter().any(Option::is_some) {
            let label = format!("lead of {}", ours.entrant);
            print_line(&label, cells.into_iter().map(Option::unwrap_or_default));
        }
    }
}

fn print_summary(outcome: &Outcome) {
    for (measure, unit) in outcome.measures.iter().enumerate() {
        let named = |peer: &Score| format!("{}: {}", peer.entrant, range(&peer.spreads[measure]));
        for ours in outcome.ours() {
            let variant = ours.entrant.trim_start_matches("shiftwork");
            let cells = [
                format!("{}{variant}: {unit}", outcome.title),
                range(&ours.spreads[measure]),
                outcome.best_peer(measure).map(named).unwrap_or_default(),
                outcome.lead(ours, measure).map(times).unwrap_or_default(),
            ];
            print_line(&format!("`{}`", outcome.name), cells);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([1234.5, 12.345, 0.012345, 0.0].map(figure), ["1234", "12.3", "0.0123", "0"]);
    }
}
