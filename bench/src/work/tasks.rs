//! Tasks that do next to nothing, in closures of chosen sizes.

use std::hint::black_box;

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

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    #[test]
    fn closures_have_the_sizes_that_the_rows_name() {
        assert_eq!(size_of_val(&tiny_task(1)), 24);
        assert_eq!(size_of_val(&capturing::<16>(1)), 128);
    }
}
