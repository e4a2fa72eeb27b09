//! PostgreSQL's limit on the scale, and its rules for the scale of an inexact result.

pub(super) const MAX: u32 = 16_383;
pub(super) const MAX_INTEGER_DIGITS: u32 = 131_072;

/// The server aims at this many significant digits.
const SIGNIFICANT_DIGITS: i32 = 16;
pub(super) const MAX_CHOSEN_SCALE: i32 = 1000;

/// What the rules know of an operand: its scale, and its leading group of four digits, which
/// stands for `group * 10000^weight`. Zero has weight 0 and group 0.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub weight: i32,
    pub group: u32,
    pub scale: i32,
}

#[inline]
pub(super) fn of_quotient(dividend: Shape, divisor: Shape) -> i32 {
    let weight = dividend.weight - divisor.weight - i32::from(dividend.group <= divisor.group);
    (SIGNIFICANT_DIGITS - 4 * weight).max(dividend.scale).max(divisor.scale).min(MAX_CHOSEN_SCALE)
}

#[inline]
pub(super) fn of_root(square: Shape) -> i32 {
    (SIGNIFICANT_DIGITS - 1 - 2 * square.weight).max(square.scale).min(MAX_CHOSEN_SCALE)
}

/// For an exponential, a logarithm or a power of about `10^magnitude`, whose operands have at most
/// `operand_scale`.
#[inline]
pub(super) fn of_function(magnitude: i32, operand_scale: i32) -> i32 {
    (SIGNIFICANT_DIGITS - magnitude).max(operand_scale).min(MAX_CHOSEN_SCALE)
}

/// The places to round to. Further left, every value is under half a unit, and a whole unit
/// overflows.
#[inline]
pub(super) fn clamp_places(places: i32) -> i32 {
    places.clamp(-1 - MAX_INTEGER_DIGITS as i32, MAX as i32)
}

#[inline]
pub(super) fn of_product(a: i32, b: i32) -> i32 {
    (a + b).min(MAX as i32)
}
