//! `README.md` cites tests by name, and `cargo test NAME` passes in silence if none matches.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// The functions under `#[test]`, and those directly inside `watched!`. It relies on rustfmt's layout.
fn tests_in(source: &str) -> Vec<String> {
    let (mut names, mut is_marked, mut watched_at) = (Vec::new(), false, None);
    for line in source.lines().filter(|line| !line.is_empty()) {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        watched_at = watched_at.filter(|&outer| indent > outer);
        if code.trim_start_matches("crate::").starts_with("watched!") {
            watched_at = Some(indent);
        } else if code == "#[test]" {
            is_marked = true;
        } else if let Some((name, _)) = code.strip_prefix("fn ").and_then(|f| f.split_once('(')) {
            if is_marked || watched_at.is_some_and(|outer| indent == outer + 4) {
                names.push(name.to_owned());
            }
            is_marked = false;
        }
    }
    names
}

#[test]
fn every_cited_name_is_a_test() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tests: Vec<_> = (["src", "tests"].iter())
        .flat_map(|folder| WalkDir::new(root.join(folder)))
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .flat_map(|path| tests_in(&fs::read_to_string(path).unwrap()))
        .collect();
    let last_cells = include_str!("README.md")
        .lines()
        .filter_map(|row| row.strip_suffix('|')?.rsplit('|').next());
    let mut cited: Vec<_> =
        last_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(cited.len() > 50, "the tables were not found");
    cited.retain(|name| !tests.iter().any(|test| test == name));
    assert!(cited.is_empty(), "these name no test: {cited:?}");
}
