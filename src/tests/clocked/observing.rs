//! Dumps, timings and stuck tasks.

use super::*;

watched!(
    fn two_timings_give_the_percentiles_between_them() {
        let (pool, clock) = on_manual_clock(bounded(1, 1).record_timings());
        let after = |tasks: u32, length: Duration| {
            for _ in 0..tasks {
                pool.execute(move || spend(length)).unwrap();
                clock.advance(length);
            }
            pool.timings().unwrap()
        };
        let (earlier, later) = (after(9, HOUR), after(3, SECOND));
        let Timings { run_time, queue_wait, .. } = later.since(&earlier);
        assert_eq!((run_time.count(), queue_wait.count()), (3, 3));
        assert!(run_time.percentile(100.0).abs_diff(SECOND) < SECOND / 20);
        assert!(later.run_time.percentile(50.0).abs_diff(HOUR) < HOUR / 20);
        assert_eq!([&later, &earlier].map(|it| it.since(&later).run_time.count()), [0; 2]);
    }

    fn a_dump_shows_everything_while_every_worker_is_stuck_and_names_forge_no_line() {
        let ((pool, clock), gate) =
            (on_manual_clock(bounded(2, 20).name("db\n\x1b").record_timings()), Gate::new());
        let line = line!() + 1;
        pool.task().name("a\"\n\0").execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        gate.hold(&pool);
        (0..14).for_each(|_| pool.execute(|| ()).unwrap());
        pool.task().name("first").priority(2).execute(|| ()).unwrap();
        let (_permit, _timer) =
            (pool.try_reserve().unwrap(), pool.schedule(5 * SECOND, || ()).unwrap());
        clock.advance(2 * SECOND);

        let dump = pool.dump();
        let location = dump.workers[0].tasks[0].location.unwrap();
        assert_eq!((location.file(), location.line(), dump.next_queued.len()), (file!(), line, 10));
        let text = dump.to_string();
        let lines: Vec<_> =
            text.lines().map(|line| line.split(" (from ").next().unwrap()).collect();
        let expected = [
            r#"pool "db\n\u{1b}": Running"#,
            "settings: core 2, max 2, keep-alive 60s, QueueFirst, overflow Reject, wakes Newest",
            "tasks: 18 accepted, 0 completed, 0 panicked, 0 cancelled, 0 discarded, 0 expired, 0 shed, 0 drained, 0 rejected, 0 caller runs, 0 saturated, 0 overran, 0 spawn failures",
            "threads: 2 of 2 (largest 2), 2 tasks active",
            r#"  db\n\u{1b}-1: task "a\"\n\0" for 2.0s"#,
            r#"  db\n\u{1b}-2: an unnamed task for 2.0s"#,
            "queue: 15 of 20, 0 waiting for room, 1 permits",
            r#"  task "first" at priority 2 for 2.0s"#,
            "  an unnamed task for 2.0s",
        ];
        assert_eq!(
            (&lines[..9], &lines[17..]),
            (&expected[..], &["timers: 1, the next in 3.0s"][..])
        );
    }

    fn without_timings_a_dump_has_names_and_activities() {
        let (pool, gate) = (bounded(3, 0).build().unwrap(), Gate::new());
        gate.hold(&pool);
        pool.task().name("named").execute(gate.task()).unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        gate.await_arrivals(2);
        let workers: Vec<_> = pool
            .dump()
            .workers
            .iter()
            .map(|worker| worker.to_string().split_once(": ").unwrap().1.to_owned())
            .collect();
        assert_eq!(workers, ["an unnamed task", "task \"named\"", "idle"]);
        assert!(pool.timings().is_none());
    }

    fn every_call_records_its_own_place_in_the_source() {
        let pool = bounded(1, 9).record_timings().build().unwrap();
        let file =
            || PoolHandle::current().unwrap().dump().workers[0].tasks[0].location.unwrap().file();
        let files = [
            pool.submit(file).unwrap().join(),
            pool.try_submit(file).unwrap().join(),
            pool.submit_timeout(file, HOUR).unwrap().join(),
            pool.schedule(Duration::ZERO, file).unwrap().join(),
            pool.try_reserve().unwrap().submit(file).join(),
            futures::executor::block_on(pool.run(file)),
            pool.map([()], move |()| file()).next().unwrap(),
            pool.scope(|scope| scope.submit(file).join()).unwrap(),
            pool.invoke_all([file]).remove(0),
            Ok(pool.invoke_any([move || Ok::<_, ()>(file())]).unwrap()),
        ];
        assert_eq!(files.map(Result::unwrap), [file!(); 10]);
    }

    fn timings_reach_the_hook_and_the_histograms() {
        let log = Log::new();
        let note = log.clone();
        let builder = bounded(1, 9).record_timings().after_task(move |task| {
            note.push((task.queue_wait().unwrap(), task.run_time().unwrap()))
        });
        let ((pool, clock), gate) = (on_manual_clock(builder), Gate::new());
        gate.hold(&pool);
        clock.advance(SECOND);
        pool.execute(|| ()).unwrap();
        pool.schedule(SECOND, || ()).unwrap();
        clock.advance(3 * SECOND);
        gate.open();
        pool.wait_idle();
        assert_eq!(
            log.events(),
            [(0, 4), (3, 0), (2, 0)].map(|(wait, run)| (wait * SECOND, run * SECOND))
        );
        let Timings { queue_wait, run_time } = pool.timings().unwrap();
        let near =
            |found: Duration, seconds: f64| (found.as_secs_f64() / seconds - 1.0).abs() < 0.01;
        assert!(
            near(queue_wait.percentile(50.0), 2.0)
                && near(run_time.percentile(100.0), 4.0)
                && near(run_time.mean(), 4.0 / 3.0)
        );
        assert!(format!("{run_time:?}").contains("count: 3"));
    }

    fn on_stuck_finds_its_pool() {
        let (log, gate) = (Log::new(), Gate::new());
        let note = log.clone();
        let report = move |_: &WorkerDump| note.push(PoolHandle::current().unwrap().dump().name);
        let pool = bounded(1, 0).name("db").on_stuck(Duration::ZERO, report).build().unwrap();
        gate.hold(&pool);
        eventually(|| log.events() == ["db"]);
        gate.open();
    }

    fn each_stuck_task_is_reported_once_and_a_slow_hook_delays_nothing() {
        let (log, hook, gate) = (Log::new(), Gate::new(), Gate::new());
        let (note, wait) = (log.clone(), hook.task());
        let report = move |worker: &WorkerDump| {
            (
                note.push((worker.tasks[0].name.clone().unwrap(), worker.tasks[0].age.unwrap())),
                wait(),
            )
                .1
        };
        let (pool, clock) = on_manual_clock(bounded(2, 9).on_stuck(10 * SECOND, report));
        pool.submit(|| ()).unwrap().join().unwrap();
        clock.advance(HOUR);
        for (name, arrivals) in [("first", 1), ("second", 2)] {
            pool.task().name(name).execute(gate.task()).unwrap();
            gate.await_arrivals(arrivals);
            clock.advance(5 * SECOND);
        }
        hook.await_arrivals(1);
        clock.advance(5 * SECOND);
        hook.await_arrivals(2);
        clock.advance(HOUR);
        drop((hook, gate));
        pool.close();
        assert_eq!(log.events(), ["first", "second"].map(|name| (name.to_owned(), 10 * SECOND)));
    }

    fn a_dump_shows_lanes_their_tasks_and_dependants() {
        let ((pool, clock), gate) = (on_manual_clock(bounded(3, 9)), Gate::new());
        let lane = pool.lane("a\nb").max_active(2).weight(3).build().unwrap();
        pool.task().priority(4).execute(gate.task()).unwrap();
        (0..2).for_each(|_| lane.execute(gate.task()).unwrap());
        let _dependant = lane.submit(|| ()).unwrap().then_submit(drop);
        clock.advance(SECOND);
        lane.pause();
        let text = pool.dump().to_string();
        let expected = [
            "-1: an unnamed task at priority 4",
            r#"-2: an unnamed task in lane "a\nb""#,
            r#"  an unnamed task in lane "a\nb""#,
            r#"lane "a\nb" (paused): 2 of 2 active, 1 queued, 0 waiting for room, 0 keys, weight 3, 0 reserved, busy for 2.0s, 4 accepted"#,
            "dependants waiting for inputs: 1",
        ];
        assert!(expected.iter().all(|end| text.lines().any(|line| line.ends_with(end))), "{text}");
    }
);
