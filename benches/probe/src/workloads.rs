//! The work that is measured, each with an answer from code that shares nothing with the kernels.

use std::hint::black_box;

use pagesum::checksum::{Checksummer, PageSize};
use pagesum::cpu::Kernel;

use crate::reference;

const PAGE_BYTES: usize = 8192;
/// Whole groups, whether a kernel takes one, two, three or four pages at a time.
const BATCH_PAGES: usize = 12;
const FIRST_BLOCK: u32 = 7;

pub struct Workload {
    pub name: &'static str,
    /// Pages or multiplications in one call.
    pub units: usize,
    pub run_and_compare: Box<dyn FnMut() -> bool>,
}

/// `None` leaves the choice of kernel to the library.
pub fn all(kernel: Option<Kernel>) -> Vec<Workload> {
    let checksummer = Checksummer::new(PageSize::new(PAGE_BYTES).unwrap());
    let checksummer = kernel.map_or(checksummer, |kernel| checksummer.with_kernel(kernel));
    vec![page(checksummer), batch(checksummer)]
}

fn noise(seed: u64) -> impl Iterator<Item = u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), next).skip(2).map(|state| (state >> 56) as u8)
}

/// Aligned, so that no cell of the matrix gains by where its buffer happens to lie.
#[repr(align(4096))]
struct Pages([u8; PAGE_BYTES * BATCH_PAGES]);

fn pages() -> (Box<Pages>, [u16; BATCH_PAGES]) {
    let mut pages = Box::new(Pages([0; _]));
    pages.0.iter_mut().zip(noise(1)).for_each(|(byte, random)| *byte = random);
    let checksums = std::array::from_fn(|index| {
        let page = &pages.0[index * PAGE_BYTES..][..PAGE_BYTES];
        reference::checksum(page, FIRST_BLOCK + index as u32)
    });
    (pages, checksums)
}

fn page(checksummer: Checksummer) -> Workload {
    let (pages, expected) = pages();
    let run = move || {
        checksummer.compute(black_box(&pages.0[..PAGE_BYTES]), FIRST_BLOCK) == Ok(expected[0])
    };
    Workload { name: "page", units: 1, run_and_compare: Box::new(run) }
}

fn batch(checksummer: Checksummer) -> Workload {
    let (pages, expected) = pages();
    let run = move || {
        let mut checksums = [0; BATCH_PAGES];
        checksummer.compute_batch(black_box(&pages.0), FIRST_BLOCK, &mut checksums).unwrap();
        checksums == expected
    };
    Workload { name: "batch", units: BATCH_PAGES, run_and_compare: Box::new(run) }
}
