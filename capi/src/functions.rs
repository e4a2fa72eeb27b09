//! SQL's mathematical functions.

use std::ffi::c_int;

use pagesum::numeric::Numeric;

use crate::boundary::{Out, OutHandle, required};
use crate::float_environment::DefaultEnvironment;
use crate::numeric::{compute, measure, pagesum_numeric};

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_exp(
    number: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, Numeric::exp)
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_ln(
    number: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, Numeric::ln)
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_log10(
    number: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(number), out, Numeric::log10)
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_log(
    base: Option<&pagesum_numeric>,
    number: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(base.zip(number)), out, |(base, number)| number.log(base))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_power(
    base: Option<&pagesum_numeric>,
    exponent: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(base.zip(exponent)), out, |(base, exponent)| base.power(exponent))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_gcd(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(a.zip(b)), out, |(a, b)| a.gcd(b))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_lcm(
    a: Option<&pagesum_numeric>,
    b: Option<&pagesum_numeric>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    compute(required(a.zip(b)), out, |(a, b)| a.lcm(b))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_factorial(n: u64, out: OutHandle<pagesum_numeric>) -> c_int {
    // From 2^63 it turns negative, which is refused with the same code as an overflow.
    compute(Ok(n as i64), out, Numeric::factorial)
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_width_bucket(
    number: Option<&pagesum_numeric>,
    low: Option<&pagesum_numeric>,
    high: Option<&pagesum_numeric>,
    count: i32,
    bucket: Out<i32>,
) -> c_int {
    let _default = DefaultEnvironment::enter();
    let operands = required(number.zip(low.zip(high)));
    measure(operands, bucket, |(number, (low, high))| number.width_bucket(low, high, count))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_min_scale(
    number: Option<&pagesum_numeric>,
    scale: Out<i32>,
) -> c_int {
    measure(required(number), scale, |number| Ok(number.min_scale().map_or(-1, |it| it as i32)))
}
