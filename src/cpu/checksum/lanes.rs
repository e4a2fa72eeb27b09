//! One vector of 32-bit lanes per instruction set, with the few operations that the checksum needs.
//!
//! Plain loops will not do: the optimiser moves the XOR of the loaded word after the multiply,
//! which lengthens the chain of dependent instructions.

pub(super) const FNV_PRIME: u32 = 16_777_619;

/// A type that is nothing but 32-bit lanes. Each method needs the type's instruction set.
pub(super) trait Lanes: Copy {
    unsafe fn xor(self, other: Self) -> Self;

    /// `self * FNV_PRIME ^ (self >> 17) ^ word`.
    unsafe fn mix(self, word: Self) -> Self;
}

impl Lanes for [u32; 32] {
    #[inline(always)]
    unsafe fn xor(mut self, other: Self) -> Self {
        for (lane, other) in self.iter_mut().zip(other) {
            *lane ^= other;
        }
        self
    }

    #[inline(always)]
    unsafe fn mix(mut self, word: Self) -> Self {
        for (lane, word) in self.iter_mut().zip(word) {
            *lane = lane.wrapping_mul(FNV_PRIME) ^ (*lane >> 17) ^ word;
        }
        self
    }
}

/// Implements [`Lanes`] with intrinsics. The empty `asm!` fixes the order of the two XORs.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! lanes {
    ($vector:ty, $feature:literal, $register:ident $comment:literal,
     $xor:ident, $shift:ident, $multiply:ident, $splat:ident) => {
        impl Lanes for $vector {
            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn xor(self, other: Self) -> Self {
                $xor(self, other)
            }

            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn mix(self, word: Self) -> Self {
                let mut side = $xor($shift::<17>(self), word);
                // SAFETY: a comment runs no instruction.
                unsafe {
                    std::arch::asm!(
                        $comment,
                        inout($register) side,
                        options(pure, nomem, nostack, preserves_flags),
                    );
                }
                $xor($multiply(self, $splat(FNV_PRIME as _)), side)
            }
        }
    };
}

#[cfg(portable_vectors = "sse2")]
pub(super) use x86::Sse2;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{FNV_PRIME, Lanes};

    /// The lanes of the oldest x86-64, which multiplies only every other one.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    #[cfg_attr(not(portable_vectors = "sse2"), allow(dead_code))]
    pub(in super::super) struct Sse2(__m128i);

    impl Lanes for Sse2 {
        #[inline]
        #[target_feature(enable = "sse2")]
        unsafe fn xor(self, other: Self) -> Self {
            Self(_mm_xor_si128(self.0, other.0))
        }

        #[inline]
        #[target_feature(enable = "sse2")]
        unsafe fn mix(self, word: Self) -> Self {
            let mut side = _mm_xor_si128(_mm_srli_epi32::<17>(self.0), word.0);
            // SAFETY: a comment runs no instruction.
            unsafe {
                std::arch::asm!(
                    "/* {0} */",
                    inout(xmm_reg) side,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            let times_prime =
                |lanes| _mm_castsi128_ps(_mm_mul_epu32(lanes, _mm_set1_epi32(FNV_PRIME as i32)));
            let (even, odd) = (times_prime(self.0), times_prime(_mm_shuffle_epi32::<0xF5>(self.0)));
            let product =
                _mm_shuffle_epi32::<0xD8>(_mm_castps_si128(_mm_shuffle_ps::<0x88>(even, odd)));
            Self(_mm_xor_si128(product, side))
        }
    }

    lanes!(__m128i, "sse4.2", xmm_reg "/* {0} */",
        _mm_xor_si128, _mm_srli_epi32, _mm_mullo_epi32, _mm_set1_epi32);
    lanes!(__m256i, "avx2", ymm_reg "/* {0} */",
        _mm256_xor_si256, _mm256_srli_epi32, _mm256_mullo_epi32, _mm256_set1_epi32);

    impl Lanes for __m512i {
        #[inline]
        #[target_feature(enable = "avx512f")]
        unsafe fn xor(self, other: Self) -> Self {
            _mm512_xor_si512(self, other)
        }

        #[inline]
        #[target_feature(enable = "avx512f")]
        unsafe fn mix(self, word: Self) -> Self {
            const XOR_OF_THREE: i32 = 0x96;
            let (mut state, mut shifted) = (self, _mm512_srli_epi32::<17>(self));
            // SAFETY: a comment runs no instruction.
            unsafe {
                std::arch::asm!(
                    "/* {0} {1} */",
                    inout(zmm_reg) shifted,
                    inout(zmm_reg) state,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            let product = _mm512_mullo_epi32(state, _mm512_set1_epi32(FNV_PRIME as i32));
            _mm512_ternarylogic_epi32::<XOR_OF_THREE>(product, shifted, word)
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    use super::{FNV_PRIME, Lanes};

    lanes!(uint32x4_t, "neon", vreg "/* {0:v} */", veorq_u32, vshrq_n_u32, vmulq_u32, vdupq_n_u32);
}
