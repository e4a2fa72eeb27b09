//! Reads a file that may be compressed, and says what a decoder's error means.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::compression::{Decoder, Peekable};
use crate::cluster::error::{Error, ErrorKind};

pub(super) use super::compression::is_compressed;

/// The bytes as they are, or decompressed if they begin as a compressed file does.
pub(crate) fn decompressed<'a>(
    bytes: impl BufRead + Send + 'a,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut bytes = Peekable::new(bytes);
    Ok(match is_compressed(bytes.peek(8)?) {
        true => Box::new(Decoder::new(bytes)),
        false => Box::new(bytes),
    })
}

/// Decompresses gzip, lz4 or, with the features of those names, zstd, bzip2 or xz. The first bytes
/// tell which it is.
///
/// Reading fails with `Unsupported` for a format or a window that this build cannot read. An error of
/// the input is passed on, and any other means that the bytes are corrupt or not compressed.
///
/// Needs the feature `archive`.
pub fn decompress(bytes: impl BufRead + Send + 'static) -> impl Read + Send {
    Decoder::new(Peekable::new(bytes))
}

/// What an error of the tar reader or of a decoder means. Only a fault in the data proves damage.
pub(crate) fn error(path: &Path, cause: io::Error) -> Error {
    let corrupt = |message| Error::at(ErrorKind::BadBackup, path, message).proving_damage();
    match cause.kind() {
        _ if cause.raw_os_error().is_some() || Error::within(&cause).is_some() => {
            Error::io("read", path, cause)
        }
        io::ErrorKind::Unsupported => {
            Error::other_format(path, &cause.to_string()).caused_by(cause)
        }
        io::ErrorKind::UnexpectedEof => corrupt("the archive is cut off".into()).caused_by(cause),
        _ => corrupt(format!("bad archive: {cause}")).caused_by(cause),
    }
}
