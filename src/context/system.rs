//! What the operating system knows of a thread: its cores and its name. Only Linux needs any care.

pub(crate) use platform::{Cores, show_name};

#[cfg(all(target_os = "linux", not(all(test, any(shiftwork_loom, shiftwork_shuttle)))))]
mod platform {
    use std::ffi::CString;

    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity, set_name};

    /// The most bytes of a thread's name that the kernel keeps.
    const LONGEST_NAME: usize = 15;

    /// The cores on which a thread may run.
    #[derive(Clone, Copy)]
    pub struct Cores(Option<CpuSet>);

    impl Cores {
        pub fn of_this_thread() -> Self {
            Self(sched_getaffinity(None).ok())
        }

        /// Threads that `spawn` starts inherit these cores, and not the caller's.
        ///
        /// Setting them on the new thread would undo what a spawner had chosen there.
        pub fn pass_on<R>(&self, spawn: impl FnOnce() -> R) -> R {
            let own = self.0.and_then(|wanted| {
                let own = Self::of_this_thread().0.filter(|own| *own != wanted)?;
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
    #[derive(Clone, Copy)]
    pub struct Cores;

    impl Cores {
        pub fn of_this_thread() -> Self {
            Self
        }

        pub fn pass_on<R>(&self, spawn: impl FnOnce() -> R) -> R {
            spawn()
        }
    }

    pub fn show_name(_: &str) {}
}
