//! The greatest common divisor, by Lehmer's method.
//!
//! The first quotients of Euclid's algorithm depend only on the leading digits. So it runs on those
//! in machine integers for as long as its quotients are sure, and one pass over the limbs then
//! takes all those steps at once.

use super::natural::Natural;
use crate::numeric::limbs::{self, BASE};
use crate::words::Uint;

/// A number of this many limbs fits 128 bits.
const MACHINE_LIMBS: usize = 4;
/// Keeps the sum of two products with a limb within 63 bits.
const MAX_COFACTOR: u64 = 1 << 34;

pub(super) fn machine_gcd(mut a: u128, mut b: u128) -> u128 {
    while b != 0 {
        (a, b) = (b, Uint::<2>::from_u128(a).div_rem(Uint::from_u128(b)).1.low_u128());
    }
    a
}

pub(super) fn gcd(mut a: Natural, mut b: Natural) -> Natural {
    if a.0.len().cmp(&b.0.len()).then_with(|| limbs::compare_from_top(&a.0, &b.0)).is_lt() {
        std::mem::swap(&mut a, &mut b);
    }
    while !b.is_zero() {
        if a.0.len() <= MACHINE_LIMBS {
            let mut result = vec![0; MACHINE_LIMBS];
            limbs::write_u128(&mut result, machine_gcd(limbs::to_u128(&a.0), limbs::to_u128(&b.0)));
            return Natural::new(result);
        }
        (a, b) = match cofactors(&a.0, &b.0) {
            Some(matrix) => combine(a, b, matrix),
            None => {
                let rest = a.div_rem(&b).1;
                (b, rest)
            }
        };
    }
    a
}

/// The matrix of the steps that the leading limbs decide. `None` if they decide none.
fn cofactors(a: &[u32], b: &[u32]) -> Option<[[i64; 2]; 2]> {
    let leading = |limbs: &[u32]| limbs::to_u128(limbs.get(a.len() - 4..).unwrap_or_default());
    let (x, y) = (leading(a), leading(b));
    let shift = x.ilog2() - 60;
    let (mut x, mut y) = ((x >> shift) as i64, (y >> shift) as i64);
    let (mut upper, mut lower) = ([1, 0], [0, 1]);
    // The true quotient lies between these two, whatever the other digits are.
    while y + lower[0] > 0 && y + lower[1] > 0 {
        let quotient = (x + upper[0]) / (y + lower[0]);
        if quotient != (x + upper[1]) / (y + lower[1]) {
            break;
        }
        let next = [upper[0] - quotient * lower[0], upper[1] - quotient * lower[1]];
        if next[1].unsigned_abs() > MAX_COFACTOR {
            break;
        }
        (upper, lower, x, y) = (lower, next, y, x - quotient * y);
    }
    (upper[1] != 0).then_some([upper, lower])
}

fn combine(mut a: Natural, mut b: Natural, matrix: [[i64; 2]; 2]) -> (Natural, Natural) {
    b.0.resize(a.0.len(), 0);
    let mut carries = [0; 2];
    for (a, b) in a.0.iter_mut().zip(&mut b.0) {
        let (x, y) = (i64::from(*a), i64::from(*b));
        for ((limb, row), carry) in [a, b].into_iter().zip(matrix).zip(&mut carries) {
            let sum = row[0] * x + row[1] * y + *carry;
            (*limb, *carry) = (sum.rem_euclid(BASE.into()) as u32, sum.div_euclid(BASE.into()));
        }
    }
    (Natural::new(a.0), Natural::new(b.0))
}
