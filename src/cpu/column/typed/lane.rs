//! The four widths of a column as types.

use crate::cpu::column::I256;
use crate::cpu::column::values::{Plain, Unaligned};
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
