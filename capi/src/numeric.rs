//! NUMERIC behind opaque handles.

use std::ffi::{c_char, c_int, c_void};

use pagesum::numeric::{Error, Numeric, Rounding, Typmod};

use crate::boundary::{Out, OutHandle, free, input, new_handle, output, required};
use crate::float_environment::computing;
use crate::status::*;

pub type pagesum_numeric = Numeric;

pub const PAGESUM_ROUND_HALF_AWAY_FROM_ZERO: u32 = 0;
pub const PAGESUM_ROUND_HALF_EVEN: u32 = 1;
pub const PAGESUM_ROUND_TOWARD_ZERO: u32 = 2;
pub const PAGESUM_ROUND_AWAY_FROM_ZERO: u32 = 3;
pub const PAGESUM_ROUND_FLOOR: u32 = 4;
pub const PAGESUM_ROUND_CEILING: u32 = 5;
pub const PAGESUM_ROUND_EXACT: u32 = 6;

pub fn rounding(code: u32) -> Option<Rounding> {
    Some(match code {
        PAGESUM_ROUND_HALF_AWAY_FROM_ZERO => Rounding::HalfAwayFromZero,
        PAGESUM_ROUND_HALF_EVEN => Rounding::HalfEven,
        PAGESUM_ROUND_TOWARD_ZERO => Rounding::TowardZero,
        PAGESUM_ROUND_AWAY_FROM_ZERO => Rounding::AwayFromZero,
        PAGESUM_ROUND_FLOOR => Rounding::Floor,
        PAGESUM_ROUND_CEILING => Rounding::Ceiling,
        PAGESUM_ROUND_EXACT => Rounding::Exact,
        _ => return None,
    })
}

pub fn error_code(error: Error) -> c_int {
    match error {
        Error::InvalidText => PAGESUM_ERROR_NUMERIC_TEXT,
        Error::InvalidSign
        | Error::InvalidScale
        | Error::InvalidDigit
        | Error::TrailingBytes
        | Error::InvalidDiskValue => PAGESUM_ERROR_NUMERIC_BINARY,
        Error::Truncated => PAGESUM_ERROR_NUMERIC_TRUNCATED,
        Error::Overflow | Error::FieldOverflow | Error::OutOfRange | Error::NegativeFactorial => {
            PAGESUM_ERROR_NUMERIC_RANGE
        }
        Error::DivisionByZero => PAGESUM_ERROR_DIVISION_BY_ZERO,
        Error::NegativeRoot => PAGESUM_ERROR_NEGATIVE_ROOT,
        Error::InvalidTypmod => PAGESUM_ERROR_TYPMOD,
        Error::Inexact => PAGESUM_ERROR_INEXACT,
        Error::NotFinite => PAGESUM_ERROR_NOT_FINITE,
        Error::ZeroLogarithm | Error::NegativeLogarithm => PAGESUM_ERROR_LOGARITHM,
        Error::ZeroToNegativePower | Error::ComplexPower => PAGESUM_ERROR_POWER,
        Error::InvalidBuckets => PAGESUM_ERROR_BUCKETS,
        Error::InvalidSortKey => PAGESUM_ERROR_SORT_KEY,
        Error::InvalidState => PAGESUM_ERROR_STATE,
        Error::UnknownVersion => PAGESUM_ERROR_UNKNOWN_VERSION,
        Error::NoSuchRow => PAGESUM_ERROR_NO_SUCH_ROW,
        _ => PAGESUM_ERROR_INTERNAL,
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        Self { code: error_code(error), message: error.to_string() }
    }
}

/// Hands out the result of `operation` on `operands`, unless one of those was missing.
pub fn compute<T>(
    operands: Result<T, c_int>,
    out: OutHandle<Numeric>,
    operation: impl FnOnce(T) -> Result<Numeric, Error>,
) -> c_int {
    computing(|| new_handle(out, || Ok(operation(operands?)?)))
}

/// As [`compute`], for a result that is an integer. It leaves the floating-point environment as it is.
pub fn measure<T, R>(
    operands: Result<T, c_int>,
    out: Out<R>,
    operation: impl FnOnce(T) -> Result<R, Error>,
) -> c_int {
    remembering(|| {
        required(out)?.write(operation(operands?)?);
        Ok(PAGESUM_OK)
    })
}

/// Writes `bytes` and then `terminator`, which the length leaves out.
///
/// # Safety
///
/// `buffer` is NULL or has `capacity` bytes.
pub unsafe fn write_out(
    bytes: &[u8],
    terminator: &[u8],
    buffer: *mut u8,
    capacity: usize,
    length: Out<usize>,
) -> Result<c_int, c_int> {
    required(length)?.write(bytes.len());
    let needed = bytes.len() + terminator.len();
    if capacity < needed {
        return Err(PAGESUM_ERROR_BUFFER_TOO_SMALL);
    }
    // SAFETY: the caller's promise, for no more than `capacity`.
    let (body, end) = unsafe { output(buffer, needed) }?.split_at_mut(bytes.len());
    body.copy_from_slice(bytes);
    end.copy_from_slice(terminator);
    Ok(PAGESUM_OK)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_numeric_parse(
    text: *const c_char,
    length: usize,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    // SAFETY: the header's contract: `length` bytes.
    let text = unsafe { input(text.cast(), length) };
    compute(text, out, |text| str::from_utf8(text).or(Err(Error::InvalidText))?.parse())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_numeric_from_wire(
    bytes: *const c_void,
    length: usize,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    // SAFETY: the header's contract: `length` bytes.
    compute(unsafe { input(bytes, length) }, out, Numeric::from_wire)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_numeric_from_disk(
    bytes: *const c_void,
    length: usize,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    // SAFETY: the header's contract: `length` bytes.
    compute(unsafe { input(bytes, length) }, out, Numeric::from_disk)
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_free(number: Option<Box<pagesum_numeric>>) {
    free(number);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_numeric_print(
    number: Option<&pagesum_numeric>,
    buffer: *mut c_char,
    capacity: usize,
    length: Out<usize>,
) -> c_int {
    code_of(|| {
        let text = required(number)?.to_string();
        // SAFETY: the header's contract: `capacity` bytes.
        unsafe { write_out(text.as_bytes(), b"\0", buffer.cast(), capacity, length) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_numeric_to_wire(
    number: Option<&pagesum_numeric>,
    buffer: *mut c_void,
    capacity: usize,
    length: Out<usize>,
) -> c_int {
    code_of(|| {
        let bytes = required(number)?.to_wire();
        // SAFETY: the header's contract: `capacity` bytes.
        unsafe { write_out(&bytes, b"", buffer.cast(), capacity, length) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_numeric_to_disk(
    number: Option<&pagesum_numeric>,
    buffer: *mut c_void,
    capacity: usize,
    length: Out<usize>,
) -> c_int {
    code_of(|| {
        let bytes = required(number)?.to_disk();
        // SAFETY: the header's contract: `capacity` bytes.
        unsafe { write_out(&bytes, b"", buffer.cast(), capacity, length) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_cmp(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    order: Out<c_int>,
) -> c_int {
    code_of(|| {
        required(order)?.write(required(a)?.cmp(required(b)?) as c_int);
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_add(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(a.zip(b)), out, |(a, b)| a.try_add(b))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_sub(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(a.zip(b)), out, |(a, b)| a.try_sub(b))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_mul(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(a.zip(b)), out, |(a, b)| a.try_mul(b))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_div(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(a.zip(b)), out, |(a, b)| a.try_div(b))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_mod(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(a.zip(b)), out, |(a, b)| a.try_rem(b))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_div_trunc(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(a.zip(b)), out, |(a, b)| a.div_trunc(b))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_div_round(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    places: i32,
    mode: u32,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    let operands = required(a.zip(b))
        .and_then(|(a, b)| Ok((a, b, rounding(mode).ok_or(PAGESUM_ERROR_OPTION)?)));
    compute(operands, out, |(a, b, rounding)| a.div_round(b, places, rounding))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_neg(
    number: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, |number| Ok(-number))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_abs(
    number: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, |number| Ok(number.abs()))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_sqrt(
    number: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, Numeric::sqrt)
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_round(
    number: Option<&pagesum_numeric>,
    places: i32,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, |number| number.round(places))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_trunc(
    number: Option<&pagesum_numeric>,
    places: i32,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, |number| Ok(number.trunc(places)))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_cast(
    number: Option<&pagesum_numeric>,
    precision: i32,
    scale: i32,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, |number| number.apply_typmod(Typmod::new(precision, scale)?))
}
