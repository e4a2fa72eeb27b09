//! Division of two words by one: by the processor, or by multiplying with a reciprocal.
#![allow(unsafe_code)]

use super::carry::mul_word;

/// The digits that always fit a word.
pub(crate) const WORD_DIGITS: u32 = 19;

#[inline(always)]
pub(super) const fn join(upper: u64, lower: u64) -> u128 {
    (upper as u128) << 64 | lower as u128
}

/// The quotient and the remainder of two words. `upper` must be less than the divisor.
#[inline(always)]
pub(super) fn divide_two_words(upper: u64, lower: u64, divisor: u64) -> (u64, u64) {
    assert!(upper < divisor);
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    {
        let (quotient, remainder);
        // SAFETY: the quotient fits a word, so the instruction cannot fault. The compiler does not
        // know that, and would call a function for a division of 128 bits.
        unsafe {
            std::arch::asm!(
                "div {divisor}",
                divisor = in(reg) divisor,
                inout("rax") lower => quotient,
                inout("rdx") upper => remainder,
                options(pure, nomem, nostack),
            );
        }
        (quotient, remainder)
    }
    #[cfg(not(all(target_arch = "x86_64", not(miri))))]
    {
        let quotient = match upper {
            0 => lower / divisor,
            _ => (join(upper, lower) / u128::from(divisor)) as u64,
        };
        (quotient, lower.wrapping_sub(quotient.wrapping_mul(divisor)))
    }
}

/// A word that is divided by many times. The method is that of Möller and Granlund, "Improved
/// division by invariant integers".
#[derive(Clone, Copy)]
pub(crate) struct Divisor {
    /// The divisor, shifted until its top bit is set.
    normalized: u64,
    shift: u32,
    /// `2^shift`.
    factor: u64,
    /// `(2^128 - 1) / normalized - 2^64`.
    reciprocal: u64,
}

static POWERS_OF_TEN: [Divisor; WORD_DIGITS as usize + 1] = {
    let (mut powers, mut exponent) = ([Divisor::new(1); _], 1);
    while exponent <= WORD_DIGITS {
        powers[exponent as usize] = Divisor::new(10_u64.pow(exponent));
        exponent += 1;
    }
    powers
};

impl Divisor {
    /// `value` must not be zero.
    #[inline]
    pub const fn new(value: u64) -> Self {
        let shift = value.leading_zeros();
        let normalized = value << shift;
        let reciprocal = (join(!normalized, u64::MAX) / normalized as u128) as u64;
        Self { normalized, shift, factor: 1 << shift, reciprocal }
    }

    #[inline(always)]
    pub fn power_of_ten(exponent: u32) -> Self {
        POWERS_OF_TEN[exponent as usize]
    }

    /// Divides `words` in place, and returns the remainder.
    #[inline(always)]
    pub fn divide(self, words: &mut [u64]) -> u64 {
        // A product normalizes faster than shifts across words, which are slow on AMD's cores.
        let mut remainder = mul_word(words, self.factor, 0);
        let Some((top, lower)) = words.split_last_mut() else { return 0 };
        (*top, remainder) = match remainder == 0 && *top < self.normalized {
            true => (0, *top),
            false => self.step(remainder, *top),
        };
        for word in lower.iter_mut().rev() {
            (*word, remainder) = self.step(remainder, *word);
        }
        remainder >> self.shift
    }

    /// Divides two words by the normalized divisor, which is greater than the upper one.
    #[inline(always)]
    fn step(self, upper: u64, lower: u64) -> (u64, u64) {
        let estimate = u128::from(self.reciprocal) * u128::from(upper) + join(upper, lower);
        let quotient = ((estimate >> 64) as u64).wrapping_add(1);
        let remainder = lower.wrapping_sub(quotient.wrapping_mul(self.normalized));
        let too_high = u64::from(remainder > estimate as u64).wrapping_neg();
        let quotient = quotient.wrapping_add(too_high);
        let remainder = remainder.wrapping_add(self.normalized & too_high);
        match remainder.checked_sub(self.normalized) {
            Some(rest) => {
                rarely();
                (quotient + 1, rest)
            }
            None => (quotient, remainder),
        }
    }
}

#[cold]
fn rarely() {}
