//! Runs `Oracle.java`, which turns scenarios into traces.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/jdk")
}

pub fn play(scenarios: &str) -> String {
    // A file, because feeding one pipe while the other fills would deadlock.
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(scenarios.as_bytes()).unwrap();
    input.rewind().unwrap();
    let output = Command::new("java")
        // No public method tells Shutdown from Stop.
        .args(["--add-opens", "java.base/java.util.concurrent=ALL-UNNAMED"])
        .arg(directory().join("Oracle.java"))
        .stdin(input)
        .stderr(Stdio::inherit())
        .output()
        .expect("`java` is on the PATH");
    assert!(output.status.success(), "the oracle failed");
    String::from_utf8(output.stdout).unwrap()
}
