//! Natural numbers as slices of 64-bit words, least significant first.

#[inline(always)]
pub(super) fn product(a: u64, b: u64) -> u128 {
    u128::from(a) * u128::from(b)
}

/// Without its leading zeros.
#[inline]
pub(super) fn trimmed(words: &[u64]) -> &[u64] {
    &words[..words.iter().rposition(|&word| word != 0).map_or(0, |top| top + 1)]
}

/// Adds an amount that is no longer, and returns the carry.
pub(super) fn add(words: &mut [u64], amount: &[u64]) -> bool {
    ripple(words, amount, u64::overflowing_add)
}

/// Subtracts an amount that is no longer, and returns the borrow.
pub(super) fn sub(words: &mut [u64], amount: &[u64]) -> bool {
    ripple(words, amount, u64::overflowing_sub)
}

#[inline(always)]
fn ripple(words: &mut [u64], amount: &[u64], step: impl Fn(u64, u64) -> (u64, bool)) -> bool {
    let (low, high) = words.split_at_mut(amount.len());
    let mut carry = false;
    for (word, &other) in low.iter_mut().zip(amount) {
        let (partial, first) = step(*word, other);
        let (result, second) = step(partial, carry.into());
        (*word, carry) = (result, first | second);
    }
    for word in high {
        if !carry {
            break;
        }
        (*word, carry) = step(*word, 1);
    }
    carry
}

/// Sets `words` to `words * factor + carry`, and returns the word that does not fit.
#[inline]
pub(super) fn mul_word(words: &mut [u64], factor: u64, mut carry: u64) -> u64 {
    for word in words {
        let sum = product(*word, factor) + u128::from(carry);
        (*word, carry) = (sum as u64, (sum >> 64) as u64);
    }
    carry
}

/// Adds `amount * factor`, of the same length, and returns the word that does not fit.
#[inline]
pub(super) fn add_mul(words: &mut [u64], amount: &[u64], factor: u64) -> u64 {
    let mut carry = 0;
    for (word, &other) in words.iter_mut().zip(amount) {
        let sum = product(other, factor) + u128::from(*word) + u128::from(carry);
        (*word, carry) = (sum as u64, (sum >> 64) as u64);
    }
    carry
}

/// Subtracts `amount * factor`, of the same length, and returns the word still owed.
fn sub_mul(words: &mut [u64], amount: &[u64], factor: u64) -> u64 {
    let mut owed = 0;
    for (word, &other) in words.iter_mut().zip(amount) {
        let sum = product(other, factor) + u128::from(owed);
        let (difference, borrow) = word.overflowing_sub(sum as u64);
        (*word, owed) = (difference, (sum >> 64) as u64 + u64::from(borrow));
    }
    owed
}

/// Shifts right by fewer than 64 bits.
pub(super) fn shift_right(words: &mut [u64], bits: u32) {
    let mut above = 0;
    for word in words.iter_mut().rev() {
        (*word, above) = (((u128::from(above) << 64 | u128::from(*word)) >> bits) as u64, *word);
    }
}

/// A word with its top bit set, and its reciprocal: Möller and Granlund's division by two products.
#[derive(Clone, Copy)]
struct Divisor {
    word: u64,
    reciprocal: u64,
}

impl Divisor {
    fn new(word: u64) -> Self {
        let dividend = u128::from(!word) << 64 | u128::from(u64::MAX);
        Self { word, reciprocal: (dividend / u128::from(word)) as u64 }
    }

    /// Quotient and remainder of two words, the higher of which is below the divisor.
    #[inline(always)]
    fn div_rem(self, high: u64, low: u64) -> (u64, u64) {
        let estimate = product(high, self.reciprocal) + (u128::from(high) << 64 | u128::from(low));
        let quotient = ((estimate >> 64) as u64).wrapping_add(1);
        let rest = low.wrapping_sub(quotient.wrapping_mul(self.word));
        let excess = u64::from(rest > estimate as u64).wrapping_neg();
        let (quotient, rest) =
            (quotient.wrapping_add(excess), rest.wrapping_add(excess & self.word));
        if rest >= self.word { (quotient + 1, rest - self.word) } else { (quotient, rest) }
    }
}

/// Divides in place, and returns the remainder.
pub(super) fn div_word(words: &mut [u64], divisor: u64) -> u64 {
    let shift = divisor.leading_zeros();
    let divisor = Divisor::new(divisor << shift);
    let mut rest = 0;
    for word in words.iter_mut().rev() {
        let shifted = u128::from(*word) << shift;
        (*word, rest) = divisor.div_rem(rest | (shifted >> 64) as u64, shifted as u64);
    }
    rest >> shift
}

/// The quotient, rounded down, by Knuth's algorithm D. The divisor's top word is not zero.
pub(super) fn div(mut dividend: Vec<u64>, divisor: &[u64]) -> Vec<u64> {
    let len = divisor.len();
    if dividend.len() < len {
        return Vec::new();
    }
    if len == 1 {
        div_word(&mut dividend, divisor[0]);
        return dividend;
    }
    let factor = 1 << divisor[len - 1].leading_zeros();
    let mut divisor = divisor.to_vec();
    mul_word(&mut divisor, factor, 0);
    let carry = mul_word(&mut dividend, factor, 0);
    dividend.push(carry);
    let (top, second) = (Divisor::new(divisor[len - 1]), divisor[len - 2]);
    for start in (0..dividend.len() - len).rev() {
        let (rest, [high, ..]) = dividend[start..].split_at_mut(len) else { unreachable!() };
        let mut digit = u64::MAX;
        if *high < top.word {
            let left;
            (digit, left) = top.div_rem(*high, rest[len - 1]);
            let available = u128::from(left) << 64 | u128::from(rest[len - 2]);
            digit -= u64::from(product(digit, second) > available);
        }
        // The digit is at most two too large, and seldom at all.
        let mut owed = sub_mul(rest, &divisor, digit).wrapping_sub(*high);
        while owed != 0 {
            owed -= u64::from(add(rest, &divisor));
            digit -= 1;
        }
        // The quotient takes the place of the words that are used up.
        *high = digit;
    }
    dividend.drain(..len);
    dividend
}
