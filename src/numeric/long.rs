//! The operators where 128 bits are too few: in 256 bits if those do, and otherwise on limbs.
//!
//! Moving a result out of a `Result` reads it back just after it was written in pieces, which
//! stalls the processor for as long as a short sum takes. So where the operands' sizes rule out a
//! failure, the result is written once, where the caller wants it.

use super::scaled::Medium;
use super::view::View;
use super::{Engine, Error, Numeric, add, scale};

/// Defines an operator's two functions: the one that can fail, and the one that panics instead.
macro_rules! operator {
    (fn $try_name:ident, fn $name:ident, $medium:path, $general:path $(, $views:ident => $on_limbs:expr)?) => {
        #[inline(never)]
        pub(super) fn $try_name(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
            operator!(@body Ok, $general(a, b), (a, b), $medium $(, $views => $on_limbs)?)
        }

        #[inline(never)]
        #[track_caller]
        pub(super) fn $name(a: &Numeric, b: &Numeric) -> Numeric {
            use std::convert::identity;
            operator!(@body identity, or_panic($general, a, b), (a, b), $medium $(, $views => $on_limbs)?)
        }
    };
    (@body $wrap:ident, $general:expr, ($a:ident, $b:ident), $medium:path $(, $views:ident => $on_limbs:expr)?) => {{
        $(if let Some((a, b)) = $views($a, $b) {
            return $wrap($on_limbs(a, b));
        })?
        if let (Some(a), Some(b)) = ($a.medium(), $b.medium())
            && let Some(result) = $medium(a, b)
        {
            return $wrap(Numeric::from_medium(result));
        }
        $general
    }};
}

operator!(fn try_add, fn add, Medium::add, add::add, aligned => add::aligned_sum);
operator!(fn try_sub, fn sub, Medium::sub, add::sub, aligned => aligned_difference);
operator!(fn try_mul, fn mul, Medium::mul, general_mul, unrounded => |a, b| Engine::default().boxed_product(a, b));
operator!(fn try_div, fn div, Medium::div::<8>, general_div, moderate => |a, b| Engine::default().quotient(a, b));
operator!(fn try_rem, fn rem, Medium::rem, general_rem);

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

#[inline(always)]
fn aligned_difference(a: View<'_>, b: View<'_>) -> Numeric {
    add::aligned_sum(a, View { negative: !b.negative, ..b })
}

fn general_mul(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    Engine::default().mul(a, b)
}

fn general_div(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    Engine::default().div(a, b)
}

fn general_rem(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    Engine::default().rem(a, b)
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
