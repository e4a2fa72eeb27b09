//! Turns the total of a group into what the server expects of an aggregate.

use pagesum::numeric::{Numeric, Rounding};

use super::states::Total;
use super::tuples::Datum;
use crate::aggregates::{Statistic, of_squares, of_sums};
use crate::boundary::{Status, put_bytes};
use crate::partial::{self, Kind};

/// `PagesumResultForm`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
#[expect(dead_code, reason = "the C half makes them")]
pub enum Form {
    /// The statistic, the least value or the greatest, as a `numeric`.
    Numeric,
    /// The same as an integer, a date or a timestamp.
    Integer,
    Count,
    /// A partial aggregate of `numeric`, or the variance of `bigint`.
    Serialized,
    /// A partial aggregate of other integers, whose state the server keeps in 128 bits.
    SerializedIntegers,
}

pub const NULL: Datum = Datum { word: 0, is_null: true };

pub fn word(word: i64) -> Datum {
    Datum { word, is_null: false }
}

/// A varlena in the current context.
pub fn varlena(bytes: &[u8]) -> Result<Datum, Status> {
    let mut output = std::ptr::null_mut();
    put_bytes(bytes, &mut output)?;
    Ok(word(output.expose_provenance() as i64))
}

fn number(value: Option<Numeric>, form: Form) -> Result<Datum, Status> {
    let Some(value) = value else { return Ok(NULL) };
    if form == Form::Integer {
        // A sum of smaller integers wraps around in the server.
        return Ok(word(value.to_integer::<i128>(Rounding::Exact)? as i64));
    }
    value.with_disk(varlena)
}

fn serialized(kind: Kind, state: &[u8], form: Form) -> Result<Datum, Status> {
    let bytes = partial::to_server(kind, state).ok_or(Status::Declined)?;
    varlena(if form == Form::Serialized { &bytes } else { partial::of_integers(&bytes) })
}

pub fn result(total: Total, form: Form, statistic: Statistic) -> Result<Datum, Status> {
    let is_partial = matches!(form, Form::Serialized | Form::SerializedIntegers);
    match total {
        Total::Count(rows) => Ok(word(rows as i64)),
        Total::Extreme(value) => number(value, form),
        Total::Sums(rows) if form == Form::Count => Ok(word(rows.count() as i64)),
        Total::Sums(rows) if rows.count() == 0 => Ok(NULL),
        Total::Squares(rows) if rows.count() == 0 => Ok(NULL),
        Total::Sums(rows) if is_partial => serialized(Kind::Sums, &rows.to_bytes(), form),
        Total::Squares(rows) if is_partial => serialized(Kind::Squares, &rows.to_bytes(), form),
        Total::Sums(rows) => number(of_sums(&rows, statistic)?, form),
        Total::Squares(rows) => number(of_squares(&rows, statistic)?, form),
    }
}
