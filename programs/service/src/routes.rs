//! The HTTP interface. `/metrics` and `/pool` use no worker, so they answer under any load.

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::{Deserialize, Serialize};
use shiftwork::{ErrorKind, KeyStats, KeyedLane, PoolHandle, TaskError};

use crate::database::Database;
use crate::ledger::{Account, Ledger};
use crate::link::was_interrupted;
use crate::tenants::Tenant;

const TENANTS_SHOWN: usize = 10;

#[derive(Clone)]
pub struct App {
    pub pool: PoolHandle,
    pub tenants: KeyedLane<Tenant>,
    pub database: Database,
    pub ledger: Ledger,
}

pub fn router(app: App, prometheus: PrometheusHandle) -> Router {
    Router::new()
        .route("/search", get(search))
        .route("/accounts/{account}/deposits", get(statement).post(deposit))
        .route("/metrics", get(|app| metrics(app, prometheus)))
        .route("/pool", get(dump))
        .with_state(app)
}

#[derive(Deserialize)]
struct Search {
    q: String,
}

/// The server drops this future when the client goes away, and that cancels the query.
async fn search(
    State(app): State<App>,
    headers: HeaderMap,
    Query(Search { q }): Query<Search>,
) -> Response {
    respond("search", app.database.search(Tenant::of(&headers), q).await)
}

#[derive(Deserialize)]
struct Payment {
    amount: u32,
}

async fn deposit(
    State(app): State<App>,
    Path(account): Path<Account>,
    Query(Payment { amount }): Query<Payment>,
) -> Response {
    respond("deposit", app.ledger.deposit(account, amount).await)
}

async fn statement(State(app): State<App>, Path(account): Path<Account>) -> Response {
    respond("statement", app.ledger.statement(account).await)
}

fn respond(request: &str, outcome: anyhow::Result<impl Serialize>) -> Response {
    let error = match outcome {
        Ok(answer) => return Json(answer).into_response(),
        Err(error) => error,
    };
    match error.downcast_ref().map(TaskError::kind) {
        Some(ErrorKind::Saturated | ErrorKind::Shed) => {
            (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "1")], format!("{error}\n"))
                .into_response()
        }
        // Its client is still here, so it was the time limit. No Retry-After: it would take as long again.
        _ if error.downcast_ref().is_some_and(was_interrupted) => {
            (StatusCode::GATEWAY_TIMEOUT, format!("the {request} reached its time limit\n"))
                .into_response()
        }
        _ => {
            eprintln!("{request} failed: {error:#}");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

async fn metrics(State(app): State<App>, prometheus: PrometheusHandle) -> impl IntoResponse {
    app.pool.publish_metrics();
    // Prometheus's lint keeps `_count` for histograms, but lets an untyped metric have OpenTelemetry's name.
    let text = prometheus
        .render()
        .replace("# TYPE executor_thread_count gauge", "# TYPE executor_thread_count untyped");
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}

async fn dump(State(app): State<App>) -> impl IntoResponse {
    let mut page = format!("{}\n\nbusiest tenants:\n", app.pool.dump());
    for (tenant, stats) in app.tenants.busiest_keys(TENANTS_SHOWN) {
        let KeyStats { active, queued, .. } = stats;
        page += &format!("  {tenant}: {active} active, {queued} queued\n");
    }
    // A name may look like HTML, so a browser must not guess at the type.
    ([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], page)
}
