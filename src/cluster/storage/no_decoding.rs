//! Takes the place of `decoding.rs` in a build without the feature `archive`.

use std::io::{self, BufRead, Read};
use std::path::Path;

use crate::cluster::error::Error;

pub(super) fn is_compressed(_: &[u8]) -> bool {
    false
}

pub(crate) fn decompressed<'a>(
    bytes: impl BufRead + Send + 'a,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    Ok(Box::new(bytes))
}

pub(crate) fn error(path: &Path, cause: io::Error) -> Error {
    Error::io("read", path, cause)
}
