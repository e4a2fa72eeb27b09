//! Every kernel of the table, against a naive reference and against pages that a server wrote.

mod allocation;
mod dispatch;
#[cfg(unix)]
mod guard_pages;
mod kernels;
mod reference;
mod server_pages;
mod verdicts;

use pagesum::checksum::{Checksummer, PageSize};
use pagesum::cpu::Kernel;

const PAGE_SIZES: [usize; 6] = [1024, 2048, 4096, 8192, 16384, 32768];

fn on_every_kernel(page_bytes: usize) -> impl Iterator<Item = Checksummer> {
    let checksummer = Checksummer::new(PageSize::new(page_bytes).unwrap());
    Kernel::available().map(move |kernel| checksummer.with_kernel(kernel))
}

fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Asserts that all three ways to compute agree with the reference.
fn assert_matches_reference(pages: &[u8], page_bytes: usize, first_block: u32, context: &str) {
    let listed: Vec<_> = (pages.chunks(page_bytes).enumerate())
        .map(|(index, page)| (page, first_block + index as u32))
        .collect();
    let expected: Vec<_> =
        listed.iter().map(|(page, block)| reference::checksum(page, *block)).collect();
    let reversed: Vec<_> = listed.iter().rev().copied().collect();

    for checksummer in on_every_kernel(page_bytes) {
        let context = format!("{context}, {checksummer:?}");
        let mut out: Vec<_> =
            listed.iter().map(|(page, block)| checksummer.compute(page, *block).unwrap()).collect();
        assert_eq!(out, expected, "singly, {context}");

        out.fill(0);
        checksummer.compute_batch(pages, first_block, &mut out).unwrap();
        assert_eq!(out, expected, "batch, {context}");

        out.fill(0);
        checksummer.compute_scattered(&reversed, &mut out).unwrap();
        out.reverse();
        assert_eq!(out, expected, "scattered, {context}");
    }
}
