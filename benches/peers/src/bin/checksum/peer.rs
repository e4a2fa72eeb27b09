//! PostgreSQL's own checksum loop.

use pagesum_bench_figures::PAGE;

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
