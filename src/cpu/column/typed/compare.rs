//! Comparisons of a column with another column or a constant. Each gives a bit for each row.

use super::lane::{Lane, Rows, by_width};
use super::step::{Side, Typed};
use super::tier::Tier;
use crate::cpu::column::Kernels;
use crate::cpu::column::job::{Bits, Block, Job, Operation};
use crate::cpu::column::values::{Values, WORD_ROWS};
use crate::words::Uint;

/// A bit for each pair of rows that passes `test`.
#[inline(always)]
fn passing<T: Lane>(
    tier: Tier,
    a: Rows<'_, T>,
    b: Rows<'_, T>,
    test: impl Fn(T, T) -> bool + Copy,
) -> Bits {
    // Four words are compared fastest by the processor's carry flag.
    let tier = if size_of::<T>() > 16 { Tier::PORTABLE } else { tier };
    tier.run(
        #[inline(always)]
        move || {
            let mut bits = [0; _];
            for (word, (a, b)) in bits.iter_mut().zip(a.chunks(WORD_ROWS).zip(b.chunks(WORD_ROWS)))
            {
                let mut passes = [0; WORD_ROWS];
                match (<&[_; WORD_ROWS]>::try_from(a), <&[_; WORD_ROWS]>::try_from(b)) {
                    (Ok(a), Ok(b)) => {
                        for row in 0..WORD_ROWS {
                            passes[row] = u8::from(test(a[row].get(), b[row].get()));
                        }
                    }
                    _ => {
                        for (pass, (a, b)) in passes.iter_mut().zip(a.iter().zip(b)) {
                            *pass = u8::from(test(a.get(), b.get()));
                        }
                    }
                }
                // The product gathers the lowest bits of eight bytes in its top byte.
                for (index, eight) in passes.as_chunks().0.iter().enumerate() {
                    *word |= u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
                        << (8 * index);
                }
            }
            bits
        },
    )
}

/// In a form that is vectorized.
#[inline(always)]
fn is_less<T: Lane>(a: T, b: T) -> bool {
    let (Uint([a_low, a_high]), Uint([b_low, b_high])) = (a.words(), b.words());
    match size_of::<T>() {
        16 => ((a_high as i64) < b_high as i64) | (a_high == b_high) & (a_low < b_low),
        _ => a.is_less(b),
    }
}

#[inline(always)]
fn is_equal<T: Lane>(a: T, b: T) -> bool {
    match size_of::<T>() {
        ..=8 => a.low_word() == b.low_word(),
        16 => a.words::<2>() == b.words(),
        _ => a.words::<4>() == b.words(),
    }
}

pub(super) fn equal_to<T: Lane>(tier: Tier, values: Rows<'_, T>, constant: T) -> Bits {
    passing(
        tier,
        values,
        values,
        #[inline(always)]
        move |value, _| is_equal(value, constant),
    )
}

/// Each comparison is one of three tests, or its opposite.
fn compare<T: Lane>(tier: Tier, a: Rows<'_, T>, b: Typed<'_, T>, orders: u32) -> Bits {
    let inverts = orders.count_ones() >= 2;
    // With AVX2, separating the high and low words of two columns costs more than the vectors gain.
    let avoids_shuffles = size_of::<T>() == 16 && tier.is_avx2();
    let bits = match (if inverts { orders ^ 0b111 } else { orders }, b) {
        (0, _) => [0; _],
        (0b010, Typed::Constant(b)) => equal_to(tier, a, b),
        (0b010, Typed::Column(b)) => {
            passing(if avoids_shuffles { Tier::PORTABLE } else { tier }, a, b, is_equal)
        }
        (0b001, Typed::Constant(b)) => passing(
            tier,
            a,
            a,
            #[inline(always)]
            move |a, _| is_less(a, b),
        ),
        (_, Typed::Constant(b)) => passing(
            tier,
            a,
            a,
            #[inline(always)]
            move |a, _| is_less(b, a),
        ),
        (order, Typed::Column(b)) => {
            let [lesser, greater] = if order == 0b001 { [a, b] } else { [b, a] };
            match avoids_shuffles {
                true => passing(tier, lesser, greater, T::is_less),
                false => passing(tier, lesser, greater, is_less),
            }
        }
    };
    bits.map(|word| word ^ u64::from(inverts).wrapping_neg())
}

impl Kernels {
    /// A bit for each valid row that is not hard, and in which the order of `a` to `b` is among
    /// `orders`: 1 for less, 2 for equal and 4 for greater. `b` has the width of `a`, or fits it.
    pub(crate) fn compare(
        self,
        block: &mut Block,
        a: Values<'_>,
        b: Side<'_>,
        orders: u32,
    ) -> Bits {
        let mut bits = [0; _];
        if let (Side::Column(b), true) = (b, self.scans_block_in_c(block, a)) {
            let job = Job::new(Operation::Compare(orders), block, &[a, b]);
            self.run(&mut Job { matches: Some(&mut bits), ..job });
            return bits;
        }
        by_width!(a.width(), T => bits = compare::<T>(self.tier, a.typed(), b.typed().expect("it fits"), orders));
        std::array::from_fn(|word| bits[word] & block.valid[word] & !block.hard[word])
    }
}
