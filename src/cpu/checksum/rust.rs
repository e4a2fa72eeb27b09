//! The Rust family: one generic body, under thin entry points per instruction set.
//! `kernels/checksum.c` explains the method.

use std::mem::{transmute_copy, zeroed};

use super::functions::{Functions, ROW_BYTES};
use super::lanes::Lanes;
use crate::cpu::InstructionSet;
use crate::cpu::table::Rows;

const CACHED_BYTES: usize = 1 << 20;

const SEEDS: [u32; 32] = [
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
];

/// The bits of the first row that count: all but the stored checksum.
const HASHED_BITS: [u32; 32] = {
    let mut bits = [u32::MAX; 32];
    bits[2] = u32::from_ne_bytes([0, 0, 0xFF, 0xFF]);
    bits
};

/// The first row, XORed with the seeds.
///
/// # Safety
///
/// The page has a row.
#[inline(always)]
unsafe fn seeded(page: *const u8) -> [u32; 32] {
    // SAFETY: the caller's contract.
    let mut row = unsafe { page.cast::<[u32; 32]>().read_unaligned() };
    for lane in 0..32 {
        row[lane] = (row[lane] & HASHED_BITS[lane]) ^ SEEDS[lane];
    }
    row
}

/// Hashes `WAYS` pages side by side, with a row as `VECTORS` vectors.
///
/// # Safety
///
/// As for [`Functions`], with the instruction set of `V`.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices unroll more surely than iterators")]
unsafe fn hash_pages<V: Lanes, const VECTORS: usize, const WAYS: usize>(
    pages: [*const u8; WAYS],
    page_bytes: usize,
) -> [u32; WAYS] {
    const { assert!(size_of::<[V; VECTORS]>() == ROW_BYTES) };
    // SAFETY: every read is one row, unaligned, inside a page. A `V` is only lanes, so zeros and
    // any row are values of it. The caller vouches for the instruction set.
    unsafe {
        let zero: V = zeroed();
        let mut states = [[zero; VECTORS]; WAYS];
        for way in 0..WAYS {
            states[way] = transmute_copy(&seeded(pages[way]));
        }
        let turn_rows = match (WAYS, VECTORS) {
            (1, 2 | 4) => 4,
            (1, _) => 1,
            _ => 2,
        };
        for row in 1..turn_rows {
            mix_row(&mut states, pages, row * ROW_BYTES);
        }
        let mut offset = turn_rows * ROW_BYTES;
        while offset != page_bytes {
            for row in 0..turn_rows {
                mix_row(&mut states, pages, offset + row * ROW_BYTES);
            }
            offset += turn_rows * ROW_BYTES;
        }
        let mut hashes = [0; WAYS];
        for way in 0..WAYS {
            let mut lanes = zero;
            for index in 0..VECTORS {
                // The last row's own round, then the two rounds of zeros.
                lanes = lanes.xor(states[way][index].mix(zero).mix(zero).mix(zero));
            }
            for lane in 0..size_of::<V>() / 4 {
                hashes[way] ^= (&raw const lanes).cast::<u32>().add(lane).read();
            }
        }
        hashes
    }
}

/// # Safety
///
/// Each page has a row at `offset`, and the instruction set of `V` is there.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices unroll more surely than iterators")]
unsafe fn mix_row<V: Lanes, const VECTORS: usize, const WAYS: usize>(
    states: &mut [[V; VECTORS]; WAYS],
    pages: [*const u8; WAYS],
    offset: usize,
) {
    for way in 0..WAYS {
        // SAFETY: the caller's contract.
        unsafe { V::mix_row(&mut states[way], pages[way].add(offset).cast()) };
    }
}

#[inline(always)]
fn finish(hash: u32, block: u32) -> u16 {
    ((hash ^ block) % 65535 + 1) as u16
}

macro_rules! functions {
    ($variant:ident: [$vector:ty; $vectors:literal] x $ways:literal $(, or $split_page:path)?) => {{
        compiled_for! { checksum, $variant,
            unsafe extern "C" fn page(
                start: *const u8,
                page_bytes: usize,
                block: u32,
                _split: bool,
            ) -> u16 {
                $(if _split {
                    // SAFETY: the contract of `Functions`.
                    return finish(unsafe { $split_page(seeded(start), start, page_bytes) }, block);
                })?
                // SAFETY: the contract of `Functions`.
                let [hash] = unsafe { hash_pages::<$vector, $vectors, 1>([start], page_bytes) };
                finish(hash, block)
            }

            unsafe fn hash_group(pages: [*const u8; $ways], page_bytes: usize) -> [u32; $ways] {
                // SAFETY: the contract of `Functions`.
                unsafe { hash_pages::<$vector, $vectors, $ways>(pages, page_bytes) }
            }
        }

        unsafe extern "C" fn run(
            run: *const u8,
            page_bytes: usize,
            count: usize,
            first_block: u32,
            out: *mut u16,
            split: bool,
        ) {
            let strip = if count * page_bytes <= CACHED_BYTES { count / $ways } else { 0 };
            let block = |index: usize| first_block.wrapping_add(index as u32);
            // SAFETY: the contract of `Functions`; every index is below `count`.
            unsafe {
                for step in 0..strip {
                    let indices: [usize; $ways] = std::array::from_fn(|way| way * strip + step);
                    let pages = indices.map(|index| run.add(index * page_bytes));
                    for (index, hash) in indices.into_iter().zip(hash_group(pages, page_bytes)) {
                        *out.add(index) = finish(hash, block(index));
                    }
                }
                for index in strip * $ways..count {
                    let start = run.add(index * page_bytes);
                    *out.add(index) = page(start, page_bytes, block(index), split);
                }
            }
        }

        unsafe extern "C" fn scattered(
            pages: *const *const u8,
            page_bytes: usize,
            count: usize,
            blocks: *const u32,
            out: *mut u16,
            split: bool,
        ) {
            let grouped = count / $ways * $ways;
            // SAFETY: the contract of `Functions`; every index is below `count`.
            unsafe {
                for first in (0..grouped).step_by($ways) {
                    let group = pages.add(first).cast::<[*const u8; $ways]>().read();
                    for (index, hash) in (first..).zip(hash_group(group, page_bytes)) {
                        *out.add(index) = finish(hash, *blocks.add(index));
                    }
                }
                for index in grouped..count {
                    *out.add(index) = page(*pages.add(index), page_bytes, *blocks.add(index), split);
                }
            }
        }

        Functions { page, run, scattered }
    }};
}

/// Plain loops, for any processor. LLVM vectorizes them well, except for SSE2.
#[allow(dead_code, reason = "unused with SSE2")]
pub(super) const PLAIN: Functions = functions!(portable: [[u32; 32]; 1] x 1);

#[cfg(portable_vectors = "sse2")]
const PORTABLE: Functions = functions!(portable: [super::lanes::Sse2; 8] x 1);
#[cfg(not(portable_vectors = "sse2"))]
const PORTABLE: Functions = PLAIN;

pub(super) const ROWS: Rows<Functions> = &[
    (InstructionSet::Portable, PORTABLE),
    #[cfg(target_arch = "x86_64")]
    (InstructionSet::Sse42, functions!(sse42: [std::arch::x86_64::__m128i; 8] x 1)),
    #[cfg(target_arch = "x86_64")]
    (InstructionSet::Avx2, functions!(avx2: [std::arch::x86_64::__m256i; 4] x 3)),
    #[cfg(target_arch = "x86_64")]
    (
        InstructionSet::Avx512,
        functions!(avx512: [std::arch::x86_64::__m512i; 2] x 3, or super::split::hash_page),
    ),
    #[cfg(target_arch = "aarch64")]
    (InstructionSet::Neon, functions!(neon: [super::lanes::arm::Neon; 8] x 1)),
    #[cfg(target_arch = "aarch64")]
    (InstructionSet::Eor3, functions!(eor3: [super::lanes::arm::Eor3; 8] x 1)),
];
