//! The stream, and the one durable consumer that every process shares.

use std::time::Duration;

use anyhow::{Context, Result};
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::{self, stream};

use crate::inbox::Inbox;

/// How long a process may say nothing about a message before another is given it.
pub const ACK_WAIT: Duration = Duration::from_secs(5);

/// How often a message is delivered at most, whether its handler fails or its process dies.
pub const DELIVERIES: i64 = 5;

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

    /// The inbox gives up once pulls have failed for `patience`.
    pub async fn inbox(self, patience: Duration) -> Result<Inbox> {
        let config = pull::Config {
            durable_name: Some("workers".into()),
            ack_wait: ACK_WAIT,
            max_deliver: DELIVERIES,
            // No limit: messages that are backing off count towards it, and would hold up the rest.
            // The pools already bound how many are in hand.
            max_ack_pending: -1,
            ..Default::default()
        };
        // Unlike `get_or_create_consumer`, this never leaves other settings in force.
        let consumer = self.stream.create_consumer(config).await.context(
            "cannot set up the consumer `workers` (if it has other settings, delete it)",
        )?;
        Ok(Inbox::new(self.stream, consumer, patience))
    }
}
