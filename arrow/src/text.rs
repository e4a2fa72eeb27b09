//! Strings to decimals, by Arrow's grammar.
//!
//! The two grammars agree on signs, digits, points and exponents. PostgreSQL's also takes
//! underscores, other radixes and a vertical tab, and refuses extreme exponents. So Arrow's parser
//! gets a second look at each row that failed, and at each that has such a byte.

use arrow_array::types::DecimalType;
use arrow_array::{Array, GenericStringArray, OffsetSizeTrait};
use arrow_buffer::bit_util::{get_bit, set_bit, unset_bit};
use arrow_cast::parse::parse_decimal;
use pagesum::column::Offset;
use pagesum::numeric::Typmod;

use crate::arrays::{Filled, Nulls, Scaled, fields_of};

/// `None` if a row fails, unless `safe` makes it null.
pub fn parse<T: Scaled + DecimalType, O: OffsetSizeTrait + Offset>(
    texts: &GenericStringArray<O>,
    to: Typmod,
    safe: bool,
) -> Option<Filled<T>> {
    let (rows, offsets) = (texts.len(), texts.value_offsets());
    let mut failed = false;
    let mut decimals = Filled::<T>::by(rows, to, Nulls::OfErrors, |out| {
        out.parse(fields_of(texts)).inspect(|&nulls| failed = nulls > texts.null_count())
    })
    .ok()?;
    let doubtful =
        is_doubtful(&texts.value_data()[offsets[0].as_usize()..offsets[rows].as_usize()]);
    if !failed && !doubtful {
        return Some(decimals);
    }

    decimals.validity.resize(rows.div_ceil(8), u8::MAX);
    for row in (0..rows).filter(|&row| texts.is_valid(row)) {
        let text = texts.value(row);
        if get_bit(&decimals.validity, row) && !(doubtful && is_doubtful(text.as_bytes())) {
            continue;
        }
        let value = parse_decimal::<T>(text, to.precision() as u8, to.scale() as i8).ok();
        decimals.values[row] = value.unwrap_or_default();
        match value {
            Some(_) => set_bit(&mut decimals.validity, row),
            None if safe => unset_bit(&mut decimals.validity, row),
            None => return None,
        }
    }
    Some(decimals)
}

/// It has no early exit, so that it is vectorized.
fn is_doubtful(bytes: &[u8]) -> bool {
    const VERTICAL_TAB: u8 = 0x0B;
    let (least, greatest) = bytes.iter().fold((u8::MAX, 0), |(least, greatest), &byte| {
        (least.min(byte ^ VERTICAL_TAB), greatest.max(byte))
    });
    least == 0 || greatest > b'9'
}
