//! What all targets of one call share.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::checksum::Check;
use crate::cluster::check::pages::PageCheck;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::judge::chain::{self, Link};
use crate::cluster::judge::conclusion::Matched;
use crate::cluster::options::VerifyOptions;
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::result::Report;
use crate::cluster::storage::file_bytes::Reader;
use crate::cluster::sys::lock;
use crate::stream::{BadPage, Engine, SourceOptions, Verified};

pub(crate) struct Verifier<'a> {
    pub options: &'a VerifyOptions,
    pub builder: &'a ReportBuilder<'a>,
    pub reader: Reader<'a>,
    pub jobs: usize,
    pub matched: Mutex<Matched>,
    /// Backups among them may then make a chain.
    pub has_several_targets: AtomicBool,
    pub links: Mutex<Vec<Link>>,
    /// The pages that were verified outside the stream.
    verified: Mutex<Verified>,
}

impl<'a> Verifier<'a> {
    pub(crate) fn new(
        options: &'a VerifyOptions,
        builder: &'a ReportBuilder<'a>,
        engine: Engine,
        jobs: usize,
        targets: usize,
    ) -> Self {
        let stream = options.stream.verify(Some(options.check)).kernel(options.kernel);
        // Under a running server the scan reads failing pages again itself, a file at a time.
        let stream = stream.on_bad_page(BadPage::Report).recheck_time(Duration::ZERO);
        let source = SourceOptions::default().direct(options.direct).read_once(options.read_once);
        let reader = Reader { engine, stream, source, meter: builder.meter };
        let (matched, links, verified) = Default::default();
        let has_several_targets = (targets > 1).into();
        Self { options, builder, reader, jobs, matched, has_several_targets, links, verified }
    }

    pub(crate) fn page_check(&self, check: Check, inspects: bool) -> PageCheck<'_> {
        PageCheck { check, kernel: self.options.kernel, inspects, verified: &self.verified }
    }

    /// The sizes that the caller gave.
    pub(super) fn given_sizes(&self) -> SizeGuess {
        SizeGuess::given(self.options.page_size, self.options.segment_pages)
    }

    /// What was asked for and is not there was not checked.
    fn report_unmatched(&self) {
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

    pub(super) fn finish(&self, has_files: bool) -> Report {
        let Self { builder, reader, .. } = self;
        if builder.meter.is_cancelled() {
            builder.error(Error::cancelled());
        } else if !builder.meter.is_stopped() && !builder.lock().targets.is_empty() {
            self.report_unmatched();
            chain::check(&mut lock(&self.links), builder);
        }
        let did_nothing = matches!(*builder.lock(), Report { files: 0, error_count: 0, .. });
        if did_nothing {
            builder.error(Error::new(ErrorKind::NothingToCheck, "no relation file was found"));
        }
        builder.leave_out(match self.options.check {
            Check::HeaderOnly => Some(NotCovered::Checksums),
            Check::ChecksumOnly => Some(NotCovered::Headers),
            _ => None,
        });
        // A full check that came to its end has said for each target what it left out.
        if !self.options.deep || builder.meter.is_stopped() {
            builder.leave_out([NotCovered::LostWrites, NotCovered::Wal, NotCovered::OtherFiles]);
        }
        let mut report = Report { jobs: self.jobs, ..builder.finish() };
        if has_files {
            let stats = report.stats.insert(reader.engine.stats());
            stats.verified_in_backend += *lock(&self.verified);
            report.fallback_reason = reader.engine.fallback_reason().map(|it| it.to_string());
        }
        report
    }
}
