//! Columns to and from `f64`.

use std::fmt::Write;

use super::chain::Pace;
use super::{Bitmap, Column, Error, I256, Output, bitmap, exact};
use crate::cpu::column::{Block, Job, Operation, Values, WORD_ROWS, give_up};
use crate::numeric::internals::{ShortText, with_float};
use crate::numeric::{self, Numeric, Rounding};
use crate::words::float;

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
    pub fn from_f64(
        mut self,
        floats: &[f64],
        validity: Option<Bitmap<'_>>,
    ) -> Result<usize, Error> {
        Error::check_length(self.len(), floats.len())?;
        let validity = validity.map(|validity| validity.covering(floats.len())).transpose()?;
        let (scale, rounding) = (self.scale, self.rounding);
        // A negative scale becomes one that no kernel takes.
        let operation = Operation::FromF64(scale as u32);
        let (is_exact, limit, mut pace) =
            (rounding == Rounding::Exact, self.kernel_limit(), Pace::default());
        self.fill(
            &[validity.as_slice()],
            |kernels, block, mut out| {
                if !pace.is_worth_trying(block) {
                    return give_up(block, &mut out);
                }
                if is_exact {
                    mark_inexact(block, floats, scale);
                }
                let floats = [Values::new(&floats[block.rows.clone()])];
                kernels.run(&mut Job {
                    out,
                    limit,
                    rounding,
                    ..Job::new(operation, block, &floats)
                });
                pace.observe(block);
            },
            #[inline(always)]
            |row| {
                let value = floats[row];
                if is_exact && needs_more_digits(value) {
                    return Ok(Err(numeric::Error::Inexact));
                }
                Ok(
                    match value.is_finite().then(|| float::to_digits(value, f64::DIGITS)).flatten()
                    {
                        Some((digits, own)) => exact::from_words(digits, scale - own, rounding),
                        None => with_float(value, f64::DIGITS, |value| {
                            exact::from_decoded(value, scale, rounding)
                        }),
                    },
                )
            },
        )
    }

    /// Each float's exact binary value, rounded once to the output's scale.
    ///
    /// ```
    /// # use pagesum::{column::Output, numeric::Typmod};
    /// let (mut exact, mut server) = ([0_i64], [0_i64]);
    /// // The nearest float to 1.005 is slightly less than that.
    /// Output::new(&mut exact, Typmod::new(9, 2)?)?.from_f64_exact(&[1.005], None)?;
    /// Output::new(&mut server, Typmod::new(9, 2)?)?.from_f64(&[1.005], None)?;
    /// assert_eq!((exact, server), ([100], [101]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`from_f64`](Self::from_f64).
    pub fn from_f64_exact(
        mut self,
        floats: &[f64],
        validity: Option<Bitmap<'_>>,
    ) -> Result<usize, Error> {
        Error::check_length(self.len(), floats.len())?;
        let validity = validity.map(|validity| validity.covering(floats.len())).transpose()?;
        let (scale, rounding) = (self.scale, self.rounding);
        self.fill(
            &[validity.as_slice()],
            |_, block, mut out| give_up(block, &mut out),
            #[inline(always)]
            |row| {
                Ok(match floats[row] {
                    value if value.is_finite() => exact::from_float(value, scale, rounding),
                    value if value.is_nan() => Err(numeric::Error::NotFinite),
                    _ => Err(numeric::Error::Overflow),
                })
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
        let (kernels, mut failed) = (self.kernels(), false);
        for rows in bitmap::block_ranges(self.len()) {
            let mut block = Block::new(rows.clone());
            bitmap::apply(kernels, &[self.validity.bitmaps()], &mut block);
            let (values, floats) = (self.values.slice(rows.clone()), &mut floats[rows]);
            kernels.to_f64((self.scale, &mut failed), &mut block, values, floats);
            if block.has_hard_row() {
                failed |= 4 * block.hard_count() > floats.len();
                block
                    .take_hard()
                    .for_each(|row| floats[row] = nearest(values.get(row), self.scale));
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn nearest(value: I256, scale: i32) -> f64 {
    let coefficient = exact::signed::<4>(value).expect("it fits");
    float::to_f64(coefficient, scale).unwrap_or_else(|| {
        // The standard library reads any digits to the nearest float.
        let mut text = ShortText::default();
        write!(text, "{}e{}", Numeric::from_coefficient(coefficient, 0), -scale)
            .expect("256 bits have few digits");
        text.as_str().parse().expect("it is a number")
    })
}
