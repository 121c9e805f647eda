//! The monotonic clock. The crate's own tests replace it with one that they move by hand.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::parker::Parker;

/// When a wait ends. A time too far off to represent is `Never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    At(Instant),
    Never,
}

impl Deadline {
    /// When to ask to be woken, in order to be awake at this time. Linux adds 50 µs to every sleep.
    pub fn less_slack(self, now: Instant) -> Self {
        const SLACK: Duration =
            Duration::from_micros(if cfg!(target_os = "linux") { 50 } else { 0 });
        match self {
            Self::At(time) if time > now + SLACK => Self::At(time - SLACK),
            soon_or_never => soon_or_never,
        }
    }

    #[inline]
    pub fn plus(self, delay: Duration) -> Self {
        match self {
            Self::At(time) => time.checked_add(delay).map_or(Self::Never, Self::At),
            Self::Never => Self::Never,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    #[cfg(test)]
    manual: Option<Arc<manual::Hands>>,
}

impl Clock {
    #[inline]
    pub fn now(&self) -> Instant {
        #[cfg(test)]
        if let Some(hands) = &self.manual {
            return hands.now();
        }
        Instant::now()
    }

    #[inline]
    pub fn after(&self, delay: Duration) -> Deadline {
        Deadline::At(self.now()).plus(delay)
    }

    pub fn has_passed(&self, deadline: Deadline) -> bool {
        matches!(deadline, Deadline::At(time) if time <= self.now())
    }

    /// Whether this clock's time has nothing to do with the system's.
    pub fn is_manual(&self) -> bool {
        #[cfg(test)]
        return self.manual.is_some();
        #[cfg(not(test))]
        false
    }

    /// Parks until woken or `deadline`. May return early, so callers ask `has_passed`.
    pub fn park(&self, parker: &Arc<Parker>, deadline: Deadline) {
        let Deadline::At(time) = deadline else {
            return parker.park(None);
        };
        #[cfg(test)]
        if let Some(hands) = &self.manual {
            return hands.park(parker, time);
        }
        parker.park(Some(time.saturating_duration_since(self.now())));
    }
}

#[cfg(test)]
mod manual {
    use super::*;
    use crate::base::lock::Mutex;

    #[derive(Debug)]
    pub struct Hands(Mutex<(Instant, Vec<Arc<Parker>>)>);

    impl Hands {
        pub fn now(&self) -> Instant {
            self.0.lock().0
        }

        pub fn park(&self, parker: &Arc<Parker>, until: Instant) {
            let mut hands = self.0.lock();
            if hands.0 < until {
                hands.1.push(parker.clone());
                drop(hands);
                parker.park(None);
            }
        }
    }

    impl Clock {
        /// A clock that stands still until `advance`.
        pub fn manual() -> Self {
            Self { manual: Some(Arc::new(Hands(Mutex::new((Instant::now(), Vec::new()))))) }
        }

        pub fn advance(&self, by: Duration) {
            let mut hands = self.manual.as_ref().expect("a manual clock").0.lock();
            hands.0 += by;
            let sleepers = std::mem::take(&mut hands.1);
            drop(hands);
            sleepers.iter().for_each(|parker| parker.unpark());
        }
    }
}
