//! `+ - * /` where machine integers are too short.
//!
//! Moving a result out of a `Result` reads it back just after it was written in pieces, which
//! stalls the processor for as long as a short sum takes. So where the operands' sizes rule out a
//! failure, the result is written once, where the caller wants it.

use super::view::View;
use super::{Engine, Error, Numeric, add, scale};

/// For each operation, a function with a `Result`, and one that panics for its operator. `$quick`
/// is the result for the views of two moderate values, wherever `$applies`.
macro_rules! operations {
    ($($operator:ident, $fallible:ident: |$a:ident, $b:ident| if $applies:expr => $quick:expr, else $general:expr;)*) => {$(
        #[inline(never)]
        pub(super) fn $fallible(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
            if let Some($a) = a.moderate_view() && let Some($b) = b.moderate_view() && $applies {
                return Ok($quick);
            }
            $general(a, b)
        }

        #[inline(never)]
        #[track_caller]
        pub(super) fn $operator(a: &Numeric, b: &Numeric) -> Numeric {
            if let Some($a) = a.moderate_view() && let Some($b) = b.moderate_view() && $applies {
                return $quick;
            }
            or_panic($general, a, b)
        }
    )*};
}

operations! {
    add, try_add: |a, b| if a.exponent == b.exponent => add::aligned_sum(a, b),
        else add::add;
    sub, try_sub: |a, b| if a.exponent == b.exponent => add::aligned_sum(a, View { negative: !b.negative, ..b }),
        else add::sub;
    mul, try_mul: |a, b| if a.scale + b.scale <= scale::MAX as i32 => Engine::default().boxed_product(a, b),
        else general_mul;
    div, try_div: |a, b| if true => Engine::default().quotient(a, b),
        else general_div;
}

#[track_caller]
pub(super) fn rem(a: &Numeric, b: &Numeric) -> Numeric {
    or_panic(try_rem, a, b)
}

pub(super) fn try_rem(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    Engine::default().rem(a, b)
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
