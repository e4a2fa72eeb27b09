//! What a target is, by its own metadata files: which of them count, and what follows from them.

use std::path::{Path, PathBuf};

use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{MetadataFile, MetadataFiles};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::digest::Digest;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::format::label::{Label, show_lsn};
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::Place;
use crate::cluster::format::sizes::Sizes;
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::target::ClusterState;

pub(crate) struct ClusterMetadata<'a> {
    pub control: Option<&'a ControlFile>,
    pub sizes: Sizes,
    pub knows_segment_size: bool,
    pub state: ClusterState,
    pub label: Option<&'a Label>,
    /// The label of a backup that a server has since started on.
    pub old_label: Option<&'a Label>,
    /// The WAL that a backup needs.
    pub start_lsn: Option<u64>,
    pub end_lsn: Option<u64>,
    pub manifest: Option<(&'a Path, &'a Manifest)>,
    /// The tablespaces in a backup's `tablespace_map`.
    pub mapped_tablespaces: &'a [(u32, PathBuf)],
}

impl<'a> ClusterMetadata<'a> {
    /// For a cluster that is no backup. The guess serves where there is no `pg_control`.
    pub(crate) fn new(
        control: Option<&'a ControlFile>,
        guess: SizeGuess,
        is_running: bool,
    ) -> Self {
        Self {
            control,
            sizes: control.map_or(guess.sizes(), ControlFile::sizes),
            knows_segment_size: control.is_some() || guess.segment_is_known,
            state: match control.map(ControlFile::is_shut_down) {
                _ if is_running => ClusterState::Running,
                Some(true) => ClusterState::Stopped,
                Some(false) => ClusterState::Crashed,
                None => ClusterState::Unknown,
            },
            label: None,
            old_label: None,
            start_lsn: None,
            end_lsn: None,
            manifest: None,
            mapped_tablespaces: &[],
        }
    }

    /// Takes in what the files of a backup say, if it is one, and reports those that are amiss.
    pub(crate) fn with_files(
        mut self,
        files: &[&'a MetadataFiles],
        end_lsn: Option<u64>,
        builder: &ReportBuilder<'_>,
    ) -> Self {
        let label = files.iter().find_map(|it| it.label.as_ref());
        let old_label = files.iter().find_map(|it| it.old_label.as_ref());
        let usable = |error: &Error| builder.error(error.clone());
        self.label = label.and_then(|label| label.content.as_ref().map_err(usable).ok());
        self.old_label = old_label.and_then(|label| label.content.as_ref().ok());
        self.start_lsn = self.label.map(|label| label.start);
        if let Some(label) = label.filter(|_| builder.is_deep) {
            report_flaw(label, builder);
        }
        // pg_rewind leaves a label too, and the cluster then recovers as a standby does.
        if self.label.is_some_and(|label| label.is_from_rewind) {
            self.state = ClusterState::Crashed;
            return self;
        }

        let mut of_others = Vec::new();
        for MetadataFile { path, content } in files.iter().flat_map(|it| &it.manifests) {
            match content {
                // A server has run on it since.
                Err(_)
                    if label.is_none()
                        && old_label.is_some()
                        && self.state == ClusterState::Stopped => {}
                // That it cannot be read does not prove it damaged.
                Err(error) if builder.is_deep && error.kind() != ErrorKind::BadBackup => {
                    builder.error(error.clone())
                }
                Err(error) => bad_manifest(path, error.message(), builder),
                Ok(manifest) if self.has_outlived(manifest, label.is_some(), old_label) => {}
                Ok(manifest) => match self.difference_from(manifest) {
                    Some(difference) => of_others.push((path, difference)),
                    None => self.manifest = self.manifest.or(Some((path, manifest))),
                },
            }
        }
        for (path, difference) in of_others.iter().filter(|_| self.manifest.is_none()) {
            bad_manifest(path, &format!("it is another backup's, {difference}"), builder);
        }
        if label.is_none() && self.manifest.is_none() {
            return self;
        }

        self.state = ClusterState::Backup;
        let range = self.manifest.and_then(|(_, manifest)| manifest.wal_range.as_ref());
        self.end_lsn = range.map(|range| *range.end()).or(end_lsn);
        if label.is_none() {
            self.start_lsn = range.map(|range| *range.start());
        }
        if let Some((start, end)) = self.start_lsn.zip(self.end_lsn).filter(|it| it.1 < it.0) {
            let (start, end) = (show_lsn(start), show_lsn(end));
            let message = format!("the backup began at {start}, so it cannot have ended at {end}");
            let path = label.map_or(Path::new(""), |label| &label.path);
            builder.error(Error::at(ErrorKind::Options, path, message));
            self.end_lsn = None;
        }
        if let Some(map) = files.iter().find_map(|it| it.tablespace_map.as_ref()) {
            self.mapped_tablespaces = map.content.as_deref().map_err(usable).unwrap_or_default();
        }
        // A tablespace's archive by itself has neither label nor `pg_control`.
        if let (None, Some((path, _)), Some(_)) = (label, self.manifest, self.control) {
            let detail = "it is missing, though backup_manifest is there: a server would start on \
                          this backup without replaying all its WAL";
            let path = path.with_file_name("backup_label");
            builder.bad_backup(Discrepancy::new(DiscrepancyKind::LostLabel, path, detail));
        }
        self
    }

    /// Whether this is the manifest of a backup that the cluster was once restored from. Nothing
    /// removes that file, and it says nothing about the cluster now.
    fn has_outlived(
        &self,
        manifest: &Manifest,
        has_label: bool,
        old_label: Option<&MetadataFile<Label>>,
    ) -> bool {
        let Some(range) = &manifest.wal_range else { return !has_label && old_label.is_some() };
        match (self.label, self.old_label) {
            (Some(label), Some(old)) if label.start == *range.start() => {
                return old.start == label.start && describes_old_label(manifest, label, old);
            }
            (_, Some(old)) if old.start >= *range.start() => return true,
            _ => {}
        }
        let has_gone_on = |control: &ControlFile| {
            (control.is_shut_down() || old_label.is_some()) && control.checkpoint() > *range.end()
        };
        !has_label && self.control.is_some_and(has_gone_on)
    }

    fn difference_from(&self, manifest: &Manifest) -> Option<String> {
        let clusters =
            manifest.system_identifier.zip(self.control.map(|it| it.system_identifier()));
        let starts = manifest.wal_range.as_ref().map(|range| *range.start()).zip(self.start_lsn);
        if let Some((theirs, ours)) = clusters.filter(|(theirs, ours)| theirs != ours) {
            return Some(format!("of the cluster {theirs} and not {ours}"));
        }
        let (theirs, ours) = starts.filter(|(theirs, ours)| theirs != ours)?;
        Some(format!("which began at {} and not at {}", show_lsn(theirs), show_lsn(ours)))
    }

    /// Whether a server would replay WAL before it opens the files.
    pub(super) fn awaits_replay(&self) -> bool {
        match self.state {
            ClusterState::Backup | ClusterState::Crashed => true,
            ClusterState::Stopped => self.control.is_some_and(ControlFile::is_in_recovery),
            _ => false,
        }
    }

    /// Whether the manifest lists a file that is not a relation's. If such a file is lost, the
    /// comparison with the manifest reports it.
    pub(super) fn lists_file(&self, path: &[u8]) -> bool {
        self.manifest.is_some_and(|(_, manifest)| manifest.find_other(path).is_some())
    }

    /// The same for a relation's file.
    pub(super) fn lists_relation(&self, place: Place, name: RelationName) -> bool {
        self.manifest.is_some_and(|(_, manifest)| !manifest.find(place, name).is_empty())
    }

    pub(super) fn has_checksums(&self) -> bool {
        self.control.is_none_or(ControlFile::checksums_enabled)
    }

    /// `pg_control`, if the WAL and the catalogs of its version are known.
    pub(crate) fn supported_control(&self) -> Option<&'a ControlFile> {
        self.control.filter(|control| (13..=18).contains(&control.major_version()))
    }

    /// Whether something lies in a tablespace's directory for another version of PostgreSQL.
    pub(super) fn is_of_other_version(&self, catalog: Option<u32>) -> bool {
        self.control.zip(catalog).is_some_and(|(ours, theirs)| ours.catalog_version() != theirs)
    }
}

fn report_flaw(label: &MetadataFile<Label>, builder: &ReportBuilder<'_>) {
    let flaw = match &label.content {
        Ok(label) => label.flaw,
        Err(error) => (error.kind() == ErrorKind::BadBackup).then(|| error.message()),
    };
    if let Some(flaw) = flaw {
        let detail = format!("{flaw}, so the server would refuse to start");
        builder.discrepancy(Discrepancy::new(
            DiscrepancyKind::BadServerFile,
            label.path.clone(),
            detail,
        ));
    }
}

/// Whether a manifest was written with the old label, if both labels have its start. That happens
/// when a new standby is backed up before its first restartpoint.
fn describes_old_label(manifest: &Manifest, label: &Label, old_label: &Label) -> bool {
    let listed = |name: &[u8]| manifest.find_other(name).map(|index| &manifest.others[index]);
    let describes = |label: &Label| {
        listed(b"backup_label").is_some_and(|file| {
            let is_comparable = |digest: &Digest| digest.algorithm == label.digest.algorithm;
            file.len == label.len
                && file.digest.filter(is_comparable).is_none_or(|it| it == label.digest)
        })
    };
    describes(old_label) && (!describes(label) || listed(b"backup_label.old").is_none())
}

fn bad_manifest(path: &Path, cause: &str, builder: &ReportBuilder<'_>) {
    let detail = format!("{cause}; so lost files cannot be told");
    builder.bad_backup(Discrepancy::new(DiscrepancyKind::BadManifest, path.to_owned(), detail));
}
