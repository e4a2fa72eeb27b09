//! Natural numbers as slices of 64-bit words, least significant first.

pub(crate) use super::carry::mul_word;
use super::carry::{borrowing_sub, carrying_add};
use super::divisor::{Divisor, divide_two_words, join};

#[inline(always)]
pub(crate) const fn product(a: u64, b: u64) -> u128 {
    a as u128 * b as u128
}

/// Without its leading zeros.
#[inline]
pub(crate) fn trimmed(words: &[u64]) -> &[u64] {
    &words[..words.iter().rposition(|&word| word != 0).map_or(0, |top| top + 1)]
}

/// Returns the carry. `amount` must not be longer than `words`.
#[inline]
pub(crate) fn add(words: &mut [u64], amount: &[u64]) -> bool {
    ripple(words, amount, false, carrying_add)
}

/// Returns the borrow. `amount` must not be longer than `words`.
pub(crate) fn sub(words: &mut [u64], amount: &[u64]) -> bool {
    ripple(words, amount, false, borrowing_sub)
}

#[inline(always)]
pub(super) fn ripple(
    words: &mut [u64],
    amount: &[u64],
    mut carry: bool,
    step: impl Fn(u64, u64, bool) -> (u64, bool),
) -> bool {
    let (low, high) = words.split_at_mut(amount.len());
    for (word, &other) in low.iter_mut().zip(amount) {
        (*word, carry) = step(*word, other, carry);
    }
    for word in high {
        if !carry {
            break;
        }
        (*word, carry) = step(*word, 0, true);
    }
    carry
}

/// Adds `amount * factor`, of the same length, and returns the word that does not fit.
#[inline(always)]
pub(crate) fn add_mul(words: &mut [u64], amount: &[u64], factor: u64) -> u64 {
    let mut carry = 0;
    for (word, &other) in words.iter_mut().zip(amount) {
        let sum = product(other, factor) + u128::from(*word) + u128::from(carry);
        (*word, carry) = (sum as u64, (sum >> 64) as u64);
    }
    carry
}

/// Subtracts `amount * factor`, of the same length, and returns the word still owed.
#[inline(always)]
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
#[inline]
pub(crate) fn shift_right(words: &mut [u64], bits: u32) {
    let mut above = 0;
    for word in words.iter_mut().rev() {
        (*word, above) = ((join(above, *word) >> (bits % 64)) as u64, *word);
    }
}

/// Divides in place, and returns the remainder.
pub(crate) fn div_word(words: &mut [u64], divisor: u64) -> u64 {
    Divisor::new(divisor).divide(words)
}

/// The quotient, rounded down. The divisor's top word must not be zero.
pub(crate) fn div(mut dividend: Vec<u64>, divisor: &[u64]) -> Vec<u64> {
    match divisor.len() {
        len if dividend.len() < len => dividend.clear(),
        1 => drop(div_word(&mut dividend, divisor[0])),
        len => {
            dividend.push(0);
            div_rem(&mut dividend, divisor);
            dividend.drain(..len);
        }
    }
    dividend
}

/// Knuth's algorithm D. It leaves the remainder in the low `divisor.len()` words, and the quotient
/// in those above.
///
/// The divisor must have at least two words, and its top word must be greater than that of `words`.
/// Neither is normalized: only the words from which a quotient is estimated are shifted.
#[inline(always)]
pub(crate) fn div_rem(words: &mut [u64], divisor: &[u64]) {
    let len = divisor.len();
    let shift = divisor[len - 1].leading_zeros() % 64;
    let shifted = |words: &[u64], at: usize| {
        let below = at.checked_sub(1).map_or(0, |at| words[at]);
        words[at] << shift | below >> 1 >> (63 - shift)
    };
    let (top, second) = (shifted(divisor, len - 1), shifted(divisor, len - 2));
    for start in (0..words.len() - len).rev() {
        let window = &mut words[start..][..=len];
        let (upper, mut digit) = (shifted(window, len), u64::MAX);
        if upper < top {
            let left;
            (digit, left) = divide_two_words(upper, shifted(window, len - 1), top);
            digit -= u64::from(product(digit, second) > join(left, shifted(window, len - 2)));
        }
        // The digit is at most two too large, and seldom at all.
        let (rest, [high]) = window.split_at_mut(len) else { unreachable!() };
        let mut owed = sub_mul(rest, divisor, digit).wrapping_sub(*high);
        while owed != 0 {
            owed -= u64::from(ripple(rest, divisor, false, carrying_add));
            digit -= 1;
        }
        *high = digit;
    }
}

/// The square root, rounded down. It is found a word at a time, as on paper, and `square` is used up.
///
/// `square` has an even number of words, of which the top two are not both zero. `root` has half as
/// many and one more, and ends with a zero.
pub(crate) fn sqrt(root: &mut [u64], square: &mut [u64]) {
    let len = square.len() / 2;
    // Scaling by a power of four sets the top bit of the root.
    let halvings = join(square[2 * len - 1], square[2 * len - 2]).leading_zeros() / 2;
    if halvings >= 32 {
        square.copy_within(..2 * len - 1, 1);
        square[0] = 0;
    }
    mul_word(square, 1 << (2 * halvings % 64), 0);

    // Until the end, `root` holds twice the words that are known.
    let leading = join(square[2 * len - 1], square[2 * len - 2]);
    let first = normalized_root(leading);
    let rest = leading - product(first, first);
    square[2 * len - 2..].copy_from_slice(&[rest as u64, (rest >> 64) as u64]);
    root[len - 1..].copy_from_slice(&[first << 1, 1]);
    for place in (0..len - 1).rev() {
        let (doubled, count) = (&mut root[place..], len + 1 - place);
        let (rest, [high]) = square[2 * place..][..=count].split_at_mut(count) else {
            unreachable!()
        };
        let half = |upper: u64, lower: u64| (join(upper, lower) >> 1) as u64;
        let (upper, lower) = (half(*high, rest[count - 1]), half(rest[count - 1], rest[count - 2]));
        // The digit is at most three too large.
        doubled[0] = if upper < first { divide_two_words(upper, lower, first).0 } else { u64::MAX };
        let mut owed = sub_mul(rest, doubled, doubled[0]).wrapping_sub(*high);
        while owed != 0 {
            owed -= u64::from(add(rest, doubled));
            doubled[0] -= 1;
            owed -= u64::from(add(rest, &doubled[..1]));
        }
        add(doubled, &[doubled[0]]);
    }
    shift_right(root, 1);
    shift_right(root, halvings);
}

/// The root of a square whose top two bits are not both zero.
#[inline(always)]
fn normalized_root(square: u128) -> u64 {
    let (upper, lower) = ((square >> 64) as u64, square as u64);
    // The estimate is a little too large. One step of Newton's method leaves at most one of that.
    let estimate = (((upper as f64).sqrt() * (1_u64 << 32) as f64) as u64).saturating_add(1 << 14);
    let quotient =
        if upper < estimate { divide_two_words(upper, lower, estimate).0 } else { u64::MAX };
    let root = estimate.midpoint(quotient);
    root - u64::from(product(root, root) > square)
}
