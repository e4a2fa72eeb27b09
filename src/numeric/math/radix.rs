//! From decimal limbs to binary fixed point, and back.

use super::fixed::{Fixed, point_for};
use super::natural::Natural;
use crate::numeric::limbs::BASE;
use crate::numeric::view::View;
use crate::words::slices;

const TWO_LIMBS: u64 = BASE as u64 * BASE as u64;
/// The highest power of five in a word.
const FIVES_IN_WORD: u32 = 27;

/// An upper bound of `digits * log2(10)`, within two.
pub(super) fn bits_for(digits: i32) -> i32 {
    (f64::from(digits) * std::f64::consts::LOG2_10) as i32 + 1
}

/// `|value| * 10^tens`, too small by less than `2^-bits`. Reads only the limbs that count.
pub(super) fn to_binary(value: View<'_>, tens: i32, bits: i32) -> Fixed {
    // Half of the error is for the unread limbs, and half for the division.
    let point = point_for(bits + 1);
    let digits = (f64::from(bits.max(0) + 1) * std::f64::consts::LOG10_2) as i32 + 1;
    let skipped = ((-digits - tens).div_euclid(8) - value.exponent).max(0);
    let Some(limbs @ [_, ..]) = value.limbs.get(skipped as usize..) else {
        return Fixed::new(Vec::new(), point);
    };
    let mut integer = Vec::with_capacity(limbs.len() / 2 + 1);
    for pair in limbs.chunks(2).rev() {
        let high = pair.get(1).map_or(0, |&limb| u64::from(limb) * u64::from(BASE));
        let carry = slices::mul_word(&mut integer, TWO_LIMBS, high + u64::from(pair[0]));
        integer.extend((carry != 0).then_some(carry));
    }
    let integer = Fixed::new(integer, 0);
    let exponent = 8 * (value.exponent + skipped) + tens;
    if exponent >= 0 {
        let steps = (0..exponent).step_by(19);
        let step =
            |value: Fixed, done: i32| value.times(10_u64.pow(19.min(exponent - done) as u32));
        return steps.fold(integer, step).at(point);
    }
    // A power of ten is a shift, which loses nothing here, and a shorter power of five.
    let fives = exponent.unsigned_abs();
    let mut divisor = Vec::with_capacity((fives / FIVES_IN_WORD) as usize + 1);
    divisor.push(5_u64.pow(fives % FIVES_IN_WORD));
    for _ in 0..fives / FIVES_IN_WORD {
        let carry = slices::mul_word(&mut divisor, 5_u64.pow(FIVES_IN_WORD), 0);
        divisor.extend((carry != 0).then_some(carry));
    }
    Fixed::new(slices::div(integer.at(point).halved(fives as usize).words, &divisor), point)
}

/// The whole part of `value * 10^places`, and its fraction. Both are exact.
pub(super) fn to_decimal(value: Fixed, places: u32) -> (Natural, Fixed) {
    let Fixed { mut words, point } = value.times(10_u64.pow(places % 16));
    words.resize(words.len().max(point), 0);
    let (fraction, mut whole) = words.split_at_mut(point);
    let split = |word: u64| [(word % u64::from(BASE)) as u32, (word / u64::from(BASE)) as u32];
    let fraction_limbs = 2 * (places / 16) as usize;
    let mut limbs = Vec::with_capacity(fraction_limbs + 3 * whole.len() + 4);
    limbs.resize(fraction_limbs, 0);
    for pair in limbs.rchunks_exact_mut(2) {
        pair.copy_from_slice(&split(slices::mul_word(fraction, TWO_LIMBS, 0)));
    }
    while !whole.is_empty() {
        limbs.extend(split(slices::div_word(whole, TWO_LIMBS)));
        let len = slices::trimmed(whole).len();
        whole = &mut whole[..len];
    }
    (Natural::new(limbs), Fixed::new(words, point))
}
