//! The fast path of [`Numeric`] as a type of its own, for programs that evaluate expressions.

use std::fmt;

use super::Numeric;
use super::codec::disk;
use super::small::Small;

/// A finite NUMERIC value that fits in a few machine words. It is `Copy`, and it never allocates.
///
/// [`Numeric`] takes the same fast path by itself, so most programs do not need this type. It is
/// meant for the inner loop of an expression interpreter. There, moving a `Numeric` through memory
/// costs as much as the arithmetic, whereas a `SmallNumeric` can stay in registers.
///
/// A function that returns `Some` gives exactly the value and the scale that `Numeric` gives.
/// `None` means only that the work must be repeated with `Numeric`, which then returns the result
/// or the error. Which values fit is not specified, and neither is the size of this type. Both may
/// change in any release, so always provide the fallback.
///
/// Needs the feature `numeric`.
///
/// ```
/// use pagesum::numeric::{Error, Numeric, SmallNumeric};
///
/// fn unit_price(total: &Numeric, count: i64) -> Result<Numeric, Error> {
///     let fast = SmallNumeric::from_numeric(total).and_then(|it| it.checked_div(count.into()));
///     match fast {
///         Some(price) => Ok(price.to_numeric()),
///         None => total.try_div(&count.into()),
///     }
/// }
///
/// assert_eq!(unit_price(&"59.70".parse()?, 3)?.to_string(), "19.9000000000000000");
/// assert_eq!(unit_price(&"NaN".parse()?, 3)?.to_string(), "NaN");
/// assert_eq!(unit_price(&"59.70".parse()?, 0).unwrap_err().sqlstate(), "22012");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct SmallNumeric {
    // Whole words, since padding is copied in odd pieces, which stalls the processor.
    low: u64,
    high: u64,
    scale: i32,
    negative: u32,
}

impl SmallNumeric {
    #[inline(always)]
    fn new(Small { coefficient, scale, negative }: Small) -> Self {
        let (low, high) = (coefficient as u64, (coefficient >> 64) as u64);
        Self { low, high, scale, negative: negative.into() }
    }

    #[inline(always)]
    fn small(self) -> Small {
        Small::from_halves(self.low, self.high, self.scale as u16, self.negative != 0)
    }

    /// The fast path of [`Numeric::from_disk`]. Invalid bytes give `None`.
    #[inline(always)]
    pub fn from_disk(bytes: &[u8]) -> Option<Self> {
        disk::read_short(bytes).map(Self::new).or_else(|| disk::read_small(bytes).map(Self::new))
    }

    /// Copies a value if it fits. NaN and the infinities give `None`.
    #[inline(always)]
    pub fn from_numeric(value: &Numeric) -> Option<Self> {
        value.small().map(Self::new)
    }

    /// The same value, with the same scale.
    #[inline(always)]
    pub fn to_numeric(self) -> Numeric {
        Numeric::from_small(self.small())
    }

    /// The number of digits after the point.
    #[inline(always)]
    pub fn scale(self) -> u32 {
        self.scale as u32
    }

    /// The value without its point, as a column of this [`scale`](Self::scale) holds it. `None` if
    /// its magnitude needs all 128 bits.
    #[inline(always)]
    pub fn coefficient(self) -> Option<i128> {
        self.small().signed()
    }

    /// The fast path of [`Numeric::try_add`].
    #[inline(always)]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.small().add(other.small()).map(Self::new)
    }

    /// The fast path of [`Numeric::try_sub`].
    #[inline(always)]
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.small().sub(other.small()).map(Self::new)
    }

    /// The fast path of [`Numeric::try_mul`].
    #[inline(always)]
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        self.small().mul(other.small()).map(Self::new)
    }

    /// The fast path of [`Numeric::try_div`]. A division by zero gives `None`.
    #[inline(always)]
    pub fn checked_div(self, other: Self) -> Option<Self> {
        self.small().div(other.small()).map(Self::new)
    }
}

impl From<i64> for SmallNumeric {
    #[inline(always)]
    fn from(value: i64) -> Self {
        Self::new(Small::integer(value.unsigned_abs().into(), value < 0))
    }
}

impl fmt::Debug for SmallNumeric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_numeric().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::Error;

    type Fast = fn(SmallNumeric, SmallNumeric) -> Option<SmallNumeric>;
    type Full = fn(&Numeric, &Numeric) -> Result<Numeric, Error>;

    const OPERATIONS: [(Fast, Full); 4] = [
        (SmallNumeric::checked_add, Numeric::try_add),
        (SmallNumeric::checked_sub, Numeric::try_sub),
        (SmallNumeric::checked_mul, Numeric::try_mul),
        (SmallNumeric::checked_div, Numeric::try_div),
    ];

    fn draw(rng: &mut fastrand::Rng) -> Numeric {
        let sign = if rng.bool() { "-" } else { "" };
        let digits = rng.u128(..) >> rng.u32(..128) >> rng.u32(..64);
        let exponent = if rng.u8(..20) == 0 { rng.i32(-16_000..200) } else { rng.i32(-9..=0) };
        format!("{sign}{digits}e{exponent}").parse().unwrap()
    }

    /// Results become operands, because only an operation can leave a zero with a sign.
    #[test]
    fn every_result_is_that_of_numeric() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut taken, mut declined) = (0, 0);
        for _ in 0..5000 {
            let first = [i64::MIN, i64::MAX, 0, rng.i64(-999..999)][rng.usize(..4)];
            let (mut small, mut full) = (SmallNumeric::from(first), Numeric::from(first));
            for _ in 0..4 {
                let operand = draw(&mut rng);
                let converted = match rng.bool() {
                    true => SmallNumeric::from_numeric(&operand),
                    false => SmallNumeric::from_disk(&operand.to_disk()),
                };
                let (fast, reference) = OPERATIONS[rng.usize(..4)];
                let Some(result) = converted.and_then(|it| fast(small, it)) else {
                    declined += 1;
                    break;
                };
                (small, full) = (result, reference(&full, &operand).unwrap());
                assert_eq!(small.to_numeric().to_disk(), full.to_disk(), "{small:?}, {full}");
                if let Some(coefficient) = small.coefficient() {
                    let rebuilt = Numeric::from_scaled_i128(coefficient, small.scale() as i32);
                    assert_eq!(rebuilt.unwrap().to_disk(), full.to_disk());
                }
                taken += 1;
            }
        }
        assert!(taken > 5000 && declined > 500, "{taken} taken, {declined} declined");
    }

    #[test]
    fn special_values_and_errors_are_left_to_numeric() {
        for text in ["NaN", "Infinity", "-Infinity"] {
            let value: Numeric = text.parse().unwrap();
            assert!(SmallNumeric::from_numeric(&value).is_none());
            assert!(SmallNumeric::from_disk(&value.to_disk()).is_none());
        }
        let bytes = Numeric::from(7).to_disk();
        for invalid in [&[][..], &bytes[..3], &[&bytes[..], &[0, 0]].concat()] {
            assert!(SmallNumeric::from_disk(invalid).is_none());
        }
        assert!(SmallNumeric::from(1).checked_div(0.into()).is_none());
    }
}
