//! The digits as both binary formats hold them: groups of four, the most significant first.

use crate::numeric::scratch::with_zeros;
use crate::numeric::small::power_of_ten;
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
/// beyond the scale are cut off.
#[inline]
pub(super) fn with_view<R>(
    groups: impl ExactSizeIterator<Item = u16>,
    weight: i32,
    scale: i32,
    negative: bool,
    work: impl FnOnce(View<'_>) -> R,
) -> R {
    let scale_exponent = (-scale).div_euclid(8);
    let exponent = ((weight + 1 - groups.len() as i32) >> 1).max(scale_exponent);
    with_zeros(((weight >> 1) + 1 - exponent).max(1) as usize, |limbs: &mut [u32]| {
        for (weight, group) in (2 * exponent..weight + 1).rev().zip(groups) {
            let unit = if weight & 1 == 1 { GROUP_BASE } else { 1 };
            limbs[((weight >> 1) - exponent) as usize] += u32::from(group) * unit;
        }
        if exponent == scale_exponent {
            limbs[0] -= limbs[0] % power_of_ten((-scale).rem_euclid(8));
        }
        work(View::new(limbs, exponent, scale, negative))
    })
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
