//! The HTTP interface. Only `/search` uses a worker, so the rest answers under any load.

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Deserialize;
use shiftwork::{ErrorKind, PoolHandle, TaskError};

use crate::database::Database;

#[derive(Clone)]
struct App {
    pool: PoolHandle,
    database: Database,
    prometheus: PrometheusHandle,
}

pub fn router(pool: PoolHandle, database: Database, prometheus: PrometheusHandle) -> Router {
    Router::new()
        .route("/search", get(search))
        .route("/metrics", get(metrics))
        .route("/pool", get(dump))
        .with_state(App { pool, database, prometheus })
}

#[derive(Deserialize)]
struct Search {
    q: String,
}

/// The server drops this future when the client goes away, and that cancels the query.
async fn search(State(app): State<App>, Query(Search { q }): Query<Search>) -> Response {
    let error = match app.database.search(q).await {
        Ok(matches) => return Json(matches).into_response(),
        Err(error) => error,
    };
    match error.downcast_ref().map(TaskError::kind) {
        Some(ErrorKind::Saturated | ErrorKind::Shed) => {
            (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "1")], format!("{error}\n"))
                .into_response()
        }
        _ => {
            eprintln!("search failed: {error:#}");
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
