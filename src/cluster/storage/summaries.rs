//! The interface through which a storage keeps what a check has learnt about its files.

use std::path::Path;

/// Keeps summaries of checked files, so that a later check need not read them again.
///
/// A check offers a summary after it has read a file, an archive or a segment of WAL to its end, and
/// asks for one before it opens such a file. The verdict is the same either way. The implementation
/// decides which paths stand for the same bytes, and for how long a summary may be used.
///
/// A summary is a few dozen bytes for most files. It is ignored if it was made with other options. It
/// has no checksum of its own, so protect it if you store it.
///
/// Needs the feature `cluster`.
pub trait Summaries: Send + Sync {
    /// The summary of the file at this path, if there is one.
    fn recall(&self, path: &Path) -> Option<Recalled>;

    /// Offers the summary of a file that [`recall`](Self::recall) was asked about. If `is_sound` is
    /// false, the file has failing pages, which are reported again whenever the summary is used.
    fn remember(&self, path: &Path, summary: Vec<u8>, is_sound: bool);

    /// Offers a summary that does not show the whole file to be sound. It covers the members of an
    /// archive that have been read so far, or adds what a second pass has learnt. It replaces the
    /// summary that was recalled, and may rest on it. By default, it is dropped.
    fn remember_part(&self, path: &Path, summary: Vec<u8>) {
        let _ = (path, summary);
    }
}

/// The answer of [`Summaries::recall`].
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recalled {
    /// The file has not changed since this summary was made.
    Current(Vec<u8>),
    /// The file has changed. The summary is used only for a table or an index of a running server,
    /// whose pages then count as checked.
    Outdated(Vec<u8>),
}
