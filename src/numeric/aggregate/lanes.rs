//! A running sum whose carries wait.

use crate::cpu::Kernel;
use crate::numeric::Numeric;
use crate::numeric::codec::wire::Plain;
use crate::numeric::limbs::BASE;
use crate::numeric::scratch::with_zeros;
use crate::numeric::small::Small;
use crate::numeric::thresholds::{ROWS_PER_CARRY, SHORT_WIRE_GROUPS};
use crate::numeric::view::{View, ViewBuffer};

const GROUP_BASE: i64 = 10_000;
/// Lanes above the largest value: more than the carries of 2^64 rows reach, and enough for the
/// fixed window of a short value.
const HEADROOM: i32 = SHORT_WIRE_GROUPS as i32;

/// One signed lane per group of four digits, the most significant first, as on the wire. A row
/// adds less than `BASE` to a lane.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lanes {
    lanes: Vec<i64>,
    /// Lane `i` counts `10000^(end - 1 - i)`. Both this and the length are even, to pair into limbs.
    end: i32,
    scale: i32,
    /// The sum of the latest coefficients, which has not yet gone to the lanes, and their scale.
    pending: i128,
    pending_scale: i32,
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
        self.scale = self.scale.max(value.scale);
        true
    }

    /// Returns false, with the sum as it was, if a group is invalid.
    pub(super) fn add_wire(&mut self, value: &Plain<'_>, kernel: Kernel) -> bool {
        let lanes = self.window(value.weight + 1, value.groups.len());
        if !kernel.numeric().accumulate(lanes, value.groups, value.negative) {
            kernel.numeric().accumulate(lanes, value.groups, !value.negative);
            return false;
        }
        self.scale = self.scale.max(value.scale);
        true
    }

    pub fn add(&mut self, value: View<'_>) {
        let sign = if value.negative { -1 } else { 1 };
        let pairs = self.window(2 * value.end(), 2 * value.limbs.len()).as_chunks_mut::<2>().0;
        for ([_, lane], &limb) in pairs.iter_mut().zip(value.limbs.iter().rev()) {
            *lane += sign * i64::from(limb);
        }
        self.scale = self.scale.max(value.scale);
    }

    /// Adds `coefficient / 10^scale`. While the scale stays the same, that is one addition.
    #[cfg(feature = "column")]
    #[inline(always)]
    pub fn add_scaled(&mut self, coefficient: i128, scale: i32) {
        match self.pending.checked_add(coefficient) {
            Some(sum) if scale == self.pending_scale => self.pending = sum,
            _ => {
                self.add_pending(self.pending, self.pending_scale);
                (self.pending, self.pending_scale) = (coefficient, scale);
                self.scale = self.scale.max(scale);
            }
        }
    }

    #[cold]
    fn add_pending(&mut self, coefficient: i128, scale: i32) {
        if coefficient != 0 {
            let integer = Small::integer(coefficient.unsigned_abs(), coefficient < 0);
            self.add(View::of_scaled(integer, scale, &mut ViewBuffer::default()));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if !other.lanes.is_empty() {
            // The other's headroom serves for both, or each merge would add more.
            self.cover(other.end, other.start());
            let first = (self.end - other.end) as usize;
            self.lanes[first..].iter_mut().zip(&other.lanes).for_each(|(lane, add)| *lane += add);
        }
        self.add_pending(other.pending, other.pending_scale);
        self.carry();
        self.scale = self.scale.max(other.scale);
    }

    /// Carries if the count of rows is about to reach a multiple of `ROWS_PER_CARRY`.
    #[inline(always)]
    pub(super) fn carry_if_due(&mut self, count: u64, more_rows: u64) {
        if count % ROWS_PER_CARRY + more_rows >= ROWS_PER_CARRY {
            self.carry();
        }
    }

    /// Brings every lane back under `GROUP_BASE` in magnitude.
    #[cold]
    fn carry(&mut self) {
        let mut carry = 0;
        for lane in self.lanes.iter_mut().rev() {
            (carry, *lane) = ((*lane + carry) / GROUP_BASE, (*lane + carry) % GROUP_BASE);
        }
    }

    /// The sum, which may be beyond the format's limits.
    pub fn total(&self) -> Numeric {
        if self.pending != 0 {
            let mut settled = Self { pending: 0, ..self.clone() };
            settled.add_pending(self.pending, self.pending_scale);
            return settled.total();
        }
        with_zeros(self.lanes.len() / 2, |limbs| {
            let negative = self.write_limbs(limbs, 1) < 0;
            if negative {
                self.write_limbs(limbs, -1);
            }
            Numeric::from_view(View::new(limbs, self.start() / 2, self.scale, negative))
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
            self.grow(end.max(self.end), start.min(self.start()));
        }
    }

    #[cold]
    fn grow(&mut self, end: i32, start: i32) {
        // Whole cache lines, so that a column of like values settles after a row or two.
        let (end, start) = ((end + 7) & !7, start & !7);
        let mut lanes = vec![0; (end - start) as usize];
        lanes[(end - self.end) as usize..][..self.lanes.len()].copy_from_slice(&self.lanes);
        (self.lanes, self.end) = (lanes, end);
    }
}
