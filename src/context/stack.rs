//! Keeps code that the pool runs inside other code from overflowing the thread's stack.

use std::cell::Cell;
use std::ops::Range;

use super::stack_bounds;
use crate::sync::{MODELLED, per_thread};

/// The stack that std gives a thread, unless it is told otherwise.
pub(crate) const USUAL: usize = 2 << 20;
/// What nesting may use of a stack that is not a worker's.
const FOREIGN_SHARE: usize = 32 << 10;
/// What nesting may use of a fresh stack. A task's own part comes on top.
const FRESH_SHARE: usize = 2 << 20;

#[derive(Clone, Copy)]
struct Stack {
    /// Nested code does not start below this address.
    floor: Option<usize>,
    /// What code that starts above the floor is known to have.
    room: usize,
    depth: usize,
}

per_thread! {
    static STACK: Cell<Stack> = Cell::new(Stack { floor: None, room: 0, depth: 0 });
}

// No model checker need see it.
thread_local! {
    static BOUNDS: Option<Range<usize>> = if MODELLED { None } else { stack_bounds::of_this_thread() };
}

#[inline(never)]
fn position() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// What is left of the thread's own stack below an address, if the system will say.
fn left_below(address: usize) -> Option<usize> {
    // A coroutine's locals are elsewhere.
    let bounds = BOUNDS.with(Clone::clone).filter(|bounds| bounds.contains(&address))?;
    Some(address - bounds.start)
}

/// Notes that this thread has just started, and gives the size of its stack. Nesting may use an eighth.
pub(crate) fn mark_top(asked: usize) -> usize {
    let size = left_below(position()).unwrap_or(asked);
    let floor = Some(position().saturating_sub(size / 8));
    STACK.with(|stack| stack.set(Stack { floor, room: size - size / 8, depth: 0 }));
    size
}

/// How many calls of [`nest`] this thread is inside.
pub(crate) fn depth() -> usize {
    STACK.try_with(|stack| stack.get().depth).unwrap_or(0)
}

/// Runs `code`, which must not unwind, on this thread: on a fresh stack if its own is getting full,
/// or has much less left than the `size` that `code` may expect.
pub(crate) fn nest<R>(size: usize, code: impl FnOnce() -> R) -> R {
    let Ok(outer) = STACK.try_with(Cell::get) else { return code() };
    let enter = |floor, room| {
        STACK.with(|stack| stack.set(Stack { floor: Some(floor), room, depth: outer.depth + 1 }));
    };
    let here = position();
    let (floor, room) = outer.floor.map(|floor| (floor, outer.room)).unwrap_or_else(|| {
        let room = left_below(here).unwrap_or(USUAL).saturating_sub(FOREIGN_SHARE);
        (here.saturating_sub(FOREIGN_SHARE), room)
    });
    // Workers' stacks differ a little, and each has given up an eighth.
    let result = if here >= floor && room >= size - size / 7 || MODELLED {
        enter(floor, room);
        code()
    } else {
        let room = size.max(outer.room).max(USUAL);
        on_fresh_stack(room.saturating_add(FRESH_SHARE), || {
            enter(position().saturating_sub(FRESH_SHARE), room);
            code()
        })
    };
    STACK.with(|stack| stack.set(outer));
    result
}

#[cold]
fn on_fresh_stack<R>(size: usize, code: impl FnOnce() -> R) -> R {
    // The targets for which Cargo.toml names the crate.
    #[cfg(any(
        all(windows, target_arch = "x86_64"),
        all(unix, any(target_arch = "x86_64", target_arch = "aarch64")),
        all(
            target_os = "linux",
            any(target_arch = "x86", target_arch = "arm", target_arch = "riscv64")
        )
    ))]
    {
        use corosensei::stack::DefaultStack;

        thread_local! {
            /// The last one used, and its size. Mapping a stack costs ten times what a join does.
            static SPARE: Cell<Option<(DefaultStack, usize)>> = const { Cell::new(None) };
        }
        let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|spare| spare.1 >= size);
        if let Some(mut stack) = spare.or_else(|| Some((DefaultStack::new(size).ok()?, size))) {
            let result = corosensei::on_stack(&mut stack.0, code);
            _ = SPARE.try_with(|spare| spare.set(Some(stack)));
            return result;
        }
    }
    _ = size;
    code()
}
