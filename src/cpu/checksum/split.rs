//! The second method for a lone page on AVX-512, with the even and the odd columns in vectors of
//! their own. `split_page` in `kernels/checksum.c` explains it.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
use super::{functions::ROW_BYTES, lanes::FNV_PRIME};

/// Whether this processor multiplies every other lane twice as fast as all of them.
#[inline(always)]
pub(super) fn pays() -> bool {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    {
        // SAFETY: every x86-64 processor has this leaf.
        #[allow(unused_unsafe, reason = "newer releases of Rust know that")]
        static IS_INTEL: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| unsafe { __cpuid(0) }.ebx == u32::from_le_bytes(*b"Genu"));
        *IS_INTEL
    }
    #[cfg(not(all(target_arch = "x86_64", not(miri))))]
    false
}

/// The XOR of all columns' hashes. `seeded` is the first row, already XORed with the seeds.
///
/// # Safety
///
/// `page_bytes` is a multiple of four rows, and `page` is good for that many.
#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) unsafe fn hash_page(seeded: [u32; 32], page: *const u8, page_bytes: usize) -> u32 {
    let odd_lanes = |lanes| _mm512_castps_si512(_mm512_movehdup_ps(_mm512_castsi512_ps(lanes)));
    let split = |[low, high]: [__m512i; 2]| [low, odd_lanes(low), high, odd_lanes(high)];
    let mix_row = |states: &mut [__m512i; 4], words: [__m512i; 4]| {
        for index in 0..4 {
            states[index] = mix_even(states[index], words[index]);
        }
    };
    // SAFETY: every offset below is that of a row in the page.
    let row = |offset| split(unsafe { page.add(offset).cast::<[__m512i; 2]>().read_unaligned() });

    // SAFETY: a vector is only lanes.
    let mut states = split(unsafe { std::mem::transmute::<[u32; 32], [__m512i; 2]>(seeded) });
    mix_row(&mut states, row(ROW_BYTES));
    let mut offset = 2 * ROW_BYTES;
    while offset != page_bytes {
        mix_row(&mut states, row(offset));
        mix_row(&mut states, row(offset + ROW_BYTES));
        offset += 2 * ROW_BYTES;
    }
    // The last row's own round, then the two rounds of zeros.
    for _ in 0..3 {
        mix_row(&mut states, [_mm512_setzero_si512(); 4]);
    }
    let [a, b, c, d] = states;
    let lanes = _mm512_xor_si512(_mm512_xor_si512(a, b), _mm512_xor_si512(c, d));
    // SAFETY: a vector is only lanes.
    let pairs = unsafe { std::mem::transmute::<__m512i, [u64; 8]>(lanes) };
    pairs.into_iter().fold(0, |all, pair| all ^ pair) as u32
}

#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx512f")]
fn mix_even(state: __m512i, word: __m512i) -> __m512i {
    const XOR_OF_THREE: i32 = 0x96;
    let product = _mm512_mul_epu32(state, _mm512_set1_epi32(FNV_PRIME as i32));
    _mm512_ternarylogic_epi32::<XOR_OF_THREE>(product, _mm512_srli_epi32::<17>(state), word)
}
