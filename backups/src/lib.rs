//! Checks backups where they lie: in the repositories of pgBackRest and Barman, or in a directory of
//! `pg_basebackup` backups, on disk or in S3. It tells which of them restore, and up to what moment.
//!
//! ```no_run
//! use pagesum_backups::{Checker, Options};
//!
//! let checker = Checker::new(Options::default());
//! if let Some(repository) = checker.find_repository("/var/lib/pgbackrest".as_ref())? {
//!     for server in checker.verify_repositories(&[repository])?.servers {
//!         for backup in server.backups {
//!             println!("{} {}: {}", server.name, backup.label, backup.verdict.name());
//!         }
//!     }
//! }
//! # Ok::<(), pagesum_backups::Problem>(())
//! ```
//!
//! The checks are those of [`pagesum::cluster`]. This crate presents each backup to them as a
//! [`Storage`](pagesum::cluster::Storage) and a [`Layout`](pagesum::cluster::Layout). It only reads
//! the repositories.

// The modules import only to their left:
//
//     problem, key, sync ← store, decode ← catalog, state ← pgbackrest, barman, plain ← find ← check

mod barman;
mod catalog;
mod check;
mod decode;
mod files;
mod find;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod key;
mod managed;
mod options;
mod pgbackrest;
mod plain;
mod problem;
mod report;
mod state;
mod store;
mod sync;

pub use catalog::Tool;
pub use check::Checker;
pub use find::Repository;
pub use options::Options;
pub use problem::{Problem, Severity};
pub use report::{
    BackupReport, EarlierFinding, PathsReport, RepositoryReport, Round, ServerReport, Verdict,
};
pub use store::{is_s3, without_secret};
