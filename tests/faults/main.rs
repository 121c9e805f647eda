//! Faults injected at every point where the pool depends on other code.

#[path = "../support/mod.rs"]
mod support;

mod bystanders;
mod callbacks;
mod depth;
#[cfg(target_os = "linux")]
mod exhaustion;
mod keys;
mod lanes;
mod reported;
mod spawner;
#[cfg(target_os = "linux")]
mod stacks;
mod threads;

/// Runs one case of a table, and names it if it fails or hangs.
fn case(name: String, test: impl FnOnce() + Send + 'static) {
    let _report = support::on_drop(|| {
        if std::thread::panicking() {
            eprintln!("failed case: {name}");
        }
    });
    support::watchdog(test);
}
