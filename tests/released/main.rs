//! Programs as users write them against the current release, following its manual. Change one only
//! for a break that the changelog records.
//!
//! They lean on type inference, which a new trait implementation can break with no name removed.

mod basics;
mod extended;
mod groups_and_storage;
#[cfg(feature = "numeric")]
mod operators;
