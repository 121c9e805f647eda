//! Reserve room, pull a message, run it, acknowledge it: in that order, so that a process never
//! holds a message that it cannot start, and one that dies loses none.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::{AckKind, Message};
use futures_util::TryStreamExt;
use shiftwork::{PoolHandle, TaskHandle, interrupt};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::broker::ACK_WAIT;

/// Stands in for blocking work. Real work must be safe to repeat: delivery is at least once.
fn handle(payload: &[u8], cost: Duration) -> Result<()> {
    interrupt::sleep(cost)?;
    Ok(writeln!(io::stdout(), "handled {}", payload.escape_ascii())?)
}

pub async fn run(pool: &PoolHandle, consumer: &PullConsumer, cost: Duration) -> Result<()> {
    let mut unsettled = JoinSet::new();
    let stop = tokio::spawn(tokio::signal::ctrl_c());
    loop {
        let permit = pool.reserve().await?;
        // Checked between pulls: abandoning one could strand a message until `ACK_WAIT` is up.
        if stop.is_finished() {
            break;
        }
        match pull(consumer).await {
            Ok(Some(message)) => {
                let payload = message.payload.clone();
                unsettled.spawn(settle(message, permit.submit(move || handle(&payload, cost))));
            }
            Ok(None) => {}
            Err(error) => {
                eprintln!("cannot pull, trying again: {error}");
                sleep(Duration::from_secs(1)).await;
            }
        }
        while unsettled.try_join_next().is_some() {}
    }
    unsettled.join_all().await;
    Ok(stop.await??)
}

async fn pull(consumer: &PullConsumer) -> Result<Option<Message>, async_nats::Error> {
    let request = consumer.batch().max_messages(1).expires(Duration::from_secs(1));
    request.messages().await?.try_next().await
}

/// Tells the broker how the task ended. If that fails, the message is simply delivered again.
async fn settle(message: Message, mut task: TaskHandle<Result<()>>) {
    let outcome = loop {
        match timeout(ACK_WAIT / 3, &mut task).await {
            Ok(outcome) => break outcome.unwrap_or_else(|error| Err(error.into())),
            // Keeps a slow task from being taken for a dead process.
            Err(_) => drop(message.ack_with(AckKind::Progress).await),
        }
    };
    let reply = match outcome {
        Ok(()) => message.double_ack().await,
        Err(error) => {
            eprintln!("a message failed, and will come again: {error:#}");
            message.ack_with(AckKind::Nak(Some(ACK_WAIT))).await
        }
    };
    if let Err(error) = reply {
        eprintln!("cannot acknowledge: {error}");
    }
}
