//! Checks clusters and backups, and turns checksums on and off.
//!
//! [`verify`] takes a data directory (stopped, running or crashed), a part of one, or what
//! `pg_basebackup` writes. It never stops at a fault: all that it meets is in the [`Report`].
//!
//! Needs the feature `cluster`, and Unix.
//!
//! ```no_run
//! use pagesum::cluster::{Outcome, VerifyOptions, verify};
//!
//! let report = verify(["/var/lib/postgresql/18/main"], &VerifyOptions::default())?;
//! for damage in &report.damaged {
//!     println!("{damage}");
//! }
//! assert_eq!(report.outcome(), Outcome::Sound);
//! # Ok::<(), pagesum::cluster::Error>(())
//! ```
//!
//! [`enable`] and [`disable`] do the work of `pg_checksums --enable` and `--disable`.
//!
//! With the feature `deep`, findings can have the [`Names`] of their relations, and a check can
//! cover everything that a server needs in order to start: the WAL, the files that the catalogs
//! name, and a manifest's checksums.
//!
//! To check files that lie elsewhere than in the local file system, implement [`Storage`] and call
//! [`verify_in`]. To check another tool's backups, implement [`Layout`] and call [`verify_layouts`].
//! [`follow_wal`] then tells how far each backup can be recovered.
#![cfg_attr(
    not(feature = "deep"),
    allow(dead_code, reason = "only its setters turn the full check on")
)]

// All of it is one pipeline, and the modules import only to their left:
//
//     format, report ← storage ← layout, facts ← check ← scan, catalog ← judge ← verify ← switch
//
// A layout names directories and archives on a storage. The scan reads their files, the checks turn
// the bytes into facts, and the judge turns all the facts of a target into the report.

mod catalog;
mod check;
mod contents;
mod data_dir;
mod error;
mod facts;
mod filter;
mod format;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod judge;
mod layout;
mod options;
mod report;
mod scan;
mod storage;
mod switch;
mod sys;
mod text;
mod verify;

pub use error::{Error, ErrorKind, ErrorReason};
pub use format::control::ControlFile;
pub use format::digest::ManifestChecksum;
pub use format::label::parse_lsn;
pub use format::names::Fork;
pub use layout::interface::{Layout, Part};
pub use options::VerifyOptions;
pub use report::coverage::NotCovered;
pub use report::damage::{Damage, DamageKind};
pub use report::discrepancy::{Discrepancy, DiscrepancyKind};
pub use report::names::{Names, RelationKind};
pub use report::observer::{Finding, Observer, Phase};
pub use report::recovery::{RecoveryPoint, WalLimit, WalRange};
pub use report::result::{Outcome, Report, Skipped};
pub use report::target::{ClusterState, Target, TargetKind};
pub use report::warning::{Warning, WarningKind};
#[cfg(feature = "archive")]
pub use storage::decoding::decompress;
pub use storage::interface::{Content, DirectoryEntry, Entries, FileInfo, FileKind, Storage};
pub use storage::local::LocalStorage;
pub use storage::summaries::{Recalled, Summaries};
pub use switch::{OnDamage, SwitchOptions, SwitchOutcome, SwitchReport, SyncMethod};
pub use switch::{disable, enable};
pub use text::printable;
pub use verify::label::BackupLabel;
#[cfg(feature = "archive")]
pub use verify::verify_archive;
pub use verify::{detect_layout, follow_wal, read_backup_label, verify, verify_in, verify_layouts};
