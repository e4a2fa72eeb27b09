//! What stands on either side of an operator.

use super::{Bitmap, Column, Error, I256, exact};
use crate::cpu::column::Side;
use crate::numeric::internals::ViewBuffer;
use crate::numeric::{Numeric, Rounding};

/// One value for every row. Integers convert with `from`, and a [`Numeric`] with `try_from`.
///
/// Needs the feature `column`.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    pub(super) coefficient: I256,
    pub(super) scale: i8,
}

impl Constant {
    /// The value `coefficient / 10^scale`.
    pub fn new(coefficient: impl Into<I256>, scale: i8) -> Self {
        Self { coefficient: coefficient.into(), scale }
    }
}

impl TryFrom<&Numeric> for Constant {
    type Error = Error;

    /// Fails with [`Error::Constant`] for a value that no column could hold.
    fn try_from(value: &Numeric) -> Result<Self, Error> {
        if let Some(short) = value.medium().map(|it| it.trim_scale())
            && let Ok(scale) = short.scale.try_into()
            && let Ok(coefficient) = exact::from_words(short.coefficient, 0, Rounding::Exact)
        {
            return Ok(Self { coefficient, scale });
        }
        let mut buffer = ViewBuffer::default();
        let view = value.view(&mut buffer).map_err(|_| Error::Constant)?;
        let at = |places: i32| {
            let coefficient = exact::from_view(view, places, Rounding::Exact).ok()?;
            Some(Self { coefficient, scale: places.try_into().ok()? })
        };
        // Without its trailing zeros, a constant keeps more rows within the kernels' reach.
        let needed = view.needed_places().unwrap_or(0);
        at(needed.max(0)).or_else(|| at(needed.max(i8::MIN.into()))).ok_or(Error::Constant)
    }
}

/// A [`Column`] or a [`Constant`]. Both convert to it, as do `i32`, `i64`, `i128` and `&Numeric`.
///
/// A comparison takes any [`Numeric`]. Arithmetic fails with [`Error::Constant`] on one that is not
/// a [`Constant`].
///
/// Needs the feature `column`.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a>(pub(super) Kind<'a>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind<'a> {
    Column(Column<'a>),
    Constant(Constant),
    /// A value that no column could hold.
    Other(&'a Numeric),
}

impl<'a> From<&'a Numeric> for Operand<'a> {
    fn from(value: &'a Numeric) -> Self {
        Self(Constant::try_from(value).map_or(Kind::Other(value), Kind::Constant))
    }
}

impl<'a> From<Column<'a>> for Operand<'a> {
    fn from(column: Column<'a>) -> Self {
        Self(Kind::Column(column))
    }
}

impl From<Constant> for Operand<'_> {
    fn from(constant: Constant) -> Self {
        Self(Kind::Constant(constant))
    }
}

macro_rules! from_integers {
    ($($Integer:ty),*) => {$(
        impl From<$Integer> for Constant {
            fn from(value: $Integer) -> Self {
                Self::new(value, 0)
            }
        }

        impl From<$Integer> for Operand<'_> {
            fn from(value: $Integer) -> Self {
                Constant::from(value).into()
            }
        }
    )*};
}

from_integers!(i32, i64, i128);

impl Operand<'_> {
    /// Checks that a column has this many rows.
    #[inline(always)]
    pub(super) fn term(&self, rows: usize) -> Result<Term<'_>, Error> {
        match &self.0 {
            Kind::Column(column) => Term::of(column, rows),
            Kind::Constant(it) => Ok(Term {
                side: Side::Constant(it.coefficient),
                scale: it.scale.into(),
                validity: &[],
            }),
            Kind::Other(_) => Err(Error::Constant),
        }
    }
}

/// An operand that has been checked.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub side: Side<'a>,
    pub scale: i32,
    pub validity: &'a [Bitmap<'a>],
}

impl<'a> Term<'a> {
    pub const ZERO: Self =
        Self { side: Side::Constant(I256 { low: 0, high: 0 }), scale: 0, validity: &[] };

    #[inline(always)]
    pub fn of(column: &'a Column<'_>, rows: usize) -> Result<Self, Error> {
        Error::check_length(rows, column.len())?;
        Ok(Self {
            side: Side::Column(column.values),
            scale: column.scale,
            validity: column.validity.bitmaps(),
        })
    }

    #[inline(always)]
    pub fn is_constant(self) -> bool {
        matches!(self.side, Side::Constant(_))
    }

    /// Gives a constant a greater scale, if it then fits 256 bits.
    #[inline(always)]
    pub fn raised_to(self, scale: i32) -> Self {
        if let (Side::Constant(value), zeros @ 1..) = (self.side, scale - self.scale)
            && let Ok(raised) = exact::rescale(value, zeros, Rounding::Exact)
        {
            return Self { side: Side::Constant(raised), scale, ..self };
        }
        self
    }
}
