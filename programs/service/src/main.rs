//! An HTTP search service that stays responsive under overload, because its pool is bounded.
//!
//! `cargo run --release -p example-service -- --port 8080 --config programs/service/pool.toml`
//!
//! It serves `/search?q=TEXT`, `/metrics` and `/pool`. SIGHUP reloads the file; SIGTERM drains.

mod database;
mod routes;
mod settings;
mod signals;
mod telemetry;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use shiftwork::ThreadPool;
use tokio::net::TcpListener;

use database::Database;

/// How long requests get to finish, so that one stalled client cannot keep the process alive.
const DRAIN: Duration = Duration::from_secs(20);

#[derive(Parser)]
#[command(about)]
struct Options {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The pool's settings in TOML, read again on SIGHUP
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How many notes to generate; a search reads them all
    #[arg(long, default_value_t = 30_000)]
    rows: u32,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let pool = ThreadPool::builder()
        .name("db")
        .config(settings::read(options.config.as_deref())?)
        .publish_timings()
        .on_stuck(Duration::from_secs(5), |worker| eprintln!("stuck: {worker}"))
        .build()
        .context("the pool's settings are invalid")?;
    let directory = tempfile::tempdir().context("cannot make a directory for the database")?;
    let database = Database::create(pool.handle(), directory.path().join("notes.db"), options.rows)
        .context("cannot create the database")?;

    serve(options, &pool, database)?;
    // The runtime is gone, which cancelled any query that outlasted the drain.
    pool.close();
    Ok(())
}

// One thread is enough, since everything that blocks is on the pool.
#[tokio::main(flavor = "current_thread")]
async fn serve(options: Options, pool: &ThreadPool, database: Database) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))
        .await
        .with_context(|| format!("cannot listen on port {}", options.port))?;
    let app = routes::router(pool.handle(), database, telemetry::install()?);

    let handle = pool.handle();
    signals::on_hangup(move || settings::reload(&handle, options.config.as_deref()))?;
    let (stop, stopping) = (signals::stop()?, signals::stop()?);
    let deadline = async {
        stopping.await;
        eprintln!("draining");
        tokio::time::sleep(DRAIN).await;
    };

    eprintln!("listening on http://{}", listener.local_addr()?);
    tokio::select! {
        result = axum::serve(listener, app).with_graceful_shutdown(stop) => result?,
        () = deadline => eprintln!("dropping the connections still open after {DRAIN:?}"),
    }
    Ok(())
}
