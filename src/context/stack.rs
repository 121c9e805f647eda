//! Keeps code that the pool runs inside other code from overflowing the thread's stack.

use std::cell::Cell;

use crate::sync::{MODELLED, per_thread};

/// The stack that std gives a thread.
const USUAL: usize = 2 << 20;
/// What nesting may use of a stack whose size is unknown.
const FOREIGN_SHARE: usize = 32 << 10;
/// What nesting may use of a fresh stack. A task's own part comes on top.
const FRESH_SHARE: usize = 2 << 20;

#[derive(Clone, Copy)]
struct Stack {
    /// Nested code does not start below this address.
    floor: Option<usize>,
    /// What a task may expect to have.
    size: usize,
    depth: usize,
}

per_thread! {
    static STACK: Cell<Stack> = Cell::new(Stack { floor: None, size: USUAL, depth: 0 });
}

#[inline(never)]
fn position() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// Notes that this thread has just started, with a stack of `size`. Nesting may use an eighth.
pub(crate) fn mark_top(size: Option<usize>) {
    let size = size.unwrap_or(USUAL);
    let floor = Some(position().saturating_sub(size / 8));
    STACK.with(|stack| stack.set(Stack { floor, size, depth: 0 }));
}

/// How many calls of [`nest`] this thread is inside.
pub(crate) fn depth() -> usize {
    STACK.try_with(|stack| stack.get().depth).unwrap_or(0)
}

/// Runs `code`, which must not unwind, on this thread: on a fresh stack if its own is getting full.
pub(crate) fn nest<R>(code: impl FnOnce() -> R) -> R {
    let Ok(outer) = STACK.try_with(Cell::get) else { return code() };
    let above = |floor| {
        STACK.with(|stack| stack.set(Stack { floor: Some(floor), depth: outer.depth + 1, ..outer }))
    };
    let here = position();
    let floor = outer.floor.unwrap_or(here.saturating_sub(FOREIGN_SHARE));
    let result = if here >= floor || MODELLED {
        above(floor);
        code()
    } else {
        on_fresh_stack(outer.size.saturating_add(FRESH_SHARE), || {
            above(position().saturating_sub(FRESH_SHARE));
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
    if let Ok(stack) = corosensei::stack::DefaultStack::new(size) {
        return corosensei::on_stack(stack, code);
    }
    _ = size;
    code()
}
