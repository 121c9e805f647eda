//! Takes samples, each in a fresh process, with the pools interleaved so that drift hits all alike.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::machine::cores;
use crate::outcome::{Outcome, Score};
use crate::row::{Entrant, Row};
use crate::spread::Spread;

/// Calls `finished` after each row, and returns all the outcomes.
pub fn run(
    rows: &[Row],
    samples: usize,
    mut finished: impl FnMut(&Outcome) -> Result<()>,
) -> Result<Vec<Outcome>> {
    let total: usize =
        rows.iter().map(|row| row.entrants.len() * samples.min(row.most_samples)).sum();
    let progress = ProgressBar::new(total as u64)
        .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}")?);
    let mut outcomes = Vec::new();
    for row in rows {
        let mut taken = vec![Vec::new(); row.entrants.len()];
        for round in 0..samples.min(row.most_samples) {
            for turn in 0..row.entrants.len() {
                let index = (turn + round) % row.entrants.len();
                let entrant = &row.entrants[index];
                progress.set_message(format!("{}: {}", row.name, entrant.name));
                taken[index].push(sample(row, entrant).with_context(|| progress.message())?);
                progress.inc(1);
            }
        }
        let outcome = outcome(row, &taken);
        progress.suspend(|| finished(&outcome))?;
        outcomes.push(outcome);
    }
    progress.finish_and_clear();
    Ok(outcomes)
}

/// `taken` holds each entrant's samples.
fn outcome(row: &Row, taken: &[Vec<Vec<f64>>]) -> Outcome {
    let measures = row.measures.len();
    let scores = row.entrants.iter().zip(taken).map(|(entrant, samples)| Score {
        entrant: entrant.name.into(),
        spreads: (0..measures)
            .map(|measure| Spread::of(samples.iter().map(|sample| sample[measure])))
            .collect(),
        series: samples[0][measures..].to_vec(),
    });
    Outcome {
        name: row.name.clone(),
        title: row.title.clone(),
        cores: cores(),
        measures: row.measures.iter().map(ToString::to_string).collect(),
        scores: scores.collect(),
    }
}

fn sample(row: &Row, entrant: &Entrant) -> Result<Vec<f64>> {
    let mut command = Command::new(std::env::current_exe()?);
    let output =
        command.args([&row.name, "--sample-of", entrant.name]).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the sample failed with {}", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The child process's side of `sample`.
pub fn take_sample(row: &Row, name: &str) -> Result<()> {
    let entrant =
        row.entrants.iter().find(|entrant| entrant.name == name).context("no such pool")?;
    row.machine.arrange()?;
    println!("{}", serde_json::to_string(&(entrant.sample)())?);
    Ok(())
}
