//! The JDK's `ThreadPoolExecutor`, which runs its own copy of each workload.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub const NAME: &str = "JDK";

fn classes() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("java-classes")
}

pub fn compile() -> Result<()> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/java/Peer.java");
    let status = Command::new("javac")
        .arg("-d")
        .arg(classes())
        .arg(source)
        .status()
        .context("cannot run javac")?;
    ensure!(status.success(), "javac failed");
    Ok(())
}

pub fn sample(arguments: &str) -> Vec<f64> {
    let mut java = Command::new("java");
    java.args(["-Xms512m", "-XX:+UseParallelGC", "-cp"])
        .arg(classes())
        .arg("Peer")
        .args(arguments.split(' '));
    let output = java.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "java failed");
    serde_json::from_slice(&output.stdout).unwrap()
}
