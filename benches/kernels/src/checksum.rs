//! Checksums of one page, of batches in the cache, and of a batch from memory.

use std::sync::OnceLock;

use pagesum::checksum::Checksummer;

use crate::workloads::{Choice, Prepared, Reach, Workload, noise};

#[path = "../../../tests/checksum/reference.rs"]
mod reference;

const PAGE_BYTES: usize = 8192;
/// Whole groups, whether a kernel takes one, two or three pages at a time, and more than the first
/// cache holds.
const BATCH_PAGES: usize = 6;
const DRAM_PAGES: usize = (256 << 20) / PAGE_BYTES;
const FIRST_BLOCK: u32 = 7;

pub const WORKLOADS: &[Workload] = &[
    of_pages("page", 1, page),
    of_pages("batch", BATCH_PAGES, |choice| batch(choice, cached_pages())),
    of_pages("scattered", BATCH_PAGES, scattered),
    Workload {
        traced_as: None,
        ..of_pages("dram", DRAM_PAGES, |choice| batch(choice, far_pages()))
    },
];

const fn of_pages(name: &'static str, units: usize, prepare: fn(Choice) -> Prepared) -> Workload {
    let (traced_as, unit_bytes) = (Some("checksum"), Some(PAGE_BYTES));
    Workload { name, traced_as, units, unit_bytes, reach: Reach::EachKernel, prepare }
}

/// Aligned, so that no build gains by where its buffer happens to lie.
fn repeated(bytes: &[u8], length: usize) -> &'static [u8] {
    let memory = vec![0; length + 4096].leak();
    let start = memory.as_ptr().align_offset(4096);
    let pages = &mut memory[start..][..length];
    pages.chunks_mut(bytes.len()).for_each(|chunk| chunk.copy_from_slice(&bytes[..chunk.len()]));
    pages
}

fn cached_pages() -> &'static [u8] {
    static PAGES: OnceLock<&[u8]> = OnceLock::new();
    PAGES.get_or_init(|| {
        let words: Vec<_> =
            noise(1).map(u64::to_le_bytes).take(BATCH_PAGES * PAGE_BYTES / 8).collect();
        repeated(words.as_flattened(), BATCH_PAGES * PAGE_BYTES)
    })
}

fn far_pages() -> &'static [u8] {
    static PAGES: OnceLock<&[u8]> = OnceLock::new();
    PAGES.get_or_init(|| repeated(cached_pages(), DRAM_PAGES * PAGE_BYTES))
}

fn checksummer(Choice(kernel): Choice) -> Checksummer {
    kernel.map_or_else(Checksummer::default, |kernel| Checksummer::default().with_kernel(kernel))
}

/// Of a long batch, only some pages from end to end: the reference is slow.
fn are_checksums_of(pages: &[u8], checksums: &[u16]) -> bool {
    let last = checksums.len() - 1;
    (0..last).step_by(last / 32 + 1).chain([last]).all(|index| {
        let page = &pages[index * PAGE_BYTES..][..PAGE_BYTES];
        checksums[index] == reference::checksum(page, FIRST_BLOCK + index as u32)
    })
}

fn page(choice: Choice) -> Prepared {
    let checksummer = checksummer(choice);
    Prepared::new(
        &cached_pages()[..PAGE_BYTES],
        move |page| checksummer.compute(page, FIRST_BLOCK).unwrap(),
        |page, checksum| are_checksums_of(page, &[checksum]),
    )
}

fn batch(choice: Choice, pages: &'static [u8]) -> Prepared {
    let checksummer = checksummer(choice);
    Prepared::new(
        vec![0; pages.len() / PAGE_BYTES],
        move |checksums| checksummer.compute_batch(pages, FIRST_BLOCK, checksums).unwrap(),
        |checksums, ()| are_checksums_of(pages, checksums),
    )
}

fn scattered(choice: Choice) -> Prepared {
    let checksummer = checksummer(choice);
    let pages: Vec<_> = cached_pages().chunks(PAGE_BYTES).zip(FIRST_BLOCK..).collect();
    Prepared::new(
        [0; BATCH_PAGES],
        move |checksums| checksummer.compute_scattered(&pages, checksums).unwrap(),
        |checksums, ()| are_checksums_of(cached_pages(), checksums),
    )
}
