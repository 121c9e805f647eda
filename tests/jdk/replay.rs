//! Plays a trace on shiftwork, and compares it with Java after every step.
//!
//! A trace is a scenario with `=outcome|events|counts` after each step. The events are those of
//! `tasks::Record`, with `s` for a start. The counts are threads, active, queued, largest,
//! completed, and the run state from 0 to 4.

use std::collections::{BTreeMap, BTreeSet};

use shiftwork::{ErrorKind, Job, Overflow, TaskHandle, ThreadPool, WakeOrder};

use crate::support::{HOUR, assert_balanced, comes_true, eventually};
use crate::tasks::Tasks;

pub fn check(trace: &str) {
    let mut parts = trace.split(';');
    let pool = build(parts.next().unwrap());
    let mut player = Player { pool, tasks: Tasks::default(), handles: BTreeMap::new() };
    for (index, part) in parts.enumerate() {
        let (step, java) = part.split_once('=').unwrap();
        let outcome = player.play(step);
        let observe = || format!("{outcome}|{}", player.observe());
        // A match in passing hides nothing for long: what moves later spoils the next step.
        if !comes_true(|| observe() == java) {
            assert_eq!(observe(), java, "step {index} ({step}) of\n{trace}");
        }
        let mut record = player.tasks.record();
        record.started.clear();
        record.unpooled.clear();
    }
    let Player { pool, tasks, handles } = player;
    let handle = pool.handle();
    drop(tasks);
    pool.close();
    assert_balanced(handle.stats());
    assert!(handles.values().all(TaskHandle::is_finished), "a handle is pending after\n{trace}");
}

fn build(settings: &str) -> ThreadPool {
    let words: Vec<_> = settings.split(' ').collect();
    let [core, max, capacity, policy, order] = words[..] else { panic!("settings: {settings}") };
    let builder = ThreadPool::builder()
        .core_threads(core.parse().unwrap())
        .max_threads(max.parse().unwrap())
        .keep_alive(HOUR)
        .wake_order(if order == "Oldest" { WakeOrder::Oldest } else { WakeOrder::Newest })
        .overflow(match policy {
            "Reject" => Overflow::Reject,
            "CallerRuns" => Overflow::CallerRuns,
            "Discard" => Overflow::Discard,
            "DiscardOldest" => Overflow::DiscardOldest,
            _ => panic!("policy: {policy}"),
        });
    match capacity {
        "unbounded" => builder.build().unwrap(),
        _ => builder.queue_capacity(capacity.parse().unwrap()).build().unwrap(),
    }
}

struct Player {
    pool: ThreadPool,
    tasks: Tasks,
    handles: BTreeMap<usize, TaskHandle<()>>,
}

impl Player {
    fn play(&mut self, step: &str) -> String {
        let mut words = step.split(' ');
        let verb = words.next().unwrap();
        let numbers: Vec<usize> = words.map(|word| word.parse().unwrap()).collect();
        match (verb, &numbers[..]) {
            ("submit", []) => {
                let (id, task) = self.tasks.make();
                let submitted = self.pool.submit(task).map_err(|refused| refused.kind());
                admission(submitted.map(|handle| drop(self.handles.insert(id, handle))))
            }
            ("execute", []) => {
                admission(self.pool.execute(self.tasks.make().1).map_err(|refused| refused.kind()))
            }
            ("release", &[rank]) => self.release(rank),
            ("cancel", &[rank]) => {
                let id = self.pick_with_handle(&self.tasks.record().waiting, rank);
                id.map_or("-".into(), |id| self.handles[&id].cancel_if_queued().to_string())
            }
            ("interrupt", &[rank]) => {
                let id = self.pick_with_handle(&self.tasks.record().running, rank);
                let Some(id) = id else { return "-".into() };
                self.handles[&id].cancel();
                id.to_string()
            }
            ("resize", &[core, max]) => {
                let resized = self.pool.reconfigure(|config| {
                    (config.core_threads, config.max_threads) = (core, max);
                });
                resized.is_ok().to_string()
            }
            ("prestart", []) => self.pool.prestart_core_thread().unwrap().to_string(),
            ("fill", []) => self.pool.prestart_core_threads().unwrap().to_string(),
            ("shutdown", []) => {
                self.pool.shutdown();
                String::new()
            }
            ("stop", []) => {
                // Running the jobs here records their order.
                self.pool.shutdown_now().into_iter().for_each(Job::run);
                String::new()
            }
            _ => panic!("step: {step}"),
        }
    }

    fn release(&self, rank: usize) -> String {
        let id = pick(self.tasks.record().running.iter().copied(), rank);
        let Some(id) = id else { return "-".into() };
        self.tasks.open(id);
        eventually(|| self.tasks.record().interrupted.contains_key(&id));
        format!("{id}{}", if self.tasks.record().interrupted[&id] { "!" } else { "" })
    }

    fn pick_with_handle(&self, ids: &BTreeSet<usize>, rank: usize) -> Option<usize> {
        pick(ids.iter().copied().filter(|id| self.handles.contains_key(id)), rank)
    }

    fn observe(&self) -> String {
        let (stats, state) = (self.pool.stats(), self.pool.state() as usize);
        let record = self.tasks.record();
        let started: String = record.started.iter().map(|id| format!("s{id}")).collect();
        let gauges = [stats.threads, stats.active, stats.queued, stats.largest_threads];
        let gauges = gauges.map(|count| count.to_string()).join(" ");
        format!("{started}{}|{gauges} {} {state}", record.unpooled.concat(), stats.completed)
    }
}

fn pick(ids: impl Iterator<Item = usize>, rank: usize) -> Option<usize> {
    let ids: Vec<_> = ids.collect();
    rank.checked_rem(ids.len()).map(|index| ids[index])
}

fn admission(outcome: Result<(), ErrorKind>) -> String {
    match outcome {
        Ok(()) => "ok".into(),
        Err(ErrorKind::Saturated) => "full".into(),
        Err(ErrorKind::ShutDown) => "shut".into(),
        Err(kind) => format!("{kind:?}"),
    }
}
