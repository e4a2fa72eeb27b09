//! From the facts of a target to its findings. Nothing here reads a file or depends on the order in
//! which the facts came, so a directory, its tar, and that tar in parts get the same report.
//!
//! The [`metadata`] comes first: what `pg_control`, the label and the manifest say. With it, the
//! judge of a [`target`] decides about single pages and files. Its [`conclusion`] needs the list of
//! all files, for gaps between [`segments`], for [`completeness`] and for the [`manifest`].
//!
//! A full check then asks what a server would do. [`recovery`] works out which WAL it needs,
//! [`wal_walk`] follows that WAL, [`wal`] reports what it lacks, and [`replay`] tells what the records do to the files. [`startup`],
//! [`status_logs`], [`databases`] and [`relations`] look for the files that the server would open. Anything that
//! replay might repair is first only a [`suspect`], and is decided in [`settlement`]. Last, [`chain`]
//! links the incremental backups of one run.

pub(super) mod chain;
pub(super) mod checksums;
pub(super) mod completeness;
pub(super) mod conclusion;
pub(super) mod copies;
pub(super) mod databases;
mod inventory;
mod manifest;
pub(super) mod metadata;
pub(super) mod recovery;
mod relations;
pub(super) mod replay;
mod segments;
pub(super) mod server_files;
pub(super) mod settlement;
pub(super) mod startup;
pub(super) mod status_logs;
pub(super) mod suspect;
pub(super) mod target;
pub(super) mod transactions;
pub(super) mod wal;
pub(super) mod wal_walk;
