//! Programs as users wrote them against each release. They must compile and pass for good, so
//! never change them: add a file for each later release.
//!
//! They lean on type inference, which a new trait implementation can break with no name removed.

mod second;
mod v0_1;
#[cfg(feature = "numeric")]
mod v0_1_operators;
