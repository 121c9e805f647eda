//! An allocator that counts only when asked to, so that timed rows pay nothing for it.
//!
//! Invariant: every call goes to the system allocator unchanged.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};

static COUNTING: AtomicBool = AtomicBool::new(false);
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[inline]
fn note(before: usize, after: usize) {
    if COUNTING.load(Relaxed) {
        ALLOCATIONS.fetch_add(usize::from(after > 0), Relaxed);
        BYTES.fetch_add(after as isize - before as isize, Relaxed);
    }
}

// SAFETY: `System` upholds the contract, and gets the same arguments.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(0, layout.size());
        // SAFETY: the caller's promises carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(0, layout.size());
        // SAFETY: the caller's promises carry over.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note(layout.size(), size);
        // SAFETY: the caller's promises carry over.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(layout.size(), 0);
        // SAFETY: the caller's promises carry over.
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn start_counting() {
    COUNTING.store(true, Relaxed);
}

pub fn allocations() -> f64 {
    ALLOCATIONS.load(Relaxed) as f64
}

/// Bytes requested and not freed since counting began.
pub fn bytes() -> f64 {
    BYTES.load(Relaxed) as f64
}
