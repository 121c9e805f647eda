//! Charts of the outcomes.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::report::{Outcome, figure};
use crate::work::overload::STEP;

const OURS: RGBColor = RGBColor(0x1f, 0x6f, 0xeb);
const PEER: RGBColor = RGBColor(0xa8, 0xb0, 0xba);
const LINES: [RGBColor; 4] = [OURS, RGBColor(0xe0, 0x80, 0x20), RGBColor(0x50, 0x58, 0x60), PEER];
const LEGEND: u32 = 200;
const PANEL: (u32, u32) = (480, 210);

/// Each chart, and the rows that it shows.
const CHARTS: [(&str, &[&str]); 3] = [
    ("headline", &["tiny-1x2", "tiny-4x64", "batch", "round-trip"]),
    ("sizes", &["size-0.1us", "size-2us", "size-20us", "size-200us"]),
    ("strain", &["pinned-tiny-1x2", "pinned-round-trip", "busy-tiny-1x2", "busy-round-trip"]),
];

/// Each chart over time, its rows, and the names of their two series.
const TIMELINES: [(&str, &[&str], [&str; 2]); 2] = [
    (
        "adaptive",
        &[
            "adaptive-mixed",
            "adaptive-cpu",
            "adaptive-permits",
            "adaptive-service",
            "adaptive-change",
        ],
        ["threads", "tasks a second"],
    ),
    ("shedding", &["shed-2x", "shed-10x"], ["longest wait, ms", "served a second"]),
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
    for (name, rows, axes) in TIMELINES {
        let shown: Vec<_> = rows
            .iter()
            .filter_map(|name| outcomes.iter().find(|outcome| outcome.row.name == *name))
            .collect();
        if shown.len() == rows.len() {
            let path = folder.join(format!("{name}.svg"));
            let page = SVGBackend::new(&path, (2 * PANEL.0 + LEGEND, shown.len() as u32 * PANEL.1))
                .into_drawing_area();
            page.fill(&WHITE)?;
            for (strip, outcome) in page.split_evenly((shown.len(), 1)).iter().zip(shown) {
                let (plots, side) = strip
                    .titled(&outcome.row.title, ("sans-serif", 18))?
                    .split_horizontally(2 * PANEL.0);
                let panels = plots.split_evenly((1, 2));
                legend(&side, outcome)?;
                (0..2)
                    .try_for_each(|series| lines(&panels[series], outcome, series, axes[series]))?;
            }
            page.present()?;
        }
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

/// One of the two series, for every entrant. The first spans orders of magnitude, so its axis is logarithmic.
fn lines(
    panel: &DrawingArea<SVGBackend, Shift>,
    outcome: &Outcome,
    series: usize,
    axis: &str,
) -> Result<()> {
    let scale = |value: f64| if series == 0 { value.max(1.0).log10() } else { value };
    let label = |y: &f64| format!("{:.0}", if series == 0 { 10f64.powf(*y) } else { *y });
    let points = |values: &Vec<f64>| {
        (1..)
            .map(|step| (STEP * step).as_secs_f64())
            .zip(values.chunks(2).map(|pair| scale(pair[series])))
            .collect()
    };
    let all: Vec<Vec<_>> = outcome.series.iter().map(points).collect();
    let (right, top) =
        all.iter().flatten().fold((0f64, 0f64), |(right, top), &(x, y)| (right.max(x), top.max(y)));
    let mut chart = ChartBuilder::on(panel)
        .margin(8)
        .x_label_area_size(32)
        .y_label_area_size(52)
        .build_cartesian_2d(0.0..right, 0.0..1.1 * top)?;
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh()
        .max_light_lines(0)
        .y_labels(4)
        .y_label_formatter(&label)
        .y_desc(axis)
        .x_desc("seconds")
        .label_style(("sans-serif", 13))
        .draw()?;
    for (points, colour) in all.into_iter().zip(LINES).rev() {
        chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
    }
    Ok(())
}

fn legend(side: &DrawingArea<SVGBackend, Shift>, outcome: &Outcome) -> Result<()> {
    let style = TextStyle::from(("sans-serif", 14)).pos(Pos::new(HPos::Left, VPos::Center));
    for ((entrant, colour), y) in outcome.row.entrants.iter().zip(LINES).zip((20..).step_by(20)) {
        side.draw(&PathElement::new([(8, y), (26, y)], colour.stroke_width(3)))?;
        side.draw_text(entrant.name, &style, (32, y))?;
    }
    Ok(())
}
