//! A set of tasks as a `Stream`.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::error::TaskError;
use crate::structured::TaskSet;

impl<T> TaskSet<T> {
    /// The results as a `Stream`, in the order in which the tasks end. It never blocks, and never runs a task.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// use futures::TryStreamExt;
    /// use shiftwork::{TaskSet, ThreadPool};
    ///
    /// let pool = ThreadPool::single();
    /// let set = TaskSet::from_iter([pool.submit(|| 1)?, pool.submit(|| 2)?]);
    /// assert_eq!(set.into_stream().try_collect::<Vec<_>>().await?, [1, 2]);
    /// # Ok::<(), shiftwork::TaskError>(()) }).unwrap();
    /// ```
    #[cfg_attr(docsrs, doc(cfg(feature = "futures")))]
    pub fn into_stream(self) -> TaskStream<T> {
        TaskStream(self)
    }
}

/// The stream of [`TaskSet::into_stream`]. It gives `None` whenever the set is empty.
///
/// ```
/// # futures::executor::block_on(async {
/// use futures::TryStreamExt;
///
/// let pool = shiftwork::ThreadPool::single();
/// let mut results = shiftwork::TaskSet::new().into_stream();
/// results.get_mut().insert(pool.submit(|| 2 + 2)?);
/// assert_eq!(results.try_next().await?, Some(4));
/// assert_eq!(results.try_next().await?, None);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[must_use = "streams do nothing unless polled"]
#[cfg_attr(docsrs, doc(cfg(feature = "futures")))]
pub struct TaskStream<T>(TaskSet<T>);

impl<T> TaskStream<T> {
    /// The set, to add tasks or cancel them between results.
    pub fn get_mut(&mut self) -> &mut TaskSet<T> {
        &mut self.0
    }
}

impl<T> futures_core::Stream for TaskStream<T> {
    type Item = Result<T, TaskError>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_result(context)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<T> fmt::Debug for TaskStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskStream").field(&self.0).finish()
    }
}
