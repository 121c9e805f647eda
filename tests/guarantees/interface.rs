//! What the types promise.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::io;

use super::*;

/// Neither `Sync` nor `UnwindSafe`.
type Unshared = Cell<u8>;

const _: () = {
    const fn shared<T: Send + Sync + Debug>() {}
    const fn sent<T: Send + Debug>() {}
    const fn error<T: Error + Send + Sync + 'static>() {}
    shared::<(ThreadPool, PoolHandle, Builder, TaskBuilder, Canceller, Config, Stats)>();
    shared::<TaskHandle<Unshared>>();
    shared::<(
        WorkerLocal<std::rc::Rc<u8>>,
        Scope,
        ScopedTaskBuilder,
        ScopedHandle<Unshared>,
        TaskSet<Unshared>,
    )>();
    shared::<(Dump, Timings, Permit, Reserve, Terminated, Periodic, PeriodicHandle)>();
    sent::<(Job, interrupt::Guard, Run<Unshared, Unshared>, Map<std::ops::Range<u8>, Unshared>)>();
    error::<InvokeAnyError<String>>();
    const fn unwinds<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    unwinds::<(ThreadPool, PoolHandle, TaskHandle<Unshared>)>();
    unwinds::<(TaskSet<Unshared>, Reserve, &Scope)>();
    error::<TaskError>();
    error::<Rejected<Unshared>>();
    error::<ConfigError>();
    error::<CloseTimeout>();
    error::<interrupt::Interrupted>();
};

watched!(
    fn errors_pass_through_anyhow_and_io() {
        let (pool, _gate) = blocked(bounded(1, 0));
        let task = || holding(Unshared::new(0));
        let through_anyhow = || -> anyhow::Result<()> { Ok(pool.submit(task())?.join()?) };
        let through_io = || -> io::Result<()> { Ok(pool.submit(task())?.join()?) };
        assert!(through_anyhow().unwrap_err().to_string().contains("saturated"));
        let error = through_io().unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ResourceBusy);
        assert_eq!(error.downcast::<TaskError>().unwrap().kind(), Saturated);
    }
);
