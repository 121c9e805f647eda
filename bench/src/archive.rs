//! Outcomes kept in a file, one JSON object to a line.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use crate::outcome::Outcome;

pub struct Archive(File);

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        Ok(Self(file.with_context(|| format!("cannot append to {}", path.display()))?))
    }

    pub fn append(&mut self, outcome: &Outcome) -> Result<()> {
        let line = serde_json::to_string(outcome)? + "\n";
        Ok(self.0.write_all(line.as_bytes())?)
    }
}

/// The latest outcome of each row. Runs are not merged, since only figures from one run compare.
pub fn read(path: &Path) -> Result<Vec<Outcome>> {
    let context = || format!("cannot read outcomes from {}", path.display());
    let text = fs::read_to_string(path).with_context(context)?;
    let mut outcomes: Vec<Outcome> = Vec::new();
    for outcome in serde_json::Deserializer::from_str(&text).into_iter() {
        let outcome: Outcome = outcome.with_context(context)?;
        match outcomes.iter_mut().find(|earlier| earlier.name == outcome.name) {
            Some(earlier) => *earlier = outcome,
            None => outcomes.push(outcome),
        }
    }
    Ok(outcomes)
}
