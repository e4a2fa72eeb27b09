//! NUMERIC as text, on the wire and on disk.

mod disk;
mod groups;
mod parse;
mod print;
mod radix;
pub(super) mod wire;
