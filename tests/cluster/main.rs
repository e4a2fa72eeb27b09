//! The library on a copy of the sample, with a stand-in for the server that acts between reads.
#![cfg(all(feature = "cluster", unix))]

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use pagesum::cluster::{self, ControlFile, ErrorKind, Observer, Outcome, Report};
use pagesum::cluster::{SwitchOptions, VerifyOptions};

const TABLE: u32 = 16384;
/// The second half of the table's block 3.
const HALF_PAGE_AT: u64 = 3 * 8192 + 4096;

struct Sample(tempfile::TempDir);

impl Sample {
    fn copy() -> Self {
        let directory = tempfile::tempdir().unwrap();
        pagesum_testkit::copy_sample(directory.path());
        Self(directory)
    }

    fn dir(&self) -> &Path {
        self.0.path()
    }

    fn table(&self) -> PathBuf {
        self.dir().join(format!("base/5/{TABLE}"))
    }
}

fn open(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

/// Acts once, right after the first read.
struct AfterFirstRead<F>(F, AtomicUsize);

impl<F: Fn() + Send + Sync> Observer for AfterFirstRead<F> {
    fn advance(&self, _: u64) {
        if self.1.fetch_add(1, Ordering::Relaxed) == 0 {
            self.0();
        }
    }
}

fn after_first_read(action: impl Fn() + Send + Sync + 'static) -> Arc<dyn Observer> {
    Arc::new(AfterFirstRead(action, 0.into()))
}

fn verify(path: &Path, live: bool, observer: Arc<dyn Observer>) -> Report {
    let options = VerifyOptions::default().jobs(NonZeroUsize::MIN).assume_running(live);
    let options = options.recheck_time(Duration::from_millis(20)).observer(observer);
    cluster::verify([path], &options).unwrap()
}

/// Leaves block 3 as a read would see it halfway through a write, and returns the missing half.
fn tear(table: &Path) -> Vec<u8> {
    let half = fs::read(table).unwrap()[HALF_PAGE_AT as usize..][..4096].to_vec();
    open(table).write_all_at(&[0x55; 4096], HALF_PAGE_AT).unwrap();
    half
}

/// Acts when the table has been read to its end, which is before any second read.
struct AfterTable<F> {
    bytes_left: AtomicUsize,
    action: F,
}

impl<F: Fn() + Send + Sync> Observer for AfterTable<F> {
    fn advance(&self, bytes: u64) {
        if self.bytes_left.fetch_sub(bytes as usize, Ordering::Relaxed) == bytes as usize {
            (self.action)();
        }
    }
}

fn verify_torn(live: bool, then: fn(&File, &[u8])) -> Report {
    let sample = Sample::copy();
    let (table, half) = (open(&sample.table()), tear(&sample.table()));
    let bytes_left = (table.metadata().unwrap().len() as usize).into();
    let observer = AfterTable { bytes_left, action: move || then(&table, &half) };
    verify(&sample.table(), live, Arc::new(observer))
}

#[test]
fn a_torn_read_raises_no_alarm_on_a_running_cluster() {
    let finish_write = |table: &File, half: &[u8]| table.write_all_at(half, HALF_PAGE_AT).unwrap();
    let report = verify_torn(true, finish_write);
    assert_eq!((report.outcome(), report.rewritten_pages), (Outcome::Sound, 1));
    assert_eq!(verify_torn(false, finish_write).outcome(), Outcome::Damaged);
}

#[test]
fn a_page_that_changes_and_then_stays_wrong_is_damage() {
    let report = verify_torn(true, |table, _| table.write_all_at(b"other", HALF_PAGE_AT).unwrap());
    assert_eq!((report.damaged_pages, report.damaged[0].block), (1, 3));
}

#[test]
fn a_failing_page_that_is_truncated_away_is_counted() {
    let report = verify_torn(true, |table, _| table.set_len(8192).unwrap());
    assert_eq!((report.outcome(), report.changed_files), (Outcome::Sound, 1));
}

#[test]
fn a_page_that_never_settles_is_undecided() {
    /// The check asks this before each read.
    struct Restless(File, AtomicUsize);
    impl Observer for Restless {
        fn is_cancelled(&self) -> bool {
            let count = self.1.fetch_add(1, Ordering::Relaxed);
            self.0.write_all_at(&count.to_le_bytes(), HALF_PAGE_AT).is_err()
        }
    }
    let sample = Sample::copy();
    let report = verify(&sample.table(), true, Arc::new(Restless(open(&sample.table()), 0.into())));
    assert_eq!((report.outcome(), report.undecided_pages), (Outcome::Incomplete, 1));
}

#[test]
fn files_may_vanish_only_from_a_running_cluster() {
    for (live, outcome) in [(true, Outcome::Sound), (false, Outcome::Incomplete)] {
        let sample = Sample::copy();
        let database = sample.dir().join("base/5");
        let dropped = database.clone();
        let observer = after_first_read(move || fs::remove_dir_all(&dropped).unwrap());
        let report = verify(&database, live, observer);
        assert_eq!((report.outcome(), report.changed_files > 0), (outcome, live));
    }
}

#[test]
fn a_running_cluster_may_not_vanish_as_a_whole() {
    let sample = Sample::copy();
    let global = sample.dir().join("global");
    let observer = after_first_read(move || fs::remove_dir_all(&global).unwrap());
    let report = verify(sample.dir(), true, observer);
    assert_eq!(report.outcome(), Outcome::Incomplete);
    assert!(report.errors[0].path().unwrap().ends_with("pg_control"));
}

#[test]
fn a_server_that_starts_during_a_check_is_noticed() {
    let sample = Sample::copy();
    let dir = sample.dir().to_owned();
    let rewrite_control = move || drop(cluster::disable(&dir, &SwitchOptions::default()).unwrap());
    let report = verify(sample.dir(), false, after_first_read(rewrite_control));
    assert_eq!(report.errors[0].kind(), ErrorKind::InUse);
}

#[test]
fn enable_stops_if_its_lock_is_taken() {
    let sample = Sample::copy();
    let _ = cluster::disable(sample.dir(), &SwitchOptions::default()).unwrap();
    open(&sample.table()).write_all_at(&[0, 0], 8).unwrap();
    let (before, pid_file) =
        (fs::read(sample.table()).unwrap(), sample.dir().join("postmaster.pid"));
    let observer = after_first_read(move || {
        fs::remove_file(&pid_file).and_then(|()| fs::write(&pid_file, "1\n")).unwrap();
    });
    let options = SwitchOptions::default().jobs(NonZeroUsize::MIN).observer(observer);
    assert_eq!(cluster::enable(sample.dir(), &options).unwrap_err().kind(), ErrorKind::InUse);
    assert!(!ControlFile::read(sample.dir()).unwrap().checksums_enabled());
    assert!(fs::read(sample.table()).unwrap() == before);
    assert_eq!(fs::read(sample.dir().join("postmaster.pid")).unwrap(), b"1\n");
}

#[test]
fn no_flip_or_cut_of_pg_control_is_accepted() {
    let bytes = fs::read(Sample::copy().dir().join("global/pg_control")).unwrap();
    assert_eq!(ControlFile::parse(&bytes).unwrap().major_version(), 18);
    for at in 0..296 {
        assert!(ControlFile::parse(&bytes[..at]).is_err());
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(ControlFile::parse(&flipped).is_err(), "byte {at}");
    }
}

#[test]
fn an_error_keeps_its_cause() {
    let error = ControlFile::read(Sample::copy().dir().join("base")).unwrap_err();
    let code = |error: &cluster::Error| {
        std::error::Error::source(error)?.downcast_ref::<std::io::Error>()?.raw_os_error()
    };
    assert_eq!([code(&error), code(&error.clone())], [Some(libc::ENOENT); 2]);
}
