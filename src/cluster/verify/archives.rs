//! What is particular to archives: their metadata is known only after they have been read.
//!
//! `pg_control` and the manifest come last, or in another archive. So all archives are read first,
//! with sizes that are guessed from their pages, and only then sorted into backups.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::beforehand::{accept_control, report_bad_control};
use super::verifier::Verifier;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Facts, MetadataFiles};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::format::label::Label;
use crate::cluster::format::names;
use crate::cluster::judge::target::Scope;
use crate::cluster::layout::parts::Parts;

fn stem(path: &Path) -> &[u8] {
    names::archive_stem(path.as_os_str().as_bytes())
}

/// Archives are the parts of one backup, unless several have a `pg_control`. Then each with a data
/// directory stands alone, and those of tablespaces go with the first.
pub(super) fn sort_into_backups(mut volumes: Vec<Facts>) -> Vec<Vec<Facts>> {
    volumes.sort_by_cached_key(|volume| {
        let (stem, lacks_control) = (stem(&volume.path), volume.listing.metadata.control.is_none());
        (lacks_control, stem != b"base", names::archive_tablespace(stem), volume.path.clone())
    });
    if volumes.iter().filter(|volume| volume.listing.metadata.control.is_some()).count() < 2 {
        return vec![volumes];
    }
    let (bases, others): (Vec<_>, _) =
        volumes.into_iter().partition(|it| it.listing.has_data_directory);
    let mut backups: Vec<_> = bases.into_iter().map(|base| vec![base]).collect();
    backups[0].extend(others);
    backups
}

pub(super) fn control_of(backup: &[Facts]) -> Option<(&Facts, &Result<ControlFile, Error>)> {
    backup.iter().find_map(|it| Some((it, &it.listing.metadata.control.as_ref()?.content)))
}

pub(super) fn label_of(backup: &[Facts]) -> Option<&Label> {
    backup.iter().find_map(|it| it.listing.metadata.label.as_ref()?.content.as_ref().ok())
}

/// Which of the backups a manifest beside them belongs to. It is the first, if none has its start.
pub(super) fn owner_of_manifest(backups: &[Vec<Facts>], beside: &MetadataFiles) -> usize {
    let is_owner = |backup: &Vec<Facts>| {
        let ranges =
            beside.manifests.iter().filter_map(|it| it.content.as_ref().ok()?.wal_range.clone());
        ranges
            .map(|range| *range.start())
            .any(|start| label_of(backup).is_some_and(|it| it.start == start))
    };
    backups.iter().position(is_owner).unwrap_or(0)
}

/// What `pg_control` says, or else what the pages of all parts suggest.
pub(super) fn best_guess(backup: &[Facts]) -> SizeGuess {
    if let Some((_, Ok(control))) = control_of(backup) {
        return SizeGuess::known(control.sizes());
    }
    let rank =
        |it: &SizeGuess| (it.segment_is_known, it.segment_pages.is_some(), it.page_size.is_some());
    backup.iter().map(|volume| volume.guess).max_by_key(rank).unwrap_or_default()
}

/// The `pg_control` to judge by. An error means that all that was found rests on a false premise.
pub(super) fn accepted_control<'a>(
    verifier: &Verifier<'_>,
    backup: &'a [Facts],
) -> Result<Option<&'a ControlFile>, Error> {
    let control = match control_of(backup) {
        None => return Ok(None),
        Some((_, Err(error))) if error.is_foreign() => return Err(error.clone()),
        Some((_, Err(error))) => {
            report_bad_control(verifier, error);
            verifier.builder.error(error.clone());
            return Ok(None);
        }
        Some((volume, Ok(control))) => {
            accept_control(verifier, control, &volume.path).map(|()| control)?
        }
    };
    let Some(misled) = backup.iter().find(|it| !it.guess.agrees_with(control.sizes())) else {
        return Ok(Some(control));
    };
    let message = format!(
        "pg_control, which comes last, says segments of {} pages of {} bytes, and the first pages \
         suggested otherwise; check again, and give both sizes",
        control.segment_pages(),
        control.page_size().bytes()
    );
    Err(Error::at(ErrorKind::Options, &misled.path, message))
}

/// The names of the archives that lie beside a backup's and are not among them, up to their first dot.
pub(super) fn stems_beside<'a>(
    parts: &'a Parts,
    backup: &'a [Facts],
) -> impl Iterator<Item = &'a [u8]> {
    let all =
        parts.omitted.iter().chain(parts.tars.iter().map(|tar| &tar.path)).map(|path| stem(path));
    all.filter(|&name| backup.iter().all(|volume| stem(&volume.path) != name))
}

pub(super) fn scope(parts: &Parts, backup: &[Facts]) -> Scope {
    Scope::Archives {
        are_all: !parts.is_partial,
        has_neighbours: stems_beside(parts, backup).next().is_some(),
        beside: stems_beside(parts, backup).filter_map(names::archive_tablespace).collect(),
        is_base_alone: parts.is_partial && parts.tars.len() <= 1,
    }
}

/// What the report calls a backup.
pub(super) fn path_of<'a>(parts: &'a Parts, backup: &'a [Facts]) -> &'a Path {
    match backup {
        [alone] if parts.is_partial || parts.tars.len() > 1 => &alone.path,
        _ => &parts.path,
    }
}
