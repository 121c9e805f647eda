//! Three measures of a row of flooding tenants, side by side.

use anyhow::Result;

use super::bars;
use super::style::Panel;
use crate::outcome::Outcome;

/// The index, the caption and the unit of each measure that is drawn.
const MEASURES: [(usize, &str, &str); 3] = [
    (0, "Quiet tenants' wait, p99", "ms"),
    (1, "Their calls refused", "%"),
    (3, "Time for each flooding task", "ms"),
];

pub fn draw(page: &Panel, outcome: &Outcome) -> Result<()> {
    let page = page.titled(&outcome.title, ("sans-serif", 18))?;
    let panels = page.split_evenly((1, MEASURES.len()));
    for (panel, (measure, caption, unit)) in panels.iter().zip(MEASURES) {
        // Unsorted, so that an entrant is on one line in every panel.
        let bars = outcome.scores.iter().rev().map(|score| (score, score.spreads[measure]));
        bars::plot(panel, caption, unit, bars.collect())?;
    }
    Ok(())
}
