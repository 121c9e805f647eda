//! A row's two series over time.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::style::{LINES, PANEL, Panel, text};
use crate::outcome::Outcome;
use crate::work::overload::STEP;

pub fn draw(strip: &Panel, outcome: &Outcome, axes: [&str; 2]) -> Result<()> {
    let (plots, side) =
        strip.titled(&outcome.title, ("sans-serif", 18))?.split_horizontally(2 * PANEL.0);
    let panels = plots.split_evenly((1, 2));
    legend(&side, outcome)?;
    (0..2).try_for_each(|series| lines(&panels[series], outcome, series, axes[series]))
}

/// One of the two series, for every entrant. The first spans orders of magnitude, so its axis is logarithmic.
fn lines(panel: &Panel, outcome: &Outcome, series: usize, axis: &str) -> Result<()> {
    let scale = |value: f64| if series == 0 { value.max(1.0).log10() } else { value };
    let label = |y: &f64| format!("{:.0}", if series == 0 { 10f64.powf(*y) } else { *y });
    let points = |values: &Vec<f64>| {
        (1..)
            .map(|step| (STEP * step).as_secs_f64())
            .zip(values.chunks(2).map(|pair| scale(pair[series])))
            .collect()
    };
    let all: Vec<Vec<_>> = outcome.scores.iter().map(|score| points(&score.series)).collect();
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

fn legend(side: &Panel, outcome: &Outcome) -> Result<()> {
    let style = text(14, HPos::Left);
    for ((score, colour), y) in outcome.scores.iter().zip(LINES).zip((20..).step_by(20)) {
        side.draw(&PathElement::new([(8, y), (26, y)], colour.stroke_width(3)))?;
        side.draw_text(&score.entrant, &style, (32, y))?;
    }
    Ok(())
}
