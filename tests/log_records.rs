//! With no subscriber, `tracing` makes `log` records. That needs a process of its own.

use std::sync::Mutex;

struct Logger(Mutex<Vec<String>>);

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(format!("{}: {}", record.target(), record.args()));
    }

    fn flush(&self) {}
}

#[test]
fn events_become_log_records() {
    static LOGGER: Logger = Logger(Mutex::new(Vec::new()));
    log::set_logger(&LOGGER).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let pool = shiftwork::ThreadPool::single();
    pool.shutdown();
    pool.execute(|| ()).unwrap_err();
    let records = LOGGER.0.lock().unwrap();
    assert!(records.iter().any(|it| it.starts_with("shiftwork: task rejected")), "{records:?}");
}
