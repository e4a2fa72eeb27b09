//! Short text that is ASCII by construction. Checking it as UTF-8 would take as long as making it.
#![allow(unsafe_code)]

use std::borrow::BorrowMut;

pub(super) type Bytes = [u8; 40];

/// Bytes on the stack or in a box, each under 128.
pub(super) struct Ascii<B>(B);

impl<B: BorrowMut<Bytes>> Ascii<B> {
    /// Writes eight characters, the first from the word's lowest byte.
    #[inline(always)]
    pub fn put(&mut self, at: usize, word: u64) {
        let characters = (word & 0x7F7F_7F7F_7F7F_7F7F).to_le_bytes();
        self.0.borrow_mut()[at..at + 8].copy_from_slice(&characters);
    }
}

impl Ascii<Bytes> {
    #[inline(always)]
    pub fn new() -> Self {
        Self([b' '; _])
    }

    #[inline(always)]
    pub fn first(&self, len: usize) -> &str {
        // SAFETY: `put` is the only way to write, and it clears each byte's top bit.
        unsafe { str::from_utf8_unchecked(&self.0[..len]) }
    }
}

impl Ascii<Box<Bytes>> {
    /// Blanks, since zeros would take the allocator's slower way.
    #[inline(always)]
    pub fn boxed() -> Self {
        Self(Box::new([b' '; _]))
    }

    #[inline(always)]
    pub fn into_first(self, len: usize) -> String {
        let mut bytes = Vec::from(self.0 as Box<[u8]>);
        bytes.truncate(len);
        // SAFETY: as in `first`.
        unsafe { String::from_utf8_unchecked(bytes) }
    }
}
