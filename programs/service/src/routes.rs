//! The HTTP interface. `/metrics` and `/pool` use no worker, so they answer under any load.

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::{Deserialize, Serialize};
use shiftwork::{ErrorKind, PoolHandle, TaskError};

use crate::database::Database;
use crate::lanes::Account;
use crate::ledger::Ledger;

#[derive(Clone)]
struct App {
    pool: PoolHandle,
    database: Database,
    ledger: Ledger,
    prometheus: PrometheusHandle,
}

pub fn router(
    pool: PoolHandle,
    database: Database,
    ledger: Ledger,
    prometheus: PrometheusHandle,
) -> Router {
    Router::new()
        .route("/search", get(search))
        .route("/accounts/{account}/deposits", get(statement).post(deposit))
        .route("/metrics", get(metrics))
        .route("/pool", get(dump))
        .with_state(App { pool, database, ledger, prometheus })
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
    respond("search", app.database.search(headers.get("x-tenant").cloned(), q).await)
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
        _ => {
            eprintln!("{request} failed: {error:#}");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

async fn metrics(State(app): State<App>) -> impl IntoResponse {
    app.pool.publish_metrics();
    // Prometheus's lint keeps `_count` for histograms, but lets an untyped metric have OpenTelemetry's name.
    let text = app
        .prometheus
        .render()
        .replace("# TYPE executor_thread_count gauge", "# TYPE executor_thread_count untyped");
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}

async fn dump(State(app): State<App>) -> String {
    format!("{}\n", app.pool.dump())
}
