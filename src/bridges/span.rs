//! Carries the submitter's `tracing` span and subscriber to wherever its task runs or is dropped.
//! Without the feature, all of it compiles to nothing.

pub(crate) use carrier::Span;

#[cfg(not(feature = "tracing"))]
mod carrier {
    #[derive(Clone, Debug)]
    pub enum Span {}

    impl Span {
        #[inline]
        pub fn current() -> Option<Self> {
            None
        }

        pub fn is_chosen(&self) -> bool {
            match *self {}
        }

        pub fn is_blank(&self) -> bool {
            match *self {}
        }

        pub fn enter(self) -> Self {
            match self {}
        }

        #[inline]
        pub fn outside_all(code: impl FnOnce()) {
            code();
        }
    }
}

#[cfg(feature = "tracing")]
mod carrier {
    use std::cell::Cell;
    use std::mem;

    use tracing::level_filters::LevelFilter;
    use tracing::subscriber::NoSubscriber;
    use tracing::{Dispatch, dispatcher};

    use crate::context::contain::contain;
    use crate::sync::per_thread;

    /// A span keeps its parents open, and closes them by recursion. So a chain of tasks that each
    /// open one is cut at this length.
    const LONGEST_CHAIN: u8 = 64;

    per_thread! {
        /// The id of the running task's span, and its `links`.
        static RUNNING: Cell<(Option<u64>, u8)> = Cell::new((None, 0));
    }

    #[derive(Clone, Debug)]
    pub struct Span {
        span: tracing::Span,
        /// The subscriber, unless it is known to be the global one.
        scoped: Option<Dispatch>,
        /// How many tasks in a row have put spans of their own between the root and this one.
        links: u8,
        is_chosen: bool,
    }

    /// Whether any subscriber exists. It costs one load.
    #[inline]
    fn is_on() -> bool {
        LevelFilter::current() != LevelFilter::OFF
    }

    /// Whether any thread has a subscriber of its own. Only then does a nested look find a different one.
    fn any_is_scoped() -> bool {
        dispatcher::get_default(|outer| {
            dispatcher::get_default(|inner| !std::ptr::eq(outer, inner))
        })
    }

    fn id_of(span: &tracing::Span) -> Option<u64> {
        span.id().map(|id| id.into_u64())
    }

    fn subscriber_of(span: &tracing::Span) -> Option<Dispatch> {
        span.with_subscriber(|(_, subscriber)| subscriber.clone())
    }

    /// Dropping it leaves the span, lets go of it, and only then of its subscriber.
    pub struct Entered {
        outer: (Option<u64>, u8),
        _span: tracing::span::EnteredSpan,
        _subscriber: Option<dispatcher::DefaultGuard>,
    }

    impl Drop for Entered {
        fn drop(&mut self) {
            RUNNING.with(|running| running.set(self.outer));
        }
    }

    impl Span {
        #[inline]
        pub fn current() -> Option<Self> {
            if is_on() { Self::look_up() } else { None }
        }

        /// Out of line, to keep the submitter's path short where there is no subscriber.
        #[inline(never)]
        fn look_up() -> Option<Self> {
            let scoped = any_is_scoped().then(|| dispatcher::get_default(Dispatch::clone));
            let scoped = scoped.filter(|subscriber| !subscriber.is::<NoSubscriber>());
            let span = tracing::Span::current();
            if span.is_disabled() {
                return scoped.is_some().then(|| Self { span, scoped, links: 0, is_chosen: false });
            }
            let (own, links) = RUNNING.with(Cell::get);
            let links = links + u8::from(own != id_of(&span));
            if links <= LONGEST_CHAIN {
                return Some(Self { span, scoped, links, is_chosen: false });
            }
            let root = tracing::info_span!(target: "shiftwork", parent: None, "task");
            root.follows_from(&span);
            Some(Self { span: root, scoped, links: 0, is_chosen: false })
        }

        /// The submitter's own choice.
        pub fn chosen(span: tracing::Span) -> Self {
            let scoped = subscriber_of(&span).or_else(|| Self::current()?.scoped.take());
            Self { span, scoped, links: 0, is_chosen: true }
        }

        pub fn is_chosen(&self) -> bool {
            self.is_chosen
        }

        /// Whether it carries only a subscriber.
        pub fn is_blank(&self) -> bool {
            self.span.is_disabled()
        }

        pub fn enter(mut self) -> Entered {
            let _subscriber = self.make_default();
            let _span = mem::replace(&mut self.span, tracing::Span::none()).entered();
            let outer = RUNNING.with(|running| running.replace((id_of(&_span), self.links)));
            Entered { outer, _span, _subscriber }
        }

        /// Runs `code`, which must not unwind, outside the spans that this thread is in.
        pub fn outside_all(code: impl FnOnce()) {
            let mut left = Vec::new();
            let current = || Some(tracing::Span::current()).filter(|span| !span.is_disabled());
            if is_on() {
                // The bound is for a subscriber whose current span never changes.
                contain(|| {
                    for span in std::iter::from_fn(current).take(LONGEST_CHAIN.into()) {
                        span.with_subscriber(|(id, subscriber)| subscriber.exit(id));
                        left.push(span);
                    }
                });
            }
            code();
            for span in left.into_iter().rev() {
                contain(move || _ = span.with_subscriber(|(id, subscriber)| subscriber.enter(id)));
            }
        }

        /// A registry leaves and closes spans through the thread's default, which must be its own.
        fn make_default(&mut self) -> Option<dispatcher::DefaultGuard> {
            let subscriber = self.scoped.take();
            let subscriber =
                subscriber.or_else(|| any_is_scoped().then(|| subscriber_of(&self.span))?)?;
            Some(dispatcher::set_default(&subscriber))
        }
    }

    impl Drop for Span {
        fn drop(&mut self) {
            if !self.span.is_none() {
                contain(|| {
                    let _subscriber = self.make_default();
                    self.span = tracing::Span::none();
                });
            }
        }
    }
}
