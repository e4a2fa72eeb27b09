//! Conversions between NUMERIC and C's own numbers, and what kind of value a NUMERIC is.

use std::ffi::c_int;

use pagesum::numeric::{Error, Numeric};

use crate::boundary::{Out, OutHandle, required};
use crate::float_environment::DefaultEnvironment;
use crate::numeric::{compute, measure, pagesum_numeric, rounding};
use crate::status::*;

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_from_int64(
    coefficient: i64,
    scale: i32,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(Ok(()), out, |()| Numeric::from_scaled_i128(coefficient.into(), scale))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_to_int64(
    number: Option<&pagesum_numeric>,
    scale: i32,
    mode: u32,
    coefficient: Out<i64>,
) -> c_int {
    let operands = required(number)
        .and_then(|number| Ok((number, rounding(mode).ok_or(PAGESUM_ERROR_OPTION)?)));
    measure(operands, coefficient, |(number, rounding)| {
        i64::try_from(number.to_scaled_i128(scale, rounding)?).or(Err(Error::OutOfRange))
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_from_double(value: f64, out: OutHandle<pagesum_numeric>) -> c_int {
    compute(Ok(value), out, |value| Ok(Numeric::from_f64(value)))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_from_double_exact(
    value: f64,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(Ok(value), out, |value| Ok(Numeric::from_f64_exact(value)))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_to_double(
    number: Option<&pagesum_numeric>,
    value: Out<f64>,
) -> c_int {
    let _default = DefaultEnvironment::enter();
    measure(required(number), value, Numeric::to_f64)
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_scale(number: Option<&pagesum_numeric>, scale: Out<i32>) -> c_int {
    measure(required(number), scale, |number| Ok(number.scale().map_or(-1, |it| it as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_is_nan(
    number: Option<&pagesum_numeric>,
    answer: Out<c_int>,
) -> c_int {
    measure(required(number), answer, |number| Ok(number.is_nan().into()))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_is_infinite(
    number: Option<&pagesum_numeric>,
    answer: Out<c_int>,
) -> c_int {
    measure(required(number), answer, |number| {
        Ok(if number.is_negative() { -1 } else { 1 } * c_int::from(number.is_infinite()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_is_finite(
    number: Option<&pagesum_numeric>,
    answer: Out<c_int>,
) -> c_int {
    measure(required(number), answer, |number| Ok(number.is_finite().into()))
}
