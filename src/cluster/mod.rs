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

#[cfg(feature = "archive")]
mod archive;
mod backup;
mod byte_order;
mod chunks;
mod control;
mod control_format;
mod damage;
mod error;
#[cfg(feature = "_internals")]
#[doc(hidden)]
pub mod internals;
mod jobs;
mod names;
mod observer;
mod postmaster;
mod report;
mod segments;
mod survey;
mod switch;
mod sys;
mod tally;
mod text;
mod verify;
mod walk;

#[cfg(feature = "archive")]
pub use archive::verify_archive;
pub use control::ControlFile;
pub use damage::{Damage, DamageKind};
pub use error::{Error, ErrorKind};
pub use names::Fork;
pub use observer::{Observer, Phase};
pub use report::{ClusterState, Outcome, Report, Skipped, Target, TargetKind};
pub use switch::{OnDamage, SwitchOptions, SwitchOutcome, SwitchReport, SyncMethod};
pub use switch::{disable, enable};
pub use text::printable;
pub use verify::{VerifyOptions, verify};
