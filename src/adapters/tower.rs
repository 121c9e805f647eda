//! A blocking function as a tower service.

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::engine::overflow::WhenFull;
use crate::engine::submit;
use crate::pool::{Permit, PoolHandle, Reserve, TaskBuilder};
use crate::task::handle::TaskHandle;
use crate::task::label::{Kind, Options};

type BoxError = Box<dyn Error + Send + Sync>;

impl TaskBuilder<'_> {
    /// Makes a [tower service](tower_service::Service) that calls `function` on the pool.
    ///
    /// The options apply to each call, and the back-pressure is the lane's or the key's.
    ///
    /// With the feature `tracing`, each call runs in its caller's span, unless one has been chosen.
    ///
    /// ```
    /// use std::time::Duration;
    /// use tower::{ServiceBuilder, ServiceExt};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), tower::BoxError> {
    /// let pool = shiftwork::ThreadPool::builder().threads(4).queue_capacity(16).build()?;
    /// let read = pool.service(|path: &str| std::fs::read(path));
    /// let layers = ServiceBuilder::new().load_shed().timeout(Duration::from_secs(5));
    /// let service = layers.service(read);
    /// assert!(!service.oneshot("Cargo.toml").await?.is_empty());
    /// # Ok(()) }
    /// ```
    #[cfg_attr(docsrs, doc(cfg(feature = "tower")))]
    pub fn service<F>(mut self, function: F) -> BlockingService<F> {
        self.options.label.span.take_if(|span| !span.is_chosen());
        let (pool, options) = (self.pool.clone(), self.options);
        BlockingService { pool, options, function: Arc::new(function), room: Room::None }
    }
}

/// The service of [`PoolHandle::service`].
///
/// It is ready when it holds a [`Permit`], so its back-pressure is the pool's. Like tower's own
/// limits, it keeps that room until it is called or dropped; a clone starts with none. Its error is
/// the function's, or a [`TaskError`](crate::TaskError), boxed.
///
/// ```
/// use tower::{Service, ServiceExt};
///
/// # #[tokio::main] async fn main() -> Result<(), tower::BoxError> {
/// let pool = shiftwork::ThreadPool::builder().threads(1).queue_capacity(0).build()?;
/// let mut parse = pool.service(|text: &str| text.parse::<u32>());
/// parse.ready().await?;
/// assert!(pool.try_reserve().is_err()); // the service has the only room
/// assert_eq!(parse.call("42").await?, 42);
/// # Ok(()) }
/// ```
#[cfg_attr(docsrs, doc(cfg(feature = "tower")))]
pub struct BlockingService<F> {
    pool: PoolHandle,
    options: Options,
    function: Arc<F>,
    room: Room,
}

impl<F> BlockingService<F> {
    fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder { pool: &self.pool, options: self.options.clone() }
    }
}

#[derive(Debug)]
enum Room {
    None,
    Awaited(Reserve),
    Held(Permit),
}

impl<F, Request, T, E> tower_service::Service<Request> for BlockingService<F>
where
    F: Fn(Request) -> Result<T, E> + Send + Sync + 'static,
    Request: Send + 'static,
    T: Send + 'static,
    E: Into<BoxError>,
{
    type Response = T;
    type Error = BoxError;
    type Future = ResponseFuture<T>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        loop {
            self.room = match &mut self.room {
                Room::None => Room::Awaited(self.task().reserve()),
                Room::Awaited(reserve) => Room::Held(ready!(reserve.poll_room(context))?),
                Room::Held(_) => return Poll::Ready(Ok(())),
            };
        }
    }

    /// A call to a service that is not ready fails as `Saturated`, unless there happens to be room.
    fn call(&mut self, request: Request) -> ResponseFuture<T> {
        let function = self.function.clone();
        let task = move || function(request).map_err(Into::into);
        let handle = match std::mem::replace(&mut self.room, Room::None) {
            Room::Held(permit) => permit.submit(task),
            _ => {
                let mut builder = self.task();
                submit::note_origin(&self.pool.engine, &mut builder.options.label);
                builder.launch(Kind::Single, task, WhenFull::Fail)
            }
        };
        ResponseFuture(handle.cancel_on_drop())
    }
}

impl<F> Clone for BlockingService<F> {
    fn clone(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            options: self.options.clone(),
            function: self.function.clone(),
            room: Room::None,
        }
    }
}

impl<F> fmt::Debug for BlockingService<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockingService")
            .field("pool", &self.pool.name())
            .field("room", &self.room)
            .finish_non_exhaustive()
    }
}

/// The future of a [`BlockingService`]'s call. Dropping it, as a timeout does, cancels the task.
///
/// ```
/// use tower::{Service, ServiceExt};
///
/// # #[tokio::main] async fn main() -> Result<(), tower::BoxError> {
/// let pool = shiftwork::ThreadPool::single();
/// let mut parse = pool.service(|text: &str| text.parse::<u32>());
/// let response = parse.ready().await?.call("many");
/// assert!(response.await.unwrap_err().is::<std::num::ParseIntError>());
/// # Ok(()) }
/// ```
#[must_use = "dropping the future cancels the call"]
#[cfg_attr(docsrs, doc(cfg(feature = "tower")))]
pub struct ResponseFuture<T>(TaskHandle<Result<T, BoxError>>);

impl<T> Future for ResponseFuture<T> {
    type Output = Result<T, BoxError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome?)
    }
}

impl<T> fmt::Debug for ResponseFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResponseFuture").field(&self.0).finish()
    }
}
