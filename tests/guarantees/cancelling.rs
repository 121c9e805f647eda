//! G14, G15: cancelling, and interrupts.

use super::*;

/// Submits `task`, and returns once it has started.
fn started<T: Send + 'static>(
    pool: &PoolHandle,
    task: impl FnOnce() -> T + Send + 'static,
) -> TaskHandle<T> {
    let (sender, start) = std::sync::mpsc::channel();
    let handle = pool.submit(move || (sender.send(()), task()).1).unwrap();
    start.recv().unwrap();
    handle
}

watched!(
    fn cancelling_frees_the_place_and_the_closure_at_once() {
        let (pool, _gate) = blocked(bounded(1, 1));
        let token = Arc::new(());
        for priority in [0, 1, 0, -1] {
            let task = pool.task().priority(priority).submit(holding(token.clone())).unwrap();
            assert_eq!(task.cancel(), Cancel::Prevented);
            assert_eq!((Arc::strong_count(&token), pool.stats().queued), (1, 0));
            assert_eq!((task.cancel(), task.cancel_if_queued()), (Cancel::TooLate, false));
            assert_eq!(failure(task.join()), Cancelled);
        }
        assert_eq!(pool.stats().cancelled, 4);
    }

    fn cancelling_deep_in_the_queue_keeps_the_rest_in_order() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let log = Log::new();
        let tasks: Vec<_> =
            (0..2_000).map(|number| pool.submit(log.task(number)).unwrap()).collect();
        let kept = |number: &usize| number % 3 == 0 && !(500..1_200).contains(number);
        assert!(
            (0..2_000)
                .filter(|number| !kept(number))
                .all(|number| tasks[number].cancel_if_queued())
        );
        gate.open();
        pool.wait_idle();
        assert_eq!(log.events(), Vec::from_iter((0..2_000).filter(kept)));
    }

    fn a_starting_threads_first_task_can_be_cancelled() {
        let starting = Gate::new();
        let pool = bounded(1, 0).on_thread_start(starting.task()).build().unwrap();
        assert_eq!(pool.submit(|| 1).unwrap().cancel(), Cancel::Prevented);
        let next = pool.submit(|| 2).unwrap();
        starting.open();
        assert_eq!(next.join().unwrap(), 2);
    }

    fn an_interrupt_wakes_a_sleeper_and_never_reaches_the_next_task() {
        let pool = ThreadPool::single();
        let sleeper = started(&pool, || {
            (interrupt::sleep(Duration::MAX), interrupt::check(), interrupt::requested())
        });
        let next = pool.submit(|| (interrupt::sleep(MS), interrupt::requested())).unwrap();
        assert!(!sleeper.cancel_if_queued());
        assert_eq!(sleeper.cancel(), Cancel::Requested);
        assert!(matches!(sleeper.join().unwrap(), (Err(_), Err(_), true)));
        assert_eq!(next.join().unwrap(), (Ok(()), false));
        assert_eq!((pool.stats().cancelled, interrupt::requested()), (0, false));
    }

    fn a_task_run_in_place_does_not_inherit_its_submitters_interrupt() {
        let (pool, gate) =
            (bounded(1, 0).overflow(Overflow::CallerRuns).build().unwrap(), Gate::new());
        let wait = gate.task();
        let parent = started(&pool, move || {
            wait();
            let log = Log::new();
            let note = log.clone();
            PoolHandle::current()
                .unwrap()
                .execute(move || note.push(interrupt::requested()))
                .unwrap();
            (log.events(), interrupt::requested())
        });
        parent.cancel();
        gate.open();
        assert_eq!(parent.join().unwrap(), (vec![false], true));
    }

    fn a_callback_runs_once_on_the_cancellers_thread_or_at_once() {
        let (pool, gate, log) =
            (ThreadPool::builder().name("p").build().unwrap(), Gate::new(), Log::new());
        let (wait, note) = (gate.task(), log.clone());
        let task = pool.submit(move || {
            let arm = |note: Log<String>| interrupt::on_request(move || note.push(thread_name()));
            drop(arm(note.clone()));
            let _armed = (arm(note.clone()), interrupt::on_request(boom));
            wait();
            drop(arm(note));
        });
        let task = task.unwrap();
        gate.await_arrivals(1);
        task.cancel();
        pool.shutdown_now();
        gate.open();
        task.join().unwrap();
        assert_eq!(log.events(), [thread_name(), "p-1".to_owned()]);
    }

    fn dropping_the_guard_waits_for_the_callback() {
        let (pool, armed, callback, log) =
            (ThreadPool::single(), Gate::new(), Gate::new(), Log::new());
        let (wait, slow, first, second) =
            (armed.task(), callback.task(), log.task("callback"), log.task("guard"));
        let task = pool.submit(move || {
            let guard = interrupt::on_request(move || (slow(), first()).1);
            wait();
            drop(guard);
            second();
        });
        let task = task.unwrap();
        armed.await_arrivals(1);
        let canceller = task.canceller();
        let cancelling = thread::spawn(move || canceller.cancel());
        callback.await_arrivals(1);
        armed.open();
        assert!(!task.wait_timeout(20 * MS));
        callback.open();
        task.join().unwrap();
        assert_eq!(
            (cancelling.join().unwrap(), log.events()),
            (Cancel::Requested, vec!["callback", "guard"])
        );
    }

    fn dropping_a_handle_detaches_unless_told_to_cancel() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let log = Log::new();
        drop(pool.submit(log.task("detached")).unwrap());
        drop(pool.submit(log.task("cancelled")).unwrap().cancel_on_drop());
        let joined = pool.submit(|| ()).unwrap();
        assert!(joined.canceller().clone().cancel_if_queued());
        gate.open();
        pool.close();
        assert_eq!((log.events(), failure(joined.join())), (vec!["detached"], Cancelled));
    }

    fn only_the_latest_waker_is_woken() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let (mut task, log) = (pool.submit(|| 1).unwrap(), Log::new());
        assert!(poll_with(&mut task, &waker(log.task("old"))).is_pending());
        assert!(poll_with(&mut task, &waker(log.task("new"))).is_pending());
        gate.open();
        pool.close();
        assert_eq!(
            (log.events(), task.cancel(), block_on(task).unwrap()),
            (vec!["new"], Cancel::TooLate, 1)
        );
    }
);
