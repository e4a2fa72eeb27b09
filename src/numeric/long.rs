//! `+ - * /` where machine integers are too short.
//!
//! Moving a result out of a `Result` reads it back just after it was written in pieces, which
//! stalls the processor for as long as a short sum takes. So where the operands' sizes rule out a
//! failure, the result is written once, where the caller wants it.

use super::view::View;
use super::{Engine, Error, Numeric, add, scale};

/// What the caller wants: a `Result`, or for an operator the value or a panic.
pub(super) trait Outcome {
    fn of_value(value: Numeric) -> Self;
    #[track_caller]
    fn of_result(result: Result<Numeric, Error>) -> Self;
}

impl Outcome for Result<Numeric, Error> {
    #[inline(always)]
    fn of_value(value: Numeric) -> Self {
        Ok(value)
    }

    #[inline(always)]
    fn of_result(result: Self) -> Self {
        result
    }
}

impl Outcome for Numeric {
    #[inline(always)]
    fn of_value(value: Self) -> Self {
        value
    }

    fn of_result(result: Result<Self, Error>) -> Self {
        match result {
            Ok(value) => value,
            Err(error) => panic!("{error}"),
        }
    }
}

#[inline(never)]
#[track_caller]
pub(super) fn add<O: Outcome>(a: &Numeric, b: &Numeric) -> O {
    if a.is_moderate() && b.is_moderate() {
        return O::of_value(finite_sum(a, b, false));
    }
    O::of_result(add::add(a, b))
}

#[inline(never)]
#[track_caller]
pub(super) fn sub<O: Outcome>(a: &Numeric, b: &Numeric) -> O {
    if a.is_moderate() && b.is_moderate() {
        return O::of_value(finite_sum(a, b, true));
    }
    O::of_result(add::sub(a, b))
}

#[inline(never)]
#[track_caller]
pub(super) fn mul<O: Outcome>(a: &Numeric, b: &Numeric) -> O {
    if a.is_moderate() && b.is_moderate() {
        return O::of_value(finite_product(a, b));
    }
    O::of_result(Engine::default().mul(a, b))
}

#[inline(never)]
#[track_caller]
pub(super) fn div<O: Outcome>(a: &Numeric, b: &Numeric) -> O {
    if a.is_moderate() && b.is_moderate() && !b.is_zero() {
        return O::of_value(finite_quotient(a, b));
    }
    O::of_result(Engine::default().div(a, b))
}

#[inline(never)]
#[track_caller]
pub(super) fn rem<O: Outcome>(a: &Numeric, b: &Numeric) -> O {
    O::of_result(Engine::default().rem(a, b))
}

// These are not generic, so they are compiled once, and with this crate's settings.

#[inline(never)]
fn finite_sum(a: &Numeric, b: &Numeric, subtract: bool) -> Numeric {
    a.with_finite_views(b, |a, b| add::sum(a, View { negative: b.negative != subtract, ..b }))
}

#[inline(never)]
fn finite_product(a: &Numeric, b: &Numeric) -> Numeric {
    let engine = Engine::default();
    a.with_finite_views(b, |a, b| engine.product(a, b, scale::of_product(a.scale, b.scale)))
}

#[inline(never)]
fn finite_quotient(a: &Numeric, b: &Numeric) -> Numeric {
    let engine = Engine::default();
    a.with_finite_views(b, |a, b| engine.quotient(a, b))
}
