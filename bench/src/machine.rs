//! The machine's cores, the thread counts that follow from them, and what else runs on them.

use std::fmt;
use std::sync::LazyLock;
use std::thread;

use anyhow::{Context, Result, ensure};

/// Read once, so that pinning a sample to one core does not change its thread counts.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().unwrap().get());
    *CORES
}

/// How many threads submit, and how many work.
#[derive(Clone, Copy)]
pub struct Shape {
    pub submitters: usize,
    pub workers: usize,
}

impl Shape {
    pub fn one_submitter(cores: usize) -> Self {
        Self { submitters: 1, workers: cores }
    }

    pub fn many_submitters(cores: usize) -> Self {
        Self { submitters: 2 * cores, workers: cores }
    }

    pub fn in_words(self) -> String {
        format!("{} submitting to {} workers", self.submitters, self.workers)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.submitters, self.workers)
    }
}

/// What else is going on while a sample runs.
#[derive(Clone, Copy)]
pub enum Machine {
    Quiet,
    OneCore,
    /// So many other threads only compute.
    Busy {
        threads: usize,
    },
}

impl Machine {
    pub fn arrange(self) -> Result<()> {
        match self {
            Self::Quiet => {}
            // Threads and processes started from here on inherit it.
            Self::OneCore => {
                let cores = core_affinity::get_core_ids().context("cannot list the cores")?;
                ensure!(core_affinity::set_for_current(cores[0]), "cannot pin to a core");
            }
            Self::Busy { threads } => {
                for _ in 0..threads {
                    thread::spawn(|| {
                        loop {
                            std::hint::black_box(());
                        }
                    });
                }
            }
        }
        Ok(())
    }
}
