//! What the checks beyond checksums learn about one volume. Like all facts, it claims nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::error::Error;
use super::format::catalog::CatalogRows;
use super::format::codec::{Codec, codec_for_struct};
use super::format::digest::{Digest, ManifestChecksum};
use super::format::index::IndexMethod;
use super::format::names::RelationName;
use super::format::page_set::PageSet;
use super::format::timeline::TargetTimeline;
use super::format::wal::page::SegmentName;
use super::format::wal::segment::Segment;

/// A file that is not a relation's.
pub(crate) struct OtherFacts {
    /// In its volume.
    pub path: Box<[u8]>,
    pub entry: u32,
    /// `None` if an error has said why it could not be read.
    pub len: Option<u64>,
    pub content: OtherContent,
}

pub(crate) enum OtherContent {
    /// It does not matter, could not be read, or did not fit in memory.
    Unknown,
    Bytes(Box<[u8]>),
    /// The result of testing its CRC.
    Tested(Result<(), &'static str>),
    /// See [`sample_offsets`](super::format::slru::sample_offsets).
    Offsets(Box<[(u32, u32)]>),
    /// What a configuration file sets.
    Timeline(TargetTimeline),
}

impl Codec for OtherContent {
    /// A failed test is not stored.
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Unknown | Self::Tested(Err(_)) => out.push(0),
            Self::Bytes(bytes) => (1_u8, bytes.to_vec()).put(out),
            Self::Tested(Ok(())) => out.push(2),
            Self::Offsets(offsets) => (3_u8, offsets.to_vec()).put(out),
            Self::Timeline(TargetTimeline::Latest) => out.push(4),
            Self::Timeline(TargetTimeline::Current) => out.push(5),
            Self::Timeline(TargetTimeline::Number(number)) => (6_u8, *number).put(out),
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(match u8::take(input)? {
            0 => Self::Unknown,
            1 => Self::Bytes(Vec::take(input)?.into()),
            2 => Self::Tested(Ok(())),
            3 => Self::Offsets(Vec::take(input)?.into()),
            4 => Self::Timeline(TargetTimeline::Latest),
            5 => Self::Timeline(TargetTimeline::Current),
            6 => Self::Timeline(TargetTimeline::Number(u32::take(input)?)),
            _ => return None,
        })
    }
}

/// What the sound pages of a relation file tell about the rest of the cluster.
#[derive(Clone, Copy, Default)]
pub(crate) struct PageSummary {
    pub entry: u32,
    pub newest_lsn: u64,
    /// For an index: what kind it seems to be, and the blocks that it and its table must have.
    pub method: Option<IndexMethod>,
    pub index_blocks: u32,
    pub table_blocks: u32,
}

codec_for_struct!(PageSummary { newest_lsn, method, index_blocks, table_blocks; ..PageSummary::default() });

pub(crate) struct CatalogFile {
    pub directory: u32,
    pub name: RelationName,
    pub entry: u32,
    pub rows: CatalogRows,
}

pub(crate) struct WalFile {
    pub name: SegmentName,
    pub path: PathBuf,
    pub entry: u32,
    /// If it could not be read: the error, unless that has been reported already.
    pub segment: Result<Segment, Option<Error>>,
}

impl Codec for WalFile {
    /// The path and the entry are not stored.
    fn put(&self, out: &mut Vec<u8>) {
        self.name.put(out);
        self.segment.iter().for_each(|segment| segment.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let (name, segment) = Codec::take(input)?;
        Some(Self { name, path: PathBuf::new(), entry: 0, segment: Ok(segment) })
    }
}

/// Files are known by the number of their entry.
#[derive(Default)]
pub(crate) struct Contents {
    pub digests: Vec<(u32, Digest)>,
    pub others: Vec<OtherFacts>,
    pub summaries: Vec<PageSummary>,
    /// For a segment of a main fork, its pages of zeros. For a visibility map, the blocks that it
    /// calls all-visible.
    pub page_sets: Vec<(u32, PageSet)>,
    pub catalogs: Vec<CatalogFile>,
    /// The memory that the page sets and the catalogs' rows take.
    pub bytes: usize,
    pub wal: Vec<WalFile>,
    /// The files of an archive that looking up names is likely to need, by their path in it. `None`
    /// for one that there was no room for.
    pub kept: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Contents {
    /// Gives it an order that does not depend on the jobs.
    pub(crate) fn sorted(mut self) -> Self {
        self.digests.sort_unstable_by_key(|&(entry, digest)| (entry, digest.algorithm));
        self.summaries.sort_unstable_by_key(|summary| summary.entry);
        self.page_sets.sort_unstable_by_key(|(entry, _)| *entry);
        self.wal.sort_unstable_by_key(|file| (file.name, file.entry));
        // Of two entries with one path the later counts, as it would on extraction.
        self.others.sort_unstable_by(|a, b| (&a.path, b.entry).cmp(&(&b.path, a.entry)));
        self.others.dedup_by(|a, b| a.path == b.path);
        self.catalogs.sort_unstable_by_key(|it| (it.directory, it.name, u32::MAX - it.entry));
        self.catalogs.dedup_by_key(|it| (it.directory, it.name));
        self
    }

    pub(crate) fn digest_of(&self, entry: u32, algorithm: ManifestChecksum) -> Option<Digest> {
        let found =
            self.digests.binary_search_by_key(&(entry, algorithm), |it| (it.0, it.1.algorithm));
        found.ok().map(|index| self.digests[index].1)
    }

    pub(crate) fn other(&self, path: &[u8]) -> Option<&OtherFacts> {
        self.others
            .binary_search_by(|it| (*it.path).cmp(path))
            .ok()
            .map(|index| &self.others[index])
    }

    pub(crate) fn wal_file(&self, name: SegmentName) -> Option<&WalFile> {
        self.wal[..self.wal.partition_point(|it| it.name <= name)]
            .last()
            .filter(|it| it.name == name)
    }

    pub(crate) fn summary_of(&self, entry: u32) -> Option<&PageSummary> {
        let found = self.summaries.binary_search_by_key(&entry, |summary| summary.entry);
        found.ok().map(|index| &self.summaries[index])
    }

    pub(crate) fn page_set_of(&self, entry: u32) -> Option<&PageSet> {
        let found = self.page_sets.binary_search_by_key(&entry, |(entry, _)| *entry);
        found.ok().map(|index| &self.page_sets[index].1)
    }
}
