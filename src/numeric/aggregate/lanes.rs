//! A running sum whose carries wait.
//!
//! Each group of four digits has a 64-bit lane, so a row is added, or taken away, with no carry from
//! lane to lane. The lanes span only the digits that the rows have reached. They know nothing of
//! scales: whoever asks for the total says at which.

use crate::cpu::Kernel;
use crate::numeric::Numeric;
use crate::numeric::codec::wire::Plain;
use crate::numeric::limbs::BASE;
use crate::numeric::scratch::with_zeros;
use crate::numeric::small::power_of_ten;
use crate::numeric::thresholds::{ROWS_PER_CARRY, SHORT_WIRE_GROUPS};
use crate::numeric::view::View;
use crate::words::{Signed, Uint};

const GROUP_BASE: i64 = 10_000;
/// Lanes above the largest value: more than the carries of 2^64 rows reach, and enough for the
/// fixed window of a short value.
const HEADROOM: i32 = SHORT_WIRE_GROUPS as i32;
/// Zero lanes at the ends are given back once there are more than this.
const MOST_IDLE: usize = 256;

/// Holds the sum of 2^63 coefficients of four words.
type LongSum = Uint<5>;

/// One signed lane per group of four digits, the most significant first, as on the wire. A row
/// adds less than `BASE` to a lane.
#[derive(Clone, Debug)]
#[repr(C)]
pub(crate) struct Lanes {
    /// The sum of the latest coefficients, which has not yet gone to the lanes, and their scale. Both
    /// parts of the sum are in two's complement. The second has all that is too long for the first.
    pending: Uint<2>,
    long_pending: Option<Box<LongSum>>,
    pending_scale: i32,
    rows_until_carry: u32,
    /// Lane `i` counts `10000^(end - 1 - i)`. Both this and the length are even, to pair into limbs.
    end: i32,
    lanes: Box<[i64]>,
}

impl Default for Lanes {
    fn default() -> Self {
        let rows_until_carry = ROWS_PER_CARRY as u32;
        let (pending, long_pending, pending_scale) = (Uint::ZERO, None, 0);
        Self {
            lanes: Box::default(),
            end: 0,
            rows_until_carry,
            pending,
            long_pending,
            pending_scale,
        }
    }
}

impl Lanes {
    /// Adds a value of up to eight groups within two words, with no loop and no call. Returns
    /// false, and changes nothing, if it is longer or invalid, or the lanes must grow first.
    #[inline(always)]
    pub(super) fn add_short_wire(&mut self, value: &Plain<'_>, bytes: &[u8]) -> bool {
        const EACH: u64 = 0x0001_0001_0001_0001;
        const LAST_GROUPS: [u64; 5] = [0, 0xFFFF, 0xFFFF_FFFF, 0xFFFF_FFFF_FFFF, u64::MAX];
        let count = value.groups.len();
        let first = self.end - 1 - value.weight;
        if count > SHORT_WIRE_GROUPS || first < HEADROOM {
            return false;
        }
        let window = self.lanes.get_mut(..first as usize + count).and_then(<[_]>::last_chunk_mut);
        let Some([_, first_pair, _, second_pair, _, third_pair, _, last_pair]) = window else {
            return false;
        };
        // A word may reach back into the header, which the mask removes.
        let word_before =
            |end: usize| bytes[..end].last_chunk().map_or(0, |it| u64::from_be_bytes(*it));
        let low = word_before(bytes.len()) & LAST_GROUPS[count.min(4)];
        let high = word_before(bytes.len() - 8) & LAST_GROUPS[count.saturating_sub(4)];
        let excess = |word: u64| word | word.wrapping_add(EACH * (0x8000 - GROUP_BASE as u64));
        if (excess(low) | excess(high)) & (EACH * 0x8000) != 0 {
            return false;
        }
        let sign = if value.negative { -1 } else { 1 };
        for (word, upper, lower) in [(high, first_pair, second_pair), (low, third_pair, last_pair)]
        {
            let pairs =
                word - (word >> 16 & 0x0000_FFFF_0000_FFFF) * (0x1_0000 - GROUP_BASE as u64);
            *upper += sign * (pairs >> 32) as i64;
            *lower += sign * i64::from(pairs as u32);
        }
        self.carry_if_due();
        true
    }

    /// Returns false, with the sum as it was, if a group is invalid or the lanes must grow first.
    /// Bytes that are not yet checked must never make them grow.
    #[inline(always)]
    pub(super) fn add_wire(&mut self, value: &Plain<'_>, kernel: Kernel) -> bool {
        let first = self.end - 1 - value.weight;
        if first < HEADROOM {
            return false;
        }
        let first = first as usize;
        let Some(lanes) = self.lanes.get_mut(first..first + value.groups.len()) else {
            return false;
        };
        if !kernel.numeric().accumulate(lanes, value.groups, value.negative) {
            kernel.numeric().accumulate(lanes, value.groups, !value.negative);
            return false;
        }
        self.carry_if_due();
        true
    }

    pub fn add(&mut self, value: View<'_>) {
        // A zero gets a place too, or no zero from the wire would find one.
        let len = value.limbs.len().max(1);
        let pairs = self.window(2 * (value.exponent + len as i32), 2 * len).as_chunks_mut::<2>().0;
        let lanes = pairs.iter_mut().zip(value.limbs.iter().rev());
        match value.negative {
            true => lanes.for_each(|([_, lane], &limb)| *lane -= i64::from(limb)),
            false => lanes.for_each(|([_, lane], &limb)| *lane += i64::from(limb)),
        }
        self.carry_if_due();
    }

    pub(super) fn subtract(&mut self, value: View<'_>) {
        self.add(View { negative: !value.negative, ..value });
        self.shrink_if_idle();
    }

    /// The scale of the coefficients that [`add_coefficient`](Self::add_coefficient) takes.
    #[inline(always)]
    pub fn pending_scale(&self) -> i32 {
        self.pending_scale
    }

    pub(super) fn set_pending_scale(&mut self, scale: i32) {
        self.add_words(self.all_pending(), self.pending_scale);
        (self.pending, self.pending_scale) = (Uint::ZERO, scale);
        self.long_pending.iter_mut().for_each(|sum| **sum = Uint::ZERO);
    }

    /// Adds `coefficient / 10^pending_scale`, nearly always in one addition.
    #[inline(always)]
    pub fn add_coefficient(&mut self, coefficient: i128) {
        match (self.pending.low_u128() as i128).checked_add(coefficient) {
            Some(sum) => self.pending = Uint::from_u128(sum as u128),
            None => self.add_overflowing(coefficient),
        }
    }

    /// Adds the square of a coefficient that has half the pending scale.
    #[inline(always)]
    pub fn add_square(&mut self, coefficient: i128) {
        if let Ok(short) = i64::try_from(coefficient) {
            return self.add_coefficient(i128::from(short) * i128::from(short));
        }
        let root = Uint::<2>::from_u128(coefficient.unsigned_abs());
        let [Uint([a, b]), Uint([c, d])] = root.widening_mul(root, 2);
        self.add_long_coefficient(Uint([a, b, c, d, 0]));
    }

    #[cold]
    fn add_overflowing(&mut self, coefficient: i128) {
        let full = std::mem::replace(&mut self.pending, Uint::from_u128(coefficient as u128));
        self.add_long_coefficient(full.padded(full.sign_mask()));
    }

    /// The same for a coefficient of up to four words, in two's complement, or for a sum of such.
    #[inline(always)]
    pub fn add_long_coefficient(&mut self, coefficient: LongSum) {
        let sum = self.long_pending.get_or_insert_default();
        **sum = sum.wrapping_add(coefficient);
    }

    /// The same, without the memory for a long sum unless it is needed.
    #[cfg(feature = "column")]
    #[inline(always)]
    pub fn add_sum(&mut self, sum: LongSum) {
        let short = sum.padded::<2>(0);
        match short.padded(short.sign_mask()) == sum {
            true => self.add_coefficient(short.low_u128() as i128),
            false => self.add_long_coefficient(sum),
        }
    }

    #[inline]
    fn all_pending(&self) -> Signed<5> {
        let long = self.long_pending.as_deref().copied().unwrap_or_default();
        Signed::from_twos_complement(
            long.wrapping_add(self.pending.padded(self.pending.sign_mask())),
        )
    }

    /// Adds `coefficient / 10^scale` to the lanes themselves.
    #[inline]
    pub fn add_words<const N: usize>(&mut self, coefficient: Signed<N>, scale: i32) {
        if !coefficient.magnitude.is_zero() {
            View::with_words(coefficient, scale, |view| self.add(view));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if !other.lanes.is_empty() {
            // The other's headroom serves for both, or each merge would add more.
            self.cover(other.end, other.start());
            let first = (self.end - other.end) as usize;
            self.lanes[first..].iter_mut().zip(&other.lanes).for_each(|(lane, add)| *lane += add);
        }
        self.add_words(other.all_pending(), other.pending_scale);
        self.carry();
    }

    #[inline(always)]
    fn carry_if_due(&mut self) {
        self.rows_until_carry -= 1;
        if self.rows_until_carry == 0 {
            self.carry();
        }
    }

    /// Brings every lane back under `GROUP_BASE` in magnitude.
    #[cold]
    fn carry(&mut self) {
        self.rows_until_carry = ROWS_PER_CARRY as u32;
        let mut carry = 0;
        for lane in self.lanes.iter_mut().rev() {
            (carry, *lane) = ((*lane + carry) / GROUP_BASE, (*lane + carry) % GROUP_BASE);
        }
    }

    /// The sum, which may be beyond the format's limits. It has no digit beyond `scale`.
    pub(super) fn total(&self, scale: i32) -> Numeric {
        if self.lanes.is_empty() && scale == self.pending_scale {
            return Numeric::from_coefficient(self.all_pending(), scale);
        }
        self.with_total(|total| Numeric::from_view(View { scale, ..total }))
    }

    /// Whether rows of at most this scale could have this sum. `None` is for no rows.
    pub(super) fn fits(&self, scale: Option<i32>) -> bool {
        self.with_total(|total| total.is_zero() || scale.is_some_and(|it| ends_within(total, it)))
    }

    /// Calls `work` with the sum, whose scale is left at 0 and means nothing.
    pub(super) fn with_total<R>(&self, work: impl FnOnce(View<'_>) -> R) -> R {
        let mut settled;
        let mut sum = self;
        let pending = self.all_pending();
        if !pending.magnitude.is_zero() {
            if self.lanes.is_empty() {
                return View::with_words(pending, self.pending_scale, |it| {
                    work(View { scale: 0, ..it })
                });
            }
            settled = self.clone();
            settled.add_words(pending, self.pending_scale);
            sum = &settled;
        }
        with_zeros(sum.lanes.len() / 2, |limbs| {
            let negative = sum.write_limbs(limbs, 1) < 0;
            if negative {
                sum.write_limbs(limbs, -1);
            }
            work(View::new(limbs, sum.start() / 2, 0, negative))
        })
    }

    /// Writes `sign` times the sum, and returns -1 if that is below zero.
    fn write_limbs(&self, limbs: &mut [u32], sign: i64) -> i64 {
        let mut carry = 0;
        for (limb, [high, low]) in limbs.iter_mut().zip(self.lanes.as_chunks().0.iter().rev()) {
            let column = sign * (high * GROUP_BASE + low) + carry;
            *limb = column.rem_euclid(BASE.into()) as u32;
            carry = column.div_euclid(BASE.into());
        }
        carry
    }

    fn start(&self) -> i32 {
        self.end - self.lanes.len() as i32
    }

    /// The `len` lanes below the weight `end`.
    #[inline]
    fn window(&mut self, end: i32, len: usize) -> &mut [i64] {
        self.cover(end + HEADROOM, end - len as i32);
        &mut self.lanes[(self.end - end) as usize..][..len]
    }

    #[inline]
    fn cover(&mut self, end: i32, start: i32) {
        if end > self.end || start < self.start() {
            self.grow(end, start);
        }
    }

    #[cold]
    fn grow(&mut self, end: i32, start: i32) {
        // Whole cache lines, so that a column of like values settles after a row or two.
        let (end, start) = ((end + 7) & !7, start & !7);
        if self.lanes.is_empty() {
            self.end = end;
        }
        let (end, start) = (end.max(self.end), start.min(self.start()));
        let mut lanes: Box<[i64]> = std::iter::repeat_n(0, (end - start) as usize).collect();
        lanes[(end - self.end) as usize..][..self.lanes.len()].copy_from_slice(&self.lanes);
        (self.lanes, self.end) = (lanes, end);
    }

    /// So that a far-flung row does not slow every sum after it has left.
    #[inline]
    pub(super) fn shrink_if_idle(&mut self) {
        if self.lanes.len() > MOST_IDLE {
            // A row may come in by groups and leave by limbs, so only a pair of lanes cancels.
            let is_idle = |[high, low]: &&[i64; 2]| high * GROUP_BASE + low == 0;
            let pairs = self.lanes.as_chunks().0;
            let above = pairs.iter().take_while(is_idle).count();
            let below = pairs[above..].iter().rev().take_while(is_idle).count();
            if 2 * (above + below) > MOST_IDLE {
                let old = std::mem::take(self);
                self.pending_scale = old.pending_scale;
                old.with_total(|total| {
                    if !total.is_zero() {
                        self.add(total);
                    }
                });
            }
        }
    }
}

/// Whether a value has no digit beyond the scale.
pub(super) fn ends_within(value: View<'_>, scale: i32) -> bool {
    let hidden = (-8 * value.exponent - scale).max(0);
    value.limbs.first().is_none_or(|lowest| hidden < 8 && lowest % power_of_ten(hidden) == 0)
}
