//! PostgreSQL's files and names, from bytes to values. Nothing here opens a file.

pub(super) mod byte_order;
pub(super) mod control;
mod control_layout;
pub(super) mod guess;
pub(super) mod incremental;
pub(super) mod label;
pub(super) mod layout;
pub(super) mod manifest;
pub(super) mod names;
pub(super) mod signature;
pub(super) mod sizes;

/// The native-endian `u32` at an offset.
fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_ne_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}
