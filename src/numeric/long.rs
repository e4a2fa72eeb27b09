//! `+ - * /` where machine integers are too short.
//!
//! Moving a result out of a `Result` reads it back just after it was written in pieces, which
//! stalls the processor for as long as a short sum takes. So where the operands' sizes rule out a
//! failure, the result is written once, where the caller wants it.

use super::view::View;
use super::{Engine, Error, Numeric, add, scale};

#[inline(never)]
pub(super) fn try_add(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    match aligned(a, b) {
        Some((a, b)) => Ok(add::aligned_sum(a, b)),
        None => add::add(a, b),
    }
}

#[inline(never)]
#[track_caller]
pub(super) fn add(a: &Numeric, b: &Numeric) -> Numeric {
    match aligned(a, b) {
        Some((a, b)) => add::aligned_sum(a, b),
        None => or_panic(add::add, a, b),
    }
}

#[inline(never)]
pub(super) fn try_sub(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    match aligned(a, b) {
        Some((a, b)) => Ok(add::aligned_sum(a, View { negative: !b.negative, ..b })),
        None => add::sub(a, b),
    }
}

#[inline(never)]
#[track_caller]
pub(super) fn sub(a: &Numeric, b: &Numeric) -> Numeric {
    match aligned(a, b) {
        Some((a, b)) => add::aligned_sum(a, View { negative: !b.negative, ..b }),
        None => or_panic(add::sub, a, b),
    }
}

#[inline(never)]
pub(super) fn try_mul(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    match unrounded(a, b) {
        Some((a, b)) => Ok(Engine::default().boxed_product(a, b)),
        None => general_mul(a, b),
    }
}

#[inline(never)]
#[track_caller]
pub(super) fn mul(a: &Numeric, b: &Numeric) -> Numeric {
    match unrounded(a, b) {
        Some((a, b)) => Engine::default().boxed_product(a, b),
        None => or_panic(general_mul, a, b),
    }
}

#[inline(never)]
pub(super) fn try_div(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    match moderate(a, b) {
        Some((a, b)) => Ok(Engine::default().quotient(a, b)),
        None => general_div(a, b),
    }
}

#[inline(never)]
#[track_caller]
pub(super) fn div(a: &Numeric, b: &Numeric) -> Numeric {
    match moderate(a, b) {
        Some((a, b)) => Engine::default().quotient(a, b),
        None => or_panic(general_div, a, b),
    }
}

#[track_caller]
pub(super) fn rem(a: &Numeric, b: &Numeric) -> Numeric {
    or_panic(try_rem, a, b)
}

pub(super) fn try_rem(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    Engine::default().rem(a, b)
}

#[inline(always)]
fn moderate<'a>(a: &'a Numeric, b: &'a Numeric) -> Option<(View<'a>, View<'a>)> {
    Some((a.moderate_view()?, b.moderate_view()?))
}

#[inline(always)]
fn aligned<'a>(a: &'a Numeric, b: &'a Numeric) -> Option<(View<'a>, View<'a>)> {
    moderate(a, b).filter(|(a, b)| a.exponent == b.exponent)
}

#[inline(always)]
fn unrounded<'a>(a: &'a Numeric, b: &'a Numeric) -> Option<(View<'a>, View<'a>)> {
    moderate(a, b).filter(|(a, b)| a.scale + b.scale <= scale::MAX as i32)
}

fn general_mul(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    Engine::default().mul(a, b)
}

fn general_div(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    Engine::default().div(a, b)
}

#[inline(never)]
#[track_caller]
fn or_panic(
    operation: fn(&Numeric, &Numeric) -> Result<Numeric, Error>,
    a: &Numeric,
    b: &Numeric,
) -> Numeric {
    match operation(a, b) {
        Ok(result) => result,
        Err(error) => panic!("{error}"),
    }
}
