//! The checksum leaf functions of both families, behind safe methods.
#![allow(unsafe_code)]

mod c;
mod functions;
mod lanes;
mod rust;
mod split;

pub(super) use functions::Functions;
use functions::LEAST_PAGE_BYTES;

use super::table::{Runnable, Table};

// SAFETY: build.rs compiles the C rows, and `compiled_for!` the Rust ones, for the table's features.
pub(super) static TABLE: Table<Functions> =
    unsafe { Table::new("checksum", c::ROWS, rust::ROWS, gives_known_answers) };

/// The most pages in one scattered call. Every kernel's number of ways divides it.
pub(crate) const SCATTER_PAGES: usize = 24;

#[inline(always)]
fn assert_page_size(page_bytes: usize) {
    assert!(page_bytes != 0 && page_bytes.is_multiple_of(LEAST_PAGE_BYTES));
}

// Callers have checked the lengths; the assertions keep these methods safe whatever they do.
impl Runnable<Functions> {
    #[inline(always)]
    pub(crate) fn page(self, page: &[u8], block: u32) -> u16 {
        assert_page_size(page.len());
        // SAFETY: a `Runnable` proves the instruction set, and the page has a valid size.
        unsafe { (self.functions().page)(page.as_ptr(), page.len(), block, split::pays()) }
    }

    #[inline]
    pub(crate) fn run(self, run: &[u8], page_bytes: usize, first: u32, out: &mut [u16]) {
        assert_page_size(page_bytes);
        assert!(page_bytes.checked_mul(out.len()) == Some(run.len()));
        let function = self.functions().run;
        // SAFETY: a `Runnable` proves the instruction set, and `run` holds one page per checksum.
        unsafe {
            function(run.as_ptr(), page_bytes, out.len(), first, out.as_mut_ptr(), split::pays())
        }
    }

    pub(crate) fn scattered<P: AsRef<[u8]>>(
        self,
        pages: &[(P, u32)],
        page_bytes: usize,
        out: &mut [u16],
    ) {
        assert_page_size(page_bytes);
        assert!(pages.len() == out.len());
        let mut starts = [std::ptr::null(); SCATTER_PAGES];
        let mut blocks = [0; SCATTER_PAGES];
        for (index, (page, block)) in pages.iter().enumerate() {
            // Asked once: an `AsRef` may answer differently each time.
            let page = page.as_ref();
            assert!(page.len() == page_bytes);
            (starts[index], blocks[index]) = (page.as_ptr(), *block);
        }
        let (function, split) = (self.functions().scattered, split::pays());
        // SAFETY: a `Runnable` proves the instruction set. The loop filled one pointer to a whole
        // page and one block per checksum, and `pages` stays borrowed.
        unsafe {
            function(
                starts.as_ptr(),
                page_bytes,
                out.len(),
                blocks.as_ptr(),
                out.as_mut_ptr(),
                split,
            )
        }
    }
}

/// Checks all three functions, on enough pages to reach the interleaved loop and the remainder.
fn gives_known_answers(kernel: Runnable<Functions>) -> bool {
    const PAGE_BYTES: usize = 1024;
    const FIRST_BLOCK: u32 = 0x8000_FFFE;
    const KNOWN: [u16; 5] = [53373, 41673, 28679, 39095, 36492];
    // Made here, since a static would add its 5 KB to every program. Native words, with zeros beside
    // the stored checksum: the answers then hold in either byte order.
    let (mut run, mut word) = ([0; PAGE_BYTES * KNOWN.len()], 0x9E37_79B1_u32);
    for bytes in run.as_chunks_mut().0 {
        *bytes = word.to_ne_bytes();
        word = word.wrapping_add(0x9E37_79B1_u32.wrapping_mul(4));
    }
    run.chunks_mut(PAGE_BYTES).for_each(|page| page[10..12].fill(0));

    let pages: [_; KNOWN.len()] = std::array::from_fn(|index| {
        (&run[index * PAGE_BYTES..][..PAGE_BYTES], FIRST_BLOCK + index as u32)
    });
    let (mut adjacent, mut scattered) = ([0; _], [0; _]);
    kernel.run(&run, PAGE_BYTES, FIRST_BLOCK, &mut adjacent);
    kernel.scattered(&pages, PAGE_BYTES, &mut scattered);
    let single = pages.map(|(page, block)| kernel.page(page, block));
    [single, adjacent, scattered] == [KNOWN; 3]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The other tests reach only the method that this processor takes.
    #[test]
    fn both_methods_give_the_same_answers() {
        let mut rng = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(32768 + 64).collect();
        for kernel in crate::cpu::Kernel::available() {
            for _ in 0..50 {
                let page = &bytes[rng.usize(..64)..][..LEAST_PAGE_BYTES << rng.usize(..6)];
                let (function, block) = (kernel.checksum().functions().page, rng.u32(..));
                // SAFETY: the kernel runs here, and the page has a valid size.
                let by = |split| unsafe { function(page.as_ptr(), page.len(), block, split) };
                assert_eq!(by(true), by(false), "{kernel}, {} bytes", page.len());
            }
        }
    }

    #[test]
    fn each_broken_function_fails_the_known_answers() {
        extern "C" fn page(_: *const u8, _: usize, _: u32, _: bool) -> u16 {
            1
        }
        extern "C" fn run(_: *const u8, _: usize, _: usize, _: u32, _: *mut u16, _: bool) {}
        extern "C" fn scattered(
            _: *const *const u8,
            _: usize,
            _: usize,
            _: *const u32,
            _: *mut u16,
            _: bool,
        ) {
        }

        assert!(TABLE.check_as_portable(rust::PLAIN).is_some());
        assert!(TABLE.check_as_portable(Functions { page, ..rust::PLAIN }).is_none());
        assert!(TABLE.check_as_portable(Functions { run, ..rust::PLAIN }).is_none());
        assert!(TABLE.check_as_portable(Functions { scattered, ..rust::PLAIN }).is_none());
    }
}
