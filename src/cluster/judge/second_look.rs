//! A running server creates and drops files all the time, so what its directories show counts only if
//! it lasts. These look at the disk again.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use super::segments::{MAX_NAMED_SEGMENTS, Segment};
use crate::cluster::facts::Directory;
use crate::cluster::format::names::{self, RelationName};
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::damage::Damage;
use crate::cluster::scan::live::RecheckPolicy;

/// Dropping a relation leaves a gap for as long as it takes to delete a segment.
const GAP_TIME_FACTOR: u32 = 10;

/// Whether `holds` stays true for this many times the recheck time.
fn lasts(recheck_policy: &RecheckPolicy<'_>, factor: u32, mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    loop {
        let is_last = began.elapsed() >= recheck_policy.time() * factor;
        if !holds() || recheck_policy.meter.is_stopped() {
            return false;
        }
        if is_last {
            return true;
        }
        recheck_policy.meter.sleep(recheck_policy.time() / 10);
    }
}

/// Keeps the faults in lengths that outlast what a server does to extend or drop a relation.
pub(super) fn keep_lasting(
    faults: &mut Vec<Damage>,
    recheck_policy: &RecheckPolicy<'_>,
    builder: &ReportBuilder<'_>,
    faults_now: impl Fn() -> Vec<Damage>,
) {
    if faults.is_empty() {
        return;
    }
    let factor = if faults.iter().all(|it| it.kind.is_page()) { 1 } else { GAP_TIME_FACTOR };
    let some_are_left = || {
        let present = faults_now();
        faults.retain(|fault| present.contains(fault));
        !faults.is_empty()
    };
    if lasts(recheck_policy, factor, some_are_left) {
        recheck_policy.note_confirmed(faults.len());
    } else {
        faults.clear();
        builder.lock().changed_files += 1;
    }
}

/// `None` if the file is not there, and `Some(None)` if its length cannot be told.
pub(super) fn len_now(directory: &Directory, name: RelationName) -> Option<Option<u64>> {
    match fs::metadata(directory.path_of(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        metadata => Some(metadata.ok().filter(fs::Metadata::is_file).map(|it| it.len())),
    }
}

/// The files of a fork as they are now: those that were seen, and any in the gaps before them.
pub(super) fn segments_now<'a>(seen: &[Segment<'a>]) -> Vec<Segment<'a>> {
    let before = |name: RelationName| {
        let segments = name.segment.saturating_sub(MAX_NAMED_SEGMENTS)..name.segment;
        segments.map(move |segment| name.with_segment(segment)).chain([name])
    };
    let names: BTreeSet<_> = seen.iter().flat_map(|file| before(file.name)).collect();
    let look = |name| {
        let directory = seen.first()?.directory;
        Some(Segment { directory, name, len: len_now(directory, name)? })
    };
    names.into_iter().filter_map(look).collect()
}

/// `DROP TABLESPACE` removes the cluster's directory in it a moment before the link to it.
pub(super) fn stays_empty(
    tablespace: &Path,
    catalog: Option<u32>,
    recheck_policy: &RecheckPolicy<'_>,
) -> bool {
    let is_ours = |entry: fs::DirEntry| {
        let theirs = names::tablespace_catalog(entry.file_name().as_encoded_bytes());
        theirs.is_some() && (catalog.is_none() || theirs == catalog)
    };
    let is_empty = || fs::read_dir(tablespace).is_ok_and(|it| !it.flatten().any(is_ours));
    lasts(recheck_policy, GAP_TIME_FACTOR, is_empty)
}
