//! What else can stop a task: its tokens, the task that it is a part of, and its time limit.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::frame::Interrupt;
use super::token::{CancelToken, Tie};
use super::wave::Cancellable;

/// Any one of them cancels the task.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tokens {
    list: Option<Arc<[CancelToken]>>,
    /// Whether the last was given for this call, and so gives way to a later one.
    has_own: bool,
}

impl Tokens {
    pub const NONE: &Self = &Self { list: None, has_own: false };

    fn all(&self) -> &[CancelToken] {
        self.list.as_deref().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_none()
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.all().iter().any(CancelToken::is_cancelled)
    }

    pub fn set_own(&mut self, token: &CancelToken) {
        let kept = &self.all()[..self.all().len() - usize::from(self.has_own)];
        *self = Self { list: Some(kept.iter().chain([token]).cloned().collect()), has_own: true };
    }

    /// The same tokens, for calls that may add to them and not replace them.
    pub fn fixed(&self) -> Self {
        Self { list: self.list.clone(), has_own: false }
    }

    /// A token that is cancelled already gives no tie, so the caller must then ask `is_cancelled`.
    pub fn tie(&self, work: impl Cancellable + Clone + 'static) -> Vec<Tie> {
        self.all().iter().filter_map(|token| token.tie(Box::new(work.clone()))).collect()
    }
}

/// Few tasks have any, so they are shared and kept apart.
#[derive(Clone, Default)]
pub(crate) struct Links {
    pub tokens: Tokens,
    /// The interrupt of the task that this is a part of.
    pub whole: Option<Arc<Interrupt>>,
    pub time_limit: Option<Duration>,
}

// An interrupt is only ever raised, so no panic can leave it half changed.
impl UnwindSafe for Links {}
impl RefUnwindSafe for Links {}

impl fmt::Debug for Links {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tokens, time_limit, .. } = self;
        f.debug_struct("Links")
            .field("tokens", &tokens.all())
            .field("time_limit", time_limit)
            .finish()
    }
}
