//! Tenants in a keyed lane, with no setting but the pool's capacity unless the row names one.

use std::time::Duration;

use crate::hosts::{CAPACITY, Host, Setting, WORKERS};
use crate::row::{Row, entrant, row};
use crate::work::tenants::{self, Flood, PATIENCE};

const FLOODERS: [usize; 3] = [1, 5, 50];
const MEASURES: &[&str] = &["ms of quiet wait, p99", "% refused", "% shed", "ms/flooding task"];

pub fn rows() -> Vec<Row> {
    let rows = FLOODERS.map(flooded).into_iter().chain(FLOODERS.map(shedding));
    // The tasks sleep, so a second sample would add seconds and say little.
    rows.chain([spare_thread(), alone()]).map(Row::once).collect()
}

fn short_tasks(tenants: usize) -> Flood {
    let [task, settling, measured] = [10, 400, 1_200].map(Duration::from_millis);
    Flood { tenants, task, settling, measured }
}

fn title(flood: Flood) -> String {
    let Flood { tenants, task, .. } = flood;
    format!("Quiet tenants beside {tenants} flooding {WORKERS} workers with tasks of {task:?}")
}

fn flooded(flooders: usize) -> Row {
    let flood = short_tasks(flooders);
    row(
        format!("tenants-flood-{flooders}"),
        title(flood),
        MEASURES,
        vec![
            entrant("shiftwork", move || tenants::beside(flood, Host::lane(Setting::Nothing))),
            entrant("tokio, 2 permits each", move || tenants::beside(flood, Host::semaphores(2))),
            entrant("tokio, 4 permits each", move || tenants::beside(flood, Host::semaphores(4))),
        ],
    )
}

fn shedding(flooders: usize) -> Row {
    let flood = short_tasks(flooders);
    // Below a task's length, so that quiet calls do wait for longer than it.
    let target = flood.task / 2;
    let setting = Setting::ShedDelay(target);
    row(
        format!("tenants-shed-{flooders}"),
        format!("{}, under a shed_delay of {target:?}", title(flood)),
        MEASURES,
        vec![
            entrant("shiftwork", move || tenants::beside(flood, Host::lane(setting))),
            entrant("tokio, 4 permits each", move || tenants::beside(flood, Host::semaphores(4))),
        ],
    )
}

fn spare_thread() -> Row {
    let task = Duration::from_secs(3);
    // A flooder's first task may start while it still looks quiet, so one round goes unmeasured.
    let round = task + Duration::from_millis(200);
    let flood = Flood { tenants: 5, task, settling: round, measured: round };
    let in_lane = move |setting| tenants::beside(flood, Host::lane(setting));
    row(
        "tenants-spare",
        format!("{}, with one spare thread; they give up after {PATIENCE:?}", title(flood)),
        // Too few of the flood's tasks end to time them.
        &MEASURES[..3],
        vec![
            entrant("shiftwork", move || in_lane(Setting::SpareThreads(1))),
            entrant("lane with none spare", move || in_lane(Setting::Nothing)),
            entrant("tokio, 1 permit each", move || tenants::beside(flood, Host::semaphores(1))),
        ],
    )
}

fn alone() -> Row {
    row(
        "tenants-alone",
        format!("A lone tenant asks for all {WORKERS} workers and all {CAPACITY} places"),
        &["% of threads unused", "% of calls refused"],
        vec![
            entrant("shiftwork", || tenants::alone(Host::lane(Setting::Nothing))),
            entrant("tokio, 1 permit each", || tenants::alone(Host::semaphores(1))),
            entrant("tokio, 2 permits each", || tenants::alone(Host::semaphores(2))),
            entrant("tokio, 4 permits each", || tenants::alone(Host::semaphores(4))),
        ],
    )
}
