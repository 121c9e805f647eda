//! Bar charts of the outcomes.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::report::{Outcome, figure};

pub const OURS: RGBColor = RGBColor(0x1f, 0x6f, 0xeb);
const PEER: RGBColor = RGBColor(0xa8, 0xb0, 0xba);
const PANEL: (u32, u32) = (480, 210);

/// Each chart, and the rows that it shows.
const CHARTS: [(&str, &[&str]); 3] = [
    ("headline", &["tiny-1x2", "tiny-4x64", "batch", "round-trip"]),
    ("sizes", &["size-0.1us", "size-2us", "size-20us", "size-200us"]),
    ("strain", &["pinned-tiny-1x2", "pinned-round-trip", "busy-tiny-1x2", "busy-round-trip"]),
];

/// Draws each chart whose rows were all run.
pub fn draw(outcomes: &[Outcome], folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    for (name, rows) in CHARTS {
        let find = |row: &&str| outcomes.iter().find(|outcome| outcome.row.name == *row);
        let Some(shown) = rows.iter().map(find).collect::<Option<Vec<_>>>() else { continue };
        let path = folder.join(format!("{name}.svg"));
        let page = SVGBackend::new(&path, (2 * PANEL.0, 2 * PANEL.1)).into_drawing_area();
        page.fill(&WHITE)?;
        page.split_evenly((2, 2))
            .iter()
            .zip(shown)
            .try_for_each(|(panel, outcome)| bars(panel, outcome))?;
        page.present()?;
    }
    Ok(())
}

/// Medians as bars, with a line from the least sample to the most.
fn bars(panel: &DrawingArea<SVGBackend, Shift>, outcome: &Outcome) -> Result<()> {
    let mut bars: Vec<_> = outcome.column(0).collect();
    bars.sort_by(|a, b| b.1.median.total_cmp(&a.1.median));
    let width = bars.iter().map(|(_, spread)| spread.most).fold(0.0, f64::max);
    let mut chart = ChartBuilder::on(panel)
        .caption(&outcome.row.title, ("sans-serif", 17))
        .margin(12)
        .build_cartesian_2d(-0.27 * width..1.33 * width, -0.5..bars.len() as f64 - 0.5)?;
    let text = |anchor| TextStyle::from(("sans-serif", 15)).pos(Pos::new(anchor, VPos::Center));
    for (y, (name, spread)) in (0..).map(f64::from).zip(bars) {
        let colour = if name.starts_with("shiftwork") { OURS } else { PEER };
        chart.draw_series([Rectangle::new(
            [(0.0, y - 0.36), (spread.median, y + 0.36)],
            colour.filled(),
        )])?;
        chart.draw_series([PathElement::new([(spread.least, y), (spread.most, y)], BLACK)])?;
        chart.draw_series([
            Text::new(name.to_owned(), (-0.02 * width, y), text(HPos::Right)),
            Text::new(
                format!("{} {}", figure(spread.median), outcome.row.measures[0]),
                (spread.most + 0.02 * width, y),
                text(HPos::Left),
            ),
        ])?;
    }
    Ok(())
}
