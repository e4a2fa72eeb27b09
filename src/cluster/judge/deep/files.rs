//! Matches every file of a backup with its manifest. The names and sizes of relation files have been
//! matched already.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::facts::Facts;
use crate::cluster::format::digest::{Digest, ManifestChecksum};
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::names;
use crate::cluster::format::paths::{self, Level, Metadata, Position};
use crate::cluster::judge::case::Case;
use crate::cluster::judge::conclusion::Concluded;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;
use crate::cluster::storage::entry::path_under;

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
        let found = volume.gathered.digest_of(entry, algorithm);
        self.not_computed.extend((found.is_none() && !volume.had_error).then_some(algorithm));
        (found? != listed?).then(|| {
            format!("it was altered: its {} is not the one in backup_manifest", algorithm.name())
        })
    }
}

/// True if the content of every file has been compared.
pub(super) fn compare(
    case: &Case<'_>,
    concluded: &Concluded<'_>,
    others: &[&Facts],
    is_whole: bool,
) -> bool {
    let builder = case.builder;
    for volume in others {
        if let Some(error) =
            volume.listing.failure.as_ref().filter(|it| it.kind() == ErrorKind::BadBackup)
        {
            builder.discrepancy(Discrepancy::new(
                DiscrepancyKind::BadArchive,
                volume.path.clone(),
                error.message(),
            ));
        }
    }
    let Some((path, manifest)) = case.metadata.manifest else {
        if case.metadata.state == ClusterState::Backup {
            let detail = "there is no usable backup_manifest, so the files' sizes and checksums were left out";
            builder.warn(WarningKind::LeftOut, case.path.into(), detail.into());
        }
        return false;
    };
    let mut unchecked = Unchecked::default();
    for item in concluded.inventory.items() {
        let listed = manifest.find(item.place, item.file.name).iter();
        let mut listed = listed.filter(|it| {
            !case.metadata.is_of_other_version(manifest.directory_of(it).position.catalog)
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
            builder.discrepancy(Discrepancy {
                names: case.names_of(item.place, item.file.name),
                ..found
            });
        }
    }
    compare_others(case, concluded, manifest, others, is_whole, &mut unchecked);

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
    is_whole && unchecked.without_checksum == 0
}

fn compare_others(
    case: &Case<'_>,
    concluded: &Concluded<'_>,
    manifest: &Manifest,
    volumes: &[&Facts],
    is_whole: bool,
    unchecked: &mut Unchecked,
) {
    let report = |kind, path: PathBuf, detail: String, listed_bytes, found_bytes| {
        case.builder.discrepancy(Discrepancy {
            listed_bytes,
            found_bytes,
            ..Discrepancy::new(kind, path, detail)
        });
    };
    let root = volumes.iter().find_map(|volume| volume.listing.control_root.as_deref());
    let mut was_seen = vec![false; manifest.others.len()];
    for volume in volumes.iter().filter(|volume| !volume.is_wal_archive()) {
        for file in &volume.gathered.others {
            let Some(path) = path_in_cluster(volume, root, &file.path, manifest)
                .filter(|it| !is_set_up_later(it))
            else {
                continue;
            };
            let shown = || path_under(&volume.path, &file.path);
            let Some(index) = manifest.find_other(&path) else {
                report(
                    DiscrepancyKind::UnlistedFile,
                    shown(),
                    "backup_manifest does not list it".into(),
                    None,
                    file.len,
                );
                continue;
            };
            was_seen[index] = true;
            let (listed, Some(len)) = (&manifest.others[index], file.len) else { continue };
            if len != listed.len {
                let detail =
                    format!("it has {len} bytes, but backup_manifest lists {}", listed.len);
                report(DiscrepancyKind::WrongSize, shown(), detail, Some(listed.len), file.len);
            } else if let Some(detail) = unchecked.difference(volume, file.entry, listed.digest) {
                report(DiscrepancyKind::AlteredFile, shown(), detail, None, None);
            }
        }
    }
    if !is_whole
        || volumes
            .iter()
            .any(|volume| !volume.listing.is_whole || volume.listing.has_unlisted_directory)
    {
        return;
    }
    for (listed, _) in manifest
        .others
        .iter()
        .zip(was_seen)
        .filter(|(it, seen)| !seen && !is_set_up_later(&it.path))
    {
        // These have had a finding of their own, or were not asked for.
        let place = Position::DATA_DIRECTORY.follow(&listed.path).parent.place;
        let is_told = *listed.path == *b"backup_label" || !concluded.has_tablespace_of(place);
        if !is_told {
            let detail = format!("it is lost: backup_manifest lists it, with {} bytes", listed.len);
            report(
                DiscrepancyKind::LostFile,
                case.path.join(OsStr::from_bytes(&listed.path)),
                detail,
                Some(listed.len),
                None,
            );
        }
    }
}

/// `None` for a file that lies beside the cluster, whose prefix is `root`.
fn path_in_cluster(
    volume: &Facts,
    root: Option<&[u8]>,
    path: &[u8],
    manifest: &Manifest,
) -> Option<Vec<u8>> {
    let above = volume.listing.roots.iter().filter(|(prefix, _)| path.starts_with(prefix));
    let (prefix, position) = above.max_by_key(|(prefix, _)| prefix.len())?;
    let rest = &path[prefix.len()..];
    if position.level == Level::DataDirectory {
        return root.is_none_or(|root| root == prefix).then(|| rest.into());
    }
    // Only the manifest can tell the tablespace of an archive that was renamed.
    let listed = || {
        let mut paths = manifest
            .others
            .iter()
            .filter_map(|it| it.path.strip_suffix(rest)?.strip_prefix(b"pg_tblspc/"));
        paths.find_map(|oid| names::oid(oid.strip_suffix(b"/")?))
    };
    let tablespace = position.place.tablespace.or_else(listed).unwrap_or(0);
    Some([format!("pg_tblspc/{tablespace}/").as_bytes(), rest].concat())
}
