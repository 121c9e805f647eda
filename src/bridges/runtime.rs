//! What a pool does for tokio. Without the feature, nothing.

pub(crate) use feature::{Budget, Runtime};

#[cfg(feature = "tokio")]
mod feature {
    use std::collections::HashSet;
    use std::sync::Arc;
    use std::task::{Context, Poll, Waker};
    use std::thread::{self, ThreadId};

    use tokio::runtime::{Handle, RuntimeFlavor};
    use tokio::task::coop;

    use crate::context::contain::{catch, contain, dispose};
    use crate::event::Event;
    use crate::sync::Mutex;

    #[derive(Default)]
    pub struct Runtime {
        context: Option<Handle>,
        hold: Option<Mutex<Hold>>,
    }

    /// The latest hold on paused time.
    #[derive(Default)]
    struct Hold {
        until: Arc<Event>,
        /// A runtime that can pause has one thread.
        runtimes: HashSet<ThreadId>,
    }

    impl Runtime {
        pub fn set_context(&mut self, runtime: Handle) {
            self.context = Some(runtime);
        }

        pub fn hold_paused_time(&mut self) {
            self.hold = Some(Mutex::default());
        }

        /// `code` must not unwind.
        #[inline]
        pub fn enter(&self, code: impl FnOnce()) {
            // tokio panics here on a thread that is exiting, or if a task has leaked a guard of its own.
            let entered = self.context.as_ref().map(|runtime| catch(|| runtime.enter()));
            code();
            dispose(entered);
        }

        #[inline(always)]
        pub fn holds_time_here(&self) -> bool {
            self.hold.is_some() && Handle::try_current().is_ok()
        }

        /// Calls `wait`, but on one of tokio's blocking threads if this thread is the only one that drives its timers
        /// and sockets, which the pool's tasks may need. The runtime's own drop then waits for it.
        pub fn wait_aside(&self, wait: impl FnOnce() + Send + 'static) {
            let drives_alone = |runtime: &Handle| match runtime.runtime_flavor() {
                RuntimeFlavor::CurrentThread => is_in_async_code() || is_shutting_down(runtime),
                _ => {
                    runtime.metrics().num_workers() == 1
                        && tokio::task::try_id().is_some()
                        && is_in_async_code()
                }
            };
            let wait = OnDrop(Some(wait));
            if let Some(runtime) =
                self.context.as_ref().and(Handle::try_current().ok()).filter(drives_alone)
            {
                runtime.spawn_blocking(|| drop(wait));
            }
        }

        /// tokio's clock does not jump while a blocking task runs, so one waits for the event.
        #[cold]
        pub fn hold_time_until(&self, event: Arc<Event>) {
            let (Some(latest), Ok(runtime)) = (&self.hold, Handle::try_current()) else { return };
            if event.is_set() {
                return;
            }
            let mut hold = latest.lock();
            if !Arc::ptr_eq(&hold.until, &event) {
                *hold = Hold { until: event.clone(), runtimes: HashSet::new() };
            }
            if hold.runtimes.insert(thread::current().id()) {
                drop(hold);
                contain(|| drop(runtime.spawn_blocking(move || event.wait())));
            }
        }
    }

    /// A runtime that shuts down drops the blocking tasks that have not started.
    struct OnDrop<F: FnOnce()>(Option<F>);

    impl<F: FnOnce()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(|action| action());
        }
    }

    /// A runtime drops its tasks before its timers, and from then on cancels a new task at once.
    fn is_shutting_down(runtime: &Handle) -> bool {
        let probe = runtime.spawn(std::future::pending::<()>());
        let is_cancelled = probe.is_finished();
        probe.abort();
        is_cancelled
    }

    /// tokio has no call that tells. But only async code has a budget, which is a `u8`, and can run out of it.
    fn is_in_async_code() -> bool {
        let mut context = Context::from_waker(Waker::noop());
        let mut spent = Vec::from_iter((0..=u8::MAX).map(|_| coop::poll_proceed(&mut context)));
        let has_run_out = spent.iter().any(Poll::is_pending);
        // Each gives back the budget that it found.
        spent.reverse();
        has_run_out
    }

    /// One future's charge to the tokio task that polls it.
    #[derive(Default)]
    pub struct Budget {
        is_spent: bool,
    }

    impl Budget {
        /// Yields if the task has had its turn. It yields only once, and wakes by itself: under
        /// another executor's `block_on`, tokio would never wake it or renew the budget.
        #[inline]
        pub fn spend(&mut self, context: &Context<'_>) -> Poll<()> {
            if std::mem::replace(&mut self.is_spent, true) {
                return Poll::Ready(());
            }
            if !coop::has_budget_remaining() {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            coop::poll_proceed(&mut Context::from_waker(Waker::noop())).map(|it| it.made_progress())
        }
    }
}

#[cfg(not(feature = "tokio"))]
mod feature {
    use std::sync::Arc;
    use std::task::{Context, Poll};

    use crate::event::Event;

    #[derive(Default)]
    pub struct Runtime {}

    impl Runtime {
        #[inline(always)]
        pub fn enter(&self, code: impl FnOnce()) {
            code();
        }

        #[inline(always)]
        pub fn holds_time_here(&self) -> bool {
            false
        }

        pub fn wait_aside(&self, wait: impl FnOnce()) {
            wait();
        }

        pub fn hold_time_until(&self, _: Arc<Event>) {}
    }

    #[derive(Default)]
    pub struct Budget {}

    impl Budget {
        #[inline(always)]
        pub fn spend(&mut self, _: &Context<'_>) -> Poll<()> {
            Poll::Ready(())
        }
    }
}
