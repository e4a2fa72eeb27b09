//! One cluster or backup before the judge, and what can be decided of a page or a file by itself.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::premises::Premises;
use super::{second_look, segments};
use crate::cluster::facts::{FailingPage, Fault, FileFacts, Folder, Witness};
use crate::cluster::format::incremental::Flaw;
use crate::cluster::format::layout::Position;
use crate::cluster::format::names::RelationName;
use crate::cluster::options::Filter;
use crate::cluster::report::damage::{Damage, DamageKind};
use crate::cluster::report::tally::Tally;
use crate::cluster::scan::live::Patience;

/// How much of its cluster a target is meant to hold.
pub(crate) enum Scope<'a> {
    /// All that belongs in a folder.
    Folder(Position),
    /// Some relation files, whose neighbours may have been left behind on purpose.
    Files,
    Archives {
        /// Whether they are all that a folder holds, and so must make a whole backup.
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
    pub premises: Premises<'a>,
    pub filter: &'a Filter,
    pub tally: &'a Tally<'a>,
    /// There if a server is running.
    pub patience: Option<&'a Patience<'a>>,
    pub counts: Counts,
}

/// What the conclusion must know of the findings so far.
#[derive(Default)]
pub(crate) struct Counts {
    pub(super) foreign_pages: AtomicU64,
    pub(super) foreign_files: AtomicU64,
    pub(super) replay_pages: AtomicU64,
}

impl Case<'_> {
    fn page(&self, folder: &Folder, name: RelationName, page: FailingPage) {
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
            ..segments::damage(folder, name, self.premises.sizes, block, kind, detail)
        };
        let Premises { start_lsn, end_lsn, .. } = self.premises;
        let changed_during_backup =
            start_lsn.is_some_and(|start| start <= lsn) && end_lsn.is_none_or(|end| lsn <= end);
        if page.keeps_changing {
            self.tally.undecided(damage);
        } else if page.has_sane_header && changed_during_backup {
            self.counts.replay_pages.fetch_add(1, Relaxed);
            self.tally.replay(damage);
        } else {
            self.tally.damage(damage);
        }
    }

    fn length_faults(&self, folder: &Folder, name: RelationName, len: u64) -> Vec<Damage> {
        let Premises { sizes, knows_segment_size, .. } = self.premises;
        let long = knows_segment_size.then(|| segments::long_segment(folder, name, len, sizes));
        segments::partial_page(folder, name, len, sizes).into_iter().chain(long.flatten()).collect()
    }
}

impl Witness for Case<'_> {
    fn fault(&self, folder: &Folder, name: RelationName, fault: Fault) {
        // Under a `pg_control` in our byte order, the other one is damage.
        let may_be_foreign = self.premises.control.is_none();
        match fault {
            Fault::Page(page) if page.looks_foreign && may_be_foreign => {
                self.counts.foreign_pages.fetch_add(1, Relaxed);
            }
            Fault::Incremental(Flaw::OtherByteOrder) if may_be_foreign => {
                self.counts.foreign_files.fetch_add(1, Relaxed);
            }
            Fault::Page(page) => self.page(folder, name, page),
            Fault::Incremental(flaw) => {
                let (sizes, kind) = (self.premises.sizes, DamageKind::BadIncremental);
                self.tally.damage(segments::damage(folder, name, sizes, 0, kind, flaw.to_string()));
            }
        }
    }

    fn file(&self, folder: &Folder, file: &FileFacts) {
        let Some(len) = file.len().filter(|_| !file.name.incremental) else { return };
        let mut faults = self.length_faults(folder, file.name, len);
        if let Some(patience) = self.patience {
            second_look::keep_lasting(&mut faults, patience, self.tally, || {
                let len = second_look::len_now(folder, file.name).flatten();
                self.length_faults(folder, file.name, len.unwrap_or(0))
            });
        }
        faults.into_iter().for_each(|damage| self.tally.damage(damage));
    }
}
