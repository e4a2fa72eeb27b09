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

    /// Mixes each vector with its word of a row, which need not be aligned.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "indices unroll more surely than iterators")]
    unsafe fn mix_row<const VECTORS: usize>(states: &mut [Self; VECTORS], row: *const Self) {
        for index in 0..VECTORS {
            // SAFETY: the caller vouches for the row and the instruction set.
            states[index] = unsafe { states[index].mix(row.add(index).read_unaligned()) };
        }
    }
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
#[cfg(target_arch = "x86_64")]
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
pub(super) mod arm {
    use std::arch::aarch64::*;
    use std::arch::asm;

    use super::{FNV_PRIME, Lanes};

    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub struct Neon(uint32x4_t);

    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub struct Eor3(uint32x4_t);

    /// `$xor_of_three` leaves its result in `{0}`, and may change `{1}`. The order of the instructions
    /// is that of `kernels/checksum.c`, which explains it.
    macro_rules! lanes {
        ($Lanes:ident, $feature:literal, $($xor_of_three:literal),+) => {
            impl Lanes for $Lanes {
                #[inline]
                #[target_feature(enable = $feature)]
                unsafe fn xor(self, other: Self) -> Self {
                    Self(veorq_u32(self.0, other.0))
                }

                #[inline]
                #[target_feature(enable = $feature)]
                unsafe fn mix(self, word: Self) -> Self {
                    let side = veorq_u32(vshrq_n_u32::<17>(self.0), word.0);
                    Self(veorq_u32(vmulq_n_u32(self.0, FNV_PRIME), side))
                }

                #[inline]
                #[target_feature(enable = $feature)]
                unsafe fn mix_row<const VECTORS: usize>(states: &mut [Self; VECTORS], row: *const Self) {
                    // SAFETY: the caller vouches for the row.
                    let words = unsafe { row.cast::<[Self; VECTORS]>().read_unaligned() };
                    let (mut shifted, lag) = (words, VECTORS / 2);
                    for index in 0..VECTORS + lag {
                        // SAFETY: the instructions use only the registers that are named, and the
                        // caller vouches for the instruction set.
                        unsafe {
                            if index < VECTORS {
                                asm!(
                                    "ushr {1:v}.4s, {0:v}.4s, #17",
                                    "mul {0:v}.4s, {0:v}.4s, {2:v}.4s",
                                    inout(vreg) states[index].0,
                                    out(vreg) shifted[index].0,
                                    in(vreg) vdupq_n_u32(FNV_PRIME),
                                    options(nomem, nostack, preserves_flags),
                                );
                            }
                            if let Some(index) = index.checked_sub(lag) {
                                asm!(
                                    $($xor_of_three,)+
                                    inout(vreg) states[index].0,
                                    inout(vreg) shifted[index].0 => _,
                                    in(vreg) words[index].0,
                                    options(nomem, nostack, preserves_flags),
                                );
                            }
                        }
                    }
                }
            }
        };
    }

    lanes!(
        Neon,
        "neon",
        "eor {1:v}.16b, {1:v}.16b, {2:v}.16b",
        "eor {0:v}.16b, {0:v}.16b, {1:v}.16b"
    );
    lanes!(Eor3, "sha3", "eor3 {0:v}.16b, {0:v}.16b, {1:v}.16b, {2:v}.16b");
}
