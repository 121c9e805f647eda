//! Graphs of tasks that wait for each other.

use super::entrants::with_jdk;
use crate::machine::cores;
use crate::row::{Row, entrant, row};
use crate::work::graphs;
use crate::work::graphs::Graph::{self, Chain, Fan};
use crate::work::runtime::Scheduler;

pub fn rows() -> Vec<Row> {
    let [short, long] = [100_000, 1_000_000].map(|links| Chain { links });
    let fan = Fan { leaves: 100_000 };
    vec![
        // In tokio each link wakes two threads in turn, so a million would make a sample too long.
        against_peers("chain", "A chain of 1,000,000 tasks (tokio: 100,000)", long, short),
        against_peers("fan", "A fan-out and fan-in of 100,000 tasks", fan, fan),
    ]
}

fn against_peers(shape: &str, title: &str, graph: Graph, for_tokio: Graph) -> Row {
    let tokio = |name, scheduler| entrant(name, move || graphs::on_tokio(for_tokio, scheduler));
    let entrants = vec![
        entrant("shiftwork", move || graphs::on_shiftwork(graph)),
        tokio("tokio current_thread", Scheduler::CurrentThread),
        tokio("tokio multi_thread", Scheduler::MultiThread { threads: cores() }),
    ];
    let entrants = with_jdk(entrants, cores(), &graph.in_java());
    row(format!("graph-{shape}"), title, &["ns/task"], entrants).at_most(3)
}
