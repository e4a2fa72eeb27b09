//! Judges a target once all its volumes have been read.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::completeness::{self, TablespaceLink};
use super::inventory::{Inventory, Item};
use super::target::{Judge, Scope};
use super::{manifest, segments};
use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::facts::{Facts, FailureSink, Fault, FileFacts};
use crate::cluster::format::byte_order;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::incremental::Flaw;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::paths::{Level, Place};
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::target::{ClusterState, Target, TargetKind};
use crate::cluster::report::warning::WarningKind;

/// The filenodes and databases of a filter that some file has had.
#[derive(Default)]
pub(crate) struct Matched {
    pub filenodes: BTreeSet<u32>,
    pub databases: BTreeSet<u32>,
}

/// What a full check goes on from.
pub(crate) struct Concluded<'a> {
    pub(super) inventory: Inventory<'a>,
    /// The tablespaces that were not asked for.
    pub(super) left_out: Vec<u32>,
}

impl Concluded<'_> {
    /// Whether the place is in the data directory, or in a tablespace that has been read.
    pub(super) fn has_tablespace_of(&self, place: Place) -> bool {
        place.is_built_in()
            || place.tablespace.is_none_or(|it| self.inventory.tablespaces.contains(&it))
    }

    /// Whether anything but the catalogs tells of the place's tablespace. If that has not been read,
    /// there has then been a finding about it.
    pub(super) fn knows_of_tablespace(&self, judge: &Judge<'_>, place: Place) -> bool {
        let (inventory, metadata) = (&self.inventory, &judge.metadata);
        let links = inventory
            .volumes
            .iter()
            .flat_map(|it| it.listing.tablespaces.values())
            .map(|it| it.oid);
        let mapped = metadata.mapped_tablespaces.iter().map(|it| it.0);
        links.chain(mapped).any(|oid| place.tablespace == Some(oid))
    }
}

impl<'a> Judge<'a> {
    pub(crate) fn add_target(&self, path: &Path, kind: TargetKind) {
        let metadata = &self.metadata;
        self.builder.lock().targets.push(Target {
            path: path.to_owned(),
            kind,
            state: metadata.state,
            is_standby: metadata.control.is_some_and(ControlFile::is_in_recovery),
            major_version: metadata.control.map(ControlFile::major_version),
            page_size: metadata.sizes.page_size,
            segment_pages: metadata.sizes.segment_pages,
            wal_range: metadata.start_lsn.zip(metadata.end_lsn).map(|(start, end)| start..=end),
            system_identifier: metadata.control.map(ControlFile::system_identifier),
            manifest: metadata.manifest.map(|(path, _)| path.to_owned()),
        });
    }

    /// `None` if it has not come to its end.
    pub(crate) fn conclude<'s>(
        &self,
        volumes: &'s [Facts],
        links: &[TablespaceLink],
        matched: &mut Matched,
    ) -> Option<Concluded<'s>> {
        let inventory = Inventory::new(volumes, &self.metadata);
        if matches!(self.scope, Scope::Archives { .. }) && self.is_all_foreign(&inventory) {
            self.builder.error(byte_order::error("it holds pages").with_path(self.path));
            return None;
        }
        inventory.items().filter(|item| !item.volume.was_judged).for_each(|it| self.judge_held(it));
        for Item { place, file, .. } in inventory.items().take_while(|_| !self.filter.is_all()) {
            matched
                .filenodes
                .extend(self.filter.filenodes.iter().find(|&&it| it == file.name.filenode));
            matched.databases.extend(place.database);
        }
        self.count(&inventory);
        self.explain_excused_pages();
        completeness::list_skipped(self, &inventory);
        // What has not been read yet is not lost.
        if self.builder.meter.is_stopped() {
            self.note_coverage(false);
            return None;
        }

        let mut left_out = Vec::new();
        match self.scope {
            Scope::Archives { are_all, has_neighbours, ref beside, is_base_alone } => {
                completeness::check_archives(self, &inventory, are_all, has_neighbours);
                left_out = completeness::check_archived_tablespaces(
                    self,
                    &inventory,
                    beside,
                    is_base_alone,
                );
            }
            Scope::Directory(_) | Scope::Files => {
                completeness::check_linked_tablespaces(self, &inventory, links);
                completeness::check_directory(self, &inventory);
            }
        }
        // An archive that lacks `pg_control` is a part of something, and has had its error.
        let is_fragment = matches!(self.scope, Scope::Archives { .. })
            && volumes.iter().any(|it| it.listing.has_data_directory)
            && !inventory.has_control();
        if !matches!(self.scope, Scope::Files) && !is_fragment {
            inventory.segmented_forks().for_each(|fork| self.judge_gaps(&inventory, &fork));
        }
        manifest::compare(self, &inventory, &left_out);
        self.check_selected_files(&inventory, &left_out);
        self.note_coverage(left_out.is_empty());
        Some(Concluded { inventory, left_out })
    }

    /// A table that was asked for must not pass because it has no file.
    fn check_selected_files(&self, inventory: &Inventory<'_>, left_out: &[u32]) {
        let is_running_standby = |it: &ControlFile| self.is_running() && it.is_in_recovery();
        let control = self.metadata.supported_control().filter(|it| !is_running_standby(it));
        // A full check finds these files as it finds all that are lost.
        if self.builder.is_deep && self.is_whole() && control.is_some() {
            return;
        }
        for (place, filenode, name) in self.filter.relations.iter().flat_map(|it| &it.required) {
            let mut files =
                inventory.directory(*place).fork(RelationName::of(*filenode, Fork::Main));
            let is_left_out = place.tablespace.is_some_and(|oid| left_out.contains(&oid));
            if files.next().is_none()
                && !is_left_out
                && manifest::must_hold(self, inventory, *place)
            {
                let message = format!("{name} cannot be checked: its file {filenode} is missing");
                self.builder.error(Error::at(ErrorKind::Layout, self.path, message));
            }
        }
    }

    /// With pages of another size too, not even the lengths mean anything.
    fn is_all_foreign(&self, inventory: &Inventory<'_>) -> bool {
        let is_foreign = |fault| match fault {
            Fault::Page(page) => page.looks_foreign,
            Fault::Incremental(flaw) => flaw == Flaw::OtherByteOrder,
        };
        self.metadata.control.is_none()
            && !inventory.volumes.iter().any(|volume| volume.saw_valid_page)
            && inventory.items().any(|item| item.volume.faults_of(item.file).any(is_foreign))
    }

    /// Does for a file in an archive what was done at once for one in a directory.
    fn judge_held(&self, Item { volume, directory, file, .. }: Item<'_>) {
        if self.outgrows_segment(file) {
            let flaw = Flaw::LongSegment(file.segment_pages_needed);
            self.fault(directory, file.name, Fault::Incremental(flaw));
        } else {
            let mut only_counted = file.failing_pages;
            for fault in volume.faults_of(file) {
                only_counted -= u32::from(matches!(fault, Fault::Page(_)));
                self.fault(directory, file.name, fault);
            }
            // So many pages are not torn by a backup.
            if self.metadata.has_checksums() {
                self.builder.lock().damaged_pages += u64::from(only_counted);
            }
        }
        self.file(directory, file);
    }

    /// An incremental file's pages then count for nothing, as if that had been known in time.
    fn outgrows_segment(&self, file: &FileFacts) -> bool {
        self.metadata.knows_segment_size
            && file.segment_pages_needed > self.metadata.sizes.segment_pages
    }

    fn count(&self, inventory: &Inventory<'_>) {
        let (mut report, mut pages) = (self.builder.lock(), 0);
        for Item { file, .. } in inventory.items() {
            report.files += u64::from(file.len().is_some());
            if !self.outgrows_segment(file) {
                pages += u64::from(file.pages);
                report.new_pages += u64::from(file.new_pages);
            }
        }
        pages -= self.counts.foreign_pages.load(Relaxed);
        report.pages += pages;
        report.bytes += pages * self.metadata.sizes.page_bytes();
    }

    /// Pages that fail and are not called damaged must not pass in silence.
    fn explain_excused_pages(&self) {
        if self.counts.foreign_pages.load(Relaxed) + self.counts.foreign_files.load(Relaxed) > 0 {
            self.builder.error(byte_order::error("it holds pages").with_path(self.path));
        }
        if self.counts.replay_pages.load(Relaxed) > 0
            && self.metadata.end_lsn.is_none()
            && self.metadata.state == ClusterState::Backup
        {
            let message = "failing pages claim to have changed after the backup began, and no \
                           backup_manifest says when it ended";
            let error = Error::at(ErrorKind::BadBackup, self.path, message);
            self.builder.error(error.because(ErrorReason::UnknownEnd));
        }
    }

    fn judge_gaps(&self, inventory: &Inventory<'_>, fork: &[Item<'_>]) {
        if inventory.is_unseen(fork[0].place) {
            return;
        }
        let (files, sizes) = (Vec::from_iter(fork.iter().map(Item::segment)), self.metadata.sizes);
        let (named, unnamed) = segments::gaps(&files, sizes);
        if !self.is_running() && !self.metadata.awaits_replay() {
            self.builder.lock().damaged_files += unnamed;
        }
        named.into_iter().for_each(|suspect| self.suspect(suspect));
    }

    /// Whether the target is a data directory, and not only a part of one.
    pub(crate) fn is_whole(&self) -> bool {
        match self.scope {
            Scope::Directory(top) => top.level == Level::DataDirectory,
            Scope::Files => false,
            Scope::Archives { .. } => self.metadata.control.is_some(),
        }
    }

    /// The `pg_control` of a whole cluster whose WAL and catalogs can be read. Otherwise it says
    /// why they are left out.
    pub(crate) fn control_for_full_check(&self, is_required: bool) -> Option<&'a ControlFile> {
        let control = self.metadata.supported_control();
        if let Some(control) = control.filter(|_| self.is_whole()) {
            return Some(control);
        }
        self.builder.leave_out([NotCovered::LostFiles, NotCovered::LostWrites, NotCovered::Wal]);
        let detail = match self.metadata.control.filter(|_| control.is_none()) {
            Some(other) => format!(
                "the WAL and the catalogs can be checked for PostgreSQL 13 to 18, and this is {}",
                other.major_version()
            ),
            None if is_required => "the WAL and the catalogs were left out, as they need a whole \
                                    cluster with its pg_control"
                .into(),
            None => return None,
        };
        match is_required && control.is_none() && self.metadata.control.is_some() {
            true => self.builder.error(Error::at(ErrorKind::Unsupported, self.path, detail)),
            false => self.builder.warn(WarningKind::LeftOut, self.path.into(), detail),
        }
        None
    }

    fn note_coverage(&self, was_all_read: bool) {
        let not_covered = &mut self.builder.lock().not_covered;
        not_covered.extend(
            (!self.is_whole() || !was_all_read || !self.filter.is_all())
                .then_some(NotCovered::OtherRelations),
        );
        let misses_lost_files = self.metadata.manifest.is_none() && !self.builder.is_deep
            || matches!(self.scope, Scope::Files)
            || self.builder.meter.is_stopped();
        not_covered.extend(misses_lost_files.then_some(NotCovered::LostFiles));
    }
}
