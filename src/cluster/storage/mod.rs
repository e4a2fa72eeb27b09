//! Where bytes lie. A [`Volume`](entry::Volume) lists entries by their path and reads them, and does
//! not know what a page is.

#[cfg(feature = "archive")]
pub(super) mod archive;
#[cfg(feature = "archive")]
pub(super) mod compression;
pub(super) mod directory;
pub(super) mod entry;
pub(super) mod file_bytes;
#[cfg(feature = "archive")]
mod lz4_frame;
mod on_disk;
#[cfg(feature = "deep")]
pub(super) mod other_files;
#[cfg(feature = "archive")]
mod peekable;
#[cfg(feature = "archive")]
mod problem;
#[cfg(feature = "archive")]
mod sparse;
#[cfg(feature = "archive")]
mod tar;
#[cfg(feature = "archive")]
mod tar_extensions;
#[cfg(feature = "archive")]
mod tar_input;
