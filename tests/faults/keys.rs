//! G10, G11: keys whose own code calls the pool, blocks or panics.

use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use shiftwork::{ErrorKind, KeyedLane, PoolHandle, TaskBuilder, ThreadPool};

use crate::support::*;

/// A key that owns something, which goes with its last clone. All are equal.
#[derive(Clone)]
struct Owner(#[allow(dead_code, reason = "only dropped")] Arc<dyn Send + Sync>);

fn owning(value: impl Send + Sync + 'static) -> Owner {
    Owner(Arc::new(value))
}

impl Hash for Owner {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl PartialEq for Owner {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Owner {}

/// Lets `use_key` use and give up a key that calls the pool as it is dropped, while the only worker is held.
fn assert_dropped_unlocked(use_key: impl FnOnce(TaskBuilder, &KeyedLane<Owner>, &PoolHandle)) {
    let ((pool, gate), log) = (blocked(bounded(1, 9)), Log::new());
    let lane = pool.lane("keys").build_keyed().unwrap();
    let (handle, dropped) = (pool.handle(), log.task(()));
    use_key(lane.key(owning(on_drop(move || (handle.stats(), dropped()).1))), &lane, &pool);
    gate.open();
    eventually(|| log.len() == 1);
    assert_eq!(lane.stats().keys, 0);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Hash,
    Eq,
    Clone,
    Drop,
}

/// A key that may panic in one part, once it is armed. All collide, so sound ones are compared with it.
struct Brittle(u32, Option<(Part, Arc<AtomicBool>)>);

impl Brittle {
    fn enter(&self, part: Part) {
        if self.1.as_ref().is_some_and(|(faulty, armed)| *faulty == part && armed.load(SeqCst)) {
            boom();
        }
    }
}

impl Hash for Brittle {
    fn hash<H: Hasher>(&self, _: &mut H) {
        self.enter(Part::Hash);
    }
}

impl PartialEq for Brittle {
    fn eq(&self, other: &Self) -> bool {
        [self, other].iter().for_each(|key| key.enter(Part::Eq));
        self.0 == other.0
    }
}

impl Eq for Brittle {}

impl Clone for Brittle {
    fn clone(&self) -> Self {
        self.enter(Part::Clone);
        Self(self.0, self.1.clone())
    }
}

impl Drop for Brittle {
    fn drop(&mut self) {
        self.enter(Part::Drop);
    }
}

/// The key panics from its first use, and then only once the pool holds it.
fn assert_panic_is_contained(part: Part) {
    for is_armed_at_once in [true, false] {
        let (log, armed) = (Log::new(), Arc::new(AtomicBool::new(is_armed_at_once)));
        let (pool, gate) = blocked(bounded(1, 99));
        let lane = pool.lane("keys").max_active_per_key(1).build_keyed().unwrap();
        let mut faulty = Vec::new();
        let sound = [0, 1, 2].map(|number| {
            // The panic may cost this call, or its task.
            let submit = || lane.key(Brittle(0, Some((part, armed.clone())))).submit(|| ()).ok();
            faulty.extend(catch_unwind(AssertUnwindSafe(submit)).ok().flatten());
            armed.store(true, SeqCst);
            lane.key(Brittle(1, None)).submit(log.task(number)).unwrap()
        });
        let worker = || pool.submit(|| std::thread::current().id()).unwrap();
        let before = worker();
        gate.open();
        sound.into_iter().for_each(|task| task.join().unwrap());
        pool.wait_idle();
        assert_eq!(log.events(), [0, 1, 2]);
        assert!(faulty.iter().all(|task| task.is_finished()));
        assert_eq!(before.join().unwrap(), worker().join().unwrap());
        eventually(|| lane.stats().keys == 0);
        assert_balanced(pool.stats());
    }
}

crate::watched! {
    fn a_key_may_hold_the_last_clone_of_another_lane() {
        let (pool, gate) = blocked(bounded(1, 9));
        let (keys, other) = (pool.lane("keys").build_keyed().unwrap(), pool.lane("other").build().unwrap());
        other.pause();
        let paused = other.submit(|| 7).unwrap();
        keys.key(owning(other)).execute(|| ()).unwrap();
        gate.open();
        // Dropping its last clone resumes a lane.
        assert_eq!(paused.join().unwrap(), 7);
    }

    fn a_key_may_hold_the_last_clone_of_its_own_lane() {
        let ((pool, gate), log) = (blocked(bounded(1, 9)), Log::new());
        let lane = pool.lane("keys").build_keyed().unwrap();
        let task = lane.key(owning((lane.clone(), on_drop(log.task(()))))).submit(|| 7).unwrap();
        drop(lane);
        gate.open();
        assert_eq!(task.join().unwrap(), 7);
        pool.close();
        assert_eq!(log.len(), 1);
    }

    fn a_key_may_submit_a_task_as_it_is_dropped() {
        let ((pool, gate), log) = (blocked(bounded(1, 9)), Log::new());
        let (lane, handle, task) = (pool.lane("keys").build_keyed().unwrap(), pool.handle(), log.task("from the key"));
        let key = owning(on_drop(move || handle.execute(task).unwrap()));
        lane.key(key).execute(log.task("for the key")).unwrap();
        gate.open();
        eventually(|| log.len() == 2);
        assert_eq!(log.events(), ["for the key", "from the key"]);
    }

    fn a_key_that_blocks_as_it_is_dropped_holds_up_no_other_task() {
        let (pool, running, dropping) = (ThreadPool::fixed(2), Gate::new(), Gate::new());
        let lane = pool.lane("keys").build_keyed().unwrap();
        lane.key(owning(on_drop(dropping.task()))).execute(running.task()).unwrap();
        running.open();
        dropping.await_arrivals(1);
        assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
    }

    fn a_key_may_call_the_pool_when_its_last_task_ends() {
        assert_dropped_unlocked(|task, _, _| task.execute(|| ()).unwrap());
    }

    fn a_key_may_call_the_pool_when_its_last_task_is_cancelled() {
        assert_dropped_unlocked(|task, _, _| assert!(task.submit(|| ()).unwrap().cancel_if_queued()));
    }

    fn a_key_may_call_the_pool_when_its_timer_is_cancelled() {
        assert_dropped_unlocked(|task, _, _| _ = task.schedule(HOUR, || ()).unwrap().cancel());
    }

    fn a_key_may_call_the_pool_when_its_last_task_expires() {
        assert_dropped_unlocked(|task, _, _| {
            let task = task.start_within(20 * MS).submit(|| ()).unwrap();
            assert_eq!(failure(task.join()), ErrorKind::Expired);
        });
    }

    fn a_key_may_call_the_pool_when_its_lane_is_cancelled() {
        assert_dropped_unlocked(|task, lane, _| (task.execute(|| ()).unwrap(), lane.cancel_all()).1);
    }

    fn a_key_may_call_the_pool_when_shutdown_now_takes_its_tasks() {
        assert_dropped_unlocked(|task, _, pool| {
            task.execute(|| ()).unwrap();
            assert_eq!(pool.shutdown_now().len(), 1);
        });
    }

    fn a_key_may_call_the_pool_when_its_permit_is_given_back() {
        assert_dropped_unlocked(|task, _, _| drop(task.try_reserve().unwrap()));
    }

    fn a_panic_in_a_keys_hash_costs_no_worker_and_no_other_task() {
        assert_panic_is_contained(Part::Hash);
    }

    fn a_panic_in_a_keys_eq_costs_no_worker_and_no_other_task() {
        assert_panic_is_contained(Part::Eq);
    }

    fn a_panic_in_a_keys_clone_costs_no_worker_and_no_other_task() {
        assert_panic_is_contained(Part::Clone);
    }

    fn a_panic_in_a_keys_drop_costs_no_worker_and_no_other_task() {
        assert_panic_is_contained(Part::Drop);
    }
}
