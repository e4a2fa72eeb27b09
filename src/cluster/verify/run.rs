//! What all targets of one call share.

use std::path::Path;
use std::sync::Mutex;

use crate::checksum;
use crate::cluster::check::pages::PageCheck;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::format::guess::Guess;
use crate::cluster::judge::conclusion::Matched;
use crate::cluster::options::VerifyOptions;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::result::Report;
use crate::cluster::report::tally::Tally;
use crate::cluster::scan::driver::Driver;
use crate::cluster::scan::live::Patience;
use crate::cluster::store::file_bytes::Reader;
use crate::cluster::sys::lock;
use crate::stream::{BadPage, Engine};

pub(crate) struct Run<'a> {
    pub options: &'a VerifyOptions,
    pub tally: &'a Tally<'a>,
    pub reader: Reader<'a>,
    pub pages: PageCheck,
    pub matched: Mutex<Matched>,
    jobs: usize,
}

/// 0 if it cannot be told.
pub(super) fn len(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        options: &'a VerifyOptions,
        tally: &'a Tally<'a>,
        engine: Engine,
        jobs: usize,
    ) -> Self {
        let stream = options.stream.verify(Some(options.check)).kernel(options.kernel);
        let stream = stream.on_bad_page(BadPage::Report);
        let reader = Reader { engine, stream, direct: options.direct, meter: tally.meter };
        let pages = PageCheck::new(options.check, options.kernel);
        Self { options, tally, reader, pages, matched: Mutex::default(), jobs }
    }

    pub(crate) fn driver(&'a self, patience: Option<&'a Patience<'a>>) -> Driver<'a> {
        Driver { reader: &self.reader, tally: self.tally, jobs: self.jobs, patience }
    }

    /// The sizes that the caller gave.
    pub(super) fn given(&self) -> Guess {
        Guess::given(self.options.page_size, self.options.segment_pages)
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
            self.tally.error(Error::new(ErrorKind::NothingToCheck, message));
        }
    }

    pub(crate) fn finish(&self, has_files: bool) -> Report {
        let Self { tally, reader, .. } = self;
        if tally.meter.is_cancelled() {
            tally.error(Error::cancelled());
        } else if !tally.meter.is_stopped() && !tally.report().targets.is_empty() {
            self.name_unmatched();
        }
        let did_nothing = matches!(*tally.report(), Report { files: 0, error_count: 0, .. });
        if did_nothing {
            tally.error(Error::new(ErrorKind::NothingToCheck, "no relation file was found"));
        }
        let left_open = match self.options.check {
            checksum::Check::HeaderOnly => Some(NotCovered::Checksums),
            checksum::Check::ChecksumOnly => Some(NotCovered::Headers),
            _ => None,
        };
        let always = [NotCovered::LostWrites, NotCovered::Wal, NotCovered::OtherFiles];
        tally.report().not_covered.extend(always.into_iter().chain(left_open));

        let mut report = Report { jobs: self.jobs, ..tally.finish() };
        if has_files {
            let stats = report.stats.insert(reader.engine.stats());
            stats.verified_in_backend += *lock(&self.pages.verified);
            report.fallback_reason = reader.engine.fallback_reason().map(|it| it.to_string());
        }
        report
    }
}
