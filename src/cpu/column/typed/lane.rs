//! The four widths of a column as types, and the methods that each has.

use super::{Division, Step, Tier, Typed, scalar, vector};
use crate::cpu::column::I256;
use crate::cpu::column::job::Block;
use crate::cpu::column::values::{Plain, Slot, Unaligned};
use crate::words::Uint;

/// An `i128` as words in memory order. The compiler vectorizes no loop over `i128` itself.
pub(crate) type Pair = [u64; 2];
/// The same for an [`I256`].
pub(crate) type Quad = [u64; 4];

/// Evaluates an expression with a name for the [`Lane`] of this many bytes.
macro_rules! by_width {
    ($width:expr, $T:ident => $work:expr) => {
        match $width {
            4 => {
                type $T = i32;
                $work
            }
            8 => {
                type $T = i64;
                $work
            }
            16 => {
                type $T = $crate::cpu::column::Pair;
                $work
            }
            _ => {
                type $T = $crate::cpu::column::Quad;
                $work
            }
        }
    };
}

pub(crate) use by_width;

/// A row's integer, in two's complement.
pub(crate) trait Lane: Plain {
    /// Extends the sign, or drops the words that do not fit.
    fn words<const N: usize>(self) -> Uint<N>;

    /// Extends the sign, or drops the bits that do not fit.
    fn from_words<const N: usize>(words: Uint<N>) -> Self;

    #[inline(always)]
    fn low_word(self) -> i64 {
        self.words::<2>().0[0] as i64
    }

    /// Zero if [`low_word`](Self::low_word) is all of the value.
    #[inline(always)]
    fn excess(self) -> u64 {
        let Uint([low, upper @ ..]) = self.words::<4>();
        let upper = &upper[..size_of::<Self>().saturating_sub(8) / 8];
        upper.iter().fold(0, |any, word| any | word.wrapping_add(low >> 63))
    }

    #[inline(always)]
    fn from_word(word: i64) -> Self {
        Self::from_words(word.words::<2>())
    }

    /// The value, if it fits 128 bits.
    #[inline(always)]
    fn to_i128(self) -> Option<i128> {
        let (all, low) = (self.words::<4>(), self.words::<2>());
        (size_of::<Self>() <= 16 || all == low.padded(low.sign_mask()))
            .then(|| low.low_u128() as i128)
    }

    #[inline(always)]
    fn is_less(self, other: Self) -> bool {
        match size_of::<Self>() {
            4 => (self.low_word() as i32) < other.low_word() as i32,
            8 => self.low_word() < other.low_word(),
            16 => (self.words::<2>().low_u128() as i128) < other.words::<2>().low_u128() as i128,
            _ => {
                let biased = |Uint([a, b, c, top]): Uint<4>| Uint([a, b, c, top ^ 1 << 63]);
                biased(self.words()) < biased(other.words())
            }
        }
    }

    #[inline(always)]
    fn checked_from(value: I256) -> Option<Self> {
        Some(Self::from_words(value.words::<4>())).filter(|it| it.words::<4>() == value.words())
    }
}

macro_rules! narrow {
    ($($T:ty),*) => {$(
        impl Lane for $T {
            #[inline(always)]
            fn words<const N: usize>(self) -> Uint<N> {
                let word = i64::from(self);
                Uint([word as u64, (word >> 63) as u64]).padded((word >> 63) as u64)
            }

            #[inline(always)]
            fn from_words<const N: usize>(words: Uint<N>) -> Self {
                words.0[0] as Self
            }
        }
    )*};
}

narrow!(i32, i64);

/// Where a word of a long integer lies in memory. Each half of an [`I256`] has the machine's order.
const fn place(index: usize) -> usize {
    index ^ cfg!(target_endian = "big") as usize
}

macro_rules! wide {
    ($($T:ty: $LEN:literal),*) => {$(
        impl Lane for $T {
            #[inline(always)]
            fn words<const N: usize>(self) -> Uint<N> {
                let own = Uint::<$LEN>(std::array::from_fn(|index| self[place(index)]));
                own.padded(own.sign_mask())
            }

            #[inline(always)]
            fn from_words<const N: usize>(words: Uint<N>) -> Self {
                let own = words.padded::<$LEN>(words.sign_mask());
                std::array::from_fn(|index| own.0[place(index)])
            }
        }
    )*};
}

wide!(Pair: 2, Quad: 4);

pub(super) type Rows<'a, T> = &'a [Unaligned<T>];
/// The zeros to append to the first term, and which term is negated.
pub(super) type Terms = (u32, [bool; 2]);

/// The methods whose code depends on the width. Those that return a `bool` may fail for a block.
pub(super) trait Long: Lane {
    fn short_sum(
        _: Tier,
        _: (Rows<'_, Self>, Typed<'_, Self>),
        _: [bool; 2],
        _: I256,
        _: &mut [Slot<Self>],
    ) -> bool {
        false
    }

    fn scaled_sum(
        _: Tier,
        _: (Rows<'_, Self>, Typed<'_, Self>),
        _: Terms,
        _: I256,
        _: &mut [Slot<Self>],
    ) -> bool;

    fn short_product(_: Tier, _: [Rows<'_, Self>; 2], _: I256, _: &mut [Slot<Self>]) -> bool;

    fn sum(
        _: &mut Block,
        _: (Rows<'_, Self>, Typed<'_, Self>),
        _: Terms,
        _: I256,
        _: &mut [Slot<Self>],
    ) -> Option<()>;

    fn product(_: &Step, _: &mut Block, _: [Rows<'_, Self>; 2], _: &mut [Slot<Self>]);

    fn division(
        _: &mut Block,
        _: (Rows<'_, Self>, Typed<'_, Self>),
        _: &Division,
        _: &mut [Slot<Self>],
    ) -> Option<()>;

    fn to_f64(_: &mut Block, _: Rows<'_, Self>, _: i32, _: &mut [Slot<f64>]);
}

macro_rules! long {
    ($T:ty, $N:literal $(, $method:ident: $function:path)*) => {
        impl Long for $T {
            $(long!(@$method $function);)*

            fn sum(block: &mut Block, operands: (Rows<'_, Self>, Typed<'_, Self>), terms: Terms, limit: I256, out: &mut [Slot<Self>]) -> Option<()> {
                scalar::sum::<Self, $N>(block, operands, terms, limit.words(), out)
            }

            fn product(step: &Step, block: &mut Block, operands: [Rows<'_, Self>; 2], out: &mut [Slot<Self>]) {
                scalar::product::<Self, Self, $N>(step, block, operands, out);
            }

            fn division(block: &mut Block, operands: (Rows<'_, Self>, Typed<'_, Self>), division: &Division, out: &mut [Slot<Self>]) -> Option<()> {
                scalar::division::<Self, $N>(block, operands, division, out)
            }

            fn to_f64(block: &mut Block, values: Rows<'_, Self>, scale: i32, out: &mut [Slot<f64>]) {
                scalar::to_f64::<Self, $N>(block, values, scale, out);
            }
        }
    };
    (@short_sum $function:path) => {
        fn short_sum(tier: Tier, operands: (Rows<'_, Self>, Typed<'_, Self>), negated: [bool; 2], limit: I256, out: &mut [Slot<Self>]) -> bool {
            $function(tier, operands, negated, limit, out)
        }
    };
    (@scaled_sum $function:path) => {
        fn scaled_sum(tier: Tier, operands: (Rows<'_, Self>, Typed<'_, Self>), terms: Terms, limit: I256, out: &mut [Slot<Self>]) -> bool {
            $function(tier, operands, terms, limit, out)
        }
    };
    (@short_product $function:path) => {
        fn short_product(tier: Tier, operands: [Rows<'_, Self>; 2], limit: I256, out: &mut [Slot<Self>]) -> bool {
            $function(tier, operands, limit, out)
        }
    };
}

long!(i32, 2, short_sum: vector::short_sum, scaled_sum: vector::scaled_sum, short_product: vector::product_of_32_bits);
long!(i64, 2, short_sum: vector::short_sum, scaled_sum: vector::scaled_sum, short_product: vector::product_of_64_bits);
long!(Pair, 2, short_sum: vector::sum_of_128_bits, scaled_sum: scalar::long_sum::<Pair, 2>, short_product: scalar::short_product);
long!(Quad, 4, scaled_sum: scalar::long_sum::<Quad, 4>, short_product: scalar::short_product);
