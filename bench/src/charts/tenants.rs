//! The three measures of the tenants row, side by side.

use anyhow::Result;

use super::bars;
use super::style::Panel;
use crate::outcome::Outcome;

/// The caption and the unit of each measure.
const MEASURES: [(&str, &str); 3] = [
    ("The quiet tenant's wait, p99", "ms"),
    ("Its calls refused", "%"),
    ("Time for each task, both tenants", "ms"),
];

pub fn draw(page: &Panel, outcome: &Outcome) -> Result<()> {
    let page = page.titled(&outcome.title, ("sans-serif", 18))?;
    let panels = page.split_evenly((1, MEASURES.len()));
    for (measure, (panel, (caption, unit))) in panels.iter().zip(MEASURES).enumerate() {
        // Unsorted, so that an entrant is on one line in every panel.
        let bars = outcome.scores.iter().rev().map(|score| (score, score.spreads[measure]));
        bars::plot(panel, caption, unit, bars.collect())?;
    }
    Ok(())
}
