//! Somewhere to run tasks, with no right to configure, inspect or stop it.

use std::fmt;

use super::handle::PoolHandle;
use super::submit::TaskBuilder;
use crate::engine::{current, submit};
use crate::task::label::Options;

/// Somewhere to run tasks: a pool, a lane or one key, with any options. A library takes one of these,
/// and its host decides where the work goes.
///
/// It has every call that submits, and none that configures, inspects or stops. It keeps its lane
/// alive, and counts as a handle of a [detached](crate::ThreadPool::detach) pool.
///
/// It is cheap to clone, and is `Send + Sync + 'static`. After a shutdown its calls fail as `ShutDown`. It
/// does not keep a pause: dropping the last [`Lane`](crate::Lane) resumes the lane, whatever executors
/// remain.
///
/// ```
/// fn total_size(executor: &shiftwork::Executor, blocks: Vec<Vec<u8>>) -> usize {
///     executor.map(blocks, |block| block.len()).flatten().sum()
/// }
///
/// let pool = shiftwork::ThreadPool::fixed(4);
/// let tenants = pool.lane("tenants").build_keyed::<u64>()?;
/// let executor = tenants.key(7).priority(-1).executor(); // or pool.executor()
/// assert_eq!(total_size(&executor, vec![vec![0; 3], vec![0; 4]]), 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Executor {
    pool: PoolHandle,
    options: Options,
}

impl Executor {
    /// The pool, lane, key, priority and tokens of the innermost task that is running on this thread.
    /// Work that a task submits there stays with its tenant and its request.
    ///
    /// Outside a task it is `None`. It has no time limit, so a plain `submit` needs its own. In a sequence,
    /// a task that is submitted here and joined resolves as `WouldDeadlock`: use a [`scope`](Self::scope).
    ///
    /// ```
    /// use shiftwork::{Executor, ThreadPool};
    ///
    /// let pool = ThreadPool::fixed(4);
    /// let tenants = pool.lane("tenants").build_keyed::<u64>()?;
    /// let squares = tenants.key(7).submit(|| {
    ///     let here = Executor::current().expect("this is a task");
    ///     here.map(1..=3, |number| number * number).flatten().sum::<i32>()
    /// })?;
    /// assert_eq!((squares.join()?, tenants.stats().completed), (14, 4));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn current() -> Option<Self> {
        current::task().map(|(engine, options)| Self { pool: PoolHandle::new(engine), options })
    }

    /// Starts a submission with the executor's options, which can be added to.
    #[inline]
    #[track_caller]
    pub fn task(&self) -> TaskBuilder<'_> {
        let mut options = self.options.clone();
        submit::note_origin(&self.pool.engine, &mut options.label);
        TaskBuilder { pool: &self.pool, options }
    }
}

impl TaskBuilder<'_> {
    /// Keeps this lane, key and options for any number of calls. Their times begin with each call.
    ///
    /// Its token stays tied, and [`cancel_with`](Self::cancel_with) on one of its calls adds a second.
    pub fn executor(self) -> Executor {
        let Self { pool, mut options } = self;
        options.label.span.take_if(|span| !span.is_chosen());
        if options.links.is_some() {
            options.links_mut().tokens = options.tokens().fixed();
        }
        Executor { pool: pool.clone(), options }
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").field("pool", &self.pool.name()).finish_non_exhaustive()
    }
}
