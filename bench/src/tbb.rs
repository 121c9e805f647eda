//! oneTBB's `parallel_pipeline`, which runs its own copy of the pipeline workload.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn runs(entrant: &str) -> bool {
    entrant.starts_with("oneTBB")
}

fn program() -> PathBuf {
    std::env::current_exe().unwrap().with_extension("tbb")
}

pub fn compile() -> Result<()> {
    let source = program().with_extension("cpp");
    fs::write(&source, include_str!("../cpp/pipeline.cpp"))?;
    let mut compiler = Command::new("c++");
    compiler.args(["-O3", "-o"]).arg(program()).arg(source).arg("-ltbb");
    let status = compiler.status().context("cannot run c++")?;
    ensure!(status.success(), "c++ failed; is libtbb-dev installed?");
    Ok(())
}

/// The seconds that it takes.
pub fn sample(threads: usize, tokens: usize, items: u64, rounds: u64) -> f64 {
    let numbers = [threads as u64, tokens as u64, items, rounds].map(|number| number.to_string());
    let output = Command::new(program()).args(numbers).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "oneTBB's pipeline failed");
    serde_json::from_slice(&output.stdout).unwrap()
}
