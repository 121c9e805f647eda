//! Tasks that do next to nothing, in closures of chosen sizes.

use std::hint::black_box;
use std::sync::{Arc, LazyLock};

use crate::tally;

/// A task that captures `WORDS` words of 8 bytes and does nothing but count itself.
#[inline]
pub fn capturing<const WORDS: usize>(number: u64) -> impl FnOnce() + Send + 'static {
    let captures = [number; WORDS];
    move || {
        black_box(captures);
        tally::count();
    }
}

/// Captures 24 bytes.
#[inline]
pub fn tiny_task(number: u64) -> impl FnOnce() + Send + 'static {
    capturing::<3>(number)
}

/// Captures 128 bytes, among them an `Arc` that all tasks share, as a service's tasks do.
#[inline]
pub fn large_task(number: u64) -> impl FnOnce() + Send + 'static {
    static SHARED: LazyLock<Arc<u64>> = LazyLock::new(Arc::default);
    let (shared, rest) = (SHARED.clone(), capturing::<15>(number));
    move || {
        black_box(&shared);
        rest();
    }
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    #[test]
    fn closures_have_the_sizes_that_the_rows_name() {
        assert_eq!(size_of_val(&capturing::<0>(1)), 0);
        assert_eq!(size_of_val(&tiny_task(1)), 24);
        assert_eq!(size_of_val(&large_task(1)), 128);
    }
}
