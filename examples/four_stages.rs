//! Shows admission's four stages: a core thread, the queue, an extra thread, and rejection.

use std::thread;
use std::time::Duration;

use shiftwork::ThreadPool;

fn say(what: &str) {
    println!("{:>6}: {what}", thread::current().name().unwrap_or("?"));
}

fn main() -> anyhow::Result<()> {
    let (retired, retirement) = std::sync::mpsc::channel();
    let pool = ThreadPool::builder()
        .name("demo")
        .core_threads(1)
        .max_threads(2)
        .queue_capacity(1)
        .keep_alive(Duration::from_millis(700))
        .on_thread_stop(move || {
            say("exits");
            retired.send(()).ok();
        })
        .build()?;

    for number in 1..=4 {
        let outcome = pool.execute(move || {
            say(&format!("takes task {number}"));
            thread::sleep(Duration::from_millis(500));
        });
        let stats = pool.stats();
        match outcome {
            Ok(()) => say(&format!(
                "task {number} accepted: {} thread(s), {} queued",
                stats.threads, stats.queued
            )),
            Err(rejected) => say(&format!("task {number} rejected: {rejected}")),
        }
        thread::sleep(Duration::from_millis(50));
    }

    retirement.recv()?;
    say(&format!("an idle thread has retired: {} left; closing", pool.stats().threads));
    pool.close();
    Ok(())
}
