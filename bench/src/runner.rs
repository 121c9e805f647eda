//! Takes samples, each in a fresh process, with the pools interleaved so that drift hits all alike.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::report::{Outcome, Spread};
use crate::rows::{Entrant, Row};

/// What else is going on while a sample runs.
#[derive(Clone, Copy)]
pub enum Machine {
    Quiet,
    OneCore,
    Busy,
}

impl Machine {
    fn arrange(self) -> Result<()> {
        let cores = core_affinity::get_core_ids().context("cannot list the cores")?;
        match self {
            Self::Quiet => {}
            // Threads and processes started from here on inherit it.
            Self::OneCore => {
                ensure!(core_affinity::set_for_current(cores[0]), "cannot pin to a core")
            }
            Self::Busy => cores.iter().for_each(|_| {
                std::thread::spawn(|| {
                    loop {
                        std::hint::black_box(());
                    }
                });
            }),
        }
        Ok(())
    }
}

/// Calls `finished` after each row, and returns all the outcomes.
pub fn run(rows: &[Row], samples: usize, finished: impl Fn(&Outcome)) -> Result<Vec<Outcome<'_>>> {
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
        let spreads = |samples: &Vec<Vec<f64>>| {
            (0..row.measures.len())
                .map(|measure| Spread::of(samples.iter().map(|sample| sample[measure])))
                .collect()
        };
        let series =
            taken.iter().map(|samples| samples[0][row.measures.len()..].to_vec()).collect();
        let outcome = Outcome { row, series, spreads: taken.iter().map(spreads).collect() };
        progress.suspend(|| finished(&outcome));
        outcomes.push(outcome);
    }
    progress.finish_and_clear();
    Ok(outcomes)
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
