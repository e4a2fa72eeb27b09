//! What stands on either side of an operator.

use super::exact::Alignment;
use super::{Bitmap, Column, Error, I256, exact};
use crate::cpu::column::{Values, WORD_ROWS};
use crate::numeric::internals::ViewBuffer;
use crate::numeric::{Numeric, Rounding};

/// One value for every row. Integers convert with `from`, and a [`Numeric`] with `try_from`.
///
/// Needs the feature `column`.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    coefficient: I256,
    scale: i8,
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

/// A [`Column`] or a [`Constant`]. Both convert to it, as do `i32`, `i64` and `i128`.
///
/// Needs the feature `column`.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a>(Kind<'a>);

#[derive(Clone, Copy, Debug)]
enum Kind<'a> {
    Column(Column<'a>),
    Constant(Constant),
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

impl<'a> Operand<'a> {
    pub(super) fn scale(&self) -> i32 {
        match &self.0 {
            Kind::Column(column) => column.scale,
            Kind::Constant(constant) => constant.scale.into(),
        }
    }

    /// Checks the length too.
    pub(super) fn validity(&self, rows: usize) -> Result<&[Bitmap<'a>], Error> {
        match &self.0 {
            Kind::Column(column) => {
                Error::check_length(rows, column.len()).map(|()| column.validity.bitmaps())
            }
            Kind::Constant(_) => Ok(&[]),
        }
    }

    /// A constant at a greater scale, if it fits; that spares the kernels a pass.
    pub(super) fn raised_to(self, scale: i32) -> Self {
        if let Kind::Constant(constant) = self.0
            && let (zeros @ 1.., Ok(scale)) = (scale - self.scale(), scale.try_into())
            && let Ok(coefficient) = exact::rescale(constant.coefficient, zeros, Rounding::Exact)
        {
            return Constant { coefficient, scale }.into();
        }
        self
    }

    /// A constant is spread over `copies`.
    pub(super) fn values<'b>(&self, copies: &'b mut Option<Copies>) -> Values<'b>
    where
        'a: 'b,
    {
        match &self.0 {
            Kind::Column(column) => column.values,
            Kind::Constant(constant) => {
                let copies = copies.insert(match constant.coefficient.to_i128() {
                    Some(narrow) => Copies::Narrow([narrow; _]),
                    None => Copies::Wide([constant.coefficient; _]),
                });
                match copies {
                    Copies::Narrow(copies) => Values::repeating(copies),
                    Copies::Wide(copies) => Values::repeating(copies),
                }
            }
        }
    }
}

/// Brings a constant to the other side's scale, and says what is left to do for each row.
pub(super) fn align<'a>(a: Operand<'a>, b: Operand<'a>) -> (Operand<'a>, Operand<'a>, Alignment) {
    let (a, b) = (a.raised_to(b.scale()), b.raised_to(a.scale()));
    (a, b, Alignment(b.scale() - a.scale()))
}

/// A constant, as often as a kernel loads values at once.
#[expect(clippy::large_enum_variant, reason = "it lives on the stack")]
pub(super) enum Copies {
    Narrow([i128; WORD_ROWS]),
    Wide([I256; WORD_ROWS]),
}
