//! The digits as both binary formats hold them: groups of four, the most significant first.

use crate::numeric::scratch::with_zeros;
use crate::numeric::small::{power_of_ten, shifted};
use crate::numeric::view::View;

pub(super) const GROUP_BASE: u32 = 10_000;

/// The groups of a value, without zeros at either end.
pub(in crate::numeric) fn of_view(view: View<'_>) -> impl ExactSizeIterator<Item = u16> {
    let lowest = view.limbs.first().map_or(1, |limb| i32::from(limb % GROUP_BASE == 0));
    (2 * view.exponent + lowest..view.shape().weight + 1).rev().map(move |weight| {
        let limb = view.limb_at(weight >> 1);
        (if weight & 1 == 1 { limb / GROUP_BASE } else { limb % GROUP_BASE }) as u16
    })
}

/// Calls `work` with the value of valid groups, the first of which counts `10000^weight`. Digits
/// beyond the scale are cut off. `read` gives the byte order.
#[inline]
pub(super) fn with_view<R>(
    groups: &[[u8; 2]],
    read: impl Fn([u8; 2]) -> u16,
    (weight, scale, negative): (i32, i32, bool),
    work: impl FnOnce(View<'_>) -> R,
) -> R {
    let scale_exponent = (-scale).div_euclid(8);
    let exponent = ((weight + 1 - groups.len() as i32) >> 1).max(scale_exponent);
    let kept = &groups[..groups.len().min((weight + 1 - 2 * exponent).max(0) as usize)];
    // A limb is an odd weight and the even one below, so a group at either end may stand alone.
    let (first, rest) = kept.split_at(kept.len().min(usize::from(weight & 1 == 0)));
    let (pairs, last) = rest.as_chunks::<2>();
    let group = |bytes: [u8; 2]| u32::from(read(bytes));
    with_zeros(((weight >> 1) + 1 - exponent).max(1) as usize, |limbs: &mut [u32]| {
        let below_first = limbs.len() - first.len();
        if let [first] = first {
            limbs[below_first] = group(*first);
        }
        for (limb, &[high, low]) in limbs[last.len()..below_first].iter_mut().rev().zip(pairs) {
            *limb = group(high) * GROUP_BASE + group(low);
        }
        if let [last] = last {
            limbs[0] = group(*last) * GROUP_BASE;
        }
        if exponent == scale_exponent {
            limbs[0] -= limbs[0] % power_of_ten((-scale).rem_euclid(8));
        }
        work(View::new(limbs, exponent, scale, negative))
    })
}

/// A shortcut past the limbs for most values that fit 128 bits, and that end within their scale.
/// `None` also for an invalid group.
#[inline]
pub(super) fn coefficient(
    groups: &[[u8; 2]],
    read: impl Fn([u8; 2]) -> u16,
    weight: i32,
    scale: i32,
) -> Option<u128> {
    let (last, upper) = groups.split_last().filter(|(_, upper)| upper.len() < 9)?;
    let valid = |bytes: &[u8; 2]| Some(u32::from(read(*bytes))).filter(|&it| it < GROUP_BASE);
    let mut coefficient = 0;
    for group in upper {
        coefficient = coefficient * u128::from(GROUP_BASE) + u128::from(valid(group)?);
    }
    let zeros = 4 * (weight - upper.len() as i32) + scale;
    let hidden = (-zeros).max(0);
    let last = valid(last)? / power_of_ten(hidden);
    coefficient = coefficient * u128::from(power_of_ten(4 - hidden)) + u128::from(last);
    shifted(coefficient, zeros.max(0))
}

/// Whether the last of `count` groups has no digit beyond the scale, nor lies wholly beyond it.
#[inline]
pub(super) fn end_within_scale(last: u16, count: usize, weight: i32, scale: i32) -> bool {
    // A number of 16 bits is a multiple of `d` just if its product with this, modulo 2^32, is less
    // (Lemire, Kaser and Kurz). That spares a division and a branch.
    const TESTS: [u32; 4] = [0, u32::MAX / 10 + 1, u32::MAX / 100 + 1, u32::MAX / 1000 + 1];
    let hidden = (4 * (count as i32 - 1 - weight) - scale).max(0);
    TESTS
        .get(hidden as usize)
        .is_some_and(|&test| u32::from(last).wrapping_mul(test) <= test.wrapping_sub(1))
}
