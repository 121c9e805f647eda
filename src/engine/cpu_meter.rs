//! How workers divide their time between computing and blocking, where the system tells.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::crew::Crew;
use crate::base::sync;
use crate::policy::sizing::CpuUse;

const PERIOD: Duration = Duration::from_millis(50);
/// Only a ratio is needed, so a few workers stand for all.
const WATCHED: usize = 16;

/// The file in which Linux reports the calling thread's times.
pub(super) fn own_times_file() -> Option<PathBuf> {
    Some(Path::new("/proc").join(fs::read_link("/proc/thread-self").ok()?).join("schedstat"))
}

/// Nanoseconds spent running, and waiting for a core.
fn read_times(file: &Path) -> Option<[u64; 2]> {
    let text = fs::read_to_string(file).ok()?;
    let mut numbers = text.split(' ').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}

#[derive(Default)]
pub(super) struct CpuMeter {
    last: Option<Reading>,
    cores: Option<usize>,
}

struct Reading {
    at: Instant,
    times: Vec<(PathBuf, [u64; 2])>,
}

impl CpuMeter {
    /// The files for `read`, if a reading is due.
    pub fn due(&mut self, crew: &Crew, pressed: bool) -> Option<Vec<PathBuf>> {
        // Idle time would pass for blocked time, so no reading may span any.
        self.last.take_if(|_| !pressed);
        let is_due = pressed && self.last.as_ref().is_none_or(|last| last.at.elapsed() >= PERIOD);
        is_due.then(|| {
            crew.seats()
                .filter_map(|(seat, _)| seat.times_file.get().cloned())
                .take(WATCHED)
                .collect()
        })
    }

    /// What the workers in both this reading and the last have done in between.
    pub fn read(&mut self, files: Vec<PathBuf>) -> Option<CpuUse> {
        let times = files
            .into_iter()
            .filter_map(|file| read_times(&file).map(|times| (file, times)))
            .collect();
        let before = self.last.replace(Reading { at: Instant::now(), times })?;
        let after = self.last.as_ref()?;
        let (mut wall, mut running, mut waiting) = (Duration::ZERO, 0, 0);
        for (file, [ran, waited]) in &after.times {
            if let Some((_, [had_run, had_waited])) =
                before.times.iter().find(|(other, _)| other == file)
            {
                wall += after.at - before.at;
                running += ran.saturating_sub(*had_run);
                waiting += waited.saturating_sub(*had_waited);
            }
        }
        let blocked = wall.saturating_sub(Duration::from_nanos(running + waiting));
        let cores = *self.cores.get_or_insert_with(sync::cores);
        (!wall.is_zero()).then_some(CpuUse {
            cores,
            running: Duration::from_nanos(running),
            blocked,
        })
    }
}
