//! The structs that describe columns, and their meaning in the Rust interface.

use std::ffi::{c_int, c_void};

use pagesum::column::{Bitmap, Coefficient, Column, Error, Fields, I256, Offset, Operand, Output};
use pagesum::numeric::Typmod;

use crate::boundary::{Growable, array, array_mut, read_growable};
use crate::numeric::{error_code, pagesum_numeric, rounding};
use crate::status::*;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Row { cause, .. } => error_code(cause),
            Error::Null { .. } => PAGESUM_ERROR_NULL_ROW,
            Error::TooLong { .. } => PAGESUM_ERROR_TOO_LONG,
            _ => PAGESUM_ERROR_COLUMN,
        };
        Self { code, message: error.to_string() }
    }
}

pub fn refusal(message: &str) -> Failure {
    Failure { code: PAGESUM_ERROR_OPTION, message: message.into() }
}

/// Calls a method that is generic over the integers of `self.bits`.
macro_rules! by_width {
    ($self:ident.$method:ident()) => {
        match $self.bits {
            32 => $self.$method::<i32>(),
            64 => $self.$method::<i64>(),
            0 | 128 => $self.$method::<i128>(),
            256 => $self.$method::<I256>(),
            _ => Err(refusal("a column has 32, 64, 128 or 256 bits")),
        }
    };
}

fn typmod<T: Coefficient>(precision: i32, scale: i32) -> Result<Typmod, Failure> {
    Ok(Typmod::new(if precision == 0 { T::MAX_PRECISION } else { precision }, scale)?)
}

fn bytes_for<T>(rows: usize) -> Result<usize, c_int> {
    rows.checked_mul(size_of::<T>()).ok_or(PAGESUM_ERROR_OVERFLOW)
}

/// # Safety
///
/// `start` is NULL, or has `offset + rows` bits that nobody writes to during `'a`.
pub unsafe fn bitmap<'a>(
    start: *const u8,
    offset: usize,
    rows: usize,
) -> Result<Option<Bitmap<'a>>, c_int> {
    if start.is_null() {
        return Ok(None);
    }
    let bits = offset.checked_add(rows).ok_or(PAGESUM_ERROR_OVERFLOW)?;
    // SAFETY: the caller's promise.
    Ok(Some(Bitmap::new(unsafe { array(start, bits.div_ceil(8)) }?, offset)))
}

/// A struct whose pointers are as the header says, for as long as it lives.
pub struct Given<T>(T);

impl<T: Growable> Given<T> {
    /// # Safety
    ///
    /// `start` is NULL, or a struct that keeps the header's contract while the result lives.
    pub unsafe fn read(start: *const T) -> Result<Self, c_int> {
        if start.is_null() {
            return Err(PAGESUM_ERROR_NULL);
        }
        // SAFETY: the caller's promise.
        unsafe { read_growable(start) }.map(Self)
    }
}

#[derive(Default)]
#[repr(C)]
pub struct pagesum_column {
    size: u32,
    bits: u32,
    precision: i32,
    scale: i32,
    rows: usize,
    values: *const c_void,
    validity: *const u8,
    validity_offset: usize,
    constant: *const pagesum_numeric,
}

// SAFETY: an even number of 32-bit fields, then fields of a pointer's size.
unsafe impl Growable for pagesum_column {}

impl pagesum_column {
    /// Only for a `Given` one.
    fn column_of<T: Coefficient>(&self) -> Result<Column<'_>, Failure> {
        // SAFETY: the promise of `Given`.
        let (bytes, validity) = unsafe {
            let bytes = array(self.values.cast(), bytes_for::<T>(self.rows)?)?;
            (bytes, bitmap(self.validity, self.validity_offset, self.rows)?)
        };
        let column = Column::from_bytes::<T>(bytes, typmod::<T>(self.precision, self.scale)?)?;
        Ok(validity.map_or(Ok(column), |validity| column.with_validity(validity))?)
    }
}

impl Given<pagesum_column> {
    pub fn column(&self) -> Result<Column<'_>, Failure> {
        let given = &self.0;
        if !given.constant.is_null() {
            return Err(refusal("this argument cannot be a constant"));
        }
        by_width!(given.column_of())
    }

    pub fn bits(&self) -> u32 {
        self.0.bits
    }

    pub fn operand(&self) -> Result<Operand<'_>, Failure> {
        // SAFETY: the promise of `Given`.
        match unsafe { self.0.constant.as_ref() } {
            Some(_) if !self.0.validity.is_null() => {
                Err(refusal("a constant cannot have a validity bitmap"))
            }
            Some(constant) => Ok(constant.into()),
            None => self.column().map(Operand::from),
        }
    }
}

#[derive(Default)]
#[repr(C)]
pub struct pagesum_fields {
    size: u32,
    offset_bits: u32,
    rows: usize,
    starts: *const c_void,
    ends: *const c_void,
    bytes: *const c_void,
    byte_count: usize,
    validity: *const u8,
    validity_offset: usize,
    empty_is_null: usize,
}

// SAFETY: an even number of 32-bit fields, then fields of a pointer's size.
unsafe impl Growable for pagesum_fields {}

pub const OFFSET_BITS: &str = "offsets have 32 or 64 bits";

impl Given<pagesum_fields> {
    pub fn fields(&self) -> Result<Fields<'_>, Failure> {
        match self.0.offset_bits {
            0 | 32 => self.fields_by::<i32>(),
            64 => self.fields_by::<i64>(),
            _ => Err(refusal(OFFSET_BITS)),
        }
    }

    fn fields_by<O: Offset>(&self) -> Result<Fields<'_>, Failure> {
        let pagesum_fields { rows, starts, ends, validity, validity_offset, .. } = self.0;
        // SAFETY: the promise of `Given`.
        let (fields, validity) = unsafe {
            let bytes = array(self.0.bytes.cast(), self.0.byte_count)?;
            let fields = if ends.is_null() && rows > 0 {
                Fields::new::<O>(array(starts.cast(), rows.saturating_add(1))?, bytes)
            } else {
                Fields::between::<O>(array(starts.cast(), rows)?, array(ends.cast(), rows)?, bytes)?
            };
            (fields, bitmap(validity, validity_offset, rows)?)
        };
        let fields = if self.0.empty_is_null == 0 { fields } else { fields.empty_as_null() };
        Ok(validity.map_or(Ok(fields), |validity| fields.with_validity(validity))?)
    }
}

#[derive(Default)]
#[repr(C)]
pub struct pagesum_output {
    size: u32,
    bits: u32,
    precision: i32,
    scale: i32,
    rounding: u32,
    null_on_error: u32,
    rows: usize,
    values: *mut c_void,
    validity: *mut u8,
}

// SAFETY: an even number of 32-bit fields, then fields of a pointer's size.
unsafe impl Growable for pagesum_output {}

impl pagesum_output {
    /// Only for a `Given` one.
    fn output_of<T: Coefficient>(&mut self) -> Result<Output<'_>, Failure> {
        let rounding = rounding(self.rounding).ok_or_else(|| refusal("the rounding is unknown"))?;
        // SAFETY: the promise of `Given`, and `self` is borrowed alone.
        let bytes = unsafe { array_mut(self.values.cast(), bytes_for::<T>(self.rows)?) }?;
        let output = Output::from_bytes::<T>(bytes, typmod::<T>(self.precision, self.scale)?)?;
        let output = if self.precision == 0 { output.ignore_precision() } else { output };
        let output = output.rounding(rounding);
        if self.validity.is_null() && self.null_on_error == 0 {
            return Ok(output);
        }
        // SAFETY: as above.
        let validity = unsafe { array_mut(self.validity, self.rows.div_ceil(8)) }?;
        Ok(match self.null_on_error {
            0 => output.with_validity(validity),
            _ => output.null_on_error(validity),
        })
    }
}

impl Given<pagesum_output> {
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    pub fn output(&mut self) -> Result<Output<'_>, Failure> {
        let given = &mut self.0;
        by_width!(given.output_of())
    }
}
