//! Shared by pagesum's tests and benchmarks. Never published.

pub mod grid;
pub mod reports;
mod sample;
#[cfg(unix)]
mod server;
mod table;
mod timing;

pub use sample::{copy_foreign_sample, copy_sample};
#[cfg(unix)]
pub use server::{Cluster, bin_dir, stdout_of, tools_dir};
pub use table::{factor, figure, print_table};
pub use timing::{
    Contender, ROUNDS, best_third, calibrated, interleave, median, median_ratio, medians, over,
    quick, time,
};
