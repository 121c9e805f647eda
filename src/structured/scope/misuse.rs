//! Programs that must not compile. Each names the error that it must get.

/// A task cannot borrow a local of the scope's body, which ends before the task need.
/// ```compile_fail,E0373
/// let pool = shiftwork::ThreadPool::single();
/// pool.scope(|scope| { let local = 1; scope.submit(|| local + 1); }).unwrap();
/// ```
struct BorrowsFromTheBody;

/// Nor a local of another task.
/// ```compile_fail,E0373
/// let pool = shiftwork::ThreadPool::single();
/// pool.scope(|scope| { scope.submit(|| { let local = 1; scope.submit(|| local + 1); }); }).unwrap();
/// ```
struct BorrowsFromATask;

/// A handle cannot leave its scope.
/// ```compile_fail,E0521
/// let (pool, mut kept) = (shiftwork::ThreadPool::single(), None);
/// pool.scope(|scope| kept = Some(scope.submit(|| 1))).unwrap();
/// ```
struct HandleEscapes;

/// A map cannot leave its scope, where it would submit with nobody to wait.
/// ```compile_fail,E0521
/// let (pool, mut kept) = (shiftwork::ThreadPool::single(), None);
/// pool.scope(|scope| kept = Some(scope.map(0..1, |number| number))).unwrap();
/// ```
struct MapEscapes;

/// The scope itself cannot go to a task that it does not wait for.
/// ```compile_fail,E0521
/// let pool = shiftwork::ThreadPool::single();
/// pool.scope(|scope| drop(pool.execute(move || drop(scope.submit(|| 1))))).unwrap();
/// ```
struct ScopeEscapes;

/// A borrow lasts for the whole scope, even if the handle is forgotten.
/// ```compile_fail,E0499
/// let (pool, mut number) = (shiftwork::ThreadPool::single(), 0);
/// pool.scope(|scope| { std::mem::forget(scope.submit(|| number += 1)); scope.submit(|| number += 1); }).unwrap();
/// ```
struct TwoWriters;

/// What a task borrows must be `Sync`.
/// ```compile_fail,E0277
/// let (pool, cell) = (shiftwork::ThreadPool::single(), std::cell::Cell::new(0));
/// pool.scope(|scope| drop(scope.submit(|| cell.set(1)))).unwrap();
/// ```
struct SharesACell;
