//! A lazy, bounded, parallel `map`.

use std::fmt;
use std::iter::{Fuse, FusedIterator};
use std::sync::Arc;

use super::in_order::InOrder;
use super::task_set::TaskSet;
use crate::engine::overflow::WhenFull;
use crate::error::{ErrorKind, TaskError};
use crate::policy::window;
use crate::pool::{PoolHandle, TaskBuilder};
use crate::task::handle::{OnDrop, TaskHandle};
use crate::task::label::Kind;
use crate::task::links::Tokens;

impl TaskBuilder<'_> {
    /// Applies `function` to each item on the pool, and yields the results in order.
    ///
    /// The input is read lazily, on the thread that calls `next`, and never more than a
    /// [window](Map::window) ahead. Items wait for room whatever the policy. An item that fails
    /// yields an `Err` and the rest carry on; after a shutdown, each remaining item yields one.
    /// To borrow, use [`Scope::map`](crate::Scope::map).
    ///
    /// Each item is a task, and a finished result may wait for later input. For live input, small
    /// items or a memory budget, use a [`pipeline`](Self::pipeline).
    ///
    /// The options apply to each item's task. At the first that a
    /// [token](Self::cancel_with) keeps from starting, the map yields one `Cancelled` error and ends.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(4);
    /// let squares: Result<Vec<_>, _> = pool.map(1.., |number: u64| number * number).take(4).collect();
    /// assert_eq!(squares?, [1, 4, 9, 16]);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    pub fn map<I, F, T>(self, input: I, function: F) -> Map<'static, I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        let (pool, options, function) = (self.pool.clone(), self.options, Arc::new(function));
        Map::new(self.pool, options.tokens().clone(), input.into_iter(), move |item| {
            let function = function.clone();
            TaskBuilder { pool: &pool, options: options.clone() }.launch(
                Kind::Structured,
                move || function(item),
                WhenFull::LeaveWaiting,
            )
        })
    }
}

/// The iterator of [`PoolHandle::map`] and [`Scope::map`](crate::Scope::map).
///
/// Dropping it cancels the tasks whose results it has not yielded.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let squares = pool.map(1..=100, |number: u32| number * number).window(16).unordered();
/// assert_eq!(squares.sum::<Result<u32, _>>()?, 338_350);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[must_use = "a map is lazy, and runs nothing until it is iterated"]
pub struct Map<'scope, I: Iterator, T> {
    input: Fuse<I>,
    /// Whether a task has been submitted under a cancelled token, so that no more is read.
    is_cut_short: bool,
    tokens: Tokens,
    submit: Box<dyn Fn(I::Item) -> TaskHandle<T> + Send + Sync + 'scope>,
    window: usize,
    pending: Pending<T>,
}

enum Pending<T> {
    Ordered(InOrder<T>),
    Unordered(TaskSet<T>),
}

impl<T> Pending<T> {
    fn len(&self) -> usize {
        match self {
            Self::Ordered(tasks) => tasks.handles.len(),
            Self::Unordered(tasks) => tasks.len(),
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Self::Unordered(tasks) = self {
            tasks.cancel_all();
        }
    }
}

impl<'scope, I: Iterator, T> Map<'scope, I, T> {
    pub(super) fn new(
        pool: &PoolHandle,
        tokens: Tokens,
        input: I,
        submit: impl Fn(I::Item) -> TaskHandle<T> + Send + Sync + 'scope,
    ) -> Self {
        let window = window::narrowest(pool.config().max_threads);
        Self {
            input: input.fuse(),
            is_cut_short: false,
            tokens,
            submit: Box::new(submit),
            window,
            pending: Pending::Ordered(InOrder::new()),
        }
    }

    fn is_cancelled(&self) -> bool {
        self.tokens.is_cancelled()
    }

    /// The most items that are pulled from the input but not yet yielded.
    /// Default: twice the pool's max, and at most 256.
    ///
    /// The window is filled before each result is yielded. A wider one rides out uneven items and
    /// lets results be taken in batches, which matters for short items.
    ///
    /// # Panics
    ///
    /// If `items` is 0.
    #[track_caller]
    pub fn window(mut self, items: usize) -> Self {
        assert!(items > 0, "a map's window must hold at least 1 item");
        self.window = items;
        self
    }

    /// Yields each result as soon as it is ready, so that a slow item holds up no other.
    pub fn unordered(mut self) -> Self {
        if let Pending::Ordered(tasks) = &mut self.pending {
            self.pending = Pending::Unordered(tasks.handles.drain(..).collect());
        }
        self
    }
}

impl<I: Iterator, T> Iterator for Map<'_, I, T> {
    type Item = Result<T, TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.pending.len() < self.window && !self.is_cut_short {
            let Some(item) = self.input.next() else { break };
            self.is_cut_short = self.is_cancelled();
            // The map answers for its tasks, so a scope does not report them.
            let handle = (self.submit)(item).on_drop(OnDrop::Detach);
            match &mut self.pending {
                Pending::Ordered(tasks) => tasks.handles.push_back(handle),
                Pending::Unordered(tasks) => tasks.insert(handle),
            }
        }
        let result = match &mut self.pending {
            Pending::Ordered(tasks) => tasks.next(),
            Pending::Unordered(tasks) => tasks.join_next(),
        }?;
        if result.as_ref().is_err_and(|it| it.kind() == ErrorKind::Cancelled) && self.is_cancelled()
        {
            (self.is_cut_short, self.pending) = (true, Pending::Ordered(InOrder::new()));
        }
        Some(result)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let ((least, most), pending) = (self.input.size_hint(), self.pending.len());
        let least = if !self.tokens.is_empty() { 0 } else { least.saturating_add(pending) };
        (least, most.and_then(|most| most.checked_add(pending)))
    }
}

impl<I: Iterator, T> FusedIterator for Map<'_, I, T> {}

impl<I: Iterator, T> fmt::Debug for Map<'_, I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map")
            .field("window", &self.window)
            .field("pending", &self.pending.len())
            .finish_non_exhaustive()
    }
}
