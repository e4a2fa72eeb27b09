//! The Rust family's multiplication and division on vectors of 64-bit columns.

use std::mem::zeroed;

use super::functions::{BASE, BLOCK_LIMBS, STEP_LIMBS, rows};

/// A type that is nothing but 64-bit lanes. Each method needs the type's instruction set.
pub(super) trait Columns: Copy {
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn shift_left(self, bits: i32) -> Self;
    unsafe fn shift_right(self, bits: i32) -> Self;
    /// The full product of the low half of each lane with `factor`.
    unsafe fn times(self, factor: u32) -> Self;
    /// Moved up by a lane, with the top lane of `below` coming in.
    unsafe fn shift_in(self, below: Self) -> Self;

    /// Adds `limbs * factor` to a pair of sums. `previous` is the same limbs from one place up.
    #[inline(always)]
    unsafe fn add_row(
        [even, odd]: [Self; 2],
        limbs: Self,
        previous: Self,
        factor: u32,
    ) -> [Self; 2] {
        // SAFETY: the caller vouches for the instruction set.
        unsafe {
            [even.add(limbs.times(factor)).pinned(), odd.add(previous.times(factor)).pinned()]
        }
    }

    /// The same, but summed by now. LLVM would regroup the sums of several rows, and so run out of
    /// registers.
    #[inline(always)]
    unsafe fn pinned(self) -> Self {
        self
    }

    /// The even and the odd columns of such a pair.
    #[inline(always)]
    unsafe fn even_and_odd(pair: [Self; 2]) -> [Self; 2] {
        pair
    }
}

/// # Safety
///
/// As for [`Functions`](super::Functions), with the instruction set of `V`.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices unroll more surely than iterators")]
pub(super) unsafe fn multiply<V: Columns, const PAIRS: usize>(
    lanes: &mut [u32],
    short: &[u32],
    padded: &[u32],
) {
    const { assert!(BLOCK_LIMBS.is_multiple_of(size_of::<[V; PAIRS]>() / 4)) };
    let width = size_of::<[V; PAIRS]>() / 4;
    // SAFETY: zeros and any limbs are a `V`. `rows` keeps `column - row` above `-width` and below
    // the length of the long factor, so both reads stay within the padding. Each store is one chunk
    // of `lanes`. The caller vouches for the instruction set.
    unsafe {
        let mut carried: V = zeroed();
        for (block, lanes) in lanes.chunks_exact_mut(width).enumerate() {
            let rows = rows(block * width, width, short, padded);
            let limbs = padded.as_ptr().wrapping_add(BLOCK_LIMBS + block * width - rows.start);
            let sums = sum_columns::<V, PAIRS>(short.get(rows).unwrap_or_default(), limbs);
            for pair in 0..PAIRS {
                let sum = lanes_of(V::even_and_odd(sums[pair]), &mut carried);
                lanes.as_mut_ptr().cast::<V>().add(pair).write_unaligned(sum);
            }
        }
    }
}

/// # Safety
///
/// As for [`multiply`].
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices unroll more surely than iterators")]
pub(super) unsafe fn divide<V: Columns, const PAIRS: usize>(lanes: &mut [u32], padded: &[u32]) {
    const { assert!(size_of::<[V; PAIRS]>() == 4 * STEP_LIMBS) };
    let top_limb = padded.len() - STEP_LIMBS - 1;
    for column in (0..lanes.len() - 2).step_by(STEP_LIMBS).rev() {
        let (step, rows) = lanes[column..].split_at_mut(STEP_LIMBS + 2);
        // SAFETY: zeros and any limbs are a `V`, which is at least two limbs. The rows end before
        // their windows leave the padding, and the vectors lie within `step`. The caller vouches
        // for the instruction set.
        unsafe {
            let rows = &rows[..rows.len().min(top_limb)];
            let sums = sum_columns::<V, PAIRS>(rows, padded.as_ptr().add(top_limb));
            let mut carried: V = zeroed();
            for pair in 0..PAIRS {
                let slot = step.as_mut_ptr().cast::<V>().add(pair);
                let ([even, odd], dividend) = (V::even_and_odd(sums[pair]), slot.read_unaligned());
                let columns = [even.add(dividend.times(1)), odd.add(dividend.shift_right(32))];
                slot.write_unaligned(lanes_of(columns, &mut carried));
            }
            let [low, high] = (&raw const carried).add(1).cast::<[u32; 2]>().sub(1).read();
            step[STEP_LIMBS] += low;
            step[STEP_LIMBS + 1] += high;
        }
    }
}

/// Each row starts one limb lower.
///
/// # Safety
///
/// As for [`add_row`], for each row.
#[inline(always)]
unsafe fn sum_columns<V: Columns, const PAIRS: usize>(
    rows: &[u32],
    mut limbs: *const u32,
) -> [[V; 2]; PAIRS] {
    // SAFETY: zeros are a `V`, and the rest is the caller's contract.
    unsafe {
        let mut sums: [[V; 2]; PAIRS] = zeroed();
        let (turns, last) = rows.as_chunks::<8>();
        for factors in turns {
            // Written out, since only then do neighbouring rows share their loads.
            macro_rules! add_rows {
                ($($row:literal)*) => { $(add_row(&mut sums, limbs.sub($row), factors[$row]);)* };
            }
            add_rows!(0 1 2 3 4 5 6 7);
            limbs = limbs.wrapping_sub(factors.len());
        }
        for (row, &factor) in last.iter().enumerate() {
            add_row(&mut sums, limbs.sub(row), factor);
        }
        sums
    }
}

/// The lanes of a pair. `carried` passes from each pair to the one above.
#[inline(always)]
unsafe fn lanes_of<V: Columns>([even, odd]: [V; 2], carried: &mut V) -> V {
    // SAFETY: the caller vouches for the instruction set.
    unsafe {
        let ([low, middle, high], [odd_low, odd_middle, odd_high]) = (split(even), split(odd));
        let staying = low.add(middle.add(odd_low).shift_left(32));
        let moving = high.add(odd_middle).add(odd_high.shift_left(32));
        staying.add(moving.shift_in(std::mem::replace(carried, moving)))
    }
}

/// # Safety
///
/// `limbs` is good for `PAIRS` vectors and one more limb, and the instruction set is there.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices unroll more surely than iterators")]
unsafe fn add_row<V: Columns, const PAIRS: usize>(
    sums: &mut [[V; 2]; PAIRS],
    limbs: *const u32,
    factor: u32,
) {
    for pair in 0..PAIRS {
        // SAFETY: the caller's contract.
        unsafe {
            let previous = limbs.add(1).cast::<V>().add(pair).read_unaligned();
            let limbs = limbs.cast::<V>().add(pair).read_unaligned();
            sums[pair] = V::add_row(sums[pair], limbs, previous, factor);
        }
    }
}

/// Three parts, counting 1, `BASE` and its square, by reciprocals that may fall just short.
#[inline(always)]
unsafe fn split<V: Columns>(column: V) -> [V; 3] {
    const SQUARE: u64 = BASE as u64 * BASE as u64;
    const PER_SQUARE: u32 = ((1 << 85) / SQUARE as u128) as u32;
    const PER_BASE: u32 = ((1 << 58) / BASE as u64) as u32;
    // SAFETY: the caller vouches for the instruction set.
    unsafe {
        let high = column.shift_right(32).times(PER_SQUARE).shift_right(53);
        let taken = high.times(SQUARE as u32).add(high.times((SQUARE >> 32) as u32).shift_left(32));
        let rest = column.sub(taken);
        let middle = rest.shift_right(22).times(PER_BASE).shift_right(36);
        [rest.sub(middle.times(BASE)), middle, high]
    }
}

/// Implements methods of [`Columns`] that are one expression of intrinsics.
macro_rules! columns {
    ($vector:ty, $feature:literal, $(fn $name:ident $parameters:tt -> $result:ty = $body:expr;)*) => {
        impl crate::cpu::numeric::columns::Columns for $vector {$(
            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn $name $parameters -> $result {
                $body
            }
        )*}
    };
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    macro_rules! barrier {
        ($register:ident, $value:expr) => {{
            let mut value = $value;
            // SAFETY: a comment runs no instruction.
            unsafe {
                std::arch::asm!("/* {0} */", inout($register) value, options(nomem, nostack, preserves_flags));
            }
            value
        }};
    }

    columns!(__m128i, "sse2",
        fn pinned(self) -> Self = barrier!(xmm_reg, self);
        fn add(self, other: Self) -> Self = _mm_add_epi64(self, other);
        fn sub(self, other: Self) -> Self = _mm_sub_epi64(self, other);
        fn shift_left(self, bits: i32) -> Self = _mm_sll_epi64(self, _mm_cvtsi32_si128(bits));
        fn shift_right(self, bits: i32) -> Self = _mm_srl_epi64(self, _mm_cvtsi32_si128(bits));
        fn times(self, factor: u32) -> Self = _mm_mul_epu32(self, _mm_set1_epi32(factor as i32));
        fn shift_in(self, below: Self) -> Self =
            _mm_castpd_si128(_mm_shuffle_pd::<1>(_mm_castsi128_pd(below), _mm_castsi128_pd(self)));
    );
    columns!(__m256i, "avx2",
        fn add(self, other: Self) -> Self = _mm256_add_epi64(self, other);
        fn sub(self, other: Self) -> Self = _mm256_sub_epi64(self, other);
        fn shift_left(self, bits: i32) -> Self = _mm256_sll_epi64(self, _mm_cvtsi32_si128(bits));
        fn shift_right(self, bits: i32) -> Self = _mm256_srl_epi64(self, _mm_cvtsi32_si128(bits));
        fn times(self, factor: u32) -> Self =
            _mm256_mul_epu32(self, _mm256_set1_epi32(factor as i32));
        fn shift_in(self, below: Self) -> Self =
            _mm256_alignr_epi8::<8>(self, _mm256_permute2x128_si256::<0x21>(below, self));
    );
    columns!(__m512i, "avx512f",
        fn add(self, other: Self) -> Self = _mm512_add_epi64(self, other);
        fn sub(self, other: Self) -> Self = _mm512_sub_epi64(self, other);
        fn shift_left(self, bits: i32) -> Self = _mm512_sll_epi64(self, _mm_cvtsi32_si128(bits));
        fn shift_right(self, bits: i32) -> Self = _mm512_srl_epi64(self, _mm_cvtsi32_si128(bits));
        fn times(self, factor: u32) -> Self =
            _mm512_mul_epu32(self, _mm512_set1_epi32(factor as i32));
        fn shift_in(self, below: Self) -> Self = _mm512_alignr_epi64::<7>(self, below);
    );
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    // NEON multiplies adjacent limbs, so a pair sums the low and the high half of its columns.
    columns!(uint64x2_t, "neon",
        fn add(self, other: Self) -> Self = vaddq_u64(self, other);
        fn sub(self, other: Self) -> Self = vsubq_u64(self, other);
        fn shift_left(self, bits: i32) -> Self = vshlq_u64(self, vdupq_n_s64(bits.into()));
        fn shift_right(self, bits: i32) -> Self = vshlq_u64(self, vdupq_n_s64((-bits).into()));
        fn times(self, factor: u32) -> Self = vmull_n_u32(vmovn_u64(self), factor);
        fn shift_in(self, below: Self) -> Self = vextq_u64::<1>(below, self);
        fn add_row([low, high]: [Self; 2], limbs: Self, _: Self, factor: u32) -> [Self; 2] = [
            vmlal_n_u32(low, vget_low_u32(vreinterpretq_u32_u64(limbs)), factor),
            vmlal_high_n_u32(high, vreinterpretq_u32_u64(limbs), factor),
        ];
        fn even_and_odd([low, high]: [Self; 2]) -> [Self; 2] =
            [vzip1q_u64(low, high), vzip2q_u64(low, high)];
    );
}
