//! The two ways in which an archive can fail to be read.

use std::io;

/// The bytes break the rules of their format, which proves that the archive is damaged.
pub(super) fn corrupt(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// The archive may be sound, but we cannot read it. `what` completes the words "it is".
pub(super) fn unsupported(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, what.into())
}

pub(super) fn needs_dictionary(format: &str) -> io::Error {
    unsupported(format!("compressed with a separate {format} dictionary; decompress it first"))
}
