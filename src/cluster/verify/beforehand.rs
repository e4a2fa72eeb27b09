//! What can be read about a target before its files are scanned, and must still hold afterwards.
//!
//! For a directory that is all its metadata. For archives it is at most a manifest beside them.

use std::path::{Path, PathBuf};

use super::verifier::Verifier;
use crate::cluster::data_dir;
use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::facts::{Facts, MetadataFiles};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::paths::{Level, Metadata};
use crate::cluster::judge::completeness::TablespaceLink;
use crate::cluster::judge::metadata::ClusterMetadata;
use crate::cluster::layout::detect::or_here;
use crate::cluster::layout::parts::Parts;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::target::ClusterState;
use crate::cluster::scan::metadata;

const BACKUP_FILES: [Metadata; 4] =
    [Metadata::Label, Metadata::OldLabel, Metadata::TablespaceMap, Metadata::Manifest];

pub(super) struct Beforehand {
    pub control: Option<ControlFile>,
    pub is_running: bool,
    pub in_data_dir: MetadataFiles,
    pub beside: MetadataFiles,
}

impl Beforehand {
    pub fn read(verifier: &Verifier<'_>, parts: &Parts) -> Result<Self, Error> {
        let (options, reader) = (verifier.options, &verifier.reader);
        let beside = parts.manifest_directory.as_ref().map(|part| {
            metadata::read_in_directory(
                reader,
                &*part.storage,
                &part.path,
                &[Metadata::Manifest],
                options.deep,
            )
        });
        let mut known = Self {
            control: None,
            is_running: options.assume_running && parts.directory.is_some(),
            in_data_dir: MetadataFiles::default(),
            beside: beside.unwrap_or_default(),
        };
        let Some((part, data_dir)) = parts.data_dir() else { return Ok(known) };
        known.control = match ControlFile::read_from(&*part.storage, data_dir) {
            Ok(control) => Some(accept_control(verifier, &control, data_dir).map(|()| control)?),
            Err(error) => {
                report_bad_control(verifier, &error);
                // Whoever gives the page size wants to know about the pages all the same.
                if options.page_size.is_none() || error.is_foreign() {
                    return Err(error);
                }
                verifier.builder.error(error);
                None
            }
        };
        let local = part.storage.local_path(data_dir);
        known.is_running |=
            local.is_some_and(|dir| data_dir::is_running(&dir, known.control.as_ref()));
        if !known.is_running {
            known.in_data_dir = metadata::read_in_directory(
                reader,
                &*part.storage,
                data_dir,
                &BACKUP_FILES,
                options.deep,
            );
        }
        Ok(known)
    }

    /// Fails if the files were judged on a premise that has stopped being true.
    pub fn ensure_unchanged(&self, parts: &Parts, state: ClusterState) -> Result<(), Error> {
        let Some((part, data_dir)) = parts.data_dir() else { return Ok(()) };
        let now = || ControlFile::read_from(&*part.storage, data_dir);
        match state {
            ClusterState::Stopped | ClusterState::Crashed if now().ok() != self.control => {
                let message = "pg_control changed during the check, so a server is at work and \
                               findings may be false; check again, as a running cluster";
                Err(Error::at(ErrorKind::InUse, data_dir, message))
            }
            // A running server's files may vanish one by one, but not with the whole cluster.
            ClusterState::Running if self.control.is_some() => now().map(drop),
            _ => Ok(()),
        }
    }
}

/// Fails if the cluster cannot be checked with the options. Without checksums, a full check reports
/// that and goes on with everything else.
pub(super) fn accept_control(
    verifier: &Verifier<'_>,
    control: &ControlFile,
    path: &Path,
) -> Result<(), Error> {
    match verifier.options.suit(control).map_err(|error| error.with_path(path)) {
        Err(error) if error.kind() == ErrorKind::ChecksumsOff && verifier.options.deep => {
            verifier.builder.leave_out([NotCovered::Checksums]);
            verifier.builder.error(error);
            Ok(())
        }
        result => result,
    }
}

/// An error says that `pg_control` is of no use. To a full check, some of those prove damage.
pub(super) fn report_bad_control(verifier: &Verifier<'_>, error: &Error) {
    let is_proved = error.kind() == ErrorKind::BadControlFile
        || error.reason() == Some(ErrorReason::WrongCrc)
        || error.is_not_found();
    if let Some(path) = error.path().filter(|_| is_proved && verifier.options.deep) {
        verifier.builder.discrepancy(Discrepancy::new(
            DiscrepancyKind::BadControl,
            path.into(),
            error.message(),
        ));
    }
}

/// The tablespaces in the `tablespace_map` of a backup in plain format.
pub(super) fn tablespace_links(
    parts: &Parts,
    metadata: &ClusterMetadata<'_>,
) -> Vec<TablespaceLink> {
    let (part, directory) = match &parts.directory {
        Some((part, it)) if it.position.level == Level::DataDirectory => {
            (part, part.path.join("pg_tblspc"))
        }
        Some((part, it)) if it.position.level == Level::Tablespaces => (part, part.path.clone()),
        _ => return Vec::new(),
    };
    let storage = &*part.storage;
    let is_separate = |oid| parts.tablespaces.iter().any(|(_, separate)| *separate == oid);
    let mapped = metadata.mapped_tablespaces.iter().filter(|(oid, _)| !is_separate(*oid));
    let version = metadata.control.map(ControlFile::tablespace_directory).unwrap_or_default();
    let describe = |(oid, original): &(u32, PathBuf)| {
        let path = directory.join(oid.to_string());
        let (linked, real_original) = (storage.local_path(&path), storage.local_path(original));
        let copy = storage.local_path(&directory.join(format!("../../{oid}")));
        TablespaceLink {
            oid: *oid,
            path,
            original: original.clone(),
            leads_to_original: linked.is_some() && linked == real_original,
            original_exists: real_original
                .is_some_and(|it| storage.is_directory(&it.join(&version))),
            unlinked_copy: copy
                .filter(|copy| storage.is_directory(copy) && linked.as_ref() != Some(copy)),
        }
    };
    mapped.map(describe).collect()
}

/// Files are opened ahead of their reading, and one that is open outlives its directory.
pub(crate) fn ensure_directories_remain(
    verifier: &Verifier<'_>,
    parts: &Parts,
    volumes: &[Facts],
    is_running: bool,
) {
    let Some((part, _)) = &parts.directory else { return };
    let listings = volumes.iter().filter(|volume| volume.path == part.path).map(|it| &it.listing);
    for directory in listings.flat_map(|listing| &listing.directories) {
        let path = or_here(&directory.path);
        match part.storage.examine(path) {
            Ok(_) => {}
            Err(_) if is_running => verifier.builder.lock().changed_files += 1,
            Err(cause) => verifier.builder.error(Error::io("examine", path, cause)),
        }
    }
}
