//! Ordered, bounded streaming through stages.
//!
//! The `reader` puts items on its `tray`. A runner of the `crew` claims a batch of them for a
//! `stage`, and its results go by a `link` to the next. The `board` decides who is woken or launched.

mod board;
mod crew;
mod link;
mod pace;
mod reader;
mod stage;
mod tray;

use std::fmt;
use std::sync::Arc;

use self::link::Link;
use self::reader::Source;
use self::stage::{AnyStage, Function, Stage};
use crate::error::TaskError;
use crate::pool::TaskBuilder;
use crate::sync::Mutex;

impl<'pool> TaskBuilder<'pool> {
    /// Sets up a pipeline: `input` is read on the calling thread, and its items pass through
    /// stages on the pool. The items and the stages may borrow.
    ///
    /// Unlike a [`map`](Self::map), it runs by itself: no item waits for later input, small items go
    /// in batches, and a failure stops the items after it. It makes way for the pool's other work.
    ///
    /// Every stage returns a `Result` with the same error type, which must be `From<TaskError>`.
    /// The last gives `()`, and then [`run`](Stages::run) starts the work.
    ///
    /// The options apply to each of the tasks in which the stages run. No more than the pool's max run
    /// at once, and none holds a worker while it waits for input.
    ///
    /// ```
    /// use shiftwork::{TaskError, ThreadPool};
    ///
    /// let pool = ThreadPool::fixed(2);
    /// let mut shouted = String::new();
    /// pool.pipeline("one two three".split(' '))
    ///     .parallel(|word| Ok::<_, TaskError>(word.to_uppercase()))
    ///     .in_order(|word| Ok(shouted.push_str(&word)))
    ///     .run()?;
    /// assert_eq!(shouted, "ONETWOTHREE");
    /// # Ok::<(), TaskError>(())
    /// ```
    pub fn pipeline<I>(self, input: I) -> Pipeline<'pool, I::IntoIter>
    where
        I: IntoIterator<Item: Send>,
    {
        let (items, entry) = (input.into_iter(), Arc::new(Link::new()));
        Pipeline { source: Source { builder: self, items, window: None, budget: None, entry } }
    }
}

/// A pipeline that has no stage yet. From [`TaskBuilder::pipeline`].
///
/// ```
/// let (pool, mut output) = (shiftwork::ThreadPool::fixed(2), Vec::<u8>::new());
/// let blocks = pool.pipeline(b"one two three".chunks(4)).window(8).budget(1 << 20, |block| block.len());
/// blocks.in_order(|block| Ok::<_, shiftwork::TaskError>(output.extend(block))).run()?;
/// assert_eq!(output, b"one two three");
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[must_use = "a pipeline does nothing until `run`"]
pub struct Pipeline<'a, I: Iterator> {
    source: Source<'a, I>,
}

impl<'a, I: Iterator<Item: Send + 'a>> Pipeline<'a, I> {
    /// The most items that are between being read and leaving the last stage.
    ///
    /// Default: a [map's](crate::Map::window) while an item takes 1 ms or more over all stages.
    /// For quicker ones it widens, to at most 4,096. It goes by the max that the pipeline began with.
    ///
    /// # Panics
    ///
    /// If `items` is 0.
    #[track_caller]
    pub fn window(mut self, items: usize) -> Self {
        assert!(items > 0, "a pipeline's window must hold at least 1 item");
        self.source.window = Some(items);
        self
    }

    /// The most that the sizes of the items in the window may add up to, in bytes or any other unit.
    ///
    /// `size_of` is asked once, as an item is read. One that does not fit waits, and nothing more
    /// is read, until it fits or is alone. The one that waits is not counted.
    pub fn budget(mut self, total: usize, size_of: impl FnMut(&I::Item) -> usize + 'a) -> Self {
        self.source.budget = Some((total, Box::new(size_of)));
        self
    }

    /// As [`Stages::parallel`].
    pub fn parallel<F, U, E>(self, stage: F) -> Stages<'a, I, U, E>
    where
        F: Fn(I::Item) -> Result<U, E> + Send + Sync + 'a,
        U: Send + 'a,
        E: From<TaskError> + Send + 'a,
    {
        self.without_stages().parallel(stage)
    }

    /// As [`Stages::in_order`].
    pub fn in_order<F, U, E>(self, stage: F) -> Stages<'a, I, U, E>
    where
        F: FnMut(I::Item) -> Result<U, E> + Send + 'a,
        U: Send + 'a,
        E: From<TaskError> + Send + 'a,
    {
        self.without_stages().in_order(stage)
    }

    fn without_stages<E>(self) -> Stages<'a, I, I::Item, E> {
        Stages { exit: self.source.entry.clone(), source: self.source, stages: Vec::new() }
    }
}

/// A pipeline whose last stage so far gives `T`. Every stage's error is `E`.
///
/// ```
/// let (pool, mut numbers) = (shiftwork::ThreadPool::fixed(2), Vec::new());
/// let stages = pool.pipeline(["1", "2", "three", "4"])
///     .parallel(|text| text.parse::<u32>().map_err(std::io::Error::other))
///     .in_order(|number| Ok(numbers.push(number)));
/// assert!(stages.run().is_err());
/// assert_eq!(numbers, [1, 2]); // as a loop would leave them
/// ```
#[must_use = "a pipeline does nothing until `run`"]
pub struct Stages<'a, I: Iterator, T, E> {
    source: Source<'a, I>,
    stages: Vec<Box<dyn AnyStage<E> + 'a>>,
    exit: Arc<Link<T>>,
}

impl<'a, I: Iterator, T: Send + 'a, E: 'a> Stages<'a, I, T, E> {
    /// Adds a stage that works on many items at once, in any order.
    pub fn parallel<F, U>(self, stage: F) -> Stages<'a, I, U, E>
    where
        F: Fn(T) -> Result<U, E> + Send + Sync + 'a,
        U: Send + 'a,
    {
        self.add(Function::Parallel(Box::new(stage)))
    }

    /// Adds a stage that works on one item at a time, in the input's order and with no gap.
    pub fn in_order<F, U>(self, stage: F) -> Stages<'a, I, U, E>
    where
        F: FnMut(T) -> Result<U, E> + Send + 'a,
        U: Send + 'a,
    {
        self.add(Function::InOrder(Mutex::new(Box::new(stage))))
    }

    fn add<U: Send + 'a>(self, function: Function<'a, T, U, E>) -> Stages<'a, I, U, E> {
        let (Self { source, mut stages, exit: input }, exit) = (self, Arc::new(Link::new()));
        stages.push(Box::new(Stage::new(function, input, exit.clone())));
        Stages { source, stages, exit }
    }
}

impl<I: Iterator<Item: Send>, E: From<TaskError> + Send> Stages<'_, I, (), E> {
    /// Reads the input, and blocks until its last item has left the last stage.
    /// On one of the pool's own workers, it also runs stages.
    ///
    /// A [time limit](TaskBuilder::time_limit), or an interrupt of the calling task, only interrupts the
    /// stages and the iterator. For that to end the pipeline, call
    /// [`interrupt::check`](crate::interrupt::check) in a stage. A failure leaves the caller's own
    /// interrupt alone.
    ///
    /// # Errors
    ///
    /// When a stage fails for an item, by an error or a panic, nothing more is read. The items before it still
    /// go through every stage, as they would in a loop, and calls for later ones are [interrupted](crate::interrupt).
    /// The failure of the earliest item is returned, so to resume, run again from that item.
    /// To go on past bad items, have the stage return its error inside `Ok`.
    ///
    /// A shutdown, or the cancellation of its [token](TaskBuilder::cancel_with), ends it at once, and is
    /// returned if that loses an item. Either way it returns once the items and stages are dropped, which cannot be
    /// while the iterator blocks. So the iterator is interrupted too: let it give up then, or break its wait
    /// with [`on_request`](crate::interrupt::on_request). A graceful shutdown takes effect once the running
    /// stages give way, after about 100 µs or one call, and never if this runs on the pool's own worker.
    ///
    /// # Panics
    ///
    /// If the iterator or the size function does, once the pipeline has ended.
    pub fn run(self) -> Result<(), E> {
        reader::run(self.source, self.stages, &self.exit)
    }
}

impl<I: Iterator> fmt::Debug for Pipeline<'_, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("window", &self.source.window).finish_non_exhaustive()
    }
}

impl<I: Iterator, T, E> fmt::Debug for Stages<'_, I, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stages").field("stages", &self.stages.len()).finish_non_exhaustive()
    }
}
