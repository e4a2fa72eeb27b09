//! Pages and digits to measure on.

use std::ops::{Deref, DerefMut};

use pagesum::checksum::Checksummer;

pub const PAGE: usize = 8192;

/// A number's text, with no leading zero.
pub fn random_digits(rng: &mut fastrand::Rng, len: usize) -> String {
    (0..len).map(|index| rng.char(if index == 0 { '1' } else { '0' }..='9')).collect()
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
