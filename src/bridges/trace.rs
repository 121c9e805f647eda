//! The pool's own `tracing` events. Without the feature, all of it compiles to nothing.

use crate::error::{ErrorKind, SpawnError};
use crate::settings::ConfigWarning;

/// Something that an operator would want to hear of.
#[cfg_attr(not(feature = "tracing"), allow(dead_code))]
pub(crate) enum Notice {
    Rejected(ErrorKind),
    Panicked { task: Option<String> },
    SpawnFailed(SpawnError),
    Ineffective(ConfigWarning),
    Reconfigured { core: usize, max: usize, capacity: Option<usize> },
    Retargeted { threads: usize },
}

/// Events are sent even with no subscriber, since `tracing` may make `log` records of them.
pub(crate) const HAS_SINK: bool = cfg!(feature = "tracing");

pub(crate) use sink::Tracer;

#[cfg(not(feature = "tracing"))]
mod sink {
    use super::Notice;
    use crate::time::clock::Clock;

    #[derive(Default)]
    pub struct Tracer(());

    impl Tracer {
        pub fn emit(&self, _: &str, _: &Clock, _: Notice) {}
    }
}

#[cfg(feature = "tracing")]
mod sink {
    use std::time::Duration;

    use tracing::{debug, error, info, warn};

    use super::Notice;
    use crate::sync::Mutex;
    use crate::text::printable;
    use crate::time::clock::{Clock, Time};

    /// Each kind of event that overload can cause comes at most this often.
    const QUIET: Duration = Duration::from_secs(1);

    /// When an event of one kind was last emitted, and how many have been held back since.
    #[derive(Default)]
    struct Throttle(Mutex<(Option<Time>, u64)>);

    impl Throttle {
        fn pass(&self, now: Time, emit: impl FnOnce(u64)) {
            let mut state = self.0.lock();
            if state.0.is_some_and(|last| now - last < QUIET) {
                state.1 += 1;
            } else {
                let (_, suppressed) = std::mem::replace(&mut *state, (Some(now), 0));
                drop(state);
                emit(suppressed);
            }
        }
    }

    #[derive(Default)]
    pub struct Tracer {
        rejections: Throttle,
        panics: Throttle,
        spawns: Throttle,
        targets: Throttle,
    }

    impl Tracer {
        pub fn emit(&self, pool: &str, clock: &Clock, notice: Notice) {
            const TARGET: &str = "shiftwork";
            let (pool, now) = (|| printable(pool), clock.now());
            match notice {
                Notice::Rejected(reason) => self.rejections.pass(now, |suppressed| {
                    warn!(target: TARGET, pool = pool(), ?reason, suppressed, "task rejected");
                }),
                Notice::Panicked { task } => self.panics.pass(now, |suppressed| {
                    error!(target: TARGET, pool = pool(), task = task.as_deref().map(printable), suppressed, "task panicked");
                }),
                Notice::SpawnFailed(error) => self.spawns.pass(now, |suppressed| {
                    warn!(target: TARGET, pool = pool(), error = %error.get(), suppressed, "thread failed to start");
                }),
                Notice::Retargeted { threads } => self.targets.pass(now, |suppressed| {
                    debug!(target: TARGET, pool = pool(), threads, suppressed, "pool resized itself");
                }),
                Notice::Ineffective(warning) => {
                    warn!(target: TARGET, pool = pool(), %warning, "a setting has no effect");
                }
                Notice::Reconfigured { core, max, capacity } => {
                    info!(target: TARGET, pool = pool(), core, max, capacity, "pool reconfigured");
                }
            }
        }
    }
}
