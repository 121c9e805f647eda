//! The operating system really refuses threads, in a child process with little address space.

use std::env;
use std::error::Error;
use std::process::Command;

use shiftwork::*;

use crate::support::*;

const CHILD: &str = "SHIFTWORK_LIMITED_CHILD";
const LIMIT_KB: usize = 4 << 20;
/// Only three fit, and a refusal still leaves plenty for the heap.
const STACK: usize = 1 << 30;

fn child() {
    let hopeless = ThreadPool::builder().stack_size(STACK.saturating_mul(8)).build().unwrap();
    let (ran, gate) = (Log::new(), Gate::new());
    let refused = hopeless.submit(ran.task(0)).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::SpawnFailed);
    let cause = refused.source().unwrap().downcast_ref::<std::io::Error>().unwrap();
    assert!(cause.raw_os_error().is_some());
    refused.into_inner()();
    assert!(hopeless.prestart_core_threads().is_err());

    let pool = bounded(16, 40).stack_size(STACK).build().unwrap();
    let mut tasks = Vec::new();
    let refusal = loop {
        let (wait, note) = (gate.task(), ran.task(tasks.len() + 1));
        match pool.submit(move || (wait(), note())) {
            Ok(task) => tasks.push(task),
            Err(refused) => break refused.kind(),
        }
    };
    let stats = pool.stats();
    assert_eq!((refusal, tasks.len()), (ErrorKind::SpawnFailed, stats.threads + 40));
    assert!((1..4).contains(&stats.threads) && stats.spawn_failures > 0, "{stats:?}");
    gate.open();
    let count = tasks.len();
    assert!(tasks.into_iter().all(|task| task.join().is_ok()));
    let mut ran = ran.events();
    ran.sort_unstable();
    assert_eq!(ran, Vec::from_iter(0..=count));
    assert_eq!(pool.map(0..100, |number| number).map(Result::unwrap).sum::<u32>(), 4950);
    assert_balanced(pool.stats());
    pool.close();
    println!("{CHILD} finished");
}

/// Sanitizers reserve terabytes of address space, and cannot start under any useful limit.
fn is_sanitized() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    size.split_whitespace().next().unwrap().parse::<u64>().unwrap() > 1 << 30
}

#[test]
#[cfg_attr(not(target_pointer_width = "64"), ignore = "the sizes assume 64 bits")]
fn nothing_is_lost_when_the_system_refuses_threads() {
    if env::var_os(CHILD).is_some() {
        return watchdog(child);
    }
    if is_sanitized() {
        return eprintln!("skipped under a sanitizer");
    }
    let output = Command::new("sh")
        .args(["-c", &format!("ulimit -v {LIMIT_KB} && exec \"$0\" \"$@\"")])
        .arg(env::current_exe().unwrap())
        .args(["nothing_is_lost_when_the_system_refuses_threads", "--nocapture"])
        .env(CHILD, "1")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains(&format!("{CHILD} finished")), "{text}");
    assert!(!text.contains("panicked"), "{text}");
}
