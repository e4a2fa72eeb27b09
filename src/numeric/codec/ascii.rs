//! Short text that is ASCII by construction. Checking it as UTF-8 would take as long as making it.
#![allow(unsafe_code)]

use std::borrow::BorrowMut;

use crate::words::print::Digits;

/// Lends `work` the text. `LEN` is the room that writing it takes.
#[inline(always)]
pub(super) fn with_text<const W: usize, const LEN: usize, R>(
    digits: &Digits<W>,
    work: impl FnOnce(&str) -> R,
) -> R {
    let (bytes, len) = written(digits, [b' '; LEN]);
    // SAFETY: every byte is a blank, or has had its top bit cleared by `written`.
    work(unsafe { str::from_utf8_unchecked(&bytes[..len]) })
}

/// As [`with_text`], in memory of its own. Blanks are faster to allocate than zeros.
#[inline(always)]
pub(super) fn to_string<const W: usize, const LEN: usize>(digits: &Digits<W>) -> String {
    let (bytes, len) = written::<W, LEN, _>(digits, Box::new([b' '; LEN]));
    let mut bytes = Vec::from(bytes as Box<[u8]>);
    bytes.truncate(len);
    // SAFETY: as above.
    unsafe { String::from_utf8_unchecked(bytes) }
}

#[inline(always)]
fn written<const W: usize, const LEN: usize, B: BorrowMut<[u8; LEN]>>(
    digits: &Digits<W>,
    mut bytes: B,
) -> (B, usize) {
    let len = digits.write(|at, word| {
        let characters = (word & 0x7F7F_7F7F_7F7F_7F7F).to_le_bytes();
        bytes.borrow_mut()[at..at + 8].copy_from_slice(&characters);
    });
    (bytes, len)
}
