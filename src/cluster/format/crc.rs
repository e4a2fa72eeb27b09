//! CRC-32C in pieces, by a crate that folds with the processor's carry-less multiplication.

use crc_fast::{CrcAlgorithm::Crc32Iscsi, Digest};

/// The CRC of some bytes and then these, from that of the first. That of no bytes is 0.
#[inline]
pub(crate) fn append(crc: u32, bytes: &[u8]) -> u32 {
    let mut digest = Digest::new_with_init_state(Crc32Iscsi, (!crc).into());
    digest.update(bytes);
    digest.finalize() as u32
}

#[inline]
pub(crate) fn of(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The CRC of two pieces in a row. It takes microseconds.
pub(crate) fn join(first: u32, second: u32, second_len: u64) -> u32 {
    crc_fast::checksum_combine(Crc32Iscsi, first.into(), second.into(), second_len) as u32
}
