//! PostgreSQL's files and names, from bytes to values. Nothing here opens a file.

pub(super) mod byte_order;
pub(super) mod catalog;
pub(super) mod checkpoint;
pub(super) mod codec;
pub(super) mod control;
mod control_layout;
pub(super) mod crc;
pub(super) mod digest;
pub(super) mod guess;
pub(super) mod heap;
pub(super) mod identifier;
pub(super) mod incremental;
pub(super) mod index;
pub(super) mod label;
pub(super) mod lz4;
pub(super) mod manifest;
pub(super) mod names;
pub(super) mod page_set;
pub(super) mod paths;
pub(super) mod signature;
pub(super) mod sizes;
pub(super) mod slru;
pub(super) mod state_files;
pub(super) mod timeline;
pub(super) mod wal;

/// The native-endian `u32` at an offset.
#[inline]
fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_ne_bytes(field(bytes, at))
}

#[inline]
fn half_word(bytes: &[u8], at: usize) -> u16 {
    u16::from_ne_bytes(field(bytes, at))
}

#[inline]
fn long_word(bytes: &[u8], at: usize) -> u64 {
    u64::from_ne_bytes(field(bytes, at))
}

#[inline]
fn field<const LEN: usize>(bytes: &[u8], at: usize) -> [u8; LEN] {
    *bytes[at..].first_chunk().expect("the caller has checked the length")
}
