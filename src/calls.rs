//! Gives a pool, a lane and an executor every call that submits work.
//!
//! Each call is written and documented on [`TaskBuilder`], and here only passes to that.

use std::time::{Duration, Instant};

use crate::*;

macro_rules! calls {
    ($($(#[$meta:meta])* $summary:literal fn $name:ident [$($generics:tt)*] ($($argument:ident: $type:ty),*) -> $output:ty [$($bounds:tt)*];)*) => {$(
        #[doc = concat!($summary, " See [`TaskBuilder::", stringify!($name), "`].")]
        $(#[$meta])*
        #[inline]
        #[track_caller]
        pub fn $name<$($generics)*>(&self, $($argument: $type),*) -> $output where $($bounds)* {
            self.task().$name($($argument),*)
        }
    )*};
}

macro_rules! every_call {
    ($($target:ty),*) => {$(
        impl $target {
            calls! {
                "Runs `task`, with no handle. When there is no room, it follows the overflow policy."
                fn execute[F](task: F) -> Result<(), Rejected<F>> [F: FnOnce() + Send + 'static];
                "`execute`, but fails at once when there is no room."
                fn try_execute[F](task: F) -> Result<(), Rejected<F>> [F: FnOnce() + Send + 'static];
                "Runs `task`, and returns a handle to its result. When there is no room, it follows the overflow policy."
                fn submit[F, T](task: F) -> Result<TaskHandle<T>, Rejected<F>>
                    [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "`submit`, but fails at once when there is no room."
                fn try_submit[F, T](task: F) -> Result<TaskHandle<T>, Rejected<F>>
                    [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "`submit`, but waits up to `timeout` for room."
                fn submit_timeout[F, T](task: F, timeout: Duration) -> Result<TaskHandle<T>, Rejected<F>>
                    [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "Runs `task` from async code, waiting its turn for room. Dropping the future cancels it."
                fn run[F, T](task: F) -> Run<F, T> [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "`run`, but fails at once when there is no room."
                fn try_run[F, T](task: F) -> Run<F, T> [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "Waits for one unit of room, before there is a task for it."
                fn reserve[]() -> Reserve [];
                "Takes one unit of room if there is any."
                fn try_reserve[]() -> Result<Permit, TaskError> [];

                "Runs tasks that borrow from the caller, and waits for them."
                fn scope['env, F, R](body: F) -> Result<R, TaskError>
                    [F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R];
                "A lazy, ordered and bounded parallel map."
                fn map[I, F, T](input: I, function: F) -> Map<'static, I::IntoIter, T>
                    [I: IntoIterator<Item: Send + 'static>, F: Fn(I::Item) -> T + Send + Sync + 'static, T: Send + 'static];
                "Runs every closure, and gives the results in order."
                fn invoke_all[F, T](tasks: impl IntoIterator<Item = F>) -> Vec<Result<T, TaskError>>
                    [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "`invoke_all`, within a time."
                fn invoke_all_timeout[F, T](tasks: impl IntoIterator<Item = F>, timeout: Duration) -> Vec<TaskHandle<T>>
                    [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "Gives the first `Ok` that any closure returns."
                fn invoke_any[F, T, E](tasks: impl IntoIterator<Item = F>) -> Result<T, InvokeAnyError<E>>
                    [F: FnOnce() -> Result<T, E> + Send + 'static, T: Send + 'static, E: Send + 'static];
                "`invoke_any`, within a time."
                fn invoke_any_timeout[F, T, E](tasks: impl IntoIterator<Item = F>, timeout: Duration) -> Result<T, InvokeAnyError<E>>
                    [F: FnOnce() -> Result<T, E> + Send + 'static, T: Send + 'static, E: Send + 'static];
                "Sets up stages for the items of `input` to pass through."
                fn pipeline[I](input: I) -> Pipeline<'_, I::IntoIter> [I: IntoIterator<Item: Send>];

                "Sets up a task that starts when others have returned."
                fn after[I: Inputs](inputs: I) -> After<'_, I> [];
                "Runs `task` no sooner than `delay` from now."
                fn schedule[F, T](delay: Duration, task: F) -> Result<TaskHandle<T>, Rejected<F>>
                    [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "Runs `task` no sooner than `time`."
                fn schedule_at[F, T](time: Instant, task: F) -> Result<TaskHandle<T>, Rejected<F>>
                    [F: FnOnce() -> T + Send + 'static, T: Send + 'static];
                "Sets up a series with a run for each `period`."
                fn fixed_rate[](period: Duration) -> Periodic<'_> [];
                "Sets up a series with a `gap` after each run."
                fn fixed_delay[](gap: Duration) -> Periodic<'_> [];
                "Starts a series that runs now, and again after each delay that `task` returns."
                fn repeat[F](task: F) -> Result<PeriodicHandle, Rejected<F>>
                    [F: FnMut() -> Option<Duration> + Send + 'static];

                #[cfg(feature = "tower")]
                #[cfg_attr(docsrs, doc(cfg(feature = "tower")))]
                "Makes a blocking function a tower service."
                fn service[F](function: F) -> BlockingService<F> [];
                "Somewhere to run tasks, for code that should do no more than that."
                fn executor[]() -> Executor [];
            }
        }
    )*};
}

every_call!(PoolHandle, Lane, Executor);
