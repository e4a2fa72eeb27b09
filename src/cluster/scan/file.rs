//! A file on its way through the checks.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::archive_log::MAX_METADATA_BYTES;
use super::memory::{Inquiry, Plan};
use crate::cluster::check::contract::{Extent, FileCheck, InputRequirement, Needs};
use crate::cluster::check::record::{FileRecord, Subject};
use crate::cluster::error::Error;
use crate::cluster::facts::FactCollector;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::storage::location::Location;

/// All who still have a part of it to read share this. When the last lets go, the checks end.
pub(super) struct FileInProgress<'a> {
    pub path: PathBuf,
    pub collector: &'a FactCollector<'a>,
    /// If the volume told it.
    pub listed_len: Option<u64>,
    /// There if a summary may stand in for it. The answer becomes its plan.
    pub inquiry: Option<Inquiry<'a>>,
    pub plan: OnceLock<Plan<'a>>,
    /// Whether its storage vouches for it, so that its loss or a wrong checksum is damage.
    pub is_vouched_for: bool,
    subject: Subject<'a>,
    pub location: OnceLock<Location<'a>>,
    checks: Vec<Box<dyn FileCheck + 'a>>,
    requirement: InputRequirement,
    len: OnceLock<u64>,
    has_failed: AtomicBool,
    has_changed: AtomicBool,
    has_gap: AtomicBool,
}

impl<'a> FileInProgress<'a> {
    /// `None` if no check wants it.
    pub(super) fn begin(
        checks: Vec<Box<dyn FileCheck + 'a>>,
        subject: Subject<'a>,
        path: PathBuf,
        listed_len: Option<u64>,
    ) -> Option<Self> {
        let requirement = checks.iter().map(|check| check.requirement()).max()?;
        let (location, len, has_failed, has_changed, has_gap) = Default::default();
        Some(Self {
            path,
            collector: subject.collector(),
            listed_len,
            inquiry: None,
            plan: OnceLock::new(),
            is_vouched_for: false,
            subject,
            location,
            checks,
            requirement,
            len,
            has_failed,
            has_changed,
            has_gap,
        })
    }

    /// Whether a summary stands in for it, so that it is not to be read. Listing is serial work, so this
    /// is left to the job that takes the file.
    pub(super) fn is_recalled(&self) -> bool {
        let plan = self.inquiry.map(|it| self.plan.get_or_init(|| it.plan(&self.path)));
        matches!(plan, Some(Plan::Recall(_)))
    }

    /// Otherwise it is read only as far as is needed to tell whether it is a catalog.
    pub(super) fn is_selected(&self) -> bool {
        !matches!(&self.subject, Subject::Relation(file) if !file.is_selected)
    }

    /// Whether several jobs may read it at once.
    pub(super) fn may_be_shared(&self) -> bool {
        self.requirement < InputRequirement::EveryByteInOrder && self.needs().first_block.is_some()
    }

    /// Whether any job may read the rest of it. In an archive, a relation's first pages may have to
    /// teach the sizes before later files are begun.
    pub(super) fn may_be_handed_over(&self) -> bool {
        self.needs().first_block.is_some() || self.checks.iter().all(|it| it.needs().is_none())
    }

    /// Pages in any order, only if that suits every check.
    pub(super) fn needs(&self) -> Needs {
        let needs = self.checks.iter().filter_map(|check| check.needs());
        let for_both = |a: Needs, b: Needs| Needs {
            page_size: std::cmp::max_by_key(a.page_size, b.page_size, |size| size.bytes()),
            first_block: a.first_block.filter(|_| a == b),
        };
        let in_order = Needs { page_size: Default::default(), first_block: None };
        let needs = needs.reduce(for_both).unwrap_or(in_order);
        let has_tail = self.len.get().is_some_and(|len| len % needs.page_size.bytes() as u64 != 0);
        match has_tail && self.requirement > InputRequirement::WholePages {
            true => Needs { first_block: None, ..needs },
            false => needs,
        }
    }

    pub(super) fn wants_more(&self) -> bool {
        !self.has_failed() && self.checks.iter().any(|check| check.wants_more())
    }

    pub(super) fn set_len(&self, len: u64) {
        let _ = self.len.set(len);
        self.tell_checks(|check| check.set_len(len));
    }

    pub(super) fn deliver(&self, extent: Extent<'_>) {
        self.tell_checks(|check| check.take(extent));
    }

    fn tell_checks(&self, tell: impl Fn(&dyn FileCheck) -> Result<(), Error>) {
        if !self.has_failed()
            && let Err(error) = self.checks.iter().try_for_each(|check| tell(&**check))
        {
            self.fail(error);
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Gives the file up, with one error however many jobs meet it.
    pub(super) fn fail(&self, error: Error) {
        if self.has_failed.swap(true, Relaxed) {
            return;
        }
        let (sink, kind) = match self.collector.sink.filter(|_| self.is_vouched_for) {
            Some(sink) if error.is_not_found() => (sink, DiscrepancyKind::LostFile),
            Some(sink) if error.proves_damage() => (sink, DiscrepancyKind::AlteredFile),
            _ => return self.collector.error(error),
        };
        let relation = match &self.subject {
            Subject::Relation(file) => Some((file.directory.position.place, file.name)),
            Subject::Other { .. } => None,
        };
        self.collector.note_error();
        sink.lost_or_altered(relation, Discrepancy::new(kind, self.path.clone(), error.message()));
    }

    /// A part of it could not be read, and the rest still is.
    pub(super) fn skip_part(&self, error: Error) {
        self.has_gap.store(true, Relaxed);
        self.collector.error(error);
    }

    /// A running server has shortened or removed it.
    pub(super) fn note_change(&self) {
        if !self.has_changed.swap(true, Relaxed) {
            self.collector.builder.lock().changed_files += 1;
        }
    }
}

/// Gives the checks what another reads of a file.
pub(super) struct Tee<'c, 'a> {
    pub content: &'c mut (dyn Read + Send),
    pub file: Option<FileInProgress<'a>>,
    pub offset: u64,
    /// The bytes so far, if they are wanted for a summary.
    pub copy: Option<Vec<u8>>,
}

impl Tee<'_, '_> {
    /// Gives them the rest. The volume keeps a failure, and gives it again.
    pub(super) fn finish(mut self) -> Option<Vec<u8>> {
        if self.file.is_some() && io::copy(&mut self, &mut io::sink()).is_ok() {
            self.file.iter().for_each(|file| file.set_len(self.offset));
        }
        self.copy
    }
}

impl Read for Tee<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        let extent = Extent {
            offset: self.offset,
            bytes: &buffer[..count],
            verdicts: None,
            keeps_changing: false,
        };
        self.file.iter().for_each(|file| file.deliver(extent));
        if let Some(copy) = self.copy.as_mut().filter(|it| it.len() <= MAX_METADATA_BYTES) {
            copy.extend(extent.bytes);
        }
        self.offset += count as u64;
        Ok(count)
    }
}

impl Drop for FileInProgress<'_> {
    fn drop(&mut self) {
        // The observer may be what panicked.
        if std::thread::panicking() {
            return;
        }
        let recorder = match self.plan.take() {
            Some(Plan::Recall(record)) => {
                let len = record.pages.and_then(|it| it.len);
                self.collector.builder.meter.observer.advance(len.unwrap_or(0));
                return record.replay(&self.subject, &self.path);
            }
            Some(Plan::Read(recorder)) => recorder,
            None => None,
        };
        let mut record = FileRecord::default();
        if let Err(error) = self.checks.iter_mut().try_for_each(|check| check.end(&mut record)) {
            self.skip_part(error);
        }
        if let Some(recorder) = recorder {
            let has_flaw =
                [&self.has_failed, &self.has_changed, &self.has_gap].map(|it| it.load(Relaxed));
            let was_read = has_flaw == [false; 3] && !self.collector.builder.meter.is_stopped();
            recorder.finish(&self.path, &mut record, was_read);
        }
        record.add_to_facts(&self.subject, &self.path);
        let is_relation = matches!(self.subject, Subject::Relation(_)) && self.is_selected();
        if self.collector.sink.is_some() && is_relation {
            self.collector.builder.meter.observer.file_done(&self.path);
        }
    }
}
