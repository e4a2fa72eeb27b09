//! Shared by the programs here and in `benches/peers`, which print the manual's tables.

mod inputs;
mod measure;

pub use inputs::{PAGE, Pages, random_digits};
pub use measure::{calibrated, figure, over, quick, rounds};
