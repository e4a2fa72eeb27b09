//! What all targets of one call share.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use crate::checksum;
use crate::cluster::check::contract::Check;
use crate::cluster::check::pages::PageCheck;
use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::facts::{FactCollector, Facts};
use crate::cluster::filter::Filter;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::judge::conclusion::Matched;
#[cfg(feature = "deep")]
use crate::cluster::judge::deep::chain;
use crate::cluster::options::VerifyOptions;
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::result::Report;
use crate::cluster::scan::classifier::{Classifier, Selection};
use crate::cluster::scan::driver::Driver;
use crate::cluster::scan::live::RecheckPolicy;
use crate::cluster::storage::entry::Volume;
use crate::cluster::storage::file_bytes::Reader;
use crate::cluster::sys::lock;
use crate::stream::{BadPage, Engine};

pub(crate) struct Run<'a> {
    pub options: &'a VerifyOptions,
    pub builder: &'a ReportBuilder<'a>,
    pub reader: Reader<'a>,
    pub pages: PageCheck,
    pub matched: Mutex<Matched>,
    /// Backups among them may then make a chain.
    pub has_several_targets: AtomicBool,
    #[cfg(feature = "deep")]
    pub links: Mutex<Vec<chain::Link>>,
    jobs: usize,
}

/// 0 if it cannot be told.
pub(super) fn len(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        options: &'a VerifyOptions,
        builder: &'a ReportBuilder<'a>,
        engine: Engine,
        jobs: usize,
    ) -> Self {
        let stream = options.stream.verify(Some(options.check)).kernel(options.kernel);
        // Under a running server the scan reads failing pages again itself, a file at a time.
        let stream = stream.on_bad_page(BadPage::Report).recheck_time(Duration::ZERO);
        let reader = Reader { engine, stream, direct: options.direct, meter: builder.meter };
        let pages = PageCheck::new(options.check, options.kernel);
        Self {
            options,
            builder,
            reader,
            pages,
            matched: Mutex::default(),
            has_several_targets: false.into(),
            #[cfg(feature = "deep")]
            links: Mutex::default(),
            jobs,
        }
    }

    pub(crate) fn driver(&'a self, recheck_policy: Option<&'a RecheckPolicy<'a>>) -> Driver<'a> {
        Driver { reader: &self.reader, builder: self.builder, jobs: self.jobs, recheck_policy }
    }

    /// For volumes whose files are none of them relations, each with the path that it is shown by.
    pub(super) fn scan_other_files(
        &self,
        volumes: Vec<(&Path, Box<dyn Volume + '_>)>,
        checks: &[&dyn Check],
    ) -> Vec<Facts> {
        let (no_room, filter) = (AtomicUsize::new(0), &Filter::default());
        let collectors: Vec<_> = volumes
            .iter()
            .map(|_| FactCollector::new(self.builder, SizeGuess::default(), &no_room))
            .collect();
        let selection =
            Selection { checks, filter, catalog: None, is_live: false, takes_others: true };
        let mut classifiers: Vec<_> = (volumes.into_iter().zip(&collectors))
            .map(|((path, volume), collector)| {
                Classifier::of_other_files(volume, path, collector, selection)
            })
            .collect();
        self.driver(None).scan(&mut classifiers);
        Classifier::close_all(classifiers)
    }

    /// An error says that `pg_control` is of no use. To a deep check, some of those prove damage.
    pub(super) fn note_bad_control(&self, error: &Error) {
        let is_proved = error.kind() == ErrorKind::BadControlFile
            || error.reason() == Some(ErrorReason::WrongCrc)
            || error.is_not_found();
        if let Some(path) = error.path().filter(|_| is_proved && self.options.deep) {
            self.builder.discrepancy(Discrepancy::new(
                DiscrepancyKind::BadControl,
                path.into(),
                error.message(),
            ));
        }
    }

    /// The sizes that the caller gave.
    pub(super) fn given(&self) -> SizeGuess {
        SizeGuess::given(self.options.page_size, self.options.segment_pages)
    }

    /// What was asked for and is not there was not checked.
    fn name_unmatched(&self) {
        let (filter, matched) = (&self.options.filter, lock(&self.matched));
        let filenodes = filter.filenodes.iter().filter(|it| !matched.filenodes.contains(it));
        let databases = filter.databases.iter().filter(|it| !matched.databases.contains(it));
        let filenodes = filenodes.map(|filenode| format!("has the filenode {filenode}"));
        let databases = databases.map(|oid| format!("lies in the database {oid}"));
        let has_both = !filter.filenodes.is_empty() && !filter.databases.is_empty();
        let among = if has_both { " that was asked for" } else { "" };
        for what in filenodes.chain(databases) {
            let message = format!("no relation file{among} {what}");
            self.builder.error(Error::new(ErrorKind::NothingToCheck, message));
        }
    }

    pub(crate) fn finish(&self, has_files: bool) -> Report {
        let Self { builder, reader, .. } = self;
        if builder.meter.is_cancelled() {
            builder.error(Error::cancelled());
        } else if !builder.meter.is_stopped() && !builder.lock().targets.is_empty() {
            self.name_unmatched();
            #[cfg(feature = "deep")]
            chain::check(&lock(&self.links), builder);
        }
        let did_nothing = matches!(*builder.lock(), Report { files: 0, error_count: 0, .. });
        if did_nothing {
            builder.error(Error::new(ErrorKind::NothingToCheck, "no relation file was found"));
        }
        let left_open = match self.options.check {
            checksum::Check::HeaderOnly => Some(NotCovered::Checksums),
            checksum::Check::ChecksumOnly => Some(NotCovered::Headers),
            _ => None,
        };
        // A deep check that came to its end has said for each target what it left.
        let beyond_pages = [NotCovered::LostWrites, NotCovered::Wal, NotCovered::OtherFiles];
        let is_shallow = !self.options.deep || builder.meter.is_stopped();
        let beyond_pages = beyond_pages.into_iter().filter(|_| is_shallow);
        builder.lock().not_covered.extend(beyond_pages.chain(left_open));

        let mut report = Report { jobs: self.jobs, ..builder.finish() };
        if has_files {
            let stats = report.stats.insert(reader.engine.stats());
            stats.verified_in_backend += *lock(&self.pages.verified);
            report.fallback_reason = reader.engine.fallback_reason().map(|it| it.to_string());
        }
        report
    }
}
