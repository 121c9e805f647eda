//! Shuttle runs one pipeline, with random stages and settings, beside other work and one mishap.
//!
//! Some inputs and stages wait for other items to move, so a lost wake-up shows as a deadlock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::thread;

use super::on_manual_clock;
use super::whole_pool::{below, explore, one_of, randomise};
use crate::event::Event;
use crate::*;

const MOST_ITEMS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Twist {
    None,
    /// The input gives an item only when the last has left.
    LiveInput,
    /// The first stage holds this item until the next has been there.
    Overtaking(usize),
    /// The first stage holds this item until the one before has left the pipeline.
    Straggling(usize),
    Error(usize),
    Cancel,
    CancelLane,
    Shutdown,
    WindDown,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Caller {
    Outsider,
    Worker,
}

#[derive(Debug)]
struct Plan {
    items: usize,
    window: usize,
    twist: Twist,
    caller: Caller,
}

/// An item that counts its owners.
struct Item(usize, #[expect(dead_code, reason = "a guard")] Arc<()>);

impl Plan {
    fn run(&self, task: TaskBuilder<'_>) {
        let [started, left] = [(); 2].map(|()| [(); MOST_ITEMS].map(|()| Event::default()));
        let (written, owners) = (AtomicUsize::new(0), Arc::new(()));
        let input = (0..=self.items).map_while(|number| {
            if self.twist == Twist::LiveInput && number > 0 {
                left[number - 1].wait();
            }
            assert!(number - written.load(Relaxed) < self.window, "the window is full");
            (number < self.items).then(|| Item(number, owners.clone()))
        });
        let budget = one_of(&[2, usize::MAX]);
        let pipeline = task.pipeline(input).window(self.window).budget(budget, |_| 1);
        let mut stages = pipeline.parallel(|item| {
            started[item.0].set();
            match self.twist {
                Twist::Overtaking(at) if at == item.0 => started[at + 1].wait(),
                Twist::Straggling(at) if at == item.0 => left[at - 1].wait(),
                Twist::Error(at) if at == item.0 => return Err(ErrorKind::Expired.into()),
                _ => thread::yield_now(),
            }
            Ok(item)
        });
        for _ in 0..below(2) {
            stages = if below(2) == 0 { stages.parallel(Ok) } else { stages.in_order(Ok) };
        }
        let last = stages.in_order(|item| {
            assert_eq!(written.fetch_add(1, Relaxed), item.0);
            left[item.0].set();
            Ok::<_, TaskError>(())
        });
        let failure = last.run().err().map(|error| error.kind());
        assert_eq!(Arc::strong_count(&owners), 1, "an item outlived the run");
        assert!(self.allows(failure, written.load(Relaxed)), "{failure:?} from {self:?}");
    }

    fn allows(&self, failure: Option<ErrorKind>, written: usize) -> bool {
        match (self.twist, failure) {
            (Twist::Error(at), _) => failure == Some(ErrorKind::Expired) && written <= at,
            (_, None) => written == self.items,
            (Twist::Cancel | Twist::CancelLane, Some(ErrorKind::Cancelled)) => true,
            (Twist::Stop, Some(ErrorKind::ShutDown)) => true,
            (Twist::Shutdown | Twist::WindDown, Some(ErrorKind::ShutDown)) => {
                self.caller == Caller::Outsider
            }
            _ => false,
        }
    }
}

fn scenario() {
    use Twist::*;
    let items = 2 + below(MOST_ITEMS - 1);
    let at = below(items - 1);
    let twist = match below(3) {
        0 => one_of(&[None, Error(at), Cancel, CancelLane, Shutdown, WindDown, Stop]),
        _ => one_of(&[LiveInput, Overtaking(at), Straggling(at + 1), Cancel, Shutdown]),
    };
    let (window, caller) = (1 + below(4), one_of(&[Caller::Outsider, Caller::Worker]));
    let mut plan = Plan { items, window, twist, caller };
    let (mut config, mut limit) = (Config::default(), one_of(&[1, 2]));
    randomise(&mut config);
    if let Overtaking(_) | Straggling(_) = twist {
        // One stage call waits for another, so there must be room and a worker for both.
        let threads = 2 + below(2);
        (config.core_threads, config.max_threads, limit) = (threads, threads, 2);
        (plan.window, plan.caller) = (window.max(2), Caller::Outsider);
    }
    let (pool, _clock) = on_manual_clock(ThreadPool::builder().config(config));
    let has_lane = twist == CancelLane || below(3) == 0;
    let lane = has_lane.then(|| pool.lane("lane").max_active(limit).build().unwrap());
    let token = CancelToken::new();

    let (caller, handle) = (plan.caller, pool.handle());
    let run = {
        let (pool, lane, token) = (pool.handle(), lane.clone(), token.clone());
        move || plan.run(lane.as_ref().map_or_else(|| pool.task(), Lane::task).cancel_with(&token))
    };
    let reader = thread::spawn(move || match caller {
        Caller::Outsider => run(),
        Caller::Worker => {
            let outcome = handle.scope(|scope| drop(scope.submit(run)));
            assert!(outcome.err().is_none_or(|error| error.kind() == ErrorKind::ShutDown));
        }
    });
    for _ in 0..3 {
        (0..below(one_of(&[10, 100]))).for_each(|_| thread::yield_now());
        match (below(3), &lane) {
            (0, Some(lane)) => (lane.pause(), thread::yield_now(), lane.resume()).2,
            (1, _) => drop(pool.try_submit(thread::yield_now)),
            _ => {}
        }
    }
    match twist {
        Cancel => token.cancel(),
        CancelLane => lane.iter().for_each(Lane::cancel_all),
        Shutdown => pool.shutdown(),
        WindDown => pool.wind_down(),
        Stop => drop(pool.shutdown_now()),
        _ => {}
    }
    reader.join().unwrap();
    pool.close();
}

/// A pipeline that has items left always has a task, even while it gives way, so `cancel_all` must end it.
fn cancel_all_while_giving_way() {
    let (pool, _clock) = on_manual_clock(ThreadPool::builder().threads(1));
    let [lane, paused] = ["lane", "paused"].map(|name| pool.lane(name).build().unwrap());
    paused.pause();
    paused.execute(|| ()).unwrap();
    let events = Arc::new([(); 2].map(|()| Event::default()));
    let canceller = thread::spawn({
        let (lane, events) = (lane.clone(), events.clone());
        move || {
            let [all_read, cancelled] = &*events;
            all_read.wait();
            (0..below(200)).for_each(|_| thread::yield_now());
            lane.cancel_all();
            cancelled.set();
        }
    });
    let [all_read, cancelled] = &*events;
    let input = (0..MOST_ITEMS).chain(std::iter::from_fn(|| (all_read.set(), None).1));
    let stages = lane.task().pipeline(input).window(MOST_ITEMS + 1).parallel(|number| {
        let awaited = if number == MOST_ITEMS - 1 { cancelled } else { all_read };
        awaited.wait();
        Ok::<_, TaskError>(number)
    });
    let outcome = stages.in_order(|_| Ok(())).run();
    assert_eq!(outcome.map_err(|error| error.kind()), Err(ErrorKind::Cancelled));
    canceller.join().unwrap();
    pool.close();
}

#[test]
fn cancel_all_is_never_missed() {
    explore(cancel_all_while_giving_way, |rounds| RandomScheduler::new_from_seed(5, rounds));
}

#[test]
fn under_random_schedules() {
    explore(scenario, |rounds| RandomScheduler::new_from_seed(3, rounds));
}

#[test]
fn under_priority_schedules() {
    explore(scenario, |rounds| PctScheduler::new_from_seed(4, 4, rounds));
}
