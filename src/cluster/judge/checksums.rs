//! Matches every file of a backup with its manifest. The names and sizes of relation files have been
//! matched already.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::conclusion::Concluded;
use super::server_files::{ServerFile, ServerFiles};
use super::target::{Judge, Scope};
use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::facts::Facts;
use crate::cluster::format::digest::{Digest, ManifestChecksum};
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::paths::{self, Level, Metadata, Position};
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;
use crate::cluster::storage::volume::path_under;

/// `pg_basebackup -R` writes these after the manifest, and whoever prepares a restore may too.
fn is_set_up_later(path: &[u8]) -> bool {
    matches!(path, b"postgresql.auto.conf" | b"recovery.signal" | b"standby.signal")
        || Metadata::named(path) == Some(Metadata::Manifest)
        || paths::is_in_wal_directory(path)
}

#[derive(Default)]
struct Unchecked {
    without_checksum: u64,
    not_computed: BTreeSet<ManifestChecksum>,
}

impl Unchecked {
    /// What to say of a file of the right size, if its content differs.
    fn difference(&mut self, volume: &Facts, entry: u32, listed: Option<Digest>) -> Option<String> {
        self.without_checksum += u64::from(listed.is_none());
        let algorithm = listed?.algorithm;
        let found = volume.passes().find_map(|pass| pass.digest_of(entry, algorithm));
        self.not_computed.extend((found.is_none() && !volume.had_error).then_some(algorithm));
        (found? != listed?).then(|| {
            format!("it was altered: its {} is not the one in backup_manifest", algorithm.name())
        })
    }
}

/// Reports what differs, and what could not be compared.
pub(crate) fn compare(judge: &Judge<'_>, concluded: &Concluded<'_>, files: &ServerFiles<'_>) {
    let builder = judge.builder;
    // An archive may have lost its `pg_control`.
    let is_whole = judge.is_whole()
        || matches!(judge.scope, Scope::Archives { .. })
            && concluded.inventory.volumes.iter().any(|it| it.listing.has_data_directory);
    let Some((path, manifest)) = judge.metadata.manifest else {
        if judge.metadata.state == ClusterState::Backup {
            let detail = "there is no usable backup_manifest, so the files' sizes and checksums were left out";
            builder.warn(WarningKind::LeftOut, judge.path.into(), detail.into());
        }
        return builder.leave_out([NotCovered::OtherFiles]);
    };
    let mut unchecked = Unchecked::default();
    for item in concluded.inventory.items() {
        let listed = manifest.find(item.place, item.file.name).iter();
        let mut listed = listed.filter(|it| {
            !judge.metadata.is_of_other_version(manifest.directory_of(it).position.catalog)
        });
        if let Some(listed) = listed.find(|it| Some(it.len) == item.file.len())
            && let Some(detail) =
                unchecked.difference(item.volume, item.file.entry, manifest.digest_of(listed))
        {
            let found = Discrepancy::new(
                DiscrepancyKind::AlteredFile,
                item.directory.path_of(item.file.name),
                detail,
            );
            judge.report.discrepancy(item.place, Some(item.file.name), found);
        }
    }
    compare_others(judge, concluded, manifest, files, is_whole, &mut unchecked);

    for algorithm in &unchecked.not_computed {
        let message = format!(
            "it has {} checksums, which are not the ones that were worked out",
            algorithm.name()
        );
        builder.error(
            Error::at(ErrorKind::Options, path, message).because(ErrorReason::OtherChecksum),
        );
    }
    if unchecked.without_checksum > 0 {
        let detail = format!(
            "it has no checksum for {} files, so only their sizes were matched",
            unchecked.without_checksum
        );
        builder.warn(WarningKind::LeftOut, path.into(), detail);
    }
    builder
        .leave_out((!is_whole || unchecked.without_checksum > 0).then_some(NotCovered::OtherFiles));
}

fn compare_others(
    judge: &Judge<'_>,
    concluded: &Concluded<'_>,
    manifest: &Manifest,
    files: &ServerFiles<'_>,
    is_whole: bool,
    unchecked: &mut Unchecked,
) {
    let report = |kind, path: PathBuf, detail: String, listed_bytes, found_bytes| {
        let found = Discrepancy::new(kind, path, detail);
        judge.builder.discrepancy(Discrepancy { listed_bytes, found_bytes, ..found });
    };
    let mut was_seen = vec![false; manifest.others.len()];
    for (path, ServerFile { volume, facts }) in files.all().filter(|it| !is_set_up_later(it.0)) {
        let shown = || path_under(&volume.path, &facts.path);
        let Some(index) = manifest.find_other(path) else {
            let detail = "backup_manifest does not list it".into();
            report(DiscrepancyKind::UnlistedFile, shown(), detail, None, facts.len);
            continue;
        };
        was_seen[index] = true;
        let (listed, Some(len)) = (&manifest.others[index], facts.len) else { continue };
        if len != listed.len {
            let detail = format!("it has {len} bytes, but backup_manifest lists {}", listed.len);
            report(DiscrepancyKind::WrongSize, shown(), detail, Some(listed.len), facts.len);
        } else if let Some(detail) = unchecked.difference(volume, facts.entry, listed.digest) {
            report(DiscrepancyKind::AlteredFile, shown(), detail, None, None);
        }
    }
    if !is_whole || !files.is_complete {
        return;
    }
    let unseen = manifest.others.iter().zip(was_seen).filter(|(_, was_seen)| !was_seen);
    for (listed, _) in unseen.filter(|(listed, _)| !is_set_up_later(&listed.path)) {
        let parent = Position::DATA_DIRECTORY.follow(&listed.path).parent;
        // These have had a finding of their own, or were not asked for.
        let is_told = *listed.path == *b"backup_label"
            || str::from_utf8(&listed.path).is_ok_and(|path| files.is_behind_link(path))
            || !concluded.has_tablespace_of(parent.place)
            || concluded.inventory.is_unseen(parent.place)
            || judge.metadata.is_of_other_version(parent.catalog)
            || parent.level == Level::Relations && !judge.filter.takes_place(parent.place);
        if !is_told {
            let path = judge.path.join(OsStr::from_bytes(&listed.path));
            let detail = format!("it is lost: backup_manifest lists it, with {} bytes", listed.len);
            report(DiscrepancyKind::LostFile, path, detail, Some(listed.len), None);
        }
    }
}
