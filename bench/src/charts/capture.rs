//! Time against closure size, for shiftwork and the best peers.

use anyhow::Result;
use plotters::prelude::*;

use super::style::{LINES, Panel};
use crate::machine::Shape;
use crate::outcome::Outcome;
use crate::report::figure;

/// The `capture` rows of one shape, by their closures' bytes.
pub fn by_size(outcomes: &[Outcome], shape: Shape) -> Vec<(usize, &Outcome)> {
    let suffix = format!("-{shape}");
    let bytes = |name: &str| name.strip_prefix("capture-")?.strip_suffix(&suffix)?.parse().ok();
    let mut sizes: Vec<_> =
        outcomes.iter().filter_map(|outcome| Some((bytes(&outcome.name)?, outcome))).collect();
    sizes.sort_by_key(|(bytes, _)| *bytes);
    sizes
}

struct Line<'a> {
    entrant: &'a str,
    /// A size's place on the axis, and the logarithm of the time, which spans orders of magnitude.
    points: Vec<(f64, f64)>,
}

/// Shiftwork's line, and those of the peers that are best at some size, most often first.
fn lines<'a>(sizes: &[(usize, &'a Outcome)]) -> Vec<Line<'a>> {
    let winners: Vec<_> =
        sizes.iter().filter_map(|(_, outcome)| Some(&*outcome.best_peer(0)?.entrant)).collect();
    let mut peers = winners.clone();
    peers.sort_by_key(|peer| (winners.iter().filter(|winner| *winner != peer).count(), *peer));
    peers.dedup();
    let line = |entrant| {
        let points = sizes.iter().enumerate().filter_map(|(place, (_, outcome))| {
            let score = outcome.scores.iter().find(|score| score.entrant == entrant)?;
            Some((place as f64, score.spreads[0].median.log10()))
        });
        Line { entrant, points: points.collect() }
    };
    ["shiftwork"].into_iter().chain(peers).map(line).collect()
}

pub fn draw(panel: &Panel, sizes: &[(usize, &Outcome)], shape: Shape) -> Result<()> {
    let lines = lines(sizes);
    let heights = lines.iter().flat_map(|line| &line.points).map(|(_, height)| *height);
    let (bottom, top) = (heights.clone().fold(f64::MAX, f64::min), heights.fold(0.0, f64::max));
    // The places are floats, since plotters never finishes an integer axis without light lines.
    let bytes_at = |place: &f64| {
        let size = sizes.get(*place as usize).filter(|_| place.fract() == 0.0);
        size.map(|(bytes, _)| bytes.to_string()).unwrap_or_default()
    };
    let mut chart = ChartBuilder::on(panel)
        .caption(format!("By closure size, {}", shape.in_words()), ("sans-serif", 17))
        .margin(16)
        .x_label_area_size(36)
        .y_label_area_size(56)
        .build_cartesian_2d(0.0..(sizes.len() - 1) as f64, bottom - 0.1..top + 0.2)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .x_labels(sizes.len())
        .x_label_formatter(&bytes_at)
        .y_label_formatter(&|height| figure(10f64.powf(*height)))
        .x_desc("bytes captured")
        .y_desc("ns/task")
        .label_style(("sans-serif", 13))
        .draw()?;
    for (line, colour) in lines.into_iter().zip(LINES.into_iter().cycle()) {
        let stroke = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(line.points, stroke))?
            .label(line.entrant)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], stroke));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(("sans-serif", 14))
        .draw()?;
    Ok(())
}
