//! The settings of a source.

use crate::checksum::PageSize;

/// Settings for [`Source`](super::Source).
///
/// Needs the feature `stream`.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct SourceOptions {
    pub(super) page_size: PageSize,
    pub(super) direct: bool,
    pub(super) read_once: bool,
    pub(super) first_block: u32,
    pub(super) segment_pages: Option<u32>,
    pub(super) close_when_idle: bool,
}

impl SourceOptions {
    /// The cluster's page size: 8 KiB unless set.
    pub fn page_size(self, page_size: PageSize) -> Self {
        Self { page_size, ..self }
    }

    /// Whether to read past the operating system's cache. Opening fails where that is refused.
    pub fn direct(self, direct: bool) -> Self {
        Self { direct, ..self }
    }

    /// Says that the data is read only once, so that it is not worth a place in the operating system's
    /// cache. Pages that are cached are copied from there and stay there. The others are read in the
    /// way that the engine finds fastest, and are not left in the cache.
    ///
    /// It has an effect only on Linux, only for files, and not together with [`direct`](Self::direct).
    pub fn read_once(self, read_once: bool) -> Self {
        Self { read_once, ..self }
    }

    /// For [`Source::file`](super::Source::file): the block number in the relation of the file's
    /// first page, which checksums depend on. 0 unless set.
    pub fn first_block(self, first_block: u32) -> Self {
        Self { first_block, ..self }
    }

    /// For [`Source::relation`](super::Source::relation): the pages in a full segment. Unless set,
    /// as many as make 1 GiB.
    pub fn segment_pages(self, segment_pages: u32) -> Self {
        Self { segment_pages: Some(segment_pages), ..self }
    }

    /// Whether the source holds no descriptor, so that a program can have any number of them. Its
    /// first file is then opened by its path and closed again as later segments are, within an
    /// engine's [budget](super::EngineOptions::descriptors).
    ///
    /// Unless set, the source keeps its first file open.
    pub fn close_when_idle(self, close_when_idle: bool) -> Self {
        Self { close_when_idle, ..self }
    }
}
