//! What both families provide for the checksum, and the sizes that they rely on.

pub(super) const ROW_BYTES: usize = 128;

/// The smallest page. The kernels' loops rely on every page being a multiple of it.
pub(super) const LEAST_PAGE_BYTES: usize = 1024;

/// Each needs its instruction set, a `page_bytes` that is a positive multiple of
/// [`LEAST_PAGE_BYTES`], and pointers that are good for `count` pages, blocks and checksums.
/// `split` asks for the method of that [module](super::split), and changes no answer.
pub(crate) struct Functions {
    pub(super) page:
        unsafe extern "C" fn(page: *const u8, page_bytes: usize, block: u32, split: bool) -> u16,
    pub(super) run: unsafe extern "C" fn(
        run: *const u8,
        page_bytes: usize,
        count: usize,
        first_block: u32,
        checksums: *mut u16,
        split: bool,
    ),
    pub(super) scattered: unsafe extern "C" fn(
        pages: *const *const u8,
        page_bytes: usize,
        count: usize,
        blocks: *const u32,
        checksums: *mut u16,
        split: bool,
    ),
}
