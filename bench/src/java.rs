//! The JDK's pools, which run their own copy of each workload.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug)]
pub enum Jdk {
    ThreadPoolExecutor,
    ForkJoinPool,
}

impl Jdk {
    pub const ALL: [Self; 2] = [Self::ThreadPoolExecutor, Self::ForkJoinPool];

    pub fn name(self) -> &'static str {
        match self {
            Self::ThreadPoolExecutor => "JDK",
            Self::ForkJoinPool => "JDK ForkJoinPool",
        }
    }
}

pub fn runs(entrant: &str) -> bool {
    Jdk::ALL.iter().any(|pool| pool.name() == entrant)
}

fn classes() -> PathBuf {
    std::env::current_exe().unwrap().with_extension("java-classes")
}

pub fn compile() -> Result<()> {
    // The source is built in, so that a copy of this program kept as a baseline needs no checkout.
    let source = classes().join("Peer.java");
    fs::create_dir_all(classes())?;
    fs::write(&source, include_str!("../java/Peer.java"))?;
    let status = Command::new("javac")
        .arg("-d")
        .arg(classes())
        .arg(source)
        .status()
        .context("cannot run javac")?;
    ensure!(status.success(), "javac failed");
    Ok(())
}

/// `work` is a workload of `Peer.java` and its numbers, separated by spaces.
pub fn sample(pool: Jdk, workers: usize, work: &str) -> Vec<f64> {
    let mut java = Command::new("java");
    java.args(["-Xms512m", "-XX:+UseParallelGC", "-cp"])
        .arg(classes())
        .arg("Peer")
        .args([format!("{pool:?}"), workers.to_string()])
        .args(work.split(' '));
    let output = java.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "java failed");
    serde_json::from_slice(&output.stdout).unwrap()
}
