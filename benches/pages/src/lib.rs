//! Pages to measure on, and PostgreSQL's own checksum loop.

use std::ops::{Deref, DerefMut};

use pagesum::checksum::Checksummer;

pub const PAGE: usize = 8192;

/// Whether to run at a tiny size, only to see that the benchmark works.
pub fn quick() -> bool {
    std::env::var_os("PAGESUM_BENCH_QUICK").is_some()
}

/// Sound pages of random bytes, aligned as a server's buffers are.
pub struct Pages {
    bytes: Vec<u8>,
    start: usize,
    length: usize,
}

impl Pages {
    pub fn new(count: usize) -> Self {
        let bytes = vec![0; count * PAGE + 4096];
        let start = bytes.as_ptr().align_offset(4096);
        let mut pages = Self { bytes, start, length: count * PAGE };
        fastrand::Rng::with_seed(1).fill(&mut pages);
        for page in pages.chunks_mut(PAGE) {
            page[10..18]
                .copy_from_slice([0u16, 24, 512, 8192].map(u16::to_ne_bytes).as_flattened());
        }
        Checksummer::default().stamp_batch(&mut pages, 0).unwrap();
        pages
    }
}

impl Deref for Pages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..][..self.length]
    }
}

impl DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..][..self.length]
    }
}

/// One build of `peer.c` that this processor runs.
#[derive(Clone, Copy)]
pub struct Peer {
    pub name: &'static str,
    checksum: unsafe extern "C" fn(*mut u8, u32) -> u16,
    load: unsafe extern "C" fn(*const u64, usize) -> u64,
}

macro_rules! peer {
    ($name:literal, $checksum:ident, $load:ident) => {{
        unsafe extern "C" {
            fn $checksum(page: *mut u8, block: u32) -> u16;
            fn $load(words: *const u64, count: usize) -> u64;
        }
        Peer { name: $name, checksum: $checksum, load: $load }
    }};
}

impl Peer {
    /// The stock build first.
    pub fn all() -> Vec<Self> {
        #[allow(unused_mut, reason = "only x86-64 has more")]
        let mut peers = vec![peer!("PostgreSQL, stock", peer_stock, load_stock)];
        #[cfg(target_arch = "x86_64")]
        {
            if is_x86_feature_detected!("avx2") {
                peers.push(peer!("PostgreSQL, AVX2", peer_avx2, load_avx2));
            }
            if is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512bw") {
                peers.push(peer!("PostgreSQL, AVX-512", peer_avx512, load_avx512));
            }
        }
        peers
    }

    /// It writes to the page, and puts back what was there.
    #[inline]
    pub fn checksum(self, page: &mut [u8], block: u32) -> u16 {
        assert!(page.len() == PAGE && page.as_ptr().addr().is_multiple_of(8));
        // SAFETY: one aligned page, and `all` has checked the instruction set.
        unsafe { (self.checksum)(page.as_mut_ptr(), block) }
    }

    pub fn load(self, pages: &[u8]) -> u64 {
        assert!(pages.len().is_multiple_of(PAGE) && pages.as_ptr().addr().is_multiple_of(8));
        // SAFETY: whole aligned rows, and `all` has checked the instruction set.
        unsafe { (self.load)(pages.as_ptr().cast(), pages.len() / 8) }
    }
}
