//! A program written against release 21ad322. It is never edited: every later release must compile
//! and pass it as it stands, and `checks/released` holds its checksum.
//!
//! It follows that release's manual on lanes, keys, dependants, tokens and pipelines.

// It cannot be edited to follow later lints.
#![allow(clippy::all, deprecated)]

use std::error::Error;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, RwLock, mpsc};
use std::time::Duration;

use futures::executor::block_on;
// Its extension methods must not be shadowed, nor shadow `shared`.
use futures::prelude::*;
use shiftwork::*;

const MS: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Runs `test` on a thread of its own, so that a hang is a failure.
fn watched(test: fn() -> Outcome) {
    let (done, ended) = mpsc::channel();
    std::thread::spawn(move || done.send(test()));
    ended.recv_timeout(Duration::from_secs(120)).expect("the test hung or panicked").unwrap();
}

fn kind<T>(result: Result<T, TaskError>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

#[test]
fn a_full_key_refuses_only_its_own_calls() {
    watched(|| {
        let pool = ThreadPool::fixed(4);
        let tenants: KeyedLane<&str> =
            pool.lane("tenants").queue_capacity_per_key(64).build_keyed()?;
        tenants.pause();
        for _ in 0..64 {
            tenants.key("noisy").execute(|| ())?;
        }
        assert_eq!(kind(block_on(tenants.key("noisy").try_run(|| ()))), Some(ErrorKind::Saturated));
        let quiet = tenants.key("quiet").try_submit(|| "a row")?;
        let LaneStats { queued, keys, accepted, rejected, .. } = tenants.stats();
        assert_eq!((queued, keys, accepted, rejected), (65, 2, 65, 1));
        let dump = pool.dump();
        let shown: &LaneDump = dump.lanes.iter().find(|lane| lane.name == tenants.name()).unwrap();
        assert!(shown.paused && shown.stats.queued == 65 && shown.config == tenants.config());

        tenants.resume();
        assert_eq!(block_on(quiet.map(|row| row.map(str::len)))?, 5);
        block_on(tenants.idle());
        assert_eq!(tenants.stats().completed, 65);
        Ok(())
    });
}

#[test]
fn a_sequence_keeps_its_order() {
    watched(|| {
        let pool = ThreadPool::fixed(4);
        let log: Lane = pool.lane("log").max_active(1).build()?;
        let same = log.clone();
        let inner = log.submit(move || same.submit(|| ()).unwrap().join())?.join()?;
        assert_eq!(kind(inner), Some(ErrorKind::WouldDeadlock));

        let accounts = pool.lane("accounts").max_active_per_key(1).build_keyed::<u64>()?;
        let ledger = Arc::new(Mutex::new(Vec::new()));
        let failed = accounts.key(42).submit(|| panic!("a panic does not stop the sequence"))?;
        for deposit in 1..=20 {
            let ledger = ledger.clone();
            accounts.key(42).execute(move || ledger.lock().unwrap().push(deposit))?;
        }
        pool.close();
        assert_eq!(kind::<()>(failed.join()), Some(ErrorKind::Panicked));
        assert_eq!(*ledger.lock().unwrap(), Vec::from_iter(1..=20));
        Ok(())
    });
}

#[test]
fn a_reserved_thread_serves_while_the_rest_block() {
    watched(|| {
        let pool = ThreadPool::fixed(4);
        let compaction = pool.lane("compaction").max_active(2).build()?;
        let flush = pool.lane("flush").reserved_threads(1).build()?;
        let disk = Arc::new(RwLock::new(()));
        let stalled = disk.write().unwrap();
        for _ in 0..10 {
            let (for_compaction, for_scan) = (disk.clone(), disk.clone());
            compaction.execute(move || drop(for_compaction.read()))?;
            pool.execute(move || drop(for_scan.read()))?;
        }
        assert_eq!(block_on(flush.run(|| "flushed"))?, "flushed");
        assert!(compaction.stats().active <= 2 && !compaction.wait_idle_timeout(MS));
        drop(stalled);
        compaction.wait_idle();
        assert_eq!(compaction.stats().completed, 10);
        Ok(())
    });
}

#[test]
fn a_live_lane_is_changed_and_emptied() {
    watched(|| {
        let pool = ThreadPool::fixed(2);
        let lane = pool.lane("jobs").queue_capacity(1).overflow(Overflow::Reject).build()?;
        lane.pause();
        let first = lane.try_submit(|| ())?;
        assert!(lane.try_execute(|| ()).is_err());
        lane.reconfigure(|config| config.queue_capacity = Some(2))?;
        let second = lane.task().priority(1).submit(|| ())?;
        let _: ConfigError = lane.reconfigure(|config| config.weight = 0).unwrap_err();
        assert!(pool.lane("all").reserved_threads(2).build().is_err());
        lane.cancel_all();
        assert_eq!([kind(first.join()), kind(second.join())], [Some(ErrorKind::Cancelled); 2]);
        Ok(())
    });
}

#[test]
fn lane_files_of_format_1() {
    watched(|| {
        let pool = ThreadPool::fixed(8);
        let all = pool.lane("all").weight(4).max_active(6).reserved_threads(2).queue_capacity(256);
        let all = all.overflow(Overflow::DiscardOldest).shed_delay(1500 * MS);
        let all = all.max_active_per_key(1).queue_capacity_per_key(16).build_keyed::<u64>()?;
        let off = pool.lane("off").queue_capacity(usize::MAX).shed_delay(Duration::MAX).build()?;
        for (text, config) in [
            (include_str!("../adapters/stored/lane-format-1.toml"), all.config()),
            (include_str!("../adapters/stored/lane-format-1-off.toml"), off.config()),
        ] {
            assert_eq!(toml::from_str::<LaneConfig>(text)?, config);
            assert!(toml::to_string(&config)?.lines().eq(text.lines()));
        }
        let json = include_str!("../adapters/stored/lane-format-1.json");
        assert_eq!(serde_json::from_str::<LaneConfig>(json)?, all.config());
        let yaml = include_str!("../adapters/stored/lane-format-1.yaml");
        assert_eq!(serde_norway::from_str::<LaneConfig>(yaml)?, all.config());

        let typed: LaneConfig = toml::from_str(
            "weight = 4\nqueue_capacity = 'unbounded'\nqueue_capacity_per_key = 100",
        )?;
        let tenants = pool.lane("tenants").config(typed.clone()).build_keyed::<String>()?;
        tenants.reconfigure(|live| *live = typed.clone())?;
        assert_eq!(tenants.config(), typed);
        assert_eq!(toml::from_str::<LaneConfig>("")?, LaneConfig::default());
        Ok(())
    });
}

#[test]
fn dependants() {
    watched(|| {
        let pool = ThreadPool::fixed(2);
        let size = pool.submit(|| "a page")?.then_submit(|page| page.len());
        let limit: SharedHandle<usize> = pool.submit(|| 4)?.shared();
        let too_long = pool.after((size, limit.clone())).submit(|(size, limit)| size > *limit);
        let check = |size| pool.after(limit.clone()).submit(move |limit| size <= *limit);
        let checks: Vec<_> = (1..=3).map(check).collect();
        let lane = pool.lane("checks").build_keyed::<u8>()?;
        let all_fit = lane.key(1).after(checks).submit(|fits| !fits.contains(&false));
        assert!(too_long.join()? && block_on(all_fit)?);
        assert_eq!((*limit.join()?, lane.stats().accepted), (4, 1));

        let failing = || pool.submit(|| -> String { panic!("no page") });
        let error = failing()?.then_submit(|page| page.len()).then_submit(drop).join().unwrap_err();
        let cause = error.source().and_then(|cause| cause.downcast_ref()).map(TaskError::kind);
        assert_eq!((error.kind(), cause), (ErrorKind::InputFailed, Some(ErrorKind::Panicked)));
        assert_eq!(failing()?.on_result(|page| page.unwrap_or_default()).join()?, "");
        assert!(pool.submit(|| "x".parse::<u8>())?.then_submit(|it| it.is_err()).join()?);
        Ok(())
    });
}

#[test]
fn tokens() {
    watched(|| {
        let pool = ThreadPool::fixed(2);
        let session = CancelToken::new();
        let request = session.child();
        let reminder = pool.task().cancel_with(&request).schedule(HOUR, || ())?;
        let (handle, (send, children)) = (pool.handle(), mpsc::channel());
        let parent = pool.task().cancel_with(&request).submit(move || {
            let child = handle.task().cancel_with(&CancelToken::current()).schedule(HOUR, || ());
            send.send(child.unwrap()).unwrap();
            interrupt::sleep(HOUR).is_err()
        })?;
        let child = children.recv()?;
        session.cancel();
        assert!(request.is_cancelled() && parent.join()?);
        assert_eq!([kind(reminder.join()), kind(child.join())], [Some(ErrorKind::Cancelled); 2]);
        Ok(())
    });
}

#[test]
fn retries_and_children_finish_in_a_wind_down() {
    watched(|| {
        let pool = ThreadPool::fixed(2);
        let mut tries = 0;
        let retry = pool.task().keep_timer_on_shutdown().repeat(move || {
            tries += 1;
            (tries < 4).then(|| MS * tries)
        })?;
        let handle = pool.handle();
        let parent = pool.submit(move || handle.submit(|| "child"))?;
        pool.wind_down();
        pool.close();
        assert_eq!(retry.join(), SeriesEnd::Finished);
        assert_eq!(parent.join()??.join()?, "child");
        Ok(())
    });
}

#[test]
fn pipelines() {
    watched(|| {
        let pool = ThreadPool::fixed(2);
        let (text, mut output) = (b"one two three", Vec::new());
        pool.pipeline(text.chunks(4))
            .window(2)
            .budget(64 << 20, |block| block.len())
            .parallel(|block| Ok(block.to_ascii_uppercase()))
            .in_order(|block| Write::write_all(&mut output, &block))
            .run()?;
        assert_eq!(output, b"ONE TWO THREE");

        let (lane, mut numbers) = (pool.lane("parse").max_active(1).build()?, Vec::new());
        let result: Outcome = (lane.task().pipeline(["1", "2", "three", "4"]))
            .parallel(|text| Ok(text.parse::<u32>()))
            .in_order(|number| Ok(numbers.push(number?)))
            .run();
        assert!(result.is_err());
        assert_eq!(numbers, [1, 2]);

        let token = CancelToken::new();
        let endless = pool.task().cancel_with(&token).pipeline(0u64..);
        let result: io::Result<()> = endless.in_order(|_| Ok(token.cancel())).run();
        assert!(result.is_err());
        Ok(())
    });
}
