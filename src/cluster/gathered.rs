//! What the deep checks learn about one volume. Like all facts, it claims nothing.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::format::digest::{Digest, ManifestChecksum};
use super::format::page_set::PageSet;
use super::format::wal::page::SegmentName;
use super::format::wal::segment::Segment;

/// A file that is not a relation's.
pub(crate) struct OtherFacts {
    /// In its volume.
    pub path: Box<[u8]>,
    pub entry: u32,
    /// `None` if an error has said why it could not be read.
    pub len: Option<u64>,
}

pub(crate) struct WalFile {
    pub name: SegmentName,
    pub path: PathBuf,
    pub entry: u32,
    /// `None` if an error has said why it could not be read.
    pub segment: Option<Segment>,
}

/// Files are known by the number of their entry.
#[derive(Default)]
pub(crate) struct Contents {
    pub digests: Vec<(u32, Digest)>,
    pub others: Vec<OtherFacts>,
    /// For a segment of a main fork, its pages of zeros. For a visibility map, the blocks that it
    /// calls all-visible.
    pub page_sets: Vec<(u32, PageSet)>,
    pub page_set_bytes: usize,
    pub wal: Vec<WalFile>,
    /// The timelines whose history lies among the WAL.
    pub histories: Vec<u32>,
    /// Files that the catalogs are likely to need, by their path in the volume. `None` for one that
    /// there was no room for.
    pub kept: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Contents {
    /// Gives it an order that does not depend on the jobs.
    pub(crate) fn sorted(mut self) -> Self {
        self.digests.sort_unstable_by_key(|&(entry, digest)| (entry, digest.algorithm));
        self.page_sets.sort_unstable_by_key(|(entry, _)| *entry);
        self.wal.sort_unstable_by_key(|file| (file.name, file.entry));
        // Of two entries with one path the later counts, as it would on extraction.
        self.others.sort_unstable_by(|a, b| (&a.path, b.entry).cmp(&(&b.path, a.entry)));
        self.others.dedup_by(|a, b| a.path == b.path);
        self
    }

    pub(crate) fn digest_of(&self, entry: u32, algorithm: ManifestChecksum) -> Option<Digest> {
        let found =
            self.digests.binary_search_by_key(&(entry, algorithm), |it| (it.0, it.1.algorithm));
        found.ok().map(|index| self.digests[index].1)
    }

    /// The last one.
    pub(crate) fn wal_among(&self, names: &RangeInclusive<SegmentName>) -> Option<&WalFile> {
        let up_to = &self.wal[..self.wal.partition_point(|it| it.name <= *names.end())];
        up_to.last().filter(|it| names.contains(&it.name))
    }

    pub(crate) fn page_set_of(&self, entry: u32) -> Option<&PageSet> {
        let found = self.page_sets.binary_search_by_key(&entry, |(entry, _)| *entry);
        found.ok().map(|index| &self.page_sets[index].1)
    }
}
