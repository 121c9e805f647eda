//! How workers divide their time between computing and blocking, where the system tells.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::policy::sizing::CpuUse;
use crate::sync;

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
    pub fn due<'a>(
        &mut self,
        files: impl Iterator<Item = &'a PathBuf>,
        pressed: bool,
        now: Instant,
    ) -> Option<Vec<PathBuf>> {
        // Idle time would pass for blocked time, so no reading may span any.
        self.last.take_if(|_| !pressed);
        let is_due = pressed && self.last.as_ref().is_none_or(|last| now - last.at >= PERIOD);
        is_due.then(|| files.take(WATCHED).cloned().collect())
    }

    /// What the workers in both this reading and the last have done in between.
    pub fn read(&mut self, files: Vec<PathBuf>, now: Instant) -> Option<CpuUse> {
        let times = files
            .into_iter()
            .filter_map(|file| read_times(&file).map(|times| (file, times)))
            .collect();
        let before = self.last.replace(Reading { at: now, times })?;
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

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn blocked_time_is_what_running_and_waiting_for_a_core_leave() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, ran: u64, waited: u64| {
            fs::write(folder.path().join(name), format!("{ran}000000 {waited}000000 7\n")).unwrap();
            folder.path().join(name)
        };
        let (mut meter, start) = (CpuMeter::default(), Instant::now());
        assert!(
            meter
                .read(vec![write("a", 1, 2), write("b", 5, 5), write("gone", 0, 0)], start)
                .is_none()
        );
        let files = vec![
            write("b", 15, 25),
            write("a", 4, 9),
            write("new", 9, 9),
            folder.path().join("missing"),
        ];
        let used = meter.read(files, start + Duration::from_millis(50)).unwrap();
        assert_eq!((used.running.as_millis(), used.blocked.as_millis()), (13, 60));
        assert!(meter.read(Vec::new(), start + Duration::from_secs(1)).is_none());
    }

    #[test]
    fn readings_are_spaced_and_never_span_idle_time() {
        let (mut meter, files, start) = (CpuMeter::default(), ["times".into()], Instant::now());
        meter.read(Vec::new(), start);
        assert_eq!(meter.due(files.iter(), true, start + PERIOD / 2), None);
        assert_eq!(meter.due(files.iter(), true, start + PERIOD), Some(vec!["times".into()]));
        assert_eq!(
            (meter.due(files.iter(), false, start + PERIOD), meter.last.is_none()),
            (None, true)
        );
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_thread_finds_its_own_times() {
        assert!(read_times(&own_times_file().unwrap()).is_some());
    }
}
