//! Literals that are checked at compile time.
//!
//! The macro takes three constant steps, since an array's length must be known before it is filled:
//! it reads the text, writes the limbs, and makes a value. A short value holds its digits itself,
//! and a long one points to those limbs, so no literal allocates.

use super::codec::grammar::{Radix, Text};
use super::limbs::BASE;
use super::scaled::{MEDIUM_DIGITS, Scaled};
use super::value::Repr;
use super::{Error, Numeric};
use crate::words::{POWERS, Signed, Uint};

/// A [`Numeric`] constant: `numeric!(19.90)`. Text that is not a number fails to compile.
///
/// It takes all that `parse` takes, at any length, and keeps the scale. What Rust does not take for
/// a number goes in quotes. The digits never pass through a float, and nothing is left to do at
/// run time.
///
/// Needs the feature `numeric`.
///
/// ```
/// use pagesum::numeric::{Numeric, numeric};
///
/// const TAX: Numeric = numeric!(0.0825);
/// assert_eq!((numeric!(-1_000.00) * TAX).to_string(), "-82.500000");
/// assert_eq!(numeric!(1e100).to_string().len(), 101);
/// assert_eq!(numeric!("-Infinity"), Numeric::NEG_INFINITY);
/// ```
///
/// ```compile_fail,E0080
/// let price = pagesum::numeric::numeric!("19,90");
/// ```
///
/// ```compile_fail,E0080
/// let too_large = pagesum::numeric::numeric!(1e131072);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __numeric {
    ($number:literal) => {{
        // The work is bounded by the format's limits.
        #[allow(long_running_const_eval)]
        const VALUE: $crate::numeric::Numeric = {
            const LITERAL: $crate::numeric::__Literal =
                $crate::numeric::__Literal::read(::core::stringify!($number));
            const LIMBS: &[::core::primitive::u32] = &LITERAL.limbs::<{ LITERAL.limb_count() }>();
            LITERAL.value(LIMBS)
        };
        VALUE
    }};
}

// At the crate's root it has another name, or `use pagesum::numeric` would import it with the module.
#[doc(inline)]
pub use __numeric as numeric;

/// What the macro calls. No part of the stable interface.
#[derive(Clone, Copy)]
pub struct Literal(Text<'static>);

impl Literal {
    /// Takes a literal as it stands in the source.
    #[track_caller]
    pub const fn read(source: &'static str) -> Self {
        let ([b'"', text @ .., b'"'] | text) = source.as_bytes();
        match Text::read(text) {
            Ok(Text::Decimal(decimal)) if decimal.overflows() => overflow(),
            Err(Error::Overflow) => overflow(),
            Ok(Text::Radix(Radix { junk: true, .. })) | Err(_) => {
                panic!("the literal is not a number")
            }
            Ok(text) => Self(text),
        }
    }

    /// Enough limbs for the value.
    pub const fn limb_count(self) -> usize {
        match self.0 {
            Text::Decimal(decimal) => decimal.limb_count(),
            // A limb holds more than 26 bits.
            Text::Radix(integer) => (integer.significant * integer.digit_bits).div_ceil(26),
            Text::Special(_) => 0,
        }
    }

    /// The limbs, least significant first.
    pub const fn limbs<const COUNT: usize>(self) -> [u32; COUNT] {
        let mut limbs = [0; COUNT];
        match self.0 {
            Text::Decimal(decimal) => decimal.write(&mut limbs),
            Text::Radix(integer) => write_radix(integer, &mut limbs),
            Text::Special(_) => {}
        }
        limbs
    }

    /// The value, given its limbs.
    #[track_caller]
    pub const fn value(self, limbs: &'static [u32]) -> Numeric {
        match self.0 {
            Text::Decimal(text) => finite(limbs, text.limb_exponent(), text.scale(), text.negative),
            Text::Radix(integer) => finite(limbs, 0, 0, integer.negative),
            Text::Special(special) => Numeric(Repr::Special(special)),
        }
    }
}

#[track_caller]
const fn overflow() -> ! {
    panic!("a numeric holds 131072 digits before the point and 16383 after it")
}

/// Horner's rule, on 32 bits or so at a time.
const fn write_radix(integer: Radix<'_>, limbs: &mut [u32]) {
    let (mut text, mut len) = (integer.text, 0);
    while !text.is_empty() {
        let (mut carry, mut bits) = (0_u64, 0);
        while bits < 32
            && let [byte, rest @ ..] = text
        {
            if let Some(digit) = integer.digit(*byte) {
                carry = carry << integer.digit_bits | digit as u64;
                bits += integer.digit_bits;
            }
            text = rest;
        }
        let mut index = 0;
        while index < len || carry > 0 {
            carry += (limbs[index] as u64) << bits;
            (limbs[index], carry) = ((carry % BASE as u64) as u32, carry / BASE as u64);
            index += 1;
        }
        len = index;
    }
}

/// The form that `Numeric::from_view` would choose.
#[track_caller]
const fn finite(
    mut limbs: &'static [u32],
    mut exponent: i32,
    scale: i32,
    negative: bool,
) -> Numeric {
    while let [rest @ .., 0] = limbs {
        limbs = rest;
    }
    while let [0, rest @ ..] = limbs {
        (limbs, exponent) = (rest, exponent + 1);
    }
    let integer_digits = match limbs {
        [rest @ .., top] => 8 * (exponent + rest.len() as i32) + top.ilog10() as i32 + 1,
        [] => -scale,
    };
    if integer_digits > Numeric::MAX_INTEGER_DIGITS as i32 {
        overflow();
    }
    if integer_digits + scale > MEDIUM_DIGITS {
        return Numeric(Repr::Literal { limbs, exponent, scale: scale as u16, negative });
    }
    // The lowest limb may reach beyond the scale, with zeros.
    let (mut magnitude, mut zeros) =
        (Uint::ZERO, if limbs.is_empty() { 0 } else { 8 * exponent + scale });
    while let [rest @ .., limb] = limbs {
        let excess = if rest.is_empty() && zeros < 0 { -zeros as usize } else { 0 };
        let (unit, digits) = (POWERS[8 - excess] as u64, *limb as u64 / POWERS[excess] as u64);
        (magnitude, limbs) = (magnitude.mul_add(unit, digits).expect("the digits fit"), rest);
    }
    while zeros > 0 {
        (magnitude, zeros) = (magnitude.mul_add(10, 0).expect("the digits fit"), zeros - 1);
    }
    Numeric::from_medium(Scaled { coefficient: Signed { magnitude, negative }, scale })
}
