//! Remembers the lengths of the files in an archive, to find gaps between segments at its end.

use std::collections::HashMap;
use std::hash::BuildHasher;

use crate::cluster::control::Sizes;
use crate::cluster::damage::Damage;
use crate::cluster::names::{RelationFile, RelationName};
use crate::cluster::segments::{self, Segment};

/// Past this many files, small first segments are forgotten: a short one then reads as missing.
const MAX_SMALL_FILES: usize = 200_000;
const SMALL_BYTES: u64 = 1 << 20;
/// For all other files. It holds about 200,000 later segments, or a million first ones.
const BUDGET_BYTES: usize = 36 << 20;
/// What one length costs in a hash table that has just grown.
const LENGTH_BYTES: usize = 40;
/// Stands for the length of an incremental file, which may be a full segment however small it is.
const INCREMENTAL: u64 = u64::MAX;

#[derive(Default)]
pub(super) struct Ledger {
    /// By a hash of folder and name.
    lengths: HashMap<u64, u64>,
    /// The files that may show a gap, or be too long.
    files: Vec<RelationFile>,
    spent_bytes: usize,
    pub largest_file: u64,
}

impl Ledger {
    fn key(&self, file: &RelationFile, name: RelationName) -> u64 {
        let name = RelationName { incremental: false, ..name };
        self.lengths.hasher().hash_one((file.path.parent(), name))
    }

    /// `segment_bytes` is the present guess.
    pub(super) fn add(&mut self, file: &RelationFile, segment_bytes: u64) {
        let len = if file.name.incremental { INCREMENTAL } else { file.len };
        if !file.name.incremental {
            self.largest_file = self.largest_file.max(len);
        }
        let may_be_long = !file.name.incremental && len > segment_bytes;
        let is_kept = may_be_long || file.name.segment > 0;
        if is_kept {
            self.spent_bytes += size_of::<RelationFile>() + file.path.as_os_str().len();
        } else if len < SMALL_BYTES && self.lengths.len() >= MAX_SMALL_FILES {
            return;
        }
        self.spent_bytes += LENGTH_BYTES;
        if self.is_complete() {
            self.lengths.insert(self.key(file, file.name), len);
            self.files.extend(is_kept.then(|| file.clone()));
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.spent_bytes <= BUDGET_BYTES
    }

    pub(super) fn faults(
        &self,
        sizes: Sizes,
        knows_segment_size: bool,
    ) -> impl Iterator<Item = Damage> {
        self.files.iter().flat_map(move |file| {
            let look_up = |name| match self.lengths.get(&self.key(file, name)) {
                Some(&INCREMENTAL) => Segment::Present,
                Some(&len) => Segment::Bytes(len),
                None if self.is_complete() => Segment::Missing,
                None => Segment::Present,
            };
            let long = segments::long_segment(file, sizes).filter(|_| knows_segment_size);
            segments::gap_before(file, sizes, look_up).into_iter().chain(long)
        })
    }
}
