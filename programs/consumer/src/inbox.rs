//! Pulling messages, and telling a quiet server from one that is away or has lost its store.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::context::ConsumerInfoErrorKind::{NotFound, StreamNotFound};
use async_nats::jetstream::stream::Stream;
use futures_util::TryStreamExt;
use tokio::time::{sleep, timeout};

/// How long the server holds a pull when it has no message.
const PULL: Duration = Duration::from_secs(1);
/// How long any answer may take beyond that.
const SLACK: Duration = Duration::from_secs(1);

pub struct Inbox {
    stream: Stream,
    consumer: PullConsumer,
    patience: Duration,
    failing_since: Option<Instant>,
}

impl Inbox {
    pub fn new(stream: Stream, consumer: PullConsumer, patience: Duration) -> Self {
        Self { stream, consumer, patience, failing_since: None }
    }

    /// Gives `None` if nothing came this time, and an error if it is no use asking again.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        let trouble = match timeout(PULL + SLACK, self.pull()).await {
            Ok(Ok(message)) => {
                if self.failing_since.take().is_some() {
                    log!("the server is back");
                }
                return Ok(message);
            }
            Ok(Err(error)) => error.to_string(),
            // The client would go on waiting, and then report an empty pull.
            Err(_) => "the server does not answer".to_owned(),
        };
        if self.is_lost().await {
            // Not made again here: numbers start afresh, so a reply for a message still in hand
            // could acknowledge another.
            bail!("the server has lost the stream or its consumer, and perhaps messages with it");
        }
        let since = self.failing_since.get_or_insert_with(|| {
            log!("cannot pull, trying for {:?}: {trouble}", self.patience);
            Instant::now()
        });
        if since.elapsed() >= self.patience {
            bail!("could not pull for {:?}: {trouble}", self.patience);
        }
        sleep(PULL).await;
        Ok(None)
    }

    async fn pull(&self) -> Result<Option<Message>, async_nats::Error> {
        let request = self.consumer.batch().max_messages(1).expires(PULL);
        request.messages().await?.try_next().await
    }

    async fn is_lost(&self) -> bool {
        let answer = timeout(SLACK, self.stream.consumer_info(&self.consumer.cached_info().name));
        matches!(answer.await, Ok(Err(error)) if matches!(error.kind(), NotFound | StreamNotFound))
    }
}
