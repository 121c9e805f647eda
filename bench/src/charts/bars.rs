//! One measure of a row, as a bar for each entrant.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::style::{OURS, PEER, Panel, text};
use crate::outcome::{Outcome, Score};
use crate::report::figure;
use crate::spread::Spread;

/// The first measure, with the best entrant on top.
pub fn draw(panel: &Panel, outcome: &Outcome) -> Result<()> {
    let mut bars: Vec<_> = outcome.scores.iter().map(|score| (score, score.spreads[0])).collect();
    bars.sort_by(|a, b| b.1.median.total_cmp(&a.1.median));
    plot(panel, &outcome.title, &outcome.measures[0], bars)
}

/// Medians as bars from the bottom up, with a line from the least sample to the most.
pub fn plot(panel: &Panel, caption: &str, unit: &str, bars: Vec<(&Score, Spread)>) -> Result<()> {
    let most = bars.iter().map(|(_, spread)| spread.most).fold(0.0, f64::max);
    let width = if most > 0.0 { most } else { 1.0 };
    // Room for the longest name, at about 7 pixels a letter.
    let letters = bars.iter().map(|(score, _)| score.entrant.len()).max().unwrap_or(0);
    let names = (7.0 * letters as f64 / f64::from(panel.dim_in_pixel().0)).min(0.5);
    let right = 1.45 * width;
    let mut chart = ChartBuilder::on(panel)
        .caption(caption, ("sans-serif", 17))
        .margin(12)
        .build_cartesian_2d(-right * names / (1.0 - names)..right, -0.5..bars.len() as f64 - 0.5)?;
    for (y, (score, spread)) in (0..).map(f64::from).zip(bars) {
        let colour = if score.is_ours() { OURS } else { PEER };
        chart.draw_series([Rectangle::new(
            [(0.0, y - 0.36), (spread.median, y + 0.36)],
            colour.filled(),
        )])?;
        chart.draw_series([PathElement::new([(spread.least, y), (spread.most, y)], BLACK)])?;
        chart.draw_series([
            Text::new(score.entrant.clone(), (-0.02 * width, y), text(15, HPos::Right)),
            Text::new(
                format!("{} {unit}", figure(spread.median)),
                (spread.most + 0.02 * width, y),
                text(15, HPos::Left),
            ),
        ])?;
    }
    Ok(())
}
