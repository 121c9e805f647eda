//! G37: long chains take constant stack.

use super::*;

/// Far less than a frame for each link would take.
const STACK: usize = 256 << 10;

fn small_stacked() -> ThreadPool {
    ThreadPool::builder().threads(1).stack_size(STACK).build().unwrap()
}

/// `links` dependants in a row, dealt among `pools`.
fn chain(
    root: TaskHandle<usize>,
    pools: &[&PoolHandle],
    links: usize,
    adapt: fn(TaskHandle<usize>) -> TaskHandle<usize>,
) -> TaskHandle<usize> {
    let link = |last, pool: &&PoolHandle| pool.after(adapt(last)).submit(|count| count + 1);
    adapt(pools.iter().cycle().take(links).fold(root, link))
}

fn never(pool: &PoolHandle) -> TaskHandle<usize> {
    pool.schedule(HOUR, || 0).unwrap()
}

fn runs(links: usize) {
    let (pool, gate) = (small_stacked(), Gate::new());
    let last = chain(gate.hold(&pool).then_submit(|()| 0), &[&pool], links, |it| it);
    gate.open();
    assert_eq!(last.join().unwrap(), links);
}

fn fails(links: usize) {
    let (pool, other) = (small_stacked(), small_stacked());
    for pools in [&[&*pool][..], &[&pool, &other]] {
        let gate = Gate::new();
        let root = gate.hold(&pool).then_submit(|()| (boom(), 0).1);
        let last = chain(root, pools, links, |it| it);
        gate.open();
        assert_eq!(origin(&last.join().unwrap_err()).kind(), Panicked);
    }
    assert_eq!(pool.stats().cancelled + other.stats().cancelled, 2 * links as u64);
}

fn is_cancelled_from_its_start(links: usize) {
    let pool = small_stacked();
    let root = never(&pool);
    let canceller = root.canceller();
    let last = chain(root, &[&pool], links, TaskHandle::cancel_on_drop);
    canceller.cancel();
    assert_eq!(origin(&last.join().unwrap_err()).kind(), Cancelled);
    assert_balanced(pool.stats());
}

fn is_cancelled_by_dropping_its_end(links: usize) {
    let (pool, other) = (small_stacked(), small_stacked());
    drop(chain(never(&pool), &[&pool, &pool, &other], links, TaskHandle::cancel_on_drop));
    assert_eq!(pool.stats().cancelled + other.stats().cancelled, links as u64 + 1);
}

fn is_cancelled_by_a_token(links: usize) {
    let (pool, token) = (small_stacked(), CancelToken::new());
    let link = |last: TaskHandle<()>, _| {
        pool.task().cancel_with(&token).after(last.cancel_on_drop()).submit(drop)
    };
    let last = (0..links).fold(distant(&pool), link);
    token.cancel();
    assert_eq!((failure(last.join()), pool.stats().cancelled), (Cancelled, links as u64 + 1));
}

fn is_joined_by_the_only_worker(links: usize) {
    let count = on_worker(&small_stacked(), move |pool| {
        chain(pool.submit(|| 0).unwrap(), &[&pool], links, |it| it).join().unwrap()
    });
    assert_eq!(count, links);
}

fn is_dropped_and_then_stopped(links: usize) {
    let (pool, other) = (small_stacked(), small_stacked());
    drop(chain(never(&other), &[&pool], links, |it| it));
    assert_eq!((pool.shutdown_now().len(), pool.stats().drained), (0, links as u64));
    assert!(pool.await_termination(HOUR));
}

/// The pool moves to a fresh stack rather than overflow, so this looks at where the spawner is called.
fn of_on_result_finds_no_thread(links: usize) {
    for capacity in [0, 1] {
        let depths = Log::new();
        let note = depths.clone();
        let builder = bounded(1, capacity).spawner(move |thread, _| {
            note.push(std::ptr::from_ref(&thread).addr());
            Err(std::io::Error::from_raw_os_error(Outage::ERRNO))
        });
        let pool = builder.build().unwrap();
        let root = distant(&pool);
        let canceller = root.canceller();
        let last = (0..links / 5).fold(root, |last, _| last.on_result(drop));
        canceller.cancel();
        assert_eq!(failure(last.join()), SpawnFailed);
        assert!(std::collections::BTreeSet::from_iter(depths.events()).len() < 10);
    }
}

fn of_tokens_is_cancelled_or_dropped(links: usize) {
    let descendant = |root: &CancelToken| (0..links).fold(root.clone(), |last, _| last.child());
    let root = CancelToken::new();
    drop(descendant(&root));
    let last = descendant(&root);
    root.cancel();
    assert!(last.is_cancelled());
}

fn on_small_stack(test: fn(usize)) {
    let links = sized(5_000, 1_000_000);
    thread::Builder::new().stack_size(STACK).spawn(move || test(links)).unwrap().join().unwrap();
}

macro_rules! of_a_long_chain {
    ($($test:ident),*) => {
        mod a_long_chain {
            crate::watched!($(fn $test() { super::on_small_stack(super::$test) })*);
        }
    };
}

of_a_long_chain!(
    runs,
    fails,
    is_cancelled_from_its_start,
    is_cancelled_by_dropping_its_end,
    is_cancelled_by_a_token,
    is_joined_by_the_only_worker,
    is_dropped_and_then_stopped,
    of_on_result_finds_no_thread,
    of_tokens_is_cancelled_or_dropped
);
