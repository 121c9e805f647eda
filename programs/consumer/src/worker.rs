//! Reserve room, pull a message, run it, acknowledge it: in that order, so that a process never
//! holds a message that it cannot start, and one that dies loses none.

use std::io::{self, Write};
use std::str;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_nats::jetstream::{AckKind, Message};
use shiftwork::{PoolHandle, TaskHandle, interrupt};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::broker::{ACK_WAIT, DELIVERIES};
use crate::inbox::Inbox;
use crate::signals;

pub struct Times {
    /// How long each message takes.
    pub cost: Duration,
    /// The delay after a message's first failure. It doubles with each further one.
    pub back_off: Duration,
}

/// Why the output cannot be written. That is no message's fault, and every later one would fail too.
type OutputError = Arc<OnceLock<io::Error>>;

enum Handled {
    Done,
    /// Nothing is wrong with the message, but this process cannot finish it.
    Abandoned,
}

/// Stands in for blocking work. Real work must be safe to repeat: delivery is at least once.
fn handle(payload: &[u8], cost: Duration, output_error: &OutputError) -> Result<Handled> {
    let number: u64 = str::from_utf8(payload)?.parse().context("not a number")?;
    interrupt::sleep(cost)?;
    if let Err(error) = writeln!(io::stdout(), "handled {number}") {
        // Set before this thread is free, so that its next permit pulls nothing.
        _ = output_error.set(error);
        return Ok(Handled::Abandoned);
    }
    Ok(Handled::Done)
}

/// Works until a signal or an error, and in either case finishes the messages in hand.
pub async fn run(pool: &PoolHandle, mut inbox: Inbox, times: Times) -> Result<()> {
    let Times { cost, back_off } = times;
    let mut unsettled = JoinSet::new();
    let output_error = OutputError::default();
    let stop = tokio::spawn(signals::stop()?);
    let outcome = async {
        loop {
            let permit = pool.reserve().await?;
            // Checked between pulls: abandoning one could strand a message until `ACK_WAIT` is up.
            if stop.is_finished() || output_error.get().is_some() {
                return Ok(());
            }
            if let Some(message) = inbox.next().await? {
                let (payload, output_error) = (message.payload.clone(), output_error.clone());
                let task = permit.submit(move || handle(&payload, cost, &output_error));
                unsettled.spawn(settle(message, task, back_off));
            }
            while unsettled.try_join_next().is_some() {}
        }
    }
    .await;
    unsettled.join_all().await;
    if let Some(error) = output_error.get() {
        bail!("cannot write to standard output: {error}");
    }
    outcome
}

/// Tells the broker how the task ended. If that fails, the message is simply delivered again.
async fn settle(message: Message, mut task: TaskHandle<Result<Handled>>, back_off: Duration) {
    let outcome = loop {
        match timeout(ACK_WAIT / 3, &mut task).await {
            Ok(outcome) => break outcome.unwrap_or_else(|error| Err(error.into())),
            // Keeps a slow task from being taken for a dead process.
            Err(_) => drop(message.ack_with(AckKind::Progress).await),
        }
    };
    let reply = match outcome {
        Ok(Handled::Done) => message.double_ack().await,
        // No reply, as if the process had died. Handed back now, it could meet this process's last pull.
        Ok(Handled::Abandoned) => message.info().map(|info| {
            log!("message {} is left unacknowledged", info.stream_sequence);
        }),
        Err(error) => hand_back(&message, &error, back_off).await,
    };
    if let Err(error) = reply {
        log!("cannot acknowledge: {error}");
    }
}

async fn hand_back(
    message: &Message,
    error: &anyhow::Error,
    back_off: Duration,
) -> Result<(), async_nats::Error> {
    let info = message.info()?;
    let number = info.stream_sequence;
    if info.delivered >= DELIVERIES {
        log!("message {number} failed for the last time, and stays in the stream: {error:#}");
        // The server counts the deliveries. `Term` would delete the message from a work queue.
        return message.ack_with(AckKind::Nak(None)).await;
    }
    let delay = back_off * 2u32.pow(u32::try_from(info.delivered - 1)?);
    log!("message {number} failed, and will come again in {delay:?}: {error:#}");
    message.ack_with(AckKind::Nak(Some(delay))).await
}
