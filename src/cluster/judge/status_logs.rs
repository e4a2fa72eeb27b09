//! Looks for lost parts of `pg_xact` and `pg_multixact`.
//!
//! A checkpoint writes the entries of all transactions and multixacts so far, and records the oldest
//! ones that are still needed. Replay supplies the later ones.

use std::collections::BTreeMap;

use super::replay::Replay;
use super::server_files::ServerFiles;
use super::target::Judge;
use crate::cluster::contents::OtherContent;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::format::checkpoint::{Checkpoint, precedes};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::slru::{self, Gap, Slru};
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};

/// Reports what is proved to be lost. Returns the gaps that are a loss only if a row refers to them.
pub(crate) fn check(
    judge: &Judge<'_>,
    control: &ControlFile,
    checkpoint: Checkpoint,
    files: &ServerFiles<'_>,
    replay: &Replay,
) -> Vec<Gap> {
    let page_bytes = judge.metadata.sizes.page_bytes();
    let len_of = |path: &str| match files.get(path) {
        Some(file) => file.facts.len.unwrap_or(u64::MAX),
        None if files.would_have(path) => 0,
        None => u64::MAX,
    };
    // The logs may have been truncated while a backup ran.
    let latest = |log, numbers: [u32; 2]| {
        let all = numbers.into_iter().chain(replay.truncations(log));
        all.reduce(|a, b| if precedes(a, b) { b } else { a }).unwrap_or(0)
    };
    let copy = control.checkpoint_copy();
    let xids = (latest(Slru::Xact, [checkpoint.oldest_xid, copy.oldest_xid]), checkpoint.next_xid);
    let oldest_multixact =
        latest(Slru::Offsets, [checkpoint.oldest_multixact, copy.oldest_multixact]);
    let multixacts = (oldest_multixact, checkpoint.next_multixact);

    let mut lost = BTreeMap::new();
    let mut require = |log: Slru, number: u32, why: &dyn Fn() -> String| {
        let (path, len) = log.locate(number, page_bytes);
        if len_of(&path) < len {
            lost.entry(path).or_insert_with(why);
        }
    };
    let nexts = [
        (Slru::Xact, xids, xids.1),
        (Slru::Offsets, multixacts, multixacts.1),
        (Slru::Members, multixacts, checkpoint.next_member),
    ];
    for (log, (oldest, next), number) in nexts {
        if !precedes(next, oldest) && log.is_read_at_start(number, page_bytes) {
            require(log, number, &|| "the server reads its last page when it starts".into());
        }
    }
    for (name, file) in files.under(Slru::Offsets.directory()) {
        let first = slru::first_multixact(name, page_bytes);
        let (Some(first), OtherContent::Offsets(sample)) = (first, &file.facts.content) else {
            continue;
        };
        for &(index, member) in sample {
            let multixact = first.wrapping_add(index);
            if !precedes(multixact, multixacts.0) && precedes(multixact, multixacts.1) {
                require(Slru::Members, member, &|| {
                    format!("the members of multixact {multixact} are lost")
                });
            }
        }
    }
    let mut gaps = Slru::Xact.gaps(xids, page_bytes, len_of);
    gaps.extend(Slru::Offsets.gaps(multixacts, page_bytes, len_of));
    gaps.retain(|gap| {
        let path = gap.log.locate(gap.first, page_bytes).0;
        // The server writes only whole pages.
        if !len_of(&path).is_multiple_of(page_bytes) {
            lost.entry(path.clone()).or_insert_with(|| describe(gap));
        }
        !lost.contains_key(&path)
    });
    lost.into_iter().for_each(|(path, why)| report_lost(judge, &path, &why));
    gaps
}

fn describe(gap: &Gap) -> String {
    let what = if gap.log == Slru::Xact { "transactions" } else { "multixacts" };
    format!(
        "the entries for the {what} {} to {} are lost",
        gap.first,
        gap.first.wrapping_add(gap.count - 1)
    )
}

fn report_lost(judge: &Judge<'_>, path: &str, why: &str) {
    let detail = format!("it is missing or too short: {why}");
    judge.builder.discrepancy(Discrepancy::new(
        DiscrepancyKind::LostStatus,
        judge.path.join(path),
        detail,
    ));
}

/// `referred_to` is `None` if the rows could not be read again.
pub(crate) fn report_gaps(judge: &Judge<'_>, gaps: &[Gap], referred_to: Option<&[Gap]>) {
    for gap in referred_to.unwrap_or(gaps) {
        let path = gap.log.locate(gap.first, judge.metadata.sizes.page_bytes()).0;
        if referred_to.is_some() {
            report_lost(judge, &path, &format!("{}, and rows refer to them", describe(gap)));
        } else {
            let message = "it is missing or too short, and a pipe cannot be read again to tell \
                           whether any row needs it";
            judge.builder.error(Error::at(ErrorKind::BadBackup, &judge.path.join(path), message));
        }
    }
}
