//! The options of a check.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::error::{Error, ErrorKind, ErrorReason};
use super::filter::Filter;
use super::format::control::ControlFile;
use super::format::digest::ManifestChecksum;
use super::format::sizes::Sizes;
use super::report::observer::{Observer, SharedObserver};
use crate::checksum::{Check, PageSize};
use crate::cpu::Kernel;
use crate::stream::{EngineOptions, StreamOptions};

/// How [`verify`](super::verify) works. The default checks everything, on all cores.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug)]
#[must_use]
pub struct VerifyOptions {
    pub(crate) jobs: Option<NonZeroUsize>,
    pub(crate) check: Check,
    pub(crate) kernel: Kernel,
    pub(crate) page_size: Option<PageSize>,
    pub(crate) segment_pages: Option<u32>,
    pub(crate) filter: Filter,
    pub(crate) end_lsn: Option<u64>,
    pub(crate) names: bool,
    pub(crate) deep: bool,
    /// Whether it is an error if the deep checks cannot run at all.
    pub(crate) requires_deep: bool,
    pub(crate) wal_dir: Option<PathBuf>,
    pub(crate) any_timeline: bool,
    pub(crate) manifest_checksum: Option<ManifestChecksum>,
    pub(crate) max_report: usize,
    pub(crate) max_rate: Option<NonZeroU64>,
    pub(crate) direct: bool,
    pub(crate) read_once: bool,
    pub(crate) assume_running: bool,
    pub(crate) recheck_time: Duration,
    pub(crate) engine: EngineOptions,
    pub(crate) stream: StreamOptions,
    pub(crate) observer: SharedObserver,
}

impl Default for VerifyOptions {
    fn default() -> Self {
        Self {
            jobs: None,
            check: Check::Full,
            kernel: Kernel::best(),
            page_size: None,
            segment_pages: None,
            filter: Filter::default(),
            end_lsn: None,
            names: false,
            deep: false,
            requires_deep: false,
            wal_dir: None,
            any_timeline: false,
            manifest_checksum: None,
            max_report: 1000,
            max_rate: None,
            direct: false,
            read_once: true,
            assume_running: false,
            recheck_time: Duration::from_millis(500),
            engine: EngineOptions::default(),
            stream: StreamOptions::default().combine_bytes(1 << 20),
            observer: SharedObserver::default(),
        }
    }
}

impl VerifyOptions {
    /// How many cores to use. Default: all. A low limit on open files lowers it.
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs: Some(jobs), ..self }
    }

    /// What to test in each page. A cluster without checksums needs [`Check::HeaderOnly`].
    pub fn check(self, check: Check) -> Self {
        Self { check, ..self }
    }

    /// The checksum kernel. Default: the best one.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// The page size, where no `pg_control` tells it. Default: 8 KiB.
    pub fn page_size(self, page_size: PageSize) -> Self {
        Self { page_size: Some(page_size), ..self }
    }

    /// The pages per segment, where no `pg_control` tells them. Default: those in 1 GiB.
    pub fn segment_pages(self, pages: NonZeroU32) -> Self {
        Self { segment_pages: Some(pages.get()), ..self }
    }

    /// Checks only the relations with these file numbers. Default, and if empty: all.
    pub fn filenodes(mut self, filenodes: impl IntoIterator<Item = u32>) -> Self {
        self.filter.filenodes = filenodes.into_iter().collect();
        self
    }

    /// Checks only the databases with these OIDs; 0 stands for the shared relations. Default, and
    /// if empty: all.
    pub fn databases(mut self, oids: impl IntoIterator<Item = u32>) -> Self {
        self.filter.databases = oids.into_iter().collect();
        self
    }

    /// The LSN at which a backup ended, for one without a manifest to tell it. Up to there, replay
    /// mends torn pages.
    pub fn end_lsn(self, lsn: u64) -> Self {
        Self { end_lsn: Some(lsn), ..self }
    }

    /// The most entries in each list of the report. Default: 1000.
    pub fn max_report(self, max_report: usize) -> Self {
        Self { max_report, ..self }
    }

    /// Limits the reads of all jobs together. Default: no limit.
    pub fn max_rate(self, bytes_per_second: NonZeroU64) -> Self {
        Self { max_rate: Some(bytes_per_second), ..self }
    }

    /// Reads past the operating system's cache, and so leaves it as it is. Where that is refused,
    /// an archive is read as with [`read_once`](Self::read_once).
    pub fn direct(self, direct: bool) -> Self {
        Self { direct, ..self }
    }

    /// Whether to leave the operating system's cache as it was, as
    /// [`SourceOptions::read_once`](crate::stream::SourceOptions::read_once) does. Otherwise, all that
    /// is read stays in the cache. Default: yes.
    pub fn read_once(self, read_once: bool) -> Self {
        Self { read_once, ..self }
    }

    /// What [`read_once`](Self::read_once) has set, for a storage that reads files itself.
    pub fn is_read_once(&self) -> bool {
        self.read_once
    }

    /// Treats the files as those of a running server, for one that cannot be seen from here.
    pub fn assume_running(self, assume_running: bool) -> Self {
        Self { assume_running, ..self }
    }

    /// How long a page of a running cluster must stay the same and fail, to count as damaged.
    /// Default: half a second. At most an hour.
    pub fn recheck_time(self, time: Duration) -> Self {
        Self { recheck_time: time.min(Duration::from_secs(3600)), ..self }
    }

    /// The read pipeline's method, placement and workers. Its cores are set from the jobs.
    pub fn engine(self, engine: EngineOptions) -> Self {
        Self { engine, ..self }
    }

    /// The depth and memory of each job's stream. Its check, kernel and policy are set here.
    pub fn stream(self, stream: StreamOptions) -> Self {
        Self { stream, ..self }
    }

    /// Who follows the progress, and may stop the check.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: SharedObserver(observer), ..self }
    }

    /// Whether a cluster can be checked with these options.
    pub(crate) fn suit(&self, control: &ControlFile) -> Result<(), Error> {
        let Sizes { page_size, segment_pages } = control.sizes();
        if self.page_size.is_some_and(|size| size != page_size)
            || self.segment_pages.is_some_and(|pages| pages != segment_pages)
        {
            let message = format!(
                "pg_control says segments of {segment_pages} pages of {} bytes, which is not what \
                 was given",
                page_size.bytes()
            );
            return Err(Error::new(ErrorKind::Options, message));
        }
        if self.check != Check::HeaderOnly && !control.checksums_enabled() {
            let error = Error::new(ErrorKind::ChecksumsOff, "data checksums are off");
            return Err(match control.is_writable() {
                true => error,
                false => error.because(ErrorReason::ReadOnlyVersion),
            });
        }
        Ok(())
    }
}

/// These need the feature `deep`.
#[cfg(feature = "deep")]
impl VerifyOptions {
    /// Gives findings the [`Names`](super::Names) that the catalogs have for their relations. The
    /// catalogs are read only once there is a finding. Default: no.
    pub fn names(self, names: bool) -> Self {
        Self { names, ..self }
    }

    /// Checks the databases with these names, beside any that [`databases`](Self::databases) selects.
    pub fn database_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<std::ffi::OsString>>,
    ) -> Self {
        self.filter.database_names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Checks only these tables, with their partitions, indexes and TOAST relations, in each database
    /// that has them. A name is `schema.table`, as SQL would read it. Default, and if empty: all.
    pub fn tables(
        mut self,
        names: impl IntoIterator<Item = impl Into<std::ffi::OsString>>,
    ) -> Self {
        self.filter.tables = names.into_iter().map(Into::into).collect();
        self
    }

    /// Also checks everything else that a server needs: the WAL, its small files and directories, what
    /// the catalogs, indexes and visibility maps refer to, and a manifest's checksums.
    /// Each [`Discrepancy`] is then damage.
    /// It is for PostgreSQL 13 to 18. Default: no.
    ///
    /// [`Discrepancy`]: super::Discrepancy
    pub fn deep(self, deep: bool) -> Self {
        Self { deep, requires_deep: deep, ..self }
    }

    /// Runs every check that each target allows, as `pagesum verify` does. It differs from
    /// [`deep`](Self::deep) only for a version of PostgreSQL that the deep checks do not support:
    /// the pages are then checked, the rest is listed as not covered, and there is no error.
    /// Default: no.
    pub fn all_checks(self, all_checks: bool) -> Self {
        Self { deep: all_checks, requires_deep: false, ..self }
    }

    /// A WAL archive, in which a deep check also looks for segments. They may be compressed, and may
    /// lie in subdirectories. For a backup or a standby they are tried first, as they are in recovery.
    pub fn wal_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { wal_dir: Some(directory.into()), ..self }
    }

    /// Accepts a backup that can be recovered to any timeline, and not only to the one that its
    /// configuration or the server's default would choose. That suits a repository, in which backups
    /// from an abandoned timeline stay useful. Default: no.
    pub fn any_timeline(self, any_timeline: bool) -> Self {
        Self { any_timeline, ..self }
    }

    /// The algorithm of a manifest that comes last in its archive. Without this, a pipe gets all of
    /// them, which is slow, and a file is read again unless it is CRC-32C.
    pub fn manifest_checksum(self, algorithm: ManifestChecksum) -> Self {
        Self { manifest_checksum: Some(algorithm), ..self }
    }

    /// Whether these options leave out nothing: no relation, no test of a page, and no deep check.
    pub fn checks_everything(&self) -> bool {
        self.deep && self.check == Check::Full && self.filter.is_all()
    }

    /// Text that is the same for two sets of options if they give the same verdict, however they read
    /// and report. It may change in any release.
    pub fn signature(&self) -> String {
        let Self { check, page_size, segment_pages, filter, end_lsn, deep, requires_deep, .. } =
            self;
        format!("{:?}", (check, page_size, segment_pages, filter, end_lsn, deep, requires_deep))
    }
}
