//! Which charts there are, and how their pages are laid out.

mod bars;
mod style;
mod tenants;
mod timeline;

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use crate::outcome::Outcome;
use style::{LEGEND, PANEL, Panel};

const HEADLINE: [&str; 4] =
    ["await-tiny-mt-64x2", "await-metadata-mt-64x2", "await-sqlite-mt-64x2", "await-hash-mt-64x2"];

const FLOODS: [&str; 3] = ["tenants-flood-1", "tenants-flood-5", "tenants-flood-50"];

/// Each chart over time, its rows, and the names of their two series.
const TIMELINES: [(&str, &[&str], [&str; 2]); 2] = [
    ("adaptive", &["adaptive-mixed", "adaptive-service"], ["threads", "tasks a second"]),
    ("shedding", &["shed-2x", "shed-10x"], ["longest wait, ms", "served a second"]),
];

/// Draws each chart whose rows were all run.
pub fn draw(outcomes: &[Outcome], folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let find = |name: &str| outcomes.iter().find(|outcome| outcome.name == name);
    let find_all = |rows: &[&str]| rows.iter().map(|name| find(name)).collect::<Option<Vec<_>>>();

    if let Some(shown) = find_all(&HEADLINE) {
        page(folder, "headline", (2 * PANEL.0 + LEGEND, 2 * PANEL.1), |page| {
            let panels = page.split_evenly((2, 2));
            panels.iter().zip(shown).try_for_each(|(panel, outcome)| bars::draw(panel, outcome))
        })?;
    }

    if let Some(shown) = find_all(&FLOODS) {
        page(folder, "lanes", (2 * PANEL.0 + 2 * LEGEND, shown.len() as u32 * PANEL.1), |page| {
            let strips = page.split_evenly((shown.len(), 1));
            strips.iter().zip(shown).try_for_each(|(strip, outcome)| tenants::draw(strip, outcome))
        })?;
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
