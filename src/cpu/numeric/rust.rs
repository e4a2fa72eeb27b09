//! The Rust family: generic bodies under thin entry points per instruction set.
//! `kernels/numeric.c` explains the method.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::{BASE, BLOCK_LIMBS, Functions};

/// The rows of the short factor that reach `width` columns from `column` on.
#[inline(always)]
pub(super) fn rows(column: usize, width: usize, short: &[u32], padded: &[u32]) -> Range<usize> {
    let long_len = padded.len() - 2 * BLOCK_LIMBS;
    (column + 1).saturating_sub(long_len)..short.len().min(column + width)
}

#[inline(always)]
fn multiply_plainly(lanes: &mut [u32], short: &[u32], padded: &[u32]) {
    const WIDTH: usize = 8;
    let mut carry = 0;
    for (block, lanes) in lanes.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
        let mut sums = [0; WIDTH];
        for row in rows(block * WIDTH, WIDTH, short, padded) {
            let limbs = &padded[BLOCK_LIMBS + block * WIDTH - row..][..WIDTH];
            for (sum, &limb) in sums.iter_mut().zip(limbs) {
                *sum += u64::from(short[row]) * u64::from(limb);
            }
        }
        for (lane, sum) in lanes.iter_mut().zip(sums) {
            *lane = ((sum + carry) % u64::from(BASE)) as u32;
            carry = (sum + carry) / u64::from(BASE);
        }
    }
}

#[inline(always)]
fn carry_once(limbs: &mut [u32], lanes: &[u32]) -> bool {
    const BASE: i32 = super::BASE as i32;
    let carry_of = |lane: i32| {
        i32::from(lane >= BASE) + i32::from(lane >= 2 * BASE)
            - (i32::from(lane < 0) + i32::from(lane < -BASE))
    };
    let mut unsettled = 0;
    for ((limb, &below), &lane) in limbs.iter_mut().zip(lanes).zip(&lanes[1..]) {
        let value = lane as i32 - carry_of(lane as i32) * BASE + carry_of(below as i32);
        *limb = value as u32;
        unsettled |= value | (BASE - 1 - value);
    }
    unsettled >= 0
}

#[inline(always)]
fn accumulate_groups(lanes: &mut [i64], groups: &[[u8; 2]], negative: bool) -> bool {
    let (flip, mut invalid) = (-i32::from(negative), 0);
    for (lane, group) in lanes.iter_mut().zip(groups) {
        let group = i32::from(u16::from_be_bytes(*group));
        *lane += i64::from((group ^ flip) - flip);
        invalid |= 9999 - group;
    }
    invalid >= 0
}

macro_rules! instantiate {
    ($(#[$target:meta])? $constant:ident: $multiply:expr) => {
        pub(in crate::cpu) const $constant: Functions = {
            $(#[$target])?
            unsafe extern "C" fn multiply(
                lanes: *mut u32,
                lane_count: usize,
                short: *const u32,
                short_len: usize,
                long: *const u32,
                long_len: usize,
            ) {
                // SAFETY: the contract of `Functions`.
                unsafe {
                    let padded = from_raw_parts(long.sub(BLOCK_LIMBS), long_len + 2 * BLOCK_LIMBS);
                    let lanes = from_raw_parts_mut(lanes, lane_count);
                    $multiply(lanes, from_raw_parts(short, short_len), padded);
                }
            }

            $(#[$target])?
            unsafe extern "C" fn carry(limbs: *mut u32, lanes: *const u32, count: usize) -> bool {
                // SAFETY: the contract of `Functions`.
                unsafe {
                    carry_once(from_raw_parts_mut(limbs, count), from_raw_parts(lanes, count + 1))
                }
            }

            $(#[$target])?
            unsafe extern "C" fn accumulate(
                lanes: *mut i64,
                groups: *const [u8; 2],
                count: usize,
                negative: bool,
            ) -> bool {
                // SAFETY: the contract of `Functions`.
                unsafe {
                    let lanes = from_raw_parts_mut(lanes, count);
                    accumulate_groups(lanes, from_raw_parts(groups, count), negative)
                }
            }

            Functions { multiply, carry, accumulate }
        };
    };
}

instantiate!(PORTABLE: multiply_plainly);

#[cfg(target_arch = "x86_64")]
instantiate!(
    #[multiversion::target("x86_64+sse4.2")]
    SSE42: super::columns::multiply::<std::arch::x86_64::__m128i, 4>
);
#[cfg(target_arch = "x86_64")]
instantiate!(
    #[multiversion::target("x86_64+avx2")]
    AVX2: super::columns::multiply::<std::arch::x86_64::__m256i, 2>
);
#[cfg(target_arch = "x86_64")]
instantiate!(
    #[multiversion::target("x86_64+avx512f+avx512vl+avx512bw+avx512dq")]
    AVX512: super::columns::multiply::<std::arch::x86_64::__m512i, 2>
);
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
instantiate!(
    #[multiversion::target("aarch64+neon")]
    NEON: super::columns::multiply::<std::arch::aarch64::uint64x2_t, 4>
);
#[cfg(all(target_arch = "aarch64", target_endian = "big"))]
instantiate!(NEON: multiply_plainly);
