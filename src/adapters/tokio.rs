//! The settings that make a pool stand in for `spawn_blocking`.

use tokio::runtime::Handle;

use crate::pool::Builder;

#[cfg_attr(docsrs, doc(cfg(feature = "tokio")))]
impl Builder {
    /// Runs the pool's tasks, and its workers' hooks, inside a runtime's context. Then
    /// `Handle::current`, `tokio::spawn` and `Handle::block_on` work as they do in `spawn_blocking`.
    /// By default, workers are plain threads outside any runtime.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// use tokio::runtime::Handle;
    ///
    /// let pool = shiftwork::ThreadPool::builder().tokio_context(Handle::current()).build()?;
    /// assert_eq!(pool.run(|| Handle::current().block_on(async { 7 })).await?, 7);
    /// # Ok(()) }
    /// ```
    pub fn tokio_context(mut self, runtime: Handle) -> Self {
        self.setup.runtime.set_context(runtime);
        self
    }

    /// For tests: keeps tokio's paused clock from jumping ahead while the pool has work, as
    /// `spawn_blocking` does. Without it, any `timeout` around a task elapses at once.
    ///
    /// A call inside a runtime that changes the pool, as submitting does, occupies one of its blocking
    /// threads until the pool is next idle. So the runtime's drop waits for that too.
    ///
    /// To make a timeout elapse meanwhile, call `tokio::time::advance`. tokio's clock does not move the
    /// pool's own timers, which follow real time or a `ManualClock`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # use std::time::Duration;
    /// let pool = shiftwork::ThreadPool::builder().hold_paused_time().build()?;
    /// let task = pool.run(|| std::thread::sleep(Duration::from_millis(20)));
    /// tokio::time::timeout(Duration::from_secs(30), task).await??;
    /// # Ok(()) }
    /// ```
    pub fn hold_paused_time(mut self) -> Self {
        self.setup.runtime.hold_paused_time();
        self
    }
}
