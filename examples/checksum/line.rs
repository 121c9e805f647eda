//! Hashing one file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};
use shiftwork::interrupt;

/// One file's line of output.
pub fn line(path: &Path) -> io::Result<Vec<u8>> {
    line_of(File::open(path)?, path)
}

/// The same for an input that is already open.
pub fn line_of(mut file: impl Read, path: &Path) -> io::Result<Vec<u8>> {
    let (mut hasher, mut buffer) = (Sha256::new(), [0; 32 * 1024]);
    while let length @ 1.. = file.read(&mut buffer)? {
        interrupt::check()?;
        hasher.update(&buffer[..length]);
    }
    // `sha256sum` escapes three bytes in a name, and then starts the line with a backslash.
    let raw = path.as_os_str().as_encoded_bytes();
    let name = raw.iter().flat_map(|byte| match byte {
        b'\\' => br"\\",
        b'\n' => br"\n",
        b'\r' => br"\r",
        other => std::slice::from_ref(other),
    });
    let name: Vec<u8> = name.copied().collect();
    let marker = if name == raw { "" } else { "\\" };
    Ok([format!("{marker}{}  ", hex::encode(hasher.finalize())).as_bytes(), &name, b"\n"].concat())
}
