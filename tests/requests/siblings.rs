//! The calls that permits, scoped builders and scoped handles share with their plain kin.

use super::*;

watched!(
    fn a_permit_executes_in_the_room_that_it_holds() {
        let ((pool, gate), log) = (blocked(bounded(1, 1)), Log::new());
        let permit = pool.try_reserve().unwrap();
        assert_eq!(failure(pool.try_execute(|| ())), Saturated);
        permit.execute(log.task(())).unwrap();
        gate.open();
        pool.wait_idle();
        assert_eq!(log.len(), 1);
        let permits = [pool.try_reserve(), pool.try_reserve(), pool.try_reserve()];
        assert_eq!(permits.each_ref().map(Result::is_ok), [true, true, false]);
    }

    fn a_permit_gives_the_closure_back_after_a_shutdown() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let permits = [pool.task(), pool.task().cancel_with(&CancelToken::new())];
        let permits = permits.map(|it| it.try_reserve().unwrap());
        pool.shutdown();
        for permit in permits {
            let refused = permit.execute(log.task(())).unwrap_err();
            assert_eq!(refused.kind(), ShutDown);
            refused.into_inner()();
        }
        assert_eq!(log.len(), 2);
    }

    fn a_permit_executes_with_its_options_and_reports_a_panic() {
        let log = Log::new();
        let seen = log.clone();
        let pool = bounded(1, 1).on_panic(move |it| seen.push(it.task_name().map(String::from)));
        let pool = pool.build().unwrap();
        let lane = sequence(&pool);
        lane.task().name("flush").try_reserve().unwrap().execute(boom).unwrap();
        pool.wait_idle();
        assert_eq!((log.events(), lane.stats().panicked), (vec![Some("flush".into())], 1));
    }

    fn try_join_gives_a_scoped_handle_back_until_its_task_has_ended() {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        let outcome = pool.scope(|scope| {
            let task = scope.submit(|| (gate.task()(), 7).1).try_join().unwrap_err();
            let failing = scope.submit(boom).try_join().unwrap_err();
            gate.open();
            assert!(failing.wait_timeout(HOUR));
            (task.try_join().unwrap().unwrap(), failure(failing.try_join().unwrap()))
        });
        assert_eq!(outcome.unwrap(), (7, Panicked));
    }

    fn try_join_runs_nothing_and_leaves_the_scope_to_report() {
        let pool = ThreadPool::single();
        let task =
            pool.submit(|| here().scope(|scope| assert!(scope.submit(boom).try_join().is_err())));
        assert_eq!(failure(task.unwrap().join().unwrap()), Panicked);
    }

    #[cfg(feature = "tracing")]
    fn a_scoped_task_or_an_executor_may_choose_its_span() {
        use tracing::{Span, info_span};
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let (pool, current) = (ThreadPool::single(), || Span::current().id());
        let (chosen, ambient) = (info_span!("chosen"), info_span!("ambient"));
        let seen = ambient.in_scope(|| {
            pool.scope(|scope| {
                [scope.task().span(chosen.clone()), scope.task().span(Span::none()), scope.task()]
                    .map(|task| task.submit(current).join().unwrap())
            })
        });
        assert_eq!(seen.unwrap(), [chosen.id(), None, ambient.id()]);

        let executors =
            ambient.in_scope(|| [pool.task().span(chosen.clone()).executor(), pool.executor()]);
        let span_on = |it: &Executor| it.submit(current).unwrap().join().unwrap();
        assert_eq!(executors.each_ref().map(span_on), [chosen.id(), None]);
        assert_eq!(
            ambient.in_scope(|| executors.each_ref().map(span_on)),
            [chosen.id(), ambient.id()]
        );
    }
);
