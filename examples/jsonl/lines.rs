//! Reading whole lines, in blocks.

use std::io::{self, BufRead, BufReader, Read};
use std::{iter, mem};

const BLOCK: usize = 128 << 10;
/// Without a limit, input that has no newline would take all the memory there is.
const LONGEST_LINE: usize = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Each block has the whole lines that had arrived, so none waits for the next. It ends after an error.
pub fn blocks(input: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut input = BufReader::with_capacity(BLOCK, input);
    let (mut is_first, mut has_more) = (true, true);
    iter::from_fn(move || {
        mem::take(&mut has_more).then(|| {
            let mut block = read_block(&mut input)?;
            has_more = block.ends_with(b"\n");
            if mem::take(&mut is_first) && block.starts_with(BYTE_ORDER_MARK) {
                block.drain(..BYTE_ORDER_MARK.len());
            }
            Ok(block)
        })
    })
}

/// Only the input's last block, which may be empty, does not end with a newline.
fn read_block(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    loop {
        let arrived = match input.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other?,
        };
        let length = memchr::memrchr(b'\n', arrived).map_or(arrived.len(), |last| last + 1);
        block.extend_from_slice(&arrived[..length]);
        input.consume(length);
        if length == 0 || block.ends_with(b"\n") {
            return Ok(block);
        }
        if block.len() > LONGEST_LINE {
            return Err(io::Error::other(format!("longer than {} MiB", LONGEST_LINE >> 20)));
        }
    }
}
