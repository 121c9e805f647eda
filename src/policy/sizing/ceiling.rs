//! The most threads that the cores can keep busy.

use std::time::Duration;

/// How some workers spent their time since the last report. Time waiting for a core is in neither part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuUse {
    pub cores: usize,
    pub running: Duration,
    pub blocked: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Ceiling {
    /// Recent reports, with older ones fading.
    recent: Option<CpuUse>,
}

impl Ceiling {
    /// Tasks do not interleave perfectly, so filling the cores takes more threads than the arithmetic says.
    const HEADROOM: f64 = 1.2;

    pub fn observe(&mut self, report: Option<CpuUse>) {
        let Some(mut report) = report else { return };
        if let Some(older) = self.recent {
            report.running += older.running / 2;
            report.blocked += older.blocked / 2;
        }
        self.recent = Some(report);
    }

    pub fn get(&self) -> usize {
        let Some(cpu) = self.recent.filter(|cpu| !cpu.running.is_zero()) else { return usize::MAX };
        (cpu.cores as f64 * (1.0 + cpu.blocked.div_duration_f64(cpu.running)) * Self::HEADROOM)
            .ceil() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_reports_fade_by_half_and_no_cpu_use_sets_no_ceiling() {
        let mut ceiling = Ceiling::default();
        let after = |(running, blocked)| {
            let [running, blocked] = [running, blocked].map(Duration::from_millis);
            ceiling.observe(Some(CpuUse { cores: 4, running, blocked }));
            ceiling.get()
        };
        assert_eq!([(0, 8), (4, 8), (10, 0)].map(after), [usize::MAX, 20, 8]);
    }
}
