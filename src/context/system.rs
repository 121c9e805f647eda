//! What the operating system knows of a thread: its cores and its name. Only Linux needs any care.

pub(crate) use platform::{Cores, show_name};

#[cfg(all(target_os = "linux", not(all(test, any(shiftwork_loom, shiftwork_shuttle)))))]
mod platform {
    use std::collections::BTreeMap;
    use std::ffi::CString;
    use std::sync::Arc;

    use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_setaffinity, set_name};

    use crate::sync::Mutex;

    /// The most bytes of a thread's name that the kernel keeps.
    const LONGEST_NAME: usize = 15;

    /// The cores on which a pool's new threads may run: its builder's, until all of its workers are moved, as by `taskset`.
    #[derive(Clone)]
    pub struct Cores(Arc<Mutex<Seen>>);

    struct Seen {
        wanted: Option<CpuSet>,
        /// Each worker's, by its thread's id.
        workers: BTreeMap<i32, CpuSet>,
    }

    impl Seen {
        fn follow_workers(&mut self) -> Option<CpuSet> {
            let moved = |(&id, old): (&i32, &CpuSet)| {
                sched_getaffinity(Pid::from_raw(id))
                    .ok()
                    .filter(|new| new != old)
                    .map(|new| (id, new))
            };
            if let Some(workers) = self.workers.iter().map(moved).collect() {
                self.workers = workers;
                self.wanted = self.workers.values().next().copied().or(self.wanted);
            }
            self.wanted
        }
    }

    impl Cores {
        pub fn of_this_thread() -> Self {
            Self(Arc::new(Mutex::new(Seen {
                wanted: sched_getaffinity(None).ok(),
                workers: BTreeMap::new(),
            })))
        }

        /// Watches this thread's cores while it does `work`. What its spawner and start hook chose for it is no move.
        pub fn watch_during(&self, work: impl FnOnce()) {
            let id = gettid().as_raw_nonzero().get();
            self.0.lock().workers.extend(sched_getaffinity(None).map(|cores| (id, cores)));
            work();
            let mut seen = self.0.lock();
            seen.follow_workers();
            seen.workers.remove(&id);
        }

        /// Threads that `spawn` starts inherit these cores, and not the caller's.
        ///
        /// Setting them on the new thread would undo what a spawner had chosen there.
        pub fn pass_on<R>(&self, spawn: impl FnOnce() -> R) -> R {
            let wanted = self.0.lock().follow_workers();
            let own = wanted.and_then(|wanted| {
                let own = sched_getaffinity(None).ok().filter(|own| *own != wanted)?;
                sched_setaffinity(None, &wanted).ok().map(|()| own)
            });
            let spawned = spawn();
            if let Some(own) = own {
                _ = sched_setaffinity(None, &own);
            }
            spawned
        }
    }

    /// If this thread has `name` and that is too long, cuts the part before its last dash and not its end.
    pub fn show_name(name: &str) {
        let is_cut = name.len() > LONGEST_NAME && std::thread::current().name() == Some(name);
        let Some(dash) = name.rfind('-').filter(|_| is_cut) else { return };
        let room = LONGEST_NAME.saturating_sub(name.len() - dash);
        let start = (0..=room).rev().find_map(|end| name.get(..end)).unwrap_or_default();
        if let Ok(short) = CString::new([start, &name[dash..]].concat()) {
            _ = set_name(&short);
        }
    }
}

#[cfg(not(all(target_os = "linux", not(all(test, any(shiftwork_loom, shiftwork_shuttle))))))]
mod platform {
    #[derive(Clone)]
    pub struct Cores;

    impl Cores {
        pub fn of_this_thread() -> Self {
            Self
        }

        pub fn watch_during(&self, work: impl FnOnce()) {
            work();
        }

        pub fn pass_on<R>(&self, spawn: impl FnOnce() -> R) -> R {
            spawn()
        }
    }

    pub fn show_name(_: &str) {}
}
