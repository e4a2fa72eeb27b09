//! From a file's bytes to facts. A check knows neither the volume nor who reads.

pub(super) mod contract;
pub(super) mod digests;
mod incremental;
mod inspection;
pub(super) mod keep;
pub(super) mod other_files;
pub(super) mod pages;
pub(super) mod read_all;
pub(super) mod record;
pub(super) mod references;
pub(super) mod wal;
