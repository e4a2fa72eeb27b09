//! From a file's bytes to facts. A check knows neither the store nor who reads.

pub(super) mod contract;
mod incremental;
pub(super) mod pages;
