//! The Rust family: generic bodies under thin entry points per instruction set.
//! `kernels/numeric.c` explains the method.

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
use std::arch::aarch64::uint64x2_t;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i, __m256i, __m512i};
use std::mem::MaybeUninit;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::functions::{BASE, BLOCK_LIMBS, Functions, MAX_PADDED_LIMBS, STEP_LIMBS, rows};
use crate::cpu::InstructionSet;
use crate::cpu::table::Rows;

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
fn divide_plainly(lanes: &mut [u32], padded: &[u32]) {
    for column in (0..lanes.len() - 2).step_by(STEP_LIMBS).rev() {
        let (step, rows) = lanes[column..].split_at_mut(STEP_LIMBS + 2);
        let mut sums = [0; STEP_LIMBS + 2];
        for (&row, limbs) in rows.iter().zip(padded[1..].windows(STEP_LIMBS).rev().skip(1)) {
            for (sum, &limb) in sums.iter_mut().zip(limbs) {
                *sum += u64::from(row) * u64::from(limb);
            }
        }
        let mut carry = 0;
        for (lane, sum) in step.iter_mut().zip(sums) {
            let column = sum + u64::from(*lane) + carry;
            (*lane, carry) = ((column % u64::from(BASE)) as u32, column / u64::from(BASE));
        }
        step[STEP_LIMBS + 1] += carry as u32 * BASE;
    }
}

/// `sum` is a copy of `a`, under a zero.
#[inline(always)]
fn add_plainly(sum: &mut [u32], a: &[u32], b: &[u32], subtract: bool) -> bool {
    const BASE: i32 = super::functions::BASE as i32;
    let (flip, offset, one) = if subtract { (-1, 1, 0) } else { (0, -BASE, 1) };
    let (a, (low, high)) = (&a[..b.len()], sum.split_at_mut(b.len()));
    let lane = |index: usize| a[index] as i32 + (b[index] as i32 ^ flip) + offset;
    let limb = |lane: i32| lane + (lane >> 31 & BASE);
    low[0] = limb(lane(0)) as u32;
    let above = high[0] as i32 + (lane(b.len() - 1) >> 31) + one;
    high[0] = above as u32;
    let mut unsettled = above | (BASE - 1 - above);
    for (index, slot) in low[1..].iter_mut().enumerate() {
        let value = limb(lane(index + 1)) + (lane(index) >> 31) + one;
        *slot = value as u32;
        unsettled |= value | (BASE - 1 - value);
    }
    unsettled >= 0
}

#[inline(always)]
fn carry_once(limbs: &mut [u32], lanes: &[u32]) -> bool {
    const BASE: i32 = super::functions::BASE as i32;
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
    #[inline(always)]
    fn each(lanes: &mut [i64], groups: &[[u8; 2]], step: impl Fn(i64, i64) -> i64) -> bool {
        let mut largest = 0;
        for (lane, &group) in lanes.iter_mut().zip(groups) {
            let value = u16::from_be_bytes(group);
            *lane = step(*lane, value.into());
            largest = largest.max(value);
        }
        largest <= 9999
    }
    if negative { each(lanes, groups, |a, b| a - b) } else { each(lanes, groups, |a, b| a + b) }
}

macro_rules! functions {
    ($variant:ident: $vector:ty, $pairs:literal) => {
        functions!(@with $variant: super::columns::multiply::<$vector, $pairs>;
            super::columns::divide::<$vector, { 4 * STEP_LIMBS / size_of::<$vector>() }>)
    };
    ($variant:ident) => {
        functions!(@with $variant: multiply_plainly; divide_plainly)
    };
    (@with $variant:ident: $multiply:expr; $divide:expr) => {{
        compiled_for! { numeric, $variant,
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

            unsafe extern "C" fn product(
                limbs: *mut u32,
                count: usize,
                short: *const u32,
                short_len: usize,
                long: *const u32,
                long_len: usize,
            ) -> bool {
                let mut padded = MaybeUninit::<[u32; MAX_PADDED_LIMBS + 2 * BLOCK_LIMBS]>::uninit();
                let mut lanes = MaybeUninit::<[u32; 1 + 2 * MAX_PADDED_LIMBS]>::uninit();
                let (padded, lanes) = (padded.as_mut_ptr().cast::<u32>(), lanes.as_mut_ptr().cast::<u32>());
                let lane_count = count.next_multiple_of(BLOCK_LIMBS);
                // SAFETY: the contract of `Functions`, by which the lengths fit the two arrays. Each
                // part is written before it is read.
                unsafe {
                    padded.write_bytes(0, BLOCK_LIMBS);
                    padded.add(BLOCK_LIMBS).copy_from_nonoverlapping(long, long_len);
                    padded.add(BLOCK_LIMBS + long_len).write_bytes(0, BLOCK_LIMBS);
                    lanes.write_bytes(0, 1 + lane_count);
                    limbs.write_bytes(0, count);
                    multiply(lanes.add(1), lane_count, short, short_len, padded.add(BLOCK_LIMBS), long_len);
                    carry(limbs, lanes, count)
                }
            }

            unsafe extern "C" fn divide(lanes: *mut u32, count: usize, deficit: *const u32, len: usize) {
                // SAFETY: the contract of `Functions`.
                unsafe {
                    let padded = from_raw_parts(deficit.sub(STEP_LIMBS), len + 2 * STEP_LIMBS);
                    $divide(from_raw_parts_mut(lanes, count + 2), padded);
                }
            }

            unsafe extern "C" fn add(
                sum: *mut u32,
                a: *const u32,
                a_len: usize,
                b: *const u32,
                b_len: usize,
                subtract: bool,
            ) -> bool {
                // SAFETY: the contract of `Functions`. The sum is written before it is borrowed.
                unsafe {
                    sum.copy_from_nonoverlapping(a, a_len);
                    sum.add(a_len).write(0);
                    let (a, b) = (from_raw_parts(a, a_len), from_raw_parts(b, b_len));
                    add_plainly(from_raw_parts_mut(sum, a_len + 1), a, b, subtract)
                }
            }

            unsafe extern "C" fn carry(limbs: *mut u32, lanes: *const u32, count: usize) -> bool {
                // SAFETY: the contract of `Functions`.
                unsafe {
                    carry_once(from_raw_parts_mut(limbs, count), from_raw_parts(lanes, count + 1))
                }
            }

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
        }
        Functions { multiply, product, divide, add, carry, accumulate }
    }};
}

/// Plain loops, for any processor.
#[allow(dead_code, reason = "most targets have vectors in every processor")]
pub(super) const PLAIN: Functions = functions!(portable);

#[cfg(portable_vectors = "sse2")]
const PORTABLE: Functions = functions!(portable: __m128i, 4);
#[cfg(portable_vectors = "neon")]
const PORTABLE: Functions = functions!(portable: uint64x2_t, 4);
#[cfg(portable_vectors = "none")]
const PORTABLE: Functions = PLAIN;

pub(super) const ROWS: Rows<Functions> = &[
    (InstructionSet::Portable, PORTABLE),
    #[cfg(target_arch = "x86_64")]
    (InstructionSet::Sse42, functions!(sse42: __m128i, 4)),
    #[cfg(target_arch = "x86_64")]
    (InstructionSet::Avx2, functions!(avx2: __m256i, 2)),
    #[cfg(target_arch = "x86_64")]
    (InstructionSet::Avx512, functions!(avx512: __m512i, 2)),
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    (InstructionSet::Neon, functions!(neon: uint64x2_t, 4)),
    #[cfg(all(target_arch = "aarch64", target_endian = "big"))]
    (InstructionSet::Neon, PLAIN),
];
