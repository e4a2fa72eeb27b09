//! The judge of one cluster or backup, and what it can decide about a page or a file by itself.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::metadata::ClusterMetadata;
use super::segments;
use super::suspect::{Observation, RelationFault, Subject, Suspect};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Directory, FailingPage, FailureSink, Fault, FileFacts};
use crate::cluster::filter::Filter;
use crate::cluster::format::incremental::Flaw;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::paths::{Place, Position};
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::damage::{Damage, DamageKind};
use crate::cluster::report::discrepancy::Discrepancy;
use crate::cluster::report::named::NamedReport;
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;
use crate::cluster::sys::lock;

/// No backup has this many torn pages. Any more are judged without further evidence.
const MAX_SUSPECTS: usize = 20_000;

/// How much of its cluster a target is meant to hold.
pub(crate) enum Scope {
    /// All that belongs in a directory.
    Directory(Position),
    /// Some relation files, whose neighbours may have been left behind on purpose.
    Files,
    Archives {
        /// Whether they are all that a directory holds, and so must make a whole backup.
        are_all: bool,
        /// Whether other archives lie beside them, and may hold what they lack.
        has_neighbours: bool,
        /// The tablespaces whose archives lie beside them, and are not among them.
        beside: Vec<u32>,
        /// Whether it is taken for granted that the mapped tablespaces have archives elsewhere.
        is_base_alone: bool,
    },
}

pub(crate) struct Judge<'a> {
    pub path: &'a Path,
    pub scope: Scope,
    pub metadata: ClusterMetadata<'a>,
    pub filter: &'a Filter,
    pub builder: &'a ReportBuilder<'a>,
    pub report: NamedReport<'a>,
    pub(super) counts: Counts,
    pub(super) suspects: Mutex<Vec<Suspect>>,
    /// There once a backup is known to have been taken without its WAL.
    pub(super) deferred: Mutex<Option<Vec<Deferred>>>,
}

/// A finding that follows from a backup's lack of WAL. It does not matter if an incremental backup
/// builds on that one, because a restore needs only the WAL of the last.
pub(super) enum Deferred {
    Error(Error),
    Discrepancy(Discrepancy),
    Replay(Damage),
}

impl Deferred {
    pub(super) fn report(self, report: NamedReport<'_>) {
        match self {
            Self::Error(error) => report.builder.error(error),
            Self::Discrepancy(discrepancy) => report.builder.discrepancy(discrepancy),
            Self::Replay(damage) => report.replay(damage),
        }
    }
}

/// What the conclusion must know of the findings so far.
#[derive(Default)]
pub(super) struct Counts {
    pub foreign_pages: AtomicU64,
    pub foreign_files: AtomicU64,
    pub replay_pages: AtomicU64,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(
        path: &'a Path,
        scope: Scope,
        metadata: ClusterMetadata<'a>,
        filter: &'a Filter,
        report: NamedReport<'a>,
    ) -> Self {
        let (builder, counts, suspects) = (report.builder, Counts::default(), Mutex::default());
        Self {
            path,
            scope,
            metadata,
            filter,
            builder,
            report,
            counts,
            suspects,
            deferred: Mutex::default(),
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.metadata.state == ClusterState::Running
    }

    /// Whether the WAL is going to be asked about what seems wrong.
    pub(super) fn asks_wal(&self) -> bool {
        self.builder.is_deep && self.metadata.awaits_replay()
    }

    fn page(&self, directory: &Directory, name: RelationName, page: FailingPage) {
        let FailingPage { block, stored, computed, lsn, .. } = page;
        let (kind, detail) = match page.has_sane_header {
            true if !self.metadata.has_checksums() => return,
            true => (
                DamageKind::ChecksumMismatch,
                format!("checksum is {computed}, but the page holds {stored}"),
            ),
            false => (DamageKind::BadHeader, "the page header is not valid".into()),
        };
        let damage = Damage {
            stored_checksum: Some(stored),
            computed_checksum: Some(computed),
            lsn: Some(lsn),
            ..segments::damage(directory, name, self.metadata.sizes, block, kind, detail)
        };
        if page.keeps_changing {
            return self.report.undecided(damage);
        }
        let ClusterMetadata { start_lsn, end_lsn, .. } = self.metadata;
        let redo = || self.metadata.supported_control().filter(|_| self.asks_wal());
        let start = start_lsn.or_else(|| Some(redo()?.checkpoint_copy().redo));
        let seems_torn = page.has_sane_header
            && start.is_some_and(|start| start <= lsn)
            && end_lsn.is_none_or(|end| lsn <= end);
        let fault = RelationFault { seems_torn, ..RelationFault::of_own_blocks(name, damage) };
        self.suspect(Suspect::of_relation(fault));
    }

    /// Reports it now, unless evidence that is still to come may explain it.
    pub(super) fn suspect(&self, suspect: Suspect) {
        if let Subject::Relation(fault) = &suspect.subject
            && matches!(fault.name.fork, Fork::FreeSpaceMap | Fork::VisibilityMap)
            && self.asks_wal()
        {
            // Their pages are not protected against torn writes, so the server expects this.
            let detail = format!("{}; the server resets that page of the map", fault.damage.detail);
            self.builder.lock().replayed += 1;
            return self.builder.warn(WarningKind::Hint, fault.damage.path.clone(), detail);
        }
        let waits = self.asks_wal()
            || !suspect.rows.is_empty()
            || self.is_running() && !suspect.observations.is_empty();
        if waits {
            let mut suspects = lock(&self.suspects);
            if suspects.len() < MAX_SUSPECTS {
                return suspects.push(suspect);
            }
        }
        if waits || self.metadata.state == ClusterState::Backup {
            self.leave_unsettled(suspect);
        } else {
            self.confirm(suspect);
        }
    }

    pub(crate) fn take_suspects(&self) -> Vec<Suspect> {
        std::mem::take(&mut *lock(&self.suspects))
    }

    /// No suspect may be lost, however the check has ended.
    pub(crate) fn release_suspects(&self) {
        self.take_suspects().into_iter().for_each(|suspect| self.leave_unsettled(suspect));
        lock(&self.deferred).take().into_iter().flatten().for_each(|it| it.report(self.report));
    }

    pub(super) fn defer_until_chain(&self) {
        lock(&self.deferred).get_or_insert_default();
    }

    pub(super) fn report_or_defer(&self, finding: Deferred) {
        match &mut *lock(&self.deferred) {
            Some(deferred) => deferred.push(finding),
            None => finding.report(self.report),
        }
    }

    pub(crate) fn confirm(&self, suspect: Suspect) {
        match suspect.subject {
            Subject::Relation(fault) => fault.unrepaired(|_| false, |it| self.report.damage(it)),
            Subject::Directory(place, found) => self.report.discrepancy(place, None, found),
            Subject::Tablespace(_, found) => self.builder.bad_backup(found),
        }
    }

    /// Judges without the evidence that it was waiting for.
    pub(super) fn leave_unsettled(&self, suspect: Suspect) {
        let why = match &suspect.subject {
            _ if self.is_running() => "the server is running, and it was not looked at again",
            _ if !suspect.rows.is_empty() => {
                "pg_xact does not tell whether the catalog row that calls for it is alive"
            }
            Subject::Relation(fault) if fault.seems_torn => {
                self.counts.replay_pages.fetch_add(1, Relaxed);
                return self.report_or_defer(Deferred::Replay(fault.damage.clone()));
            }
            _ if self.asks_wal() && self.builder.meter.is_stopped() => {
                "the check was stopped before the WAL could show whether replay repairs that"
            }
            Subject::Relation(fault) if self.is_proved_without_wal(fault) => {
                return self.confirm(suspect);
            }
            Subject::Tablespace(..) => return self.confirm(suspect),
            _ => "without the WAL it cannot be told whether replay repairs that",
        };
        let what = match &suspect.subject {
            Subject::Relation(it) => {
                it.damage.detail.clone() + &self.report.suffix(it.damage.place(), it.name)
            }
            Subject::Directory(_, found) | Subject::Tablespace(_, found) => found.detail.clone(),
        };
        let kind =
            if self.metadata.awaits_replay() { ErrorKind::BadBackup } else { ErrorKind::Layout };
        self.report_or_defer(Deferred::Error(Error::at(
            kind,
            suspect.path(),
            format!("{what}; {why}"),
        )));
    }

    /// A relation that grew, shrank or was dropped during a backup can look cut off, but then it
    /// does so in the manifest too.
    fn is_proved_without_wal(&self, RelationFault { name, damage, .. }: &RelationFault) -> bool {
        use DamageKind::*;
        let page_bytes = self.metadata.sizes.page_bytes();
        let is_listed_longer = || {
            let listed =
                self.metadata.manifest.iter().flat_map(|(_, it)| it.find(damage.place(), *name));
            listed.into_iter().any(|file| file.len / page_bytes > damage.block.into())
        };
        match damage.kind {
            ChecksumMismatch | BadHeader | LongSegment => true,
            PartialPage | MissingSegment | ShortSegment => is_listed_longer(),
            _ => false,
        }
    }
}

impl FailureSink for Judge<'_> {
    fn fault(&self, directory: &Directory, name: RelationName, fault: Fault) {
        // Under a `pg_control` in our byte order, the other one is damage.
        let may_be_foreign = self.metadata.control.is_none();
        match fault {
            Fault::Page(page) if page.looks_foreign && may_be_foreign => {
                self.counts.foreign_pages.fetch_add(1, Relaxed);
            }
            Fault::Incremental(Flaw::OtherByteOrder) if may_be_foreign => {
                self.counts.foreign_files.fetch_add(1, Relaxed);
            }
            Fault::Page(page) => self.page(directory, name, page),
            Fault::Incremental(flaw) => {
                let (sizes, kind) = (self.metadata.sizes, DamageKind::BadIncremental);
                self.report.damage(segments::damage(
                    directory,
                    name,
                    sizes,
                    0,
                    kind,
                    flaw.to_string(),
                ));
            }
        }
    }

    fn lost_or_altered(&self, relation: Option<(Place, RelationName)>, found: Discrepancy) {
        match relation {
            Some((place, name)) => self.report.discrepancy(place, Some(name), found),
            None => self.builder.discrepancy(found),
        }
    }

    fn file(&self, directory: &Directory, file: &FileFacts) {
        let Some(len) = file.len().filter(|_| !file.name.incremental) else { return };
        let ClusterMetadata { sizes, knows_segment_size, .. } = self.metadata;
        let long =
            knows_segment_size.then(|| segments::long_segment(directory, file.name, len, sizes));
        for damage in segments::partial_page(directory, file.name, len, sizes)
            .into_iter()
            .chain(long.flatten())
        {
            if damage.kind == DamageKind::LongSegment && !self.is_running() {
                self.report.damage(damage);
                continue;
            }
            let observation = Observation::Length(damage.path.clone(), len);
            let fault = RelationFault::of_own_blocks(file.name, damage);
            self.suspect(Suspect::of_relation(fault).observing([observation]));
        }
    }
}
