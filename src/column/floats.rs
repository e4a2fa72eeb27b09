//! Columns to and from `f64`.

use std::fmt::Write;

use super::exact::{self, Signed};
use super::stages::Stages;
use super::wide::{WIDEST, Wide};
use super::{Bitmap, Column, Error, I256, Output, bitmap};
use crate::cpu::column::{Block, Operation, Values, ValuesMut, WORD_ROWS, set_bits};
use crate::numeric::internals::{ShortText, print, with_float};
use crate::numeric::{self, Rounding};

impl Output<'_> {
    /// The server's cast from `float8`: a float's first 15 digits, rounded to the output's scale.
    ///
    /// With [`Rounding::Exact`], a float that needs more than 15 digits, such as `0.1 + 0.2` or
    /// 2^53, is [`Inexact`](numeric::Error::Inexact).
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors). [`Error::Row`] has
    /// [`NotFinite`](numeric::Error::NotFinite) for NaN. An infinity does not fit.
    pub fn from_f64(self, floats: &[f64], validity: Option<Bitmap<'_>>) -> Result<usize, Error> {
        Error::check_length(self.len(), floats.len())?;
        let validity = validity.map(|validity| validity.covering(floats.len())).transpose()?;
        let (scale, rounding) = (self.scale, self.rounding);
        // A negative scale becomes one that no kernel takes.
        let operation = Operation::FromF64(scale as u32);
        let is_exact = rounding == Rounding::Exact;
        self.fill(
            &[validity.as_slice()],
            |stages, out| {
                if is_exact {
                    mark_inexact(stages.block, floats, scale);
                }
                stages.finish(operation, &[stages.part(Values::new(floats))], out);
            },
            |row| {
                if is_exact && needs_more_digits(floats[row]) {
                    return Ok(Err(numeric::Error::Inexact));
                }
                Ok(with_float(floats[row], f64::DIGITS, |value| {
                    exact::from_decoded(value, scale, rounding)
                }))
            },
        )
    }
}

/// Marks a row as hard unless it is the nearest float to a decimal of this scale. The kernels look
/// only at the first 15 digits, so they would not notice that later ones are lost.
fn mark_inexact(block: &mut Block, floats: &[f64], scale: i32) {
    // At a scale for which this overflows, no kernel runs, and every row is hard.
    let Some(unit) = 10_i64.checked_pow(scale as u32).map(|unit| unit as f64) else { return };
    let words = block.hard.iter_mut().zip(block.valid);
    for ((hard, valid), floats) in words.zip(floats[block.rows.clone()].chunks(WORD_ROWS)) {
        for (index, float) in floats.iter().enumerate() {
            let units = (float.abs() * unit + 0.5) as i64;
            *hard |= u64::from(units as f64 / unit != float.abs()) << index & valid;
        }
    }
}

/// Whether the first 15 digits of a float stand for another float.
fn needs_more_digits(float: f64) -> bool {
    let mut text = ShortText::default();
    write!(text, "{float:.*e}", f64::DIGITS as usize - 1).expect("a float's digits are few");
    float.is_finite() && text.as_str().parse() != Ok(float)
}

impl Column<'_> {
    /// The nearest `f64` to each value, and on a tie the even one. A null gives 0.
    ///
    /// # Errors
    ///
    /// [`Error::Length`].
    pub fn to_f64(&self, floats: &mut [f64]) -> Result<(), Error> {
        Error::check_length(self.len(), floats.len())?;
        let (kernels, mut unit) = (self.kernels(), None);
        for rows in bitmap::block_ranges(self.len()) {
            let mut block = Block::new(rows.clone());
            bitmap::apply(kernels, &[self.validity.bitmaps()], &mut block);
            let (values, floats) = (self.values.slice(rows.clone()), &mut floats[rows]);
            // A negative scale becomes one that no kernel takes.
            let operation = Operation::ToF64(self.scale as u32);
            Stages::new(kernels, &mut block).finish(operation, &[values], ValuesMut::new(floats));
            if set_bits(&block.hard).next().is_some() {
                let unit = *unit.get_or_insert_with(|| Truncated::power_of_ten(-self.scale));
                for row in set_bits(&block.hard) {
                    let value = values.get(row);
                    floats[row] =
                        estimate(value, unit).unwrap_or_else(|| through_text(value, self.scale));
                }
            }
        }
        Ok(())
    }
}

/// A number that is `bits * 2^exponent`, or less than a unit of `bits` above. The top bit is set.
#[derive(Clone, Copy)]
struct Truncated {
    bits: u64,
    exponent: i32,
}

impl Truncated {
    /// `None` for zero.
    #[inline(always)]
    fn of<const N: usize>(Wide(words): Wide<N>) -> Option<Self> {
        let top = words.iter().rposition(|&word| word != 0)?;
        let (zeros, below) = (words[top].leading_zeros(), if top > 0 { words[top - 1] } else { 0 });
        let bits = words[top] << zeros | below >> 1 >> (63 - zeros);
        Some(Self { bits, exponent: 64 * top as i32 - zeros as i32 })
    }

    fn power_of_ten(exponent: i32) -> Self {
        // A 1 in this word leaves more than 64 bits after a division by 10^127.
        const POINT: usize = 8;
        let mut words = [0; WIDEST];
        words[POINT] = 1;
        let scaled = match exponent {
            ..0 => Some(Wide(words).divided_by_power(exponent.unsigned_abs()).0),
            _ => Wide(words).times_power(exponent as u32),
        };
        let truncated = scaled.and_then(Self::of).expect("a column's scale is small");
        Self { exponent: truncated.exponent - 64 * POINT as i32, ..truncated }
    }
}

/// Multiplies the leading bits. `None` if the product is too near a tie to say which way it rounds,
/// which is so for about one value in 300.
#[inline(always)]
fn estimate(value: I256, unit: Truncated) -> Option<f64> {
    let Signed { magnitude, negative } = Signed::<4>::new(value)?;
    let magnitude = match magnitude.narrow() {
        Some(narrow) => Truncated::of(Wide::<2>::from(narrow)),
        None => Truncated::of(magnitude),
    };
    let Some(magnitude) = magnitude else { return Some(0.0) };
    // Each factor, and the product itself, loses less than a unit of this.
    let product = ((u128::from(magnitude.bits) * u128::from(unit.bits)) >> 64) as u64;
    let spare = 10 + (product >> 63) as u32;
    let (kept, half) = (product >> spare, 1 << (spare - 1));
    let dropped = product & (2 * half - 1);
    if half.wrapping_sub(dropped) < 3 {
        return None;
    }
    // The leading bit, and a carry out of it, add to the exponent. No result is subnormal.
    let exponent = magnitude.exponent + unit.exponent + 64 + spare as i32 + 1074;
    let bits = ((exponent as u64) << 52) + kept + u64::from(dropped > half);
    Some(f64::from_bits(bits | u64::from(negative) << 63))
}

/// The standard library reads any digits to the nearest float.
#[cold]
fn through_text(value: I256, scale: i32) -> f64 {
    let mut text = ShortText::default();
    exact::with_view(value, 0, |view| {
        text.write_str(if view.negative { "-" } else { "+" })?;
        for &limb in view.limbs.iter().rev() {
            text.write_str(str::from_utf8(&print::eight_digits(limb)).expect("they are digits"))?;
        }
        write!(text, "e{}", 8 * view.exponent - scale)
    })
    .expect("256 bits have few digits");
    text.as_str().parse().expect("it is a number")
}
