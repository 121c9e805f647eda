//! The `checksum` example's work, on shiftwork and on rayon.

#[path = "../../../examples/checksum/line.rs"]
mod line;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::iter::{ParallelBridge, ParallelIterator};
use shiftwork::ThreadPool;
use walkdir::WalkDir;

const FILES: usize = 20_000;

/// Made once, beside the program, and read from the page cache.
fn tree() -> PathBuf {
    let root = std::env::current_exe().unwrap().with_file_name("checksum-tree");
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..FILES {
        let (path, size) =
            (root.join(format!("{}/{number}", number % 200)), random.usize(100..8_000));
        if !path.exists() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, vec![number as u8; size]).unwrap();
        }
    }
    root
}

fn files(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

fn time(hash: impl FnOnce(&Path) -> Vec<Vec<u8>>) -> Vec<f64> {
    let root = tree();
    let start = Instant::now();
    assert_eq!(hash(&root).len(), FILES);
    vec![start.elapsed().as_secs_f64() * 1e3]
}

pub fn on_shiftwork(window: Option<usize>) -> Vec<f64> {
    time(|root| {
        let pool = ThreadPool::builder().queue_capacity(256).build().unwrap();
        let mut lines = pool.map(files(root), |path| line::line(&path).unwrap());
        if let Some(window) = window {
            lines = lines.window(window);
        }
        lines.map(Result::unwrap).collect()
    })
}

/// Rayon's lines come out in no fixed order, and it is not asked to sort them.
pub fn on_rayon() -> Vec<f64> {
    time(|root| files(root).par_bridge().map(|path| line::line(&path).unwrap()).collect())
}
