//! Strings to decimals, by Arrow's grammar.
//!
//! The two grammars agree on signs, digits, points and exponents. PostgreSQL's also takes
//! underscores, other radixes and a vertical tab, and refuses extreme exponents. So Arrow's parser
//! gets a second look at each row that failed, and at each that has such a byte.

use arrow_array::types::DecimalType;
use arrow_array::{Array, ArrayAccessor, GenericStringArray, OffsetSizeTrait, StringViewArray};
use arrow_buffer::bit_util::{get_bit, set_bit, unset_bit};
use arrow_cast::parse::parse_decimal;
use pagesum::column::{Fields, Offset};
use pagesum::numeric::Typmod;

use crate::arrays::{Filled, Nulls, Scaled, fields_of, fields_with_nulls};

/// `None`, here and below, if a row fails, unless `safe` makes it null.
pub fn from_strings<T: Scaled + DecimalType, O: OffsetSizeTrait + Offset>(
    texts: &GenericStringArray<O>,
    to: Typmod,
    safe: bool,
) -> Option<Filled<T>> {
    let offsets = texts.value_offsets();
    let bytes = &texts.value_data()[offsets[0].as_usize()..offsets[texts.len()].as_usize()];
    parse(texts, (fields_of(texts), bytes), to, safe)
}

/// Gathers the texts into one buffer first.
pub fn from_views<T: Scaled + DecimalType>(
    texts: &StringViewArray,
    to: Typmod,
    safe: bool,
) -> Option<Filled<T>> {
    /// The longest text that lies in its view.
    const INLINE: usize = 12;
    /// No number needs more. A longer text is left out, so that it fails and gets a second look.
    const LONGEST: usize = 128;
    let length_of =
        |view: &u128| Some(*view as u32 as usize).filter(|&length| length <= LONGEST).unwrap_or(0);
    // The kernels read 32 bytes from the start of a field.
    let mut bytes = vec![0; texts.views().iter().map(length_of).sum::<usize>() + 32];
    let (mut offsets, mut end) = (Vec::with_capacity(texts.len() + 1), 0);
    offsets.push(0);
    offsets.extend(texts.views().iter().map(|view| {
        let (length, room) = (length_of(view), &mut bytes[end..]);
        if length <= INLINE {
            room[..INLINE].copy_from_slice(&view.to_le_bytes()[4..]);
        } else {
            let source =
                &texts.data_buffers()[(view >> 64) as u32 as usize][(view >> 96) as usize..];
            match source.first_chunk::<32>().filter(|_| length <= 32) {
                Some(chunk) => room[..32].copy_from_slice(chunk),
                None => room[..length].copy_from_slice(&source[..length]),
            }
        }
        end += length;
        end as i64
    }));
    parse(
        texts,
        (fields_with_nulls(Fields::new(&offsets, &bytes), texts.nulls()), &bytes[..end]),
        to,
        safe,
    )
}

/// `fields` are the texts, and `bytes` holds those of all rows.
fn parse<'a, T: Scaled + DecimalType>(
    texts: impl ArrayAccessor<Item = &'a str>,
    (fields, bytes): (Fields<'_>, &[u8]),
    to: Typmod,
    safe: bool,
) -> Option<Filled<T>> {
    let (rows, mut failed) = (texts.len(), false);
    let mut decimals = Filled::<T>::by(rows, to, Nulls::OfErrors, |out| {
        out.parse(fields).inspect(|&nulls| failed = nulls > texts.null_count())
    })
    .ok()?;
    let doubtful = is_doubtful(bytes);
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
    let is_odd = |byte: u8| (byte == VERTICAL_TAB) | (byte > b'9') & (byte | 0x20 != b'e');
    bytes.iter().fold(0, |any, &byte| any | u8::from(is_odd(byte))) != 0
}
