//! Order, equality and hash, all blind to the scale.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::value::{Repr, Special};
use super::view::{View, ViewBuffer};
use super::{Numeric, limbs};

pub(super) fn magnitudes(a: View<'_>, b: View<'_>) -> Ordering {
    let size = |view: View<'_>| (!view.is_zero(), view.end());
    size(a).cmp(&size(b)).then_with(|| limbs::compare_from_top(a.limbs, b.limbs))
}

pub(crate) fn views(a: View<'_>, b: View<'_>) -> Ordering {
    match (a.negative, b.negative) {
        (false, false) => magnitudes(a, b),
        (true, true) => magnitudes(b, a),
        (a_negative, b_negative) => b_negative.cmp(&a_negative),
    }
}

fn compare(a: &Numeric, b: &Numeric) -> Ordering {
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
        let small = self.small().zip(other.small()).and_then(|(a, b)| a.compare(b));
        small.unwrap_or_else(|| compare(self, other))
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
    fn hash<H: Hasher>(&self, state: &mut H) {
        let mut buffer = ViewBuffer::default();
        self.view(&mut buffer).map(|view| (view.negative, view.exponent, view.limbs)).hash(state);
    }
}
