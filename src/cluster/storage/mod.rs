//! Where bytes lie. Nothing here knows what a page is.
//!
//! A [`Storage`](interface::Storage) lists, examines and opens files by path. A
//! [`Volume`](volume::Volume) is one pass over the files of a directory or an archive on a storage.

#[cfg_attr(not(feature = "archive"), path = "no_archive.rs")]
pub(super) mod archive;
#[cfg(feature = "archive")]
mod chunk;
#[cfg(feature = "archive")]
mod compression;
#[cfg(feature = "archive")]
mod decode_ahead;
#[cfg_attr(not(feature = "archive"), path = "no_decoding.rs")]
pub(super) mod decoding;
pub(super) mod directory;
pub(super) mod file_bytes;
pub(super) mod interface;
pub(super) mod local;
pub(super) mod location;
#[cfg(feature = "archive")]
mod lz4_frame;
#[cfg(feature = "archive")]
mod peekable;
#[cfg(feature = "archive")]
mod problem;
#[cfg(feature = "archive")]
mod sparse;
pub(super) mod summaries;
#[cfg(feature = "archive")]
mod tar;
#[cfg(feature = "archive")]
mod tar_extensions;
#[cfg(feature = "archive")]
mod tar_input;
pub(super) mod volume;
#[cfg(feature = "zstd")]
mod zstd_frame;
