//! CRC-32C, as PostgreSQL uses it for `pg_control`, WAL records and manifests.
//!
//! The `crc32c` crate runs three streams of the CPU's CRC instruction. On Zen 3 that is a quarter
//! faster for pages and files than folding by carry-less multiplication, as `crc-fast` does it, and
//! within a few nanoseconds of it for short WAL records.

/// The polynomial without its leading term. The highest bit is the coefficient of x⁰.
const POLYNOMIAL: u32 = 0x82F6_3B78;

/// Element `i` is x to the power of 8 × 2ⁱ. Multiplying a CRC by it moves it past 2ⁱ bytes.
const SHIFTS: [u32; 64] = {
    let mut shifts = [1 << (31 - 8); 64];
    let mut index = 1;
    while index < shifts.len() {
        shifts[index] = multiply(shifts[index - 1], shifts[index - 1]);
        index += 1;
    }
    shifts
};

/// The product of two polynomials, modulo [`POLYNOMIAL`].
const fn multiply(mut left: u32, mut right: u32) -> u32 {
    let mut product = 0;
    while left != 0 {
        product ^= (left >> 31) * right;
        left <<= 1;
        right = (right >> 1) ^ ((right & 1) * POLYNOMIAL);
    }
    product
}

#[inline]
pub(crate) fn of(bytes: &[u8]) -> u32 {
    append(0, bytes)
}

/// Extends `crc`, the CRC of the preceding bytes, over `bytes`. The CRC of no bytes is 0.
#[inline]
pub(crate) fn append(crc: u32, bytes: &[u8]) -> u32 {
    crc32c::crc32c_append(crc, bytes)
}

/// The CRC of two consecutive pieces, from the CRC of each.
///
/// The crate's function for this builds its tables in every call, which takes as long as the CRC
/// of 400 kB.
pub(crate) fn join(first: u32, second: u32, second_len: u64) -> u32 {
    let bits = (0..SHIFTS.len()).filter(|bit| second_len >> bit & 1 == 1);
    bits.fold(first, |crc, bit| multiply(crc, SHIFTS[bit])) ^ second
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_give_the_crc_of_the_whole() {
        assert_eq!(of(b"123456789"), 0xE306_9283);
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..5000).map(|_| random.u8(..)).collect();
        for at in (0..=bytes.len()).step_by(125) {
            let (first, second) = bytes.split_at(at);
            assert_eq!(append(of(first), second), of(&bytes));
            assert_eq!(join(of(first), of(second), second.len() as u64), of(&bytes));
        }
        for bits in 1..usize::BITS {
            let (first, second, len) = (random.u32(..), random.u32(..), random.usize(1..1 << bits));
            assert_eq!(join(first, second, len as u64), crc32c::crc32c_combine(first, second, len));
        }
    }
}
