//! Short text that is ASCII by construction. Checking it as UTF-8 would take as long as making it.
#![allow(unsafe_code)]

/// Every byte is under 128.
pub(super) struct Ascii([u8; 48]);

impl Ascii {
    #[inline(always)]
    pub fn new() -> Self {
        Self([0; _])
    }

    /// Writes eight characters, the first from the word's lowest byte.
    #[inline(always)]
    pub fn put(&mut self, at: usize, word: u64) {
        self.0[at..at + 8].copy_from_slice(&(word & 0x7F7F_7F7F_7F7F_7F7F).to_le_bytes());
    }

    #[inline(always)]
    pub fn first(&self, len: usize) -> &str {
        // SAFETY: `put` is the only way to write, and it clears each byte's top bit.
        unsafe { str::from_utf8_unchecked(&self.0[..len]) }
    }
}
