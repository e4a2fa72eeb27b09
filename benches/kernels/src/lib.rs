//! The work by which kernels are judged. `cargo bench` times it under criterion. The scripts in
//! `ci/` and `benches/compare` build it as the [probe], against this checkout or another revision,
//! so it uses only the public API.

mod checksum;
mod column;
mod numeric;
pub mod probe;
mod widths;
mod workloads;

pub use workloads::{Choice, Prepared, Reach, Workload, workloads};
