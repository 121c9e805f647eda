//! Work shared between machines: NATS JetStream holds the queue, and each process has a pool.
//!
//! ```text
//! nats-server --jetstream --addr 127.0.0.1 &
//! cargo run --release -p example-consumer -- publish 1000
//! cargo run --release -p example-consumer -- work    # in as many terminals as you like
//! ```

/// As `eprintln!`, which would panic if standard error were closed, and so leave messages unsettled.
macro_rules! log {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

mod broker;
mod inbox;
mod signals;
mod worker;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};
use shiftwork::ThreadPool;

use broker::Broker;
use worker::Times;

#[derive(Parser)]
#[command(about)]
struct Options {
    /// The NATS server, which must have JetStream on
    #[arg(long, global = true, value_name = "URL", default_value = "nats://127.0.0.1:4222")]
    server: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Publishes test messages, numbered from 1
    Publish {
        /// How many
        count: u64,
        /// Text to put before each number; handling fails unless the whole is a number
        #[arg(long, default_value = "")]
        prefix: String,
    },
    /// Handles messages; SIGTERM or Ctrl-C finishes those in hand and exits
    Work {
        /// How many messages to handle at once
        #[arg(long, default_value = "4")]
        threads: NonZeroUsize,
        /// How long each message takes
        #[arg(long, default_value_t = 50)]
        millis: u64,
        /// How long a failed message waits to come again; this doubles each time
        #[arg(long, default_value_t = 5000)]
        back_off_millis: u32,
        /// How long the server may be away before this exits with an error
        #[arg(long, default_value_t = 60)]
        patience_seconds: u64,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let broker = Broker::connect(&options.server).await?;
    match options.command {
        Command::Publish { count, prefix } => {
            for number in 1..=count {
                broker.publish(format!("{prefix}{number}")).await?;
            }
            log!("published {count} messages");
        }
        Command::Work { threads, millis, back_off_millis, patience_seconds } => {
            // No queue here: a message waits at the broker, where any process can take it.
            let pool = ThreadPool::builder()
                .name("jobs")
                .threads(threads.get())
                .queue_capacity(0)
                .build()?;
            let inbox = broker.inbox(Duration::from_secs(patience_seconds)).await?;
            let times = Times {
                cost: Duration::from_millis(millis),
                back_off: Duration::from_millis(back_off_millis.into()),
            };
            worker::run(&pool, inbox, times).await?;
            pool.shutdown();
            pool.terminated().await;
        }
    }
    Ok(())
}
