//! An HTTP service whose one bounded pool is shared fairly by tenants, and owns its SQLite connections.
//!
//! `cargo run --release -p example-service -- --port 8080 --config programs/service/pool.toml`
//!
//! It serves `/search?q=TEXT`, `/accounts/ID/deposits`, `/metrics` and `/pool`.
//! SIGHUP reloads the file; SIGTERM drains.

mod database;
mod lanes;
mod ledger;
mod link;
mod reload;
mod routes;
mod settings;
mod signals;
mod telemetry;
mod tenants;

use std::net::Ipv4Addr;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use shiftwork::ThreadPool;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use database::Database;
use lanes::Lanes;
use ledger::Ledger;
use reload::Reloader;
use routes::App;

/// How long requests get to finish, so that one stalled client cannot keep the process alive.
const DRAIN: Duration = Duration::from_secs(20);

#[derive(Parser)]
#[command(about)]
struct Options {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The settings of the pool, its lanes and its tenants in TOML, read again on SIGHUP
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The SQLite file that keeps the accounts; without it, they last until the service stops
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// How many notes to generate; a search reads them all
    #[arg(long, default_value_t = 30_000)]
    rows: u32,
    /// How long a search may run before it is broken off, and answered with 504
    #[arg(long, default_value = "5000", value_name = "MILLIS")]
    search_limit_millis: NonZero<u64>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let settings = settings::read(options.config.as_deref())?;
    let pool = ThreadPool::builder()
        .name("db")
        .config(settings.pool.clone())
        .publish_timings()
        .on_stuck(Duration::from_secs(5), |worker| eprintln!("stuck: {worker}"))
        .build()
        .context("the pool's settings are invalid")?;
    let directory = tempfile::tempdir().context("cannot make a directory for the database")?;
    let path = options.ledger.clone().unwrap_or_else(|| directory.path().join("ledger.db"));
    let lanes = Lanes::new(&pool, &settings, &path)?;
    let notes = directory.path().join("notes.db");
    let limit = Duration::from_millis(options.search_limit_millis.get());
    let database = Database::create(lanes.tenants.clone(), notes, options.rows, limit)
        .context("cannot create the database")?;
    let ledger = Ledger::open(&lanes, &path)
        .with_context(|| format!("cannot open the ledger {}", path.display()))?;

    let app = App { pool: pool.handle(), tenants: lanes.tenants.clone(), database, ledger };
    let reloader =
        Reloader { path: options.config, pool: pool.handle(), lanes, in_force: settings };
    runtime()?.block_on(serve(options.port, app, reloader))?;
    // The runtime is gone, which cancelled any search that outlasted the drain. Queued deposits are made.
    pool.close();
    Ok(())
}

/// One thread is enough, since everything that blocks is on the pool.
fn runtime() -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    // Workers' wake-ups go to the global queue. By default tokio takes one for every 31 other tasks,
    // so during a flood of refusals everyone's finished answers would pile up there.
    Ok(builder.enable_all().global_queue_interval(2).build()?)
}

async fn serve(port: u16, app: App, mut reloader: Reloader) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    let app = routes::router(app, telemetry::install()?);

    signals::on_hangup(move || reloader.reload())?;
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
