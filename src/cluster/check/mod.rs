//! From a file's bytes to facts. A check knows neither the volume nor who reads.

pub(super) mod contract;
#[cfg(feature = "deep")]
pub(super) mod digests;
mod incremental;
#[cfg(feature = "deep")]
pub(super) mod keep;
#[cfg(feature = "deep")]
pub(super) mod page_sets;
pub(super) mod pages;
#[cfg(feature = "deep")]
pub(super) mod wal;
