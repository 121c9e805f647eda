//! Empty chunks kept for reuse, so that a steady flow allocates nothing.

use crate::task::record::Chunk;

/// Chunks have this many words, doubled up to `SIZES - 1` times.
const SMALLEST: usize = 16;
const SIZES: usize = 8;
/// 16 kB. Large enough that changing chunks is rare, small enough that none is slow to scan.
pub(super) const LARGEST: usize = SMALLEST << (SIZES - 1);
/// 4 MB, about what a submitter queues in one of the scheduler's time slices. Memory that goes
/// back to the system after each costs page faults to get again.
const KEPT_WHILE_BUSY: usize = 256 * LARGEST;
const KEPT_AT_REST: usize = 2 * LARGEST;

#[derive(Default)]
pub(crate) struct Spares {
    by_size: [Vec<Chunk>; SIZES],
    words: usize,
}

fn size_for(words: usize) -> usize {
    (words.clamp(SMALLEST, LARGEST).next_power_of_two() / SMALLEST).ilog2() as usize
}

impl Spares {
    /// An empty chunk of at least `words`, or else of the largest size.
    pub(super) fn take(&mut self, words: usize) -> Chunk {
        let size = size_for(words);
        let spare = self.by_size[size].pop().inspect(|chunk| self.words -= chunk.capacity());
        spare.unwrap_or_else(|| Chunk::with_capacity(SMALLEST << size))
    }

    /// Takes a chunk that workers have emptied. They will call `trim` when they run out of work.
    pub(super) fn keep_while_busy(&mut self, chunk: Chunk) {
        self.keep_within(KEPT_WHILE_BUSY, chunk);
    }

    pub(super) fn keep(&mut self, chunk: Chunk) {
        self.keep_within(KEPT_AT_REST, chunk);
    }

    fn keep_within(&mut self, limit: usize, chunk: Chunk) {
        if self.words + chunk.capacity() <= limit {
            self.words += chunk.capacity();
            self.by_size[size_for(chunk.capacity())].push(chunk);
        }
    }

    #[inline]
    pub fn needs_trimming(&self) -> bool {
        self.words > KEPT_AT_REST
    }

    /// Gives up all but what a pool at rest keeps.
    pub fn trim(&mut self) {
        let mut surplus = std::mem::take(self);
        let largest = &mut surplus.by_size[SIZES - 1];
        (0..KEPT_AT_REST / LARGEST).map_while(|_| largest.pop()).for_each(|chunk| self.keep(chunk));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_kept_is_bounded_and_less_at_rest() {
        let mut spares = Spares::default();
        (0..1_000).for_each(|_| spares.keep_while_busy(Chunk::with_capacity(LARGEST)));
        assert_eq!((spares.words, spares.needs_trimming()), (KEPT_WHILE_BUSY, true));
        spares.trim();
        spares.keep(Chunk::with_capacity(SMALLEST));
        assert_eq!((spares.words, spares.needs_trimming()), (KEPT_AT_REST, false));
        let sizes = [0, 17, usize::MAX].map(|words| spares.take(words).capacity());
        assert_eq!((sizes, spares.words), ([16, 32, LARGEST], LARGEST));
    }
}
