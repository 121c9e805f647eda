//! Why a task was refused or gave no result.

use std::any::Any;
use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io, mem};

use crate::context::contain::{self, Contained, Payload};

/// Why a task gave no result. Only `Panicked` means that it started.
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// let lane = pool.lane("reports").queue_capacity(1).build()?;
/// lane.pause(); // stands in for busy workers
/// lane.try_execute(|| ())?;
/// assert_eq!(lane.try_execute(|| ()).unwrap_err().kind(), shiftwork::ErrorKind::Saturated);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There was no room: no thread could take the task, and its pool's, lane's or key's queue was full.
    /// Try again later, wait for room with [`run`](crate::TaskBuilder::run), or raise the `queue_capacity`
    /// of the one that the message names.
    Saturated,
    /// The pool was shut down. It never reopens, so keep its [`ThreadPool`](crate::ThreadPool) for as long
    /// as there is work. If tasks submit tasks, stop it with [`wind_down`](crate::PoolHandle::wind_down).
    ShutDown,
    /// A thread could not be started. The error's `source` is the system's reason. Try again later. If it
    /// lasts, lower `max_threads` or `stack_size`, or raise the system's limit.
    SpawnFailed,
    /// The task was cancelled before it started. If it must run, submit it with no token, and use `submit`
    /// and not `run`, whose future cancels it when dropped.
    Cancelled,
    /// The overflow policy threw the task out. Keep such tasks with
    /// [`on_discard`](crate::Builder::on_discard), or choose another [`Overflow`](crate::Overflow).
    Discarded,
    /// The task did not start in the time allowed. Submit it again if it is still wanted, with a longer
    /// [`start_within`](crate::TaskBuilder::start_within) or a higher priority.
    Expired,
    /// The task waited too long in an overloaded queue. Try again later. Work that must not be lost needs a
    /// lane whose [`shed_delay`](crate::LaneBuilder::shed_delay) is `Duration::MAX`.
    Shed,
    /// The task panicked. The pool is unharmed. Report the error, which has the message, or carry the panic
    /// on with [`into_panic`](TaskError::into_panic).
    Panicked,
    /// A task waited for this one, which could not start until that task had ended: both are in one
    /// [sequence](crate::LaneBuilder::max_active), or the waiting thread holds all of a
    /// [`ResourceLane`](crate::ResourceLane)'s resources. Call the closure directly, or follow on with
    /// [`then_submit`](crate::TaskHandle::then_submit) and do not wait.
    WouldDeadlock,
    /// One of a [dependant](crate::PoolHandle::after)'s inputs gave no result. The error's `source` is the
    /// [`TaskError`] that began it, however many links away. Cure that one, or use
    /// [`on_result`](crate::TaskHandle::on_result) for a task that runs after a failure too.
    InputFailed,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Saturated => "the pool is saturated: its threads are busy and its queue is full",
            Self::ShutDown => "the pool is shut down",
            Self::SpawnFailed => "the pool could not start a thread",
            Self::Cancelled => "the task was cancelled before it started",
            Self::Discarded => "the task was discarded by the pool's overflow policy",
            Self::Expired => "the task expired: its start_within ran out before it could start",
            Self::Shed => "the task was shed because the pool is overloaded",
            Self::Panicked => "the task panicked",
            Self::WouldDeadlock => {
                "the task could never start, because a task that held its turn or resource was waiting for it: use a scope or a follow-up"
            }
            Self::InputFailed => "the task did not start, because one of its inputs failed",
        })
    }
}

/// A task gave no result. Its [`ErrorKind`] says why, and what to do.
///
/// ```
/// use shiftwork::{ErrorKind, ThreadPool};
///
/// let pool = ThreadPool::single();
/// let error = pool.submit(|| panic!("disk on fire"))?.join().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Panicked);
/// assert_eq!(error.to_string(), "the task panicked: disk on fire");
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct TaskError(Cause);

enum Cause {
    Plain(ErrorKind),
    /// Cancelled with others, and not by its own handle.
    Revoked,
    /// Shut down, and by no call.
    OwnerDropped,

    Saturated(Full),
    Spawn(SpawnError),
    /// The mutex only makes the payload `Sync`.
    Panic(Box<Mutex<Payload>>),
    /// The same error as others have.
    Shared(Arc<Failure>),
    Input(Arc<Failure>),
}

/// What had no room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Full {
    Pool,
    Lane,
    Key,
}

/// Takes a panic that nobody collected.
type Reporter = Box<dyn FnOnce(Payload) + Send>;

/// One task's error, which several handles may give.
struct Failure {
    /// Neither `Shared` nor `Input`.
    error: TaskError,
    is_collected: AtomicBool,
    /// Set when the task's own handle goes.
    reporter: Mutex<Option<Reporter>>,
}

impl Failure {
    /// Leaves the message behind, so that the text of every error stays the same.
    fn take_panic(&self) -> Option<Payload> {
        let Cause::Panic(payload) = &self.error.0 else { return None };
        let mut payload = lock(payload);
        let message = contain::message(&**payload).map(str::to_owned);
        let stand_in = message.map_or(Box::new(Taken) as Payload, |message| Box::new(message));
        let taken = mem::replace(&mut *payload, stand_in);
        Some(if taken.is::<Taken>() { Box::new(ErrorKind::Panicked.to_string()) } else { taken })
    }
}

/// Stands in for a payload that had no message.
struct Taken;

impl Drop for Failure {
    fn drop(&mut self) {
        let reporter = lock(&self.reporter).take().filter(|_| !*self.is_collected.get_mut());
        match (reporter, self.take_panic()) {
            (Some(report), Some(payload)) => report(payload),
            (_, payload) => contain::dispose(payload),
        }
    }
}

/// Why a thread could not start. A spawner may have made it, so a panic in its destructor is contained.
#[derive(Clone)]
pub(crate) struct SpawnError(Arc<Contained<io::Error>>);

impl SpawnError {
    pub fn new(error: io::Error) -> Self {
        Self(Arc::new(Contained::new(error)))
    }

    pub fn get(&self) -> &io::Error {
        self.0.get()
    }
}

impl From<SpawnError> for io::Error {
    /// The error itself, unless tasks that failed with it share it.
    fn from(error: SpawnError) -> Self {
        Arc::try_unwrap(error.0).map(Contained::into_inner).unwrap_or_else(|shared| {
            Self::new(shared.get().kind(), TaskError::spawn_failed(SpawnError(shared)))
        })
    }
}

impl TaskError {
    pub(crate) fn spawn_failed(source: SpawnError) -> Self {
        Self(Cause::Spawn(source))
    }

    pub(crate) fn panicked(payload: Payload) -> Self {
        Self(Cause::Panic(Box::new(Mutex::new(payload))))
    }

    pub(crate) fn saturated(full: Full) -> Self {
        Self(Cause::Saturated(full))
    }

    pub(crate) fn owner_dropped() -> Self {
        Self(Cause::OwnerDropped)
    }

    pub(crate) fn revoked() -> Self {
        Self(Cause::Revoked)
    }

    /// Whether the task's own handle cancelled it, so that this is news to nobody.
    pub(crate) fn was_asked_for(&self) -> bool {
        matches!(self.0, Cause::Plain(ErrorKind::Cancelled))
    }

    /// Another error of the same kind and text. This runs no user code.
    pub(crate) fn share(&mut self) -> Self {
        Self(match &self.0 {
            Cause::Input(origin) => Cause::Input(origin.clone()),
            _ => Cause::Shared(self.origin()),
        })
    }

    /// The error of a dependant whose input had this one.
    pub(crate) fn passed_on(mut self) -> Self {
        Self(Cause::Input(self.origin()))
    }

    fn origin(&mut self) -> Arc<Failure> {
        if let Cause::Shared(origin) | Cause::Input(origin) = &self.0 {
            return origin.clone();
        }
        let error = mem::replace(self, Self::revoked());
        let (is_collected, reporter) = Default::default();
        let origin = Arc::new(Failure { error, is_collected, reporter });
        self.0 = Cause::Shared(origin.clone());
        origin
    }

    /// Notes that a user is given this error, so that its panic need not be reported.
    #[inline]
    pub(crate) fn collect(&self) {
        if let Cause::Shared(origin) | Cause::Input(origin) = &self.0 {
            origin.is_collected.store(true, Ordering::Relaxed);
        }
    }

    /// Gives a task's own error up. A panic goes to `report`, when nobody is left who could collect it.
    pub(crate) fn give_up<R: FnOnce(Payload) + Send + 'static>(self, report: impl FnOnce() -> R) {
        match self.0 {
            Cause::Panic(payload) => report()(unwrap(*payload)),
            Cause::Shared(origin) if origin.error.kind() == ErrorKind::Panicked => {
                *lock(&origin.reporter) = Some(Box::new(report()));
            }
            _ => {}
        }
    }

    /// What happened.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Cause::Plain(kind) => *kind,
            Cause::Shared(origin) => origin.error.kind(),
            Cause::Input(_) => ErrorKind::InputFailed,
            Cause::Revoked => ErrorKind::Cancelled,
            Cause::OwnerDropped => ErrorKind::ShutDown,
            Cause::Saturated(_) => ErrorKind::Saturated,
            Cause::Spawn(_) => ErrorKind::SpawnFailed,
            Cause::Panic(_) => ErrorKind::Panicked,
        }
    }

    /// The payload, if the task panicked. [`std::panic::resume_unwind`] carries the panic on.
    ///
    /// Of the errors that a [`SharedHandle`](crate::SharedHandle) gives, the first to be asked has
    /// the payload, and the others its message as a `String`.
    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        self.try_into_panic().ok()
    }

    /// [`into_panic`](Self::into_panic), but keeps any other error.
    ///
    /// # Errors
    ///
    /// The error itself, if the task did not panic. Go by its [`kind`](Self::kind).
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, Self> {
        match self.0 {
            Cause::Panic(payload) => Ok(unwrap(*payload)),
            Cause::Shared(ref origin) => origin.take_panic().ok_or(self),
            _ => Err(self),
        }
    }

    fn panic_message(&self) -> Option<String> {
        match &self.0 {
            Cause::Panic(payload) => contain::message(&**lock(payload)).map(str::to_owned),
            Cause::Shared(origin) => origin.error.panic_message(),
            _ => None,
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unwrap<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Saturated(Full::Lane) => {
                f.write_str("the lane is saturated: its queue is full")?
            }
            Cause::Saturated(Full::Key) => {
                f.write_str("the key is saturated: it has as many tasks queued as its share or its capacity allows")?
            }
            Cause::OwnerDropped => f.write_str(
                "the pool is shut down, because its ThreadPool was dropped: keep that, or call detach",
            )?,
            Cause::Shared(origin) => return fmt::Display::fmt(&origin.error, f),
            _ => self.kind().fmt(f)?,
        }
        self.panic_message().map_or(Ok(()), |message| write!(f, ": {message}"))
    }
}

impl fmt::Debug for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tuple = f.debug_tuple("TaskError");
        tuple.field(&self.kind());
        if let Cause::Saturated(full @ (Full::Lane | Full::Key)) = &self.0 {
            tuple.field(full);
        }
        if let Some(source) = self.source() {
            tuple.field(&source);
        }
        if let Some(message) = self.panic_message() {
            tuple.field(&message);
        }
        tuple.finish()
    }
}

impl Error for TaskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            Cause::Spawn(source) => Some(source.get()),
            Cause::Shared(origin) => origin.error.source(),
            Cause::Input(origin) => Some(&origin.error),
            _ => None,
        }
    }
}

/// An error with no payload or source, for testing code that handles errors.
impl From<ErrorKind> for TaskError {
    #[inline]
    fn from(kind: ErrorKind) -> Self {
        Self(Cause::Plain(kind))
    }
}

impl From<TaskError> for io::Error {
    fn from(error: TaskError) -> Self {
        // Never `Interrupted` or `WouldBlock`: I/O loops retry those, and would spin.
        let kind = match error.kind() {
            ErrorKind::Saturated | ErrorKind::Shed => io::ErrorKind::ResourceBusy,
            ErrorKind::Expired => io::ErrorKind::TimedOut,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

/// The pool refused a closure, and gives it back unrun. Its [`ErrorKind`] says why, and what to do.
///
/// ```
/// use shiftwork::{ErrorKind, ThreadPool};
///
/// let pool = ThreadPool::single();
/// pool.shutdown();
/// let rejected = pool.submit(|| 2 + 2).unwrap_err();
/// assert_eq!(rejected.kind(), ErrorKind::ShutDown);
/// assert_eq!(rejected.into_inner()(), 4);
/// ```
pub struct Rejected<F> {
    error: TaskError,
    /// The mutex only makes the closure `Sync`, as `anyhow` and `io::Error` require.
    closure: Mutex<F>,
}

impl<F> Rejected<F> {
    pub(crate) fn new(closure: F, error: TaskError) -> Self {
        Self { error, closure: Mutex::new(closure) }
    }

    pub(crate) fn map<G>(self, convert: impl FnOnce(F) -> G) -> Rejected<G> {
        Rejected::new(convert(unwrap(self.closure)), self.error)
    }

    /// Why: `Saturated`, `ShutDown` or `SpawnFailed`.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// The closure, to retry, run or drop.
    pub fn into_inner(self) -> F {
        unwrap(self.closure)
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rejected").field(&self.error).finish()
    }
}

impl<F> Error for Rejected<F> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}

impl<F> From<Rejected<F>> for TaskError {
    fn from(rejected: Rejected<F>) -> Self {
        rejected.error
    }
}

impl<F> From<Rejected<F>> for io::Error {
    fn from(rejected: Rejected<F>) -> Self {
        rejected.error.into()
    }
}
