//! Order, equality and hash, all blind to the scale.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::scaled::Scaled;
use super::small::Small;
use super::value::{Repr, Special};
use super::view::{View, ViewBuffer};
use super::{Numeric, limbs};
use crate::words::{POWERS, Signed, Uint};

pub(super) fn magnitudes(a: View<'_>, b: View<'_>) -> Ordering {
    let size = |view: View<'_>| (!view.is_zero(), view.end());
    size(a).cmp(&size(b)).then_with(|| limbs::compare_from_top(a.limbs, b.limbs))
}

fn views(a: View<'_>, b: View<'_>) -> Ordering {
    match (a.negative, b.negative) {
        (false, false) => magnitudes(a, b),
        (true, true) => magnitudes(b, a),
        (a_negative, b_negative) => b_negative.cmp(&a_negative),
    }
}

fn compare(a: &Numeric, b: &Numeric) -> Ordering {
    if let (Some(a), Some(b)) = (a.medium(), b.medium())
        && let Some(order) = a.compare(b)
    {
        return order;
    }
    let rank = |value: &Numeric| match value.0 {
        Repr::Special(Special::NegativeInfinity) => -1,
        Repr::Special(Special::Infinity) => 1,
        Repr::Special(Special::NaN) => 2,
        _ => 0,
    };
    a.with_views(b, views).unwrap_or_else(|| rank(a).cmp(&rank(b)))
}

impl Ord for Numeric {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Some(a), Some(b)) = (self.small(), other.small())
            && let Some([a, b]) = a.beside(b)
        {
            if a.scale == b.scale {
                return a.coefficient.compare(b.coefficient);
            }
            if a.coefficient.negative != b.coefficient.negative {
                return b.coefficient.negative.cmp(&a.coefficient.negative);
            }
            let (x, y) = (a.coefficient.magnitude, b.coefficient.magnitude);
            let factor = POWERS[a.scale.abs_diff(b.scale) as usize] as u64;
            // A magnitude that overflows is the greater one.
            let order = match a.scale < b.scale {
                true => x.mul_add(factor, 0).map_or(Ordering::Greater, |x| x.cmp(&y)),
                false => y.mul_add(factor, 0).map_or(Ordering::Less, |y| x.cmp(&y)),
            };
            return if a.coefficient.negative { order.reverse() } else { order };
        }
        compare(self, other)
    }
}

impl PartialOrd for Numeric {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}

/// Equal values hash alike, whatever their scales. This is not the server's `hash_numeric`.
impl Hash for Numeric {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        if let Some(small) = self.small().map(Small::in_words::<2>) {
            return hash_words(small, state);
        }
        if let Some(medium) = self.medium() {
            return hash_words(medium, state);
        }
        let mut buffer = ViewBuffer::default();
        let view = self.view(&mut buffer);
        // A value in words may have the same digits, with fewer zeros after them.
        if let Ok(view @ View { exponent, negative, .. }) = view
            && let Some(magnitude) = view.times_power::<5>(-8 * exponent)
        {
            let coefficient = Signed { magnitude, negative };
            return hash_words(Scaled { coefficient, scale: -8 * exponent }, state);
        }
        view.map(|view| (view.negative, view.exponent, view.limbs)).hash(state);
    }
}

/// Hashes the digits without the zeros at their end, in as few words as hold them.
#[inline(always)]
fn hash_words<const N: usize>(Scaled { coefficient, scale }: Scaled<N>, state: &mut impl Hasher) {
    let (magnitude, zeros) = coefficient.magnitude.without_zeros(i32::MAX as u32);
    let scale = if magnitude == Uint::ZERO { 0 } else { scale - zeros as i32 };
    let len = magnitude.len().max(1);
    state.write_u32((scale << 4) as u32 | (len << 1) as u32 | u32::from(coefficient.negative));
    magnitude.0[..len].iter().for_each(|&word| state.write_u64(word));
}
