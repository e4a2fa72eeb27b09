//! Shared by pagesum's tests and benchmarks. Never published.

#[cfg(unix)]
mod server;
mod timing;

#[cfg(unix)]
pub use server::{Cluster, bin_dir, stdout_of};
pub use timing::{Contender, interleave, median, print_table, time};
