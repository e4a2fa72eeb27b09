//! The everyday Rust interface.

mod division;
mod integers;
mod literals;
mod reported;
mod scientific;
mod text;
