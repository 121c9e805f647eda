//! Which charts there are, and how their pages are laid out.

mod bars;
mod capture;
mod style;
mod tenants;
mod timeline;

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use crate::machine::Shape;
use crate::outcome::Outcome;
use style::{LEGEND, PANEL, Panel};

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
    let Some(first) = outcomes.first() else { return Ok(()) };
    let shape = Shape::one_submitter(first.cores);
    let find = |name: &str| outcomes.iter().find(|outcome| outcome.name == name);
    let find_all = |rows: &[&str]| rows.iter().map(|name| find(name)).collect::<Option<Vec<_>>>();

    let sizes = capture::by_size(outcomes, shape);
    if let (Some(options), 2..) = (find(&format!("options-{shape}")), sizes.len()) {
        page(folder, "headline", (2 * PANEL.0 + LEGEND, 2 * PANEL.1), |page| {
            let (left, right) = page.split_horizontally(PANEL.0);
            capture::draw(&left, &sizes, shape)?;
            bars::draw(&right, options)
        })?;
    }

    let (pinned, busy) = (format!("pinned-tiny-{shape}"), format!("busy-tiny-{shape}"));
    let grids = [
        ("sizes", ["size-0.1us", "size-2us", "size-20us", "size-200us"]),
        ("strain", [&pinned, "pinned-round-trip", &busy, "busy-round-trip"]),
    ];
    for (name, rows) in grids {
        let Some(shown) = find_all(&rows) else { continue };
        page(folder, name, (2 * PANEL.0, 2 * PANEL.1), |page| {
            let panels = page.split_evenly((2, 2));
            panels.iter().zip(shown).try_for_each(|(panel, outcome)| bars::draw(panel, outcome))
        })?;
    }

    if let Some(outcome) = find("lanes-tenants") {
        let size = (2 * PANEL.0 + 2 * LEGEND, 4 * PANEL.1 / 3);
        page(folder, "lanes", size, |page| tenants::draw(page, outcome))?;
    }

    for (name, rows, axes) in TIMELINES {
        let Some(shown) = find_all(rows) else { continue };
        page(folder, name, (2 * PANEL.0 + LEGEND, shown.len() as u32 * PANEL.1), |page| {
            let strips = page.split_evenly((shown.len(), 1));
            strips
                .iter()
                .zip(shown)
                .try_for_each(|(strip, outcome)| timeline::draw(strip, outcome, axes))
        })?;
    }
    Ok(())
}

fn page(
    folder: &Path,
    name: &str,
    size: (u32, u32),
    draw: impl FnOnce(&Panel) -> Result<()>,
) -> Result<()> {
    let path = folder.join(format!("{name}.svg"));
    let page = SVGBackend::new(&path, size).into_drawing_area();
    page.fill(&WHITE)?;
    draw(&page)?;
    Ok(page.present()?)
}
