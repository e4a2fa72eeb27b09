//! Vectors of columns and constants.

use pagesum::column::Constant;
use pagesum::numeric::SmallNumeric;

use super::{Values, Vector};
use crate::batch::expression::Expression;
use crate::batch::mask::Mask;
use crate::batch::resize;
use crate::batch::tuples::{Column, Type};
use crate::boundary::Status;
use crate::program::is_stored_nan;

pub fn nulls_of(column: &Column, rows: &[u16]) -> Mask {
    match column.has_nulls {
        true => Mask::from_fn(rows.len(), |index| column.is_null(rows[index])),
        false => Mask::default(),
    }
}

#[inline(always)]
pub fn small_at(column: &Column, row: u16) -> Option<SmallNumeric> {
    SmallNumeric::from_disk(column.bytes(row)?)
}

/// The coefficients of short values that a column has had, at one scale. Columns of rates or
/// quantities repeat a few values, and finding one here takes a third of the time of decoding it.
#[derive(Default)]
pub struct Memo {
    scale: u32,
    /// A key of zero marks a free entry.
    entries: Vec<(u64, i64)>,
    misses: usize,
    /// The number of batches for which it is not consulted, because it missed too often.
    pause: u8,
}

impl Memo {
    const ENTRIES: usize = 1024;

    /// Returns whether it is worth consulting for the next batch.
    fn prepare(&mut self, scale: u32, rows: usize) -> Result<bool, Status> {
        if std::mem::take(&mut self.misses) > rows / 3 {
            self.pause = 30;
        }
        self.pause = self.pause.saturating_sub(1);
        if self.pause > 0 || rows < 64 {
            return Ok(false);
        }
        if std::mem::replace(&mut self.scale, scale) != scale {
            self.entries.clear();
        }
        resize(&mut self.entries, Self::ENTRIES, Default::default).map(|()| true)
    }

    #[inline(always)]
    fn coefficient(&mut self, bytes: &[u8]) -> Option<i128> {
        let len = bytes.len();
        if !(2..=6).contains(&len) {
            self.misses += 1;
            return coefficient_at(bytes, self.scale);
        }
        // These overlap in a shorter value.
        let pair = |at: usize| u64::from(u16::from_ne_bytes([bytes[at], bytes[at + 1]]));
        let key = pair(0) | pair(len / 2 - 1) << 16 | pair(len - 2) << 32 | (len as u64) << 48;
        let entry = &mut self.entries[(key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize];
        if entry.0 != key {
            self.misses += 1;
            let coefficient = coefficient_at(bytes, self.scale)?;
            let Ok(short) = coefficient.try_into() else { return Some(coefficient) };
            *entry = (key, short);
        }
        Some(entry.1.into())
    }
}

#[inline(always)]
fn coefficient_at(bytes: &[u8], scale: u32) -> Option<i128> {
    SmallNumeric::from_disk(bytes).filter(|it| it.scale() == scale)?.coefficient()
}

/// Marks the rows that have no coefficient, or one that does not fit. Returns how many are of the
/// second kind.
#[inline(never)]
fn decode<T: TryFrom<i128> + Default>(
    (column, rows): (&Column, &[u16]),
    live: Mask,
    (values, unfit): (&mut [T], &mut Mask),
    mut coefficient_of: impl FnMut(&[u8]) -> Option<i128>,
) -> usize {
    let mut too_long = 0;
    for index in live.iter() {
        let coefficient = match column.bytes(rows[index]) {
            Some(bytes) => coefficient_of(bytes),
            None => None,
        };
        match coefficient.map(T::try_from) {
            Some(Ok(value)) => values[index] = value,
            failure => {
                too_long += usize::from(failure.is_some());
                unfit.set(index);
            }
        }
    }
    too_long
}

impl Vector {
    pub(super) fn read(&mut self, column: &Column, rows: &[u16]) -> Result<(), Status> {
        self.nulls = nulls_of(column, rows);
        match (column.value_type, &mut self.values) {
            (Type::Numeric, _) => {
                self.read_numerics(column, rows)?;
                for index in self.unfit.iter() {
                    self.nans.set_if(index, column.bytes(rows[index]).is_some_and(is_stored_nan));
                }
            }
            (Type::Bool, _) => {
                let truth = Mask::from_fn(rows.len(), |index| column.word(rows[index]) != 0);
                self.truth = truth & !self.nulls;
            }
            (Type::Int2 | Type::Int4 | Type::Int8, Values::Narrow(values)) => {
                values.iter_mut().zip(rows).for_each(|(value, &row)| *value = column.word(row));
            }
            _ => {}
        }
        Ok(())
    }

    /// The vector takes the scale that is most common among the first three values.
    fn read_numerics(&mut self, column: &Column, rows: &[u16]) -> Result<(), Status> {
        let mut sample = self.live().iter().take(8).filter_map(|it| small_at(column, rows[it]));
        let scales = [(); 3].map(|()| sample.next().map(SmallNumeric::scale));
        let scale = if scales[1] == scales[2] { scales[1].or(scales[0]) } else { scales[0] };
        let Some(scale @ ..=127) = scale else {
            self.unfit = self.live();
            return Ok(());
        };
        self.scale = scale as i32;
        let (live, memo) = (self.live(), &mut self.memo);
        if let Values::Narrow(values) = &mut self.values {
            let output = (&mut values[..], &mut self.unfit);
            let too_long = match memo.prepare(scale, rows.len())? {
                true => decode(
                    (column, rows),
                    live,
                    output,
                    #[inline(always)]
                    |bytes| memo.coefficient(bytes),
                ),
                false => decode(
                    (column, rows),
                    live,
                    output,
                    #[inline(always)]
                    |bytes| coefficient_at(bytes, scale),
                ),
            };
            if self.should_widen(too_long) {
                self.unfit = Mask::default();
                self.values.widen_to(16)?;
            }
        }
        if let Values::Wide(values) = &mut self.values {
            decode((column, rows), live, (values, &mut self.unfit), |it| coefficient_at(it, scale));
        }
        Ok(())
    }

    pub(super) fn repeat(
        &mut self,
        constant: &Expression,
        is_first_use: bool,
    ) -> Result<(), Status> {
        if constant.constants.has_null {
            self.nulls = self.all();
        }
        let Some(number) = constant.constants.numbers.first() else { return Ok(()) };
        if constant.value_type == Type::Bool {
            self.truth = if number.is_zero() { Mask::default() } else { self.all() };
            return Ok(());
        }
        if is_first_use
            && let Some(small) = SmallNumeric::from_numeric(number)
            && let (Some(coefficient), Ok(scale)) = (small.coefficient(), small.scale().try_into())
        {
            self.values.widen_to(if i64::try_from(coefficient).is_ok() { 8 } else { 16 })?;
            match &mut self.values {
                Values::Narrow(values) => values.fill(coefficient as i64),
                Values::Wide(values) => values.fill(coefficient),
                Values::Widest(_) => unreachable!(),
            }
            (self.constant, self.scale) = (Some(Constant::new(coefficient, scale)), scale.into());
        }
        if self.constant.is_none() {
            self.unfit = self.all();
        }
        Ok(())
    }
}
