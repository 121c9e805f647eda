//! The stream, and the one durable consumer that every process shares.

use std::time::Duration;

use anyhow::{Context, Result};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, stream};

/// How long a process may say nothing about a message before another is given it.
pub const ACK_WAIT: Duration = Duration::from_secs(5);

const SUBJECT: &str = "example.jobs";

pub struct Broker {
    jetstream: jetstream::Context,
    stream: stream::Stream,
}

impl Broker {
    pub async fn connect(url: &str) -> Result<Self> {
        let client =
            async_nats::connect(url).await.with_context(|| format!("cannot connect to {url}"))?;
        let jetstream = jetstream::new(client);
        let config = stream::Config {
            name: "example-jobs".into(),
            subjects: vec![SUBJECT.into()],
            retention: stream::RetentionPolicy::WorkQueue,
            ..Default::default()
        };
        let stream = jetstream
            .get_or_create_stream(config)
            .await
            .context("cannot open the stream (was the server started with --jetstream?)")?;
        Ok(Self { jetstream, stream })
    }

    /// Returns once the server has stored the message.
    pub async fn publish(&self, text: String) -> Result<()> {
        self.jetstream.publish(SUBJECT, text.into()).await?.await?;
        Ok(())
    }

    pub async fn consumer(&self) -> Result<PullConsumer> {
        let config = pull::Config {
            durable_name: Some("workers".into()),
            ack_wait: ACK_WAIT,
            ..Default::default()
        };
        Ok(self.stream.get_or_create_consumer("workers", config).await?)
    }
}
