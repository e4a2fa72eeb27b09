//! One cluster or backup before the judge, and what can be decided of a page or a file by itself.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::held::{MAX_HELD, Suspicion};
use super::metadata::ClusterMetadata;
use super::{second_look, segments};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Directory, FailingPage, FailureSink, Fault, FileFacts};
use crate::cluster::filter::Filter;
use crate::cluster::format::incremental::Flaw;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::{Place, Position};
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::damage::{Damage, DamageKind};
use crate::cluster::report::names::{NameLookup, Names};
use crate::cluster::scan::live::RecheckPolicy;
use crate::cluster::sys::lock;

/// How much of its cluster a target is meant to hold.
pub(crate) enum Scope<'a> {
    /// All that belongs in a directory.
    Directory(Position),
    /// Some relation files, whose neighbours may have been left behind on purpose.
    Files,
    Archives {
        /// Whether they are all that a directory holds, and so must make a whole backup.
        are_all: bool,
        /// The tablespaces whose archives lie beside them, and are not among them.
        beside: &'a [u32],
        /// Whether it is taken for granted that the mapped tablespaces have archives elsewhere.
        is_base_alone: bool,
    },
}

pub(crate) struct Case<'a> {
    pub path: &'a Path,
    pub scope: Scope<'a>,
    pub metadata: ClusterMetadata<'a>,
    pub filter: &'a Filter,
    pub builder: &'a ReportBuilder<'a>,
    /// There if a server is running.
    pub recheck_policy: Option<&'a RecheckPolicy<'a>>,
    pub counts: Counts,
    pub namer: Option<&'a dyn NameLookup>,
    pub held: Held,
}

/// `None` unless a deep check is going to ask the WAL about what seems wrong.
#[derive(Default)]
pub(crate) struct Held(Mutex<Option<Vec<Suspicion>>>);

impl Held {
    pub(crate) fn if_replay_follows(metadata: &ClusterMetadata<'_>, is_deep: bool) -> Self {
        Self(Mutex::new((is_deep && metadata.awaits_replay()).then(Vec::new)))
    }
}

/// What the conclusion must know of the findings so far.
#[derive(Default)]
pub(crate) struct Counts {
    pub(super) foreign_pages: AtomicU64,
    pub(super) foreign_files: AtomicU64,
    pub(super) replay_pages: AtomicU64,
}

impl Case<'_> {
    fn page(&self, directory: &Directory, name: RelationName, page: FailingPage) {
        let FailingPage { block, stored, computed, lsn, .. } = page;
        let (kind, detail) = match page.has_sane_header {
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
        let ClusterMetadata { start_lsn, end_lsn, .. } = self.metadata;
        let changed_during_backup =
            start_lsn.is_some_and(|start| start <= lsn) && end_lsn.is_none_or(|end| lsn <= end);
        if page.keeps_changing {
            self.builder.undecided(self.named(damage));
        } else {
            self.suspect(Suspicion::of_own_blocks(
                damage,
                page.has_sane_header && changed_during_backup,
            ));
        }
    }

    pub(super) fn names_of(&self, place: Place, name: RelationName) -> Names {
        let filenode = (!name.is_temporary()).then_some(name.filenode);
        self.namer.map(|namer| namer.name(place, filenode)).unwrap_or_default()
    }

    pub(super) fn names_of_database(&self, place: Place) -> Names {
        self.namer.map(|namer| namer.name(place, None)).unwrap_or_default()
    }

    fn named(&self, damage: Damage) -> Damage {
        let names = match damage.is_temporary() {
            true => self.names_of_database(damage.place()),
            false => self.names_of(damage.place(), RelationName::of(damage.filenode, damage.fork)),
        };
        Damage { names, ..damage }
    }

    /// For damage that replay could mend.
    pub(super) fn suspect(&self, suspicion: Suspicion) {
        let mut held = lock(&self.held.0);
        let awaits_replay = held.is_some();
        match held.as_mut().filter(|held| held.len() < MAX_HELD) {
            Some(held) => return held.push(suspicion),
            None => drop(held),
        }
        if awaits_replay || suspicion.seems_torn {
            self.leave_unsettled(suspicion);
        } else {
            self.confirm(suspicion, |_| false);
        }
    }

    pub(super) fn take_held(&self) -> Option<Vec<Suspicion>> {
        lock(&self.held.0).take()
    }

    /// Nothing that was held may be lost, however the check has ended.
    pub(crate) fn release_held(&self) {
        self.take_held().into_iter().flatten().for_each(|it| self.leave_unsettled(it));
    }

    /// Reports what is not mended. True if there was any.
    pub(super) fn confirm(&self, suspicion: Suspicion, is_mended: impl Fn(u32) -> bool) -> bool {
        let mut is_real = false;
        suspicion.unmended(is_mended, |damage| {
            is_real = true;
            self.builder.damage(self.named(damage));
        });
        is_real
    }

    /// Judges without the WAL.
    pub(super) fn leave_unsettled(&self, suspicion: Suspicion) {
        let (needs_wal, damage) = (suspicion.needs_wal(), self.named(suspicion.damage));
        if needs_wal {
            self.leave_unproved(damage.path, damage.detail + &damage.names.suffix());
        } else if suspicion.seems_torn {
            self.counts.replay_pages.fetch_add(1, Relaxed);
            self.builder.replay(damage);
        } else {
            self.builder.damage(damage);
        }
    }

    /// It is damage unless replay mends it, so it must not pass as sound.
    pub(super) fn leave_unproved(&self, path: PathBuf, detail: String) {
        let message =
            format!("{detail}; without the WAL it cannot be told whether replay mends that");
        self.builder.error(Error::at(ErrorKind::BadBackup, &path, message));
    }

    fn length_faults(&self, directory: &Directory, name: RelationName, len: u64) -> Vec<Damage> {
        let ClusterMetadata { sizes, knows_segment_size, .. } = self.metadata;
        let long = knows_segment_size.then(|| segments::long_segment(directory, name, len, sizes));
        segments::partial_page(directory, name, len, sizes)
            .into_iter()
            .chain(long.flatten())
            .collect()
    }
}

impl FailureSink for Case<'_> {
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
                self.builder.damage(self.named(segments::damage(
                    directory,
                    name,
                    sizes,
                    0,
                    kind,
                    flaw.to_string(),
                )));
            }
        }
    }

    fn file(&self, directory: &Directory, file: &FileFacts) {
        let Some(len) = file.len().filter(|_| !file.name.incremental) else { return };
        let mut faults = self.length_faults(directory, file.name, len);
        if let Some(recheck_policy) = self.recheck_policy {
            second_look::keep_lasting(&mut faults, recheck_policy, self.builder, || {
                let len = second_look::len_now(directory, file.name).flatten();
                self.length_faults(directory, file.name, len.unwrap_or(0))
            });
        }
        for damage in faults {
            match damage.kind {
                DamageKind::PartialPage => self.suspect(Suspicion::of_own_blocks(damage, false)),
                _ => self.builder.damage(self.named(damage)),
            }
        }
    }
}
