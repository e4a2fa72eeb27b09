//! Shared by pagesum's tests and benchmarks. Never published.

mod sample;
#[cfg(unix)]
mod server;
mod timing;

pub use sample::{copy_foreign_sample, copy_sample};
#[cfg(unix)]
pub use server::{Cluster, bin_dir, stdout_of};
pub use timing::{Contender, interleave, median, print_table, time};
