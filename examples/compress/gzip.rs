//! One gzip stream (RFC 1952), made of blocks that can be compressed in any order.

use std::io::{self, Read};
use std::{iter, mem};

use flate2::{Compress, Compression, Crc, FlushCompress};

const BLOCK: usize = 256 << 10;
/// How far back deflate can refer.
const HISTORY: usize = 32 << 10;

/// Deflate, with no name or time, from an unknown system.
pub const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub struct Block {
    /// The input just before it. Without that, each block would begin with nothing to refer to.
    history: Vec<u8>,
    data: Vec<u8>,
}

pub struct Packed {
    pub bytes: Vec<u8>,
    /// Of the block's input.
    pub crc: Crc,
}

/// Cuts the input into blocks. It ends after a short one, which may be empty, or an error.
pub fn blocks(mut input: impl Read) -> impl Iterator<Item = io::Result<Block>> {
    let (mut history, mut has_more) = (Vec::new(), true);
    iter::from_fn(move || {
        mem::take(&mut has_more).then(|| {
            let mut data = Vec::with_capacity(BLOCK);
            has_more = input.by_ref().take(BLOCK as u64).read_to_end(&mut data)? == BLOCK;
            let tail = data[data.len().saturating_sub(HISTORY)..].to_vec();
            Ok(Block { history: mem::replace(&mut history, tail), data })
        })
    })
}

/// Compresses a block at a level from 0 to 9.
pub fn pack(Block { history, data }: Block, level: u32) -> io::Result<Packed> {
    // Level 1 of zlib-rs has only fixed Huffman codes. Its level 2 is what gzip calls 1.
    let level = Compression::new(if level == 1 { 2 } else { level });
    let mut deflate = Compress::new(level, /* zlib_header */ false);
    if !history.is_empty() {
        deflate.set_dictionary(&history)?;
    }
    let (mut bytes, start) = (Vec::new(), deflate.total_in());
    // A sync flush ends on a whole byte, so the next block can follow. It is complete once it leaves room.
    while bytes.len() == bytes.capacity() {
        bytes.reserve(data.len() + 1024);
        let rest = &data[(deflate.total_in() - start) as usize..];
        deflate.compress_vec(rest, &mut bytes, FlushCompress::Sync)?;
    }
    let mut crc = Crc::new();
    crc.update(&data);
    Ok(Packed { bytes, crc })
}

/// An empty last block, then the checksum and the length of the whole input, modulo 2³².
pub fn trailer(crc: &Crc) -> Vec<u8> {
    [&[3, 0][..], &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat()
}
