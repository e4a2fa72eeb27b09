//! The steps that pass a carry from one word to the next.
//!
//! On x86-64 the compiler makes an unbroken chain of `adc` or `sbb` only from the intrinsics.
#![allow(unsafe_code)]
#![allow(unused_unsafe, reason = "the intrinsics are safe in later versions of Rust")]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64;

macro_rules! step {
    (fn $name:ident, $intrinsic:ident, $overflowing:ident) => {
        #[inline(always)]
        pub(super) fn $name(a: u64, b: u64, carry: bool) -> (u64, bool) {
            #[cfg(target_arch = "x86_64")]
            {
                let mut result = 0;
                // SAFETY: every x86-64 processor has the instruction.
                let carry = unsafe { x86_64::$intrinsic(carry.into(), a, b, &mut result) };
                (result, carry != 0)
            }
            #[cfg(not(target_arch = "x86_64"))]
            {
                let (partial, first) = a.$overflowing(b);
                let (result, second) = partial.$overflowing(carry.into());
                (result, first | second)
            }
        }
    };
}

step!(fn carrying_add, _addcarry_u64, overflowing_add);
step!(fn borrowing_sub, _subborrow_u64, overflowing_sub);

/// Sets `words` to `words * factor + carry`, and returns the word that does not fit.
#[inline(always)]
pub(crate) const fn mul_word(mut words: &mut [u64], factor: u64, mut carry: u64) -> u64 {
    while let [word, rest @ ..] = words {
        let sum = *word as u128 * factor as u128 + carry as u128;
        (*word, carry, words) = (sum as u64, (sum >> 64) as u64, rest);
    }
    carry
}
