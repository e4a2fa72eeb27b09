//! Natural numbers as slices of 64-bit words, least significant first.

/// From this many words in both factors, all of Karatsuba's product costs less than the upper
/// half of the schoolbook's.
const LONG_PRODUCT_WORDS: usize = 320;
/// Karatsuba's recursion ends below this many words.
const KARATSUBA_WORDS: usize = 48;

#[inline(always)]
fn product(a: u64, b: u64) -> u128 {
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

/// Fills `out`, which has room, with the product less its `dropped` lowest words.
///
/// Only one of the dropped columns is summed. So the result is too small by less than one unit
/// for each word of the shorter factor, and one more. It is exact if nothing is dropped.
pub(super) fn mul(out: &mut [u64], a: &[u64], b: &[u64], dropped: usize) {
    let (a, b) = (trimmed(a), trimmed(b));
    let len = if a.is_empty() || b.is_empty() { 0 } else { a.len() + b.len() };
    let kept = len.saturating_sub(dropped).min(out.len());
    let (out, above) = out.split_at_mut(kept);
    above.fill(0);
    if kept.min(a.len()).min(b.len()) >= LONG_PRODUCT_WORDS {
        // Words that reach no column which counts are left out.
        let a_skip = dropped.saturating_sub(b.len() + 1);
        let b_skip = dropped.saturating_sub(a.len() + 1);
        let full = karatsuba(&a[a_skip..], &b[b_skip..]);
        out.copy_from_slice(&full[dropped - a_skip - b_skip..][..kept]);
    } else if kept > 0 && std::ptr::eq(a, b) {
        columns::<true>(out, a, b, dropped);
    } else if kept > 0 {
        columns::<false>(out, a, b, dropped);
    }
}

/// The schoolbook product, a column at a time. A square has each product twice, and takes it once.
fn columns<const SQUARE: bool>(out: &mut [u64], a: &[u64], b: &[u64], dropped: usize) {
    let mut carry = 0_u128;
    for column in dropped.saturating_sub(1)..dropped + out.len() {
        let start = (column + 1).saturating_sub(b.len());
        let end = if SQUARE { column.div_ceil(2) } else { a.len().min(column + 1) };
        let (mut sum, mut overflows) = (0_u128, 0_u64);
        for (&x, &y) in a[start..end].iter().zip(b[..column + 1 - start].iter().rev()) {
            let overflow;
            (sum, overflow) = sum.overflowing_add(product(x, y));
            overflows += u64::from(overflow);
        }
        let mut overflow;
        if SQUARE {
            (sum, overflows) = (sum << 1, overflows << 1 | (sum >> 127) as u64);
            if column % 2 == 0 {
                (sum, overflow) = sum.overflowing_add(product(a[end], a[end]));
                overflows += u64::from(overflow);
            }
        }
        (sum, overflow) = sum.overflowing_add(carry);
        carry = sum >> 64 | u128::from(overflows + u64::from(overflow)) << 64;
        if column >= dropped {
            out[column - dropped] = sum as u64;
        }
    }
}

/// The whole product, as long as both factors together. Neither is empty.
fn karatsuba(a: &[u64], b: &[u64]) -> Vec<u64> {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let mut out = vec![0; a.len() + b.len()];
    if short.len() < KARATSUBA_WORDS {
        columns::<false>(&mut out, short, long, 0);
        return out;
    }
    let half = long.len().div_ceil(2);
    let (long_low, long_high) = long.split_at(half);
    if short.len() <= half {
        add(&mut out, &karatsuba(short, long_low));
        add(&mut out[half..], &karatsuba(short, long_high));
        return out;
    }
    let (short_low, short_high) = short.split_at(half);
    let sum = |low: &[u64], high| {
        let mut sum = [low, &[0]].concat();
        add(&mut sum, high);
        sum
    };
    let (low, high) = (karatsuba(short_low, long_low), karatsuba(short_high, long_high));
    let mut middle = karatsuba(&sum(short_low, short_high), &sum(long_low, long_high));
    sub(&mut middle, &low);
    sub(&mut middle, &high);
    out[..2 * half].copy_from_slice(&low);
    out[2 * half..].copy_from_slice(&high);
    add(&mut out[half..], trimmed(&middle));
    out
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
