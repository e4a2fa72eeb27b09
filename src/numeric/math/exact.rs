//! Whether a power with a simple fraction for its exponent is below, at or above a given number.
//!
//! With `p / q` in lowest terms, `base^(p/q) = value` holds just if `base = r^q` and `value = r^p`
//! for some decimal `r`. Euclid's algorithm on the two exponents finds `r` by exact divisions, so
//! no number on the way is much longer than the operands. If there is no such `r`,
//! `base^p` and `value^q` differ, and their leading digits show which is the larger.

use std::cmp::Ordering;

use super::bounds::Bound;
use super::lehmer::machine_gcd;
use super::natural::Natural;
use crate::numeric::view::View;
use crate::words::POWERS;

/// No NUMERIC but 1 is a power this high: it has under 490,000 bits.
const MAX_EXPONENT: u128 = 1 << 19;

/// `|base|^exponent` against `|value|`. None of them is zero, and `|base|` is not 1.
///
/// `None` if the exponent is no simple fraction. The two are then not equal.
pub(super) fn compare_power(
    base: View<'_>,
    exponent: View<'_>,
    value: View<'_>,
) -> Option<Ordering> {
    let (p, q) = lowest_terms(exponent)?;
    if is_power(base, (p, q), exponent.negative, value) {
        return Some(Ordering::Equal);
    }
    let p = if exponent.negative { -(p as i32) } else { p as i32 };
    let mut kept = 16;
    loop {
        let (left, right) =
            (Bound::below_power(base, p, kept), Bound::below_power(value, q as i32, kept));
        if left.upper(kept).compare(&right).is_lt() || right.upper(kept).compare(&left).is_lt() {
            return Some(left.compare(&right));
        }
        kept *= 2;
    }
}

fn is_power(base: View<'_>, (p, q): (u32, u32), negative: bool, value: View<'_>) -> bool {
    let (base, value) = (Decimal::new(base), Decimal::new(value));
    let Some(value) = (if negative { value.reciprocal() } else { Some(value) }) else {
        return false;
    };
    // If ten does not divide a number, it divides none of its powers.
    base.tens * i64::from(p) == value.tens * i64::from(q)
        && have_common_root((value.digits, p), (base.digits, q))
}

/// `None` if either term is too large to matter.
fn lowest_terms(value: View<'_>) -> Option<(u32, u32)> {
    let scale = value.needed_places()?.max(0);
    // The denominator is at least 2^scale.
    if scale > MAX_EXPONENT.ilog2() as i32 || value.integer_digits() > 6 {
        return None;
    }
    let (p, q) = (View { scale, ..value }.to_small().coefficient, POWERS[scale as usize]);
    let common = machine_gcd(p, q);
    (p.max(q) / common <= MAX_EXPONENT).then(|| ((p / common) as u32, (q / common) as u32))
}

/// Whether each number is the same root to its own exponent. The exponents are coprime.
fn have_common_root((mut a, mut p): (Natural, u32), (mut b, mut q): (Natural, u32)) -> bool {
    while q != 0 {
        let times = p / q;
        if f64::from(times) * b.log10() > a.log10() + 1.0 {
            return false;
        }
        let Some(rest) = a.div_exact(&b.pow(times)) else { return false };
        (a, p, b, q) = (b, q, rest, p % q);
    }
    b == Natural::one()
}

/// The value `digits * 10^tens`, where the digits do not end in zero.
struct Decimal {
    digits: Natural,
    tens: i64,
}

impl Decimal {
    fn new(value: View<'_>) -> Self {
        let tens = -value.needed_places().unwrap_or(0);
        let zeros = Natural::one().times_ten_to((tens - 8 * value.exponent) as u32);
        Self { digits: Natural(value.limbs.to_vec()).div_rem(&zeros).0, tens: tens.into() }
    }

    /// `None` unless it ends, which takes digits that are a power of two or of five.
    fn reciprocal(self) -> Option<Self> {
        let other_prime = match self.digits.0[0] % 10 {
            5 => 2,
            2 | 4 | 6 | 8 => 5,
            _ => return (self.digits == Natural::one()).then(|| Self { tens: -self.tens, ..self }),
        };
        let prime = 10 / other_prime;
        // The logarithm is short by less than one factor of the prime.
        let least = (self.digits.log10() / f64::from(prime).log10()) as u32;
        let count = (least..least + 3).find(|&it| Natural(vec![prime]).pow(it) == self.digits)?;
        let digits = Natural(vec![other_prime]).pow(count);
        Some(Self { digits, tens: -self.tens - i64::from(count) })
    }
}
