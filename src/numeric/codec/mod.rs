//! NUMERIC as text, on the wire and on disk.

mod ascii;
pub(crate) mod disk;
pub(super) mod grammar;
pub(super) mod groups;
pub(crate) mod parse;
pub(crate) mod print;
mod radix;
mod scientific;
pub(crate) mod wire;
