//! The sum, the least and the greatest of the valid rows, and their count.

use std::convert::identity;

use super::lane::{Lane, Pair, Quad, Rows};
use super::step::LEAST_C_ROWS;
use super::tier::Tier;
use super::vector::Narrow;
use crate::cpu::column::job::{Bits, Block, Job, Operation, set_bits};
use crate::cpu::column::values::{Unaligned, Values, WORD_ROWS};
use crate::cpu::column::{I256, Kernels};
use crate::words::Uint;

/// The block that the values belong to, if some of them are null. Without one, there may be up to
/// [`MAX_RUN_ROWS`] values.
type Nulls<'a> = Option<&'a Block>;

/// The upper halves of this many 32-bit values cannot overflow their sum.
pub(crate) const MAX_RUN_ROWS: usize = 1 << 15;

/// The rows of half a word of a bitmap. Their bits fit a 32-bit lane.
const HALF: usize = WORD_ROWS / 2;

#[inline(always)]
fn half(bits: &Bits, index: usize) -> u32 {
    (bits[index / 2] >> (HALF * (index % 2))) as u32
}

/// All ones if the bit is set.
#[inline(always)]
fn lane_mask<T: Lane>(bits: u32, index: usize) -> T {
    T::from_word(-i64::from(bits & 1 << index != 0))
}

/// Folds the rows, each with a mask that is zero for a null.
#[inline(always)]
fn fold<T: Lane, M: Lane, S: Copy>(
    tier: Tier,
    nulls: Nulls<'_>,
    values: Rows<'_, T>,
    start: S,
    step: impl Fn(S, T, M) -> S,
) -> S {
    let Some(block) = nulls else {
        let all = M::from_word(-1);
        return tier.run(
            #[inline(always)]
            move || {
                let mut state = start;
                for value in values {
                    state = step(state, value.get(), all);
                }
                state
            },
        );
    };
    tier.run(
        #[inline(always)]
        move || {
            let fold_half = identity(
                #[inline(always)]
                |mut state, values: Rows<'_, T>, index| {
                    let bits = half(&block.valid, index);
                    for (index, value) in values.iter().enumerate() {
                        state = step(state, value.get(), lane_mask(bits, index));
                    }
                    state
                },
            );
            let ((halves, rest), mut state) = (values.as_chunks::<HALF>(), start);
            for (index, values) in halves.iter().enumerate() {
                state = fold_half(state, values, index);
            }
            if rest.is_empty() { state } else { fold_half(state, rest, halves.len()) }
        },
    )
}

/// Sums the values with wrapping, and their upper halves exactly. The two give the whole sum.
fn narrow_sum<T: Narrow>(tier: Tier, nulls: Nulls<'_>, values: Rows<'_, T>) -> i128 {
    let bits = 4 * size_of::<T>() as u32;
    // Before AVX-512, x86 cannot shift a 64-bit lane with its sign, so the sign is biased away.
    let upper_half = |value: T| match size_of::<T>() {
        4 => value >> 16,
        _ => T::from_word(((value.low_word() ^ i64::MIN) as u64 >> 32) as i64),
    };
    let (zero, bias) =
        (T::default(), if size_of::<T>() == 4 { 0 } else { (values.len() as i64) << 31 });
    let (wrapped, upper) = fold(
        tier,
        nulls,
        values,
        (zero, zero),
        #[inline(always)]
        move |(wrapped, upper): (T, T), value, mask: T| {
            (wrapped.plus(value & mask), upper.plus(upper_half(value & mask)))
        },
    );
    let upper = i128::from(upper.low_word() - bias) << bits;
    let lower = wrapped.minus(T::from_word(upper as i64)).low_word();
    upper + i128::from(lower)
}

/// The same for each word of long values, which have `WORDS` of them. With few nulls, it is faster
/// to add all rows and then to take the nulls out again. `LANES` words are added at a time, and twice
/// that many must fit the registers.
#[inline(never)]
fn wide_sum<const WORDS: usize, const LANES: usize>(
    tier: Tier,
    nulls: Nulls<'_>,
    values: Values<'_>,
) -> Uint<5>
where
    [u64; WORDS]: Lane,
{
    let rows = values.typed::<[u64; WORDS]>();
    let add = |sum: Uint<5>, value: &Unaligned<[u64; WORDS]>| sum.wrapping_add(value.get().words());
    let sum_of = |bits: &[u64]| set_bits(bits).map(|row| &rows[row]).fold(Uint::ZERO, add);
    let surplus = match nulls {
        None => Uint::ZERO,
        Some(block) if 3 * block.null_count < rows.len() => {
            sum_of(&block.nulls()[..block.word_count()])
        }
        Some(block) => return sum_of(&block.valid[..block.word_count()]),
    };
    if rows.len() < 32 {
        return rows.iter().fold(Uint::ZERO, add).wrapping_sub(surplus);
    }
    let steps = rows.chunks_exact(LANES / WORDS);
    let rest = steps.remainder().iter().fold(Uint::ZERO, add).wrapping_sub(surplus);
    let count = (steps.len() * (LANES / WORDS)) as i64;
    let signs = <[u64; WORDS]>::from_words(I256::greatest(8 * WORDS).complement().words::<WORDS>());
    let [wrapped, upper] = tier.run(
        #[inline(always)]
        move || {
            let [mut wrapped, mut upper] = [[0_u64; LANES]; 2];
            for step in steps {
                for lane in 0..LANES {
                    let word = step[lane / WORDS].get()[lane % WORDS];
                    wrapped[lane] = wrapped[lane].wrapping_add(word);
                    upper[lane] += (word ^ signs[lane % WORDS]) >> 32;
                }
            }
            [wrapped, upper]
        },
    );
    let by_word = |lanes: [u64; LANES]| {
        let total = |word| {
            lanes.iter().skip(word).step_by(WORDS).fold(0, |sum: u64, &lane| sum.wrapping_add(lane))
        };
        std::array::from_fn::<_, WORDS, _>(total).words::<WORDS>().0
    };
    let (wrapped, upper, mut sum, mut carry) = (by_word(wrapped), by_word(upper), [0; 5], 0_i128);
    for (index, word) in sum.iter_mut().enumerate() {
        if index < WORDS {
            let upper =
                i128::from(upper[index] as i64 - if index == WORDS - 1 { count << 31 } else { 0 })
                    << 32;
            carry += upper + i128::from(wrapped[index].wrapping_sub(upper as u64));
        }
        (*word, carry) = (carry as u64, carry >> 64);
    }
    rest.wrapping_add(Uint(sum))
}

#[inline(never)]
fn sum_of_hard_rows(block: &mut Block, values: Values<'_>) -> Uint<5> {
    block.take_hard().fold(Uint::ZERO, |sum, row| sum.wrapping_add(values.get(row).words()))
}

/// The greatest value is the complement of the least complement.
fn narrow_extreme<T: Narrow>(
    tier: Tier,
    nulls: Nulls<'_>,
    values: Rows<'_, T>,
    greatest: bool,
) -> T {
    let (flip, most) = (
        T::from_word(-i64::from(greatest)),
        T::from_words(I256::greatest(size_of::<T>()).words::<2>()),
    );
    let least = fold(
        tier,
        nulls,
        values,
        most,
        #[inline(always)]
        move |least: T, value, mask: T| least.min((value ^ flip ^ most) & mask ^ most),
    );
    least ^ flip
}

/// The same for 128 bits, if every value fits a word. `flip` is all ones for the greatest.
fn short_extreme(tier: Tier, nulls: Nulls<'_>, values: Rows<'_, Pair>, flip: i64) -> Option<i64> {
    let (least, excess) = fold(
        tier,
        nulls,
        values,
        (i64::MAX, 0),
        #[inline(always)]
        move |(least, excess): (i64, u64), value: Pair, mask: i64| {
            (
                least.min((value.low_word() ^ flip ^ i64::MAX) & mask ^ i64::MAX),
                excess | value.excess(),
            )
        },
    );
    (excess == 0).then_some(least ^ flip)
}

/// A better value soon becomes rare, so a branch costs least.
#[inline(never)]
fn wide_extreme<T: Lane, const GREATEST: bool>(nulls: Nulls<'_>, values: Rows<'_, T>) -> I256 {
    let first = nulls.map_or(Some(0), |block| set_bits(&block.valid).next());
    let mut best = values[first.expect("a row is valid")].get();
    let mut keep = identity(
        #[inline(always)]
        |value: &Unaligned<T>| {
            if if GREATEST { best.is_less(value.get()) } else { value.get().is_less(best) } {
                best = rarely(value.get());
            }
        },
    );
    if let Some(block) = nulls {
        for row in set_bits(&block.valid[..block.word_count()]) {
            keep(&values[row]);
        }
    } else {
        let (fours, rest) = values.as_chunks();
        for [a, b, c, d] in fours {
            _ = (keep(a), keep(b), keep(c), keep(d));
        }
        for value in rest {
            keep(value);
        }
    }
    I256::from_words(best.words())
}

/// Tells the compiler that the branch which gives this value is seldom taken.
#[inline(always)]
pub(crate) fn rarely<T>(value: T) -> T {
    #[cold]
    fn cold() {}
    cold();
    value
}

impl Kernels {
    /// The number of bits that are set.
    #[inline]
    pub(crate) fn count(self, words: &[u64]) -> usize {
        self.tier.run(
            #[inline(always)]
            || {
                words.iter().fold(
                    0,
                    #[inline(always)]
                    |count, word| count + word.count_ones() as usize,
                )
            },
        )
    }

    /// Whether [`add_to`](Self::add_to) and [`extreme`](Self::extreme) are faster with blocks than with long
    /// runs of values, even where there are no nulls.
    #[inline(always)]
    pub(crate) fn wants_blocks(self, values: Values<'_>) -> bool {
        values.width() == 16 && self.prefers_c()
    }

    /// Adds the valid rows to a sum in two's complement. Without a block, all rows are valid. Three
    /// words hold the sum of any 128-bit column, and five that of any column.
    #[inline(always)]
    pub(crate) fn add_to<const N: usize>(
        self,
        sum: &mut Uint<N>,
        block: Option<&mut Block>,
        values: Values<'_>,
    ) {
        let extended = |sum: i128| Uint::<2>::from_u128(sum as u128).padded((sum >> 127) as u64);
        let own = match (values.width(), block) {
            (4, block) => extended(narrow_sum::<i32>(self.tier, nulls_of(block), values.typed())),
            (8, block) => extended(narrow_sum::<i64>(self.tier, nulls_of(block), values.typed())),
            (16, Some(block)) if self.scans_block_in_c(block, values) => {
                let [a, b, c, d] = self.results(Operation::Sum, block, values);
                let lower = u128::from(a) + (u128::from(b) << 32);
                let upper = i128::from(c) + (i128::from(d as i64) << 32) + (lower >> 64) as i128;
                let easy = Uint([lower as u64, upper as u64, (upper >> 64) as u64]);
                *sum = sum.wrapping_add(easy.padded((upper >> 127) as u64));
                if !block.has_hard_row() {
                    return;
                }
                sum_of_hard_rows(block, values)
            }
            (width, block) => match (width, self.tier.has_wide_vectors()) {
                (16, true) => wide_sum::<2, 8>(self.tier, nulls_of(block), values),
                (16, false) => wide_sum::<2, 4>(self.tier, nulls_of(block), values),
                (_, true) => wide_sum::<4, 8>(self.tier, nulls_of(block), values),
                (_, false) => wide_sum::<4, 4>(self.tier, nulls_of(block), values),
            },
        };
        *sum = sum.wrapping_add(own.padded(0));
    }

    /// The least or the greatest of the valid rows, of which there is at least one.
    #[inline]
    pub(crate) fn extreme(
        self,
        block: Option<&mut Block>,
        values: Values<'_>,
        greatest: bool,
    ) -> I256 {
        fn wide<T: Lane>(nulls: Nulls<'_>, values: Rows<'_, T>, greatest: bool) -> I256 {
            match greatest {
                true => wide_extreme::<T, true>(nulls, values),
                false => wide_extreme::<T, false>(nulls, values),
            }
        }
        match (values.width(), block) {
            (4, block) => {
                narrow_extreme::<i32>(self.tier, nulls_of(block), values.typed(), greatest).into()
            }
            (8, block) => {
                narrow_extreme::<i64>(self.tier, nulls_of(block), values.typed(), greatest).into()
            }
            (16, mut block) => {
                let rows = values.typed::<Pair>();
                let seems_short = rows.iter().take(16).all(|value| value.get().excess() == 0);
                let c_is_faster =
                    if seems_short { !self.tier.has_wide_vectors() } else { self.prefers_c() };
                if let Some(block) = &mut block
                    && c_is_faster
                    && self.scans_block_in_c(block, values)
                {
                    return self.extreme_in_c(block, values, greatest);
                }
                let (nulls, flip) = (nulls_of(block), -i64::from(greatest));
                match seems_short.then(|| short_extreme(self.tier, nulls, rows, flip)) {
                    Some(Some(short)) => short.into(),
                    _ => wide(nulls, rows, greatest),
                }
            }
            (_, block) => wide::<Quad>(nulls_of(block), values.typed(), greatest),
        }
    }

    #[inline(never)]
    fn extreme_in_c(self, block: &mut Block, values: Values<'_>, greatest: bool) -> I256 {
        let operation = if greatest { Operation::Greatest } else { Operation::Least };
        let [low, high, ..] = self.results(operation, block, values);
        let easy = I256::from(Uint([low, high]).low_u128() as i128);
        if !block.has_hard_row() {
            return easy;
        }
        let hard = block.take_hard().map(|row| values.get(row));
        hard.fold(easy, if greatest { I256::max } else { I256::min })
    }

    /// Whether the C kernels compare or aggregate this block.
    #[inline(always)]
    pub(super) fn scans_block_in_c(self, block: &Block, values: Values<'_>) -> bool {
        values.width() == 16 && self.scans_in_c() && block.rows.len() >= LEAST_C_ROWS
    }

    #[inline(always)]
    fn results(self, operation: Operation, block: &mut Block, values: Values<'_>) -> [u64; 4] {
        let mut job = Job::new(operation, block, &[values]);
        self.run(&mut job);
        job.results
    }
}

#[inline(always)]
fn nulls_of(block: Option<&mut Block>) -> Nulls<'_> {
    block.map(|block| &*block).filter(|block| block.null_count > 0)
}
