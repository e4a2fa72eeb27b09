//! The shortcut in machine integers by itself, for the server extension.
//!
//! A [`Numeric`] that may come from either the shortcut or the limbs passes through memory, and in
//! an interpreter's loop that costs as much as the arithmetic. This type stays in registers.

use super::Numeric;
use super::codec::disk;
use super::small::Small;

/// A finite value whose digits fit 128 bits. Each `None` means that [`Numeric`] must take over.
#[derive(Clone, Copy)]
pub struct Short {
    // Whole words, since padding is copied in odd pieces, which stalls the processor.
    low: u64,
    high: u64,
    scale: i32,
    negative: u32,
}

impl Short {
    #[inline(always)]
    fn new(Small { coefficient, scale, negative }: Small) -> Self {
        let (low, high) = (coefficient as u64, (coefficient >> 64) as u64);
        Self { low, high, scale, negative: negative.into() }
    }

    #[inline(always)]
    fn small(self) -> Small {
        Small::from_halves(self.low, self.high, self.scale as u16, self.negative != 0)
    }
}

#[allow(missing_docs, reason = "each is the shortcut of the method of Numeric that has its name")]
impl Short {
    #[inline(always)]
    pub fn from_disk(bytes: &[u8]) -> Option<Self> {
        disk::read_short(bytes).map(Self::new).or_else(|| disk::read_small(bytes).map(Self::new))
    }

    #[inline(always)]
    pub fn from_integer(value: i64) -> Self {
        Self::new(Small::integer(value.unsigned_abs().into(), value < 0))
    }

    #[inline(always)]
    pub fn from_numeric(value: &Numeric) -> Option<Self> {
        value.small().map(Self::new)
    }

    #[inline(always)]
    pub fn to_numeric(self) -> Numeric {
        Numeric::from_small(self.small())
    }

    #[inline(always)]
    pub fn try_add(self, other: Self) -> Option<Self> {
        self.small().add(other.small()).map(Self::new)
    }

    #[inline(always)]
    pub fn try_sub(self, other: Self) -> Option<Self> {
        self.small().sub(other.small()).map(Self::new)
    }

    #[inline(always)]
    pub fn try_mul(self, other: Self) -> Option<Self> {
        self.small().mul(other.small()).map(Self::new)
    }

    #[inline(always)]
    pub fn try_div(self, other: Self) -> Option<Self> {
        self.small().div(other.small()).map(Self::new)
    }
}
