//! What a task carries beside its closure.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, str};

use super::frame;
use super::links::{Links, Tokens};
use super::route::Route;
use crate::bridges::span::Span;
use crate::time::clock::Time;

/// The call that made a task.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Single,
    /// Part of a scope, map or batch. It may borrow, so it never leaves the pool as a `Job`.
    Structured,
    Timer,
    Dependant,
    /// An `on_result`, which is there to hear of a cancellation, and so is spared one.
    Epilogue,
}

/// What a graceful shutdown does with a timer that is not yet due.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum AtShutdown {
    #[default]
    Resolve,
    Keep,
}

/// The small options, which share one word.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Class {
    pub priority: i32,
    pub kind: Kind,
    pub at_shutdown: AtShutdown,
    pub may_be_shed: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Label {
    pub class: Class,
    /// With timings or shedding on: when it was submitted, or due.
    pub since: Option<Time>,
    /// When it expires unless it has started.
    pub expiry: Option<Time>,
    /// With timings on: the call that submitted it.
    pub location: Option<&'static Location<'static>>,
    pub name: Option<String>,
    pub span: Option<Span>,
}

/// What a submitter has asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub label: Label,
    /// Until that time has begun to run.
    pub start_within: Option<Duration>,
    /// `None` for the pool's own lane.
    pub route: Option<Route>,
    /// A task that has any needs a cell, through which they reach it.
    pub links: Option<Arc<Links>>,
}

impl Options {
    pub fn links_mut(&mut self) -> &mut Links {
        Arc::make_mut(self.links.get_or_insert_default())
    }

    pub fn tokens(&self) -> &Tokens {
        self.links.as_ref().map_or(Tokens::NONE, |links| &links.tokens)
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.links.as_ref().is_some_and(|links| links.tokens.is_cancelled())
    }

    /// Whether the timer's thread must watch the task.
    #[inline]
    pub fn is_timed(&self) -> bool {
        self.label.expiry.is_some() || self.links.as_ref().is_some_and(|it| it.time_limit.is_some())
    }

    /// Makes the task a part of the one that is running on this thread, if there is one.
    pub fn make_part(&mut self) {
        self.label.class.kind = Kind::Structured;
        if let Some(whole) = frame::current_interrupt() {
            self.links_mut().whole = Some(whole);
        }
    }

    /// Starts the time allowed by `start_within`, unless it runs already.
    #[inline(always)]
    pub fn start_expiry(&mut self, from: impl FnOnce() -> Time) {
        if let Some(allowed) = self.start_within.take() {
            self.label.expiry = Some(from() + allowed).filter(|&expiry| expiry != Time::NEVER);
        }
    }
}

/// A task's name. A usual one is held by value, since memory that one thread allocates and another
/// frees costs more than the rest of a task.
#[derive(Clone)]
pub(crate) enum Name {
    Short(u8, [u8; Name::SHORT]),
    Long(Arc<str>),
}

impl Name {
    const SHORT: usize = 46;

    #[inline]
    pub fn new(text: &str) -> Self {
        let mut bytes = [0; Self::SHORT];
        let Some(used) = bytes.get_mut(..text.len()) else { return Self::Long(text.into()) };
        used.copy_from_slice(text.as_bytes());
        Self::Short(text.len() as u8, bytes)
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Short(len, bytes) => {
                str::from_utf8(&bytes[..usize::from(*len)]).expect("copied from a str")
            }
            Self::Long(text) => text,
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_of_any_length_comes_back_whole() {
        for text in (0..40).flat_map(|count| ["é".repeat(count), "é".repeat(count) + "x"]) {
            assert_eq!(Name::new(&text).as_str(), text);
        }
    }
}
