//! A lane that owns things, and the calls that borrow one.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::futures::Run;
use super::lane::{Share, operations};
use super::submit::TaskBuilder;
use crate::engine::overflow::WhenFull;
use crate::error::Rejected;
use crate::task::handle::TaskHandle;
use crate::task::resources::{Shelf, WithResource};
use crate::task::token::CancelToken;
use crate::task::work::Call;

/// A [`Lane`](crate::Lane) that owns connections, files or other *resources*, and gives each running
/// task one to itself. From [`build_with`](crate::LaneBuilder::build_with).
///
/// A task waits for a resource in the queue, and so holds no thread. It gets the one that was used
/// last. With one resource the lane is a sequence. After a panic a resource stays as the task left it.
///
/// The resources are dropped on a thread of the pool's, once the lane's last clone and task are gone,
/// and at the latest before [`on_terminated`](crate::Builder::on_terminated).
///
/// A task that joins another of the lane waits for a second resource, and gets
/// [`WouldDeadlock`](crate::ErrorKind::WouldDeadlock) if its own thread has them all.
/// No task of the lane is handed out as a [`Job`](crate::Job).
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(4);
/// let journal = pool.lane("journal").build_with([Vec::new()])?;
///
/// journal.execute(|lines| lines.push("opened"))?;
/// journal.execute(|lines| lines.push("closed"))?;
/// assert_eq!(journal.submit(|lines| lines.join(", "))?.join()?, "opened, closed");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ResourceLane<R> {
    share: Arc<Share>,
    shelf: Arc<Shelf<R>>,
}

/// One submission to a [`ResourceLane`], with options. From [`ResourceLane::task`].
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let journal = pool.lane("journal").build_with([vec!["opened"]])?;
/// let last = journal.task().name("undo").priority(10).submit(|lines| lines.pop())?;
/// assert_eq!(last.join()?, Some("opened"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "options do nothing until a task is submitted with them"]
pub struct ResourceTaskBuilder<'lane, R> {
    task: TaskBuilder<'lane>,
    shelf: &'lane Arc<Shelf<R>>,
}

/// Writes each call for the builder, and for the lane as a call with no options.
macro_rules! calls {
    ($(fn $name:ident<F $(, $result:ident)?>($builder:ident, $task:ident) -> $output:ty $body:block)*) => {
        impl<R: Send + 'static> ResourceTaskBuilder<'_, R> {$(
            #[doc = concat!("[`TaskBuilder::", stringify!($name), "`], for a task that is given a resource.")]
            #[inline]
            pub fn $name<F $(, $result: Send + 'static)?>(self, task: F) -> $output
            where
                F: FnOnce(&mut R) $(-> $result)? + Send + 'static,
            {
                let ($builder, $task) = (self.task, WithResource { shelf: self.shelf.clone(), closure: task });
                $body
            }
        )*}

        impl<R: Send + 'static> ResourceLane<R> {$(
            #[doc = concat!("[`TaskBuilder::", stringify!($name), "`], for a task that is given a resource.")]
            #[inline]
            #[track_caller]
            pub fn $name<F $(, $result: Send + 'static)?>(&self, task: F) -> $output
            where
                F: FnOnce(&mut R) $(-> $result)? + Send + 'static,
            {
                self.task().$name(task)
            }
        )*}
    };
}

calls! {
    fn execute<F>(builder, task) -> Result<(), Rejected<F>> {
        builder.execute_or(task, WhenFull::FollowPolicy).map_err(unwrap)
    }
    fn try_execute<F>(builder, task) -> Result<(), Rejected<F>> {
        builder.execute_or(task, WhenFull::Fail).map_err(unwrap)
    }
    fn submit<F, T>(builder, task) -> Result<TaskHandle<T>, Rejected<F>> {
        builder.submit_or(task, WhenFull::FollowPolicy).map_err(unwrap)
    }
    fn try_submit<F, T>(builder, task) -> Result<TaskHandle<T>, Rejected<F>> {
        builder.submit_or(task, WhenFull::Fail).map_err(unwrap)
    }
    fn run<F, T>(builder, task) -> Run<impl FnOnce() -> T + Send + use<R, F, T>, T> {
        builder.run(|| task.call())
    }
    fn try_run<F, T>(builder, task) -> Run<impl FnOnce() -> T + Send + use<R, F, T>, T> {
        builder.try_run(|| task.call())
    }
}

fn unwrap<R, F>(rejected: Rejected<WithResource<R, F>>) -> Rejected<F> {
    rejected.map(|task| task.closure)
}

macro_rules! options {
    ($($(#[$meta:meta])* $name:ident($argument:ident: $type:ty);)*) => {$(
        #[doc = concat!("As [`TaskBuilder::", stringify!($name), "`].")]
        $(#[$meta])*
        pub fn $name(self, $argument: $type) -> Self {
            Self { task: self.task.$name($argument), ..self }
        }
    )*};
}

impl<R> ResourceTaskBuilder<'_, R> {
    options! {
        name(name: impl Into<String>);
        priority(priority: i32);
        start_within(allowed: Duration);
        cancel_with(token: &CancelToken);
        time_limit(limit: Duration);
        #[cfg(feature = "tracing")]
        #[cfg_attr(docsrs, doc(cfg(feature = "tracing")))]
        span(span: tracing::Span);
    }
}

impl<R> ResourceLane<R> {
    pub(super) fn new(share: Arc<Share>, shelf: Arc<Shelf<R>>) -> Self {
        Self { share, shelf }
    }

    /// Starts a submission to this lane, with options.
    #[inline]
    #[track_caller]
    pub fn task(&self) -> ResourceTaskBuilder<'_, R> {
        ResourceTaskBuilder { task: self.share.task(None), shelf: &self.shelf }
    }

    operations!();
}

// As for `Lane`: a task's panic never reaches its submitter.
impl<R> UnwindSafe for ResourceLane<R> {}
impl<R> RefUnwindSafe for ResourceLane<R> {}

impl<R> Clone for ResourceLane<R> {
    fn clone(&self) -> Self {
        Self::new(self.share.clone(), self.shelf.clone())
    }
}

impl<R> Clone for ResourceTaskBuilder<'_, R> {
    fn clone(&self) -> Self {
        Self { task: self.task.clone(), shelf: self.shelf }
    }
}

impl<R> fmt::Debug for ResourceLane<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.share.describe("ResourceLane", f)
    }
}

impl<R> fmt::Debug for ResourceTaskBuilder<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task.fmt(f)
    }
}
