//! CRC-32C in pieces, by whichever of two crates is faster on this processor.

use crc_fast::{CrcAlgorithm::Crc32Iscsi, Digest};

/// Without AVX-512, three streams of the CRC instruction beat folding by carry-less multiplication:
/// 13.5 against 8.8 GB/s for 4 kB on Zen 3. Shorter pieces do not fill the streams.
#[inline]
fn suits_streams(bytes: &[u8]) -> bool {
    #[cfg(target_arch = "x86_64")]
    let has_narrow_vectors = !is_x86_feature_detected!("avx512vl");
    #[cfg(not(target_arch = "x86_64"))]
    let has_narrow_vectors = false;
    bytes.len() >= 768 && has_narrow_vectors
}

/// The CRC of some bytes and then these, from that of the first. That of no bytes is 0.
#[inline]
pub(crate) fn append(crc: u32, bytes: &[u8]) -> u32 {
    if suits_streams(bytes) {
        return crc32c::crc32c_append(crc, bytes);
    }
    let mut digest = Digest::new_with_init_state(Crc32Iscsi, (!crc).into());
    digest.update(bytes);
    digest.finalize() as u32
}

#[inline]
pub(crate) fn of(bytes: &[u8]) -> u32 {
    if suits_streams(bytes) { crc32c::crc32c(bytes) } else { crc_fast::crc32_iscsi(bytes) }
}

/// The CRC of two pieces in a row. It takes microseconds.
pub(crate) fn join(first: u32, second: u32, second_len: u64) -> u32 {
    crc_fast::checksum_combine(Crc32Iscsi, first.into(), second.into(), second_len) as u32
}
