//! The command line, and which rows and pools it picks.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

/// Measures shiftwork beside other pools. Every sample runs in a process of its own.
#[derive(Parser)]
pub struct Arguments {
    /// Run only the rows whose names start with one of these
    pub rows: Vec<String>,
    /// Leave out the rows whose names start with one of these, such as the long `adaptive,shed`
    #[arg(long, value_delimiter = ',', value_name = "ROWS")]
    skip: Vec<String>,
    /// Run only the pools whose names start with one of these, such as `shiftwork,rayon`
    #[arg(long, value_delimiter = ',', value_name = "POOLS")]
    only: Vec<String>,
    /// Samples for each pool on each row
    #[arg(long, default_value = "5")]
    pub samples: NonZero<usize>,
    /// Print one table, with a line for each row, measure and shiftwork entrant
    #[arg(long)]
    pub summary: bool,
    /// Append each row's outcome to this file
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Measure nothing, and use the latest outcome of each row that --json put in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "samples", "list"])]
    pub from: Option<PathBuf>,
    /// Draw SVG charts into this folder
    #[arg(long, value_name = "DIR")]
    pub charts: Option<PathBuf>,
    /// List the rows and exit
    #[arg(long)]
    pub list: bool,
    /// Take one sample of the one row given, for this pool, and print it
    #[arg(long, hide = true)]
    pub sample_of: Option<String>,
}

fn starts_with_any(name: &str, prefixes: &[String]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

impl Arguments {
    /// Refuses a prefix that fits none of `names`, which is likely a slip.
    pub fn check_rows<'a>(&self, names: impl Iterator<Item = &'a String> + Clone) -> Result<()> {
        for prefix in self.rows.iter().chain(&self.skip) {
            ensure!(
                names.clone().any(|name| name.starts_with(prefix)),
                "no row starts with {prefix:?}; see --list"
            );
        }
        Ok(())
    }

    pub fn wants_row(&self, name: &str) -> bool {
        (self.rows.is_empty() || starts_with_any(name, &self.rows))
            && !starts_with_any(name, &self.skip)
    }

    pub fn wants_pool(&self, name: &str) -> bool {
        self.only.is_empty() || starts_with_any(name, &self.only)
    }
}
