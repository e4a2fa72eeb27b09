//! Operations on decimal columns.

use std::ffi::{c_char, c_int, c_void};

use pagesum::column::{Bitmap, Column, Comparison, Error, Fields, I256, Offset, Operand, Output};

use crate::boundary::{Out, array, array_mut, required};
use crate::column_arguments::{
    Given, OFFSET_BITS, bitmap, pagesum_column, pagesum_fields, pagesum_output, refusal,
};
use crate::float_environment::computing;
use crate::status::*;

pub const PAGESUM_EQUAL: u32 = 1;
pub const PAGESUM_NOT_EQUAL: u32 = 2;
pub const PAGESUM_LESS: u32 = 3;
pub const PAGESUM_LESS_OR_EQUAL: u32 = 4;
pub const PAGESUM_GREATER: u32 = 5;
pub const PAGESUM_GREATER_OR_EQUAL: u32 = 6;

#[repr(C)]
pub struct pagesum_outcome {
    nulls: usize,
    failed_row: usize,
}

/// The number of nulls.
type Filled = Result<usize, Error>;

/// `operation` gets the output and its rows. It fails outright if its own arguments are at fault.
///
/// # Safety
///
/// The header's contract for `output`.
unsafe fn fill(
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
    operation: impl FnOnce(Output<'_>, usize) -> Result<Filled, Failure>,
) -> c_int {
    let (mut nulls, mut failed_row) = (0, None);
    let code = computing(|| {
        // SAFETY: the caller's promise.
        let mut given = unsafe { Given::read(output) }?;
        let rows = given.rows();
        nulls = operation(given.output()?, rows)?.inspect_err(|error| failed_row = error.row())?;
        Ok(PAGESUM_OK)
    });
    if let Some(outcome) = outcome {
        outcome.write(pagesum_outcome { nulls, failed_row: failed_row.unwrap_or(usize::MAX) });
    }
    code
}

/// # Safety
///
/// The header's contract for each pointer.
unsafe fn decode(
    fields: *const pagesum_fields,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
    read: fn(Output<'_>, Fields<'_>) -> Filled,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { fill(output, outcome, |out, _| Ok(read(out, Given::read(fields)?.fields()?))) }
}

/// # Safety
///
/// The header's contract for each pointer.
unsafe fn combine(
    [a, b]: [*const pagesum_column; 2],
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
    operator: for<'a> fn(Output<'_>, Operand<'a>, Operand<'a>) -> Filled,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        fill(output, outcome, |out, _| {
            Ok(operator(out, Given::read(a)?.operand()?, Given::read(b)?.operand()?))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_parse(
    fields: *const pagesum_fields,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { decode(fields, output, outcome, |out, fields| out.parse(fields)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_from_wire(
    fields: *const pagesum_fields,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { decode(fields, output, outcome, |out, fields| out.from_wire(fields)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_from_disk(
    fields: *const pagesum_fields,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { decode(fields, output, outcome, |out, fields| out.from_disk(fields)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_from_double(
    values: *const f64,
    validity: *const u8,
    validity_offset: usize,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract: a value and a bit for each row.
    unsafe {
        fill(output, outcome, |out, rows| {
            Ok(out.from_f64(array(values, rows)?, bitmap(validity, validity_offset, rows)?))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_from_double_exact(
    values: *const f64,
    validity: *const u8,
    validity_offset: usize,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract: a value and a bit for each row.
    unsafe {
        fill(output, outcome, |out, rows| {
            Ok(out.from_f64_exact(array(values, rows)?, bitmap(validity, validity_offset, rows)?))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_rescale(
    column: *const pagesum_column,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { fill(output, outcome, |out, _| Ok(out.rescale(Given::read(column)?.column()?))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_add(
    a: *const pagesum_column,
    b: *const pagesum_column,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { combine([a, b], output, outcome, |out, a, b| out.add(a, b)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_sub(
    a: *const pagesum_column,
    b: *const pagesum_column,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { combine([a, b], output, outcome, |out, a, b| out.sub(a, b)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_mul(
    a: *const pagesum_column,
    b: *const pagesum_column,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { combine([a, b], output, outcome, |out, a, b| out.mul(a, b)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_div(
    a: *const pagesum_column,
    b: *const pagesum_column,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { combine([a, b], output, outcome, |out, a, b| out.div(a, b)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_mod(
    a: *const pagesum_column,
    b: *const pagesum_column,
    output: *const pagesum_output,
    outcome: Out<pagesum_outcome>,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { combine([a, b], output, outcome, |out, a, b| out.rem(a, b)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_compare(
    a: *const pagesum_column,
    comparison: u32,
    b: *const pagesum_column,
    matches: *mut u8,
    count: Out<usize>,
) -> c_int {
    computing(|| {
        let comparison = match comparison {
            PAGESUM_EQUAL => Comparison::Equal,
            PAGESUM_NOT_EQUAL => Comparison::NotEqual,
            PAGESUM_LESS => Comparison::Less,
            PAGESUM_LESS_OR_EQUAL => Comparison::LessOrEqual,
            PAGESUM_GREATER => Comparison::Greater,
            PAGESUM_GREATER_OR_EQUAL => Comparison::GreaterOrEqual,
            _ => return Err(refusal("the comparison is unknown")),
        };
        // SAFETY: the header's contract.
        let (a, b) = unsafe { (Given::read(a)?, Given::read(b)?) };
        let a = a.column()?;
        // SAFETY: the header's contract: a bit for each row.
        let matches = unsafe { array_mut(matches, a.len().div_ceil(8)) }?;
        let holding = a.compare(comparison, b.operand()?, matches)?;
        if let Some(count) = count {
            count.write(holding);
        }
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_filter(
    column: *const pagesum_column,
    keep: *const u8,
    values: *mut c_void,
    validity: *mut u8,
    capacity: usize,
    count: Out<usize>,
) -> c_int {
    remembering(|| {
        // SAFETY: the header's contract.
        let given = unsafe { Given::read(column) }?;
        let (column, count) = (given.column()?, required(count)?);
        // SAFETY: the header's contract: a bit for each row, and room for `capacity` rows.
        let kept = unsafe {
            let keep = Bitmap::new(array(keep, column.len().div_ceil(8))?, 0);
            let bits =
                array_mut(validity, if validity.is_null() { 0 } else { capacity.div_ceil(8) })?;
            match given.bits() {
                32 => column.filter::<i32>(keep, array_mut(values.cast(), capacity)?, bits),
                64 => column.filter::<i64>(keep, array_mut(values.cast(), capacity)?, bits),
                256 => column.filter::<I256>(keep, array_mut(values.cast(), capacity)?, bits),
                _ => column.filter::<i128>(keep, array_mut(values.cast(), capacity)?, bits),
            }
        }?;
        count.write(kept.len());
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_to_double(
    column: *const pagesum_column,
    values: *mut f64,
) -> c_int {
    computing(|| {
        // SAFETY: the header's contract.
        let given = unsafe { Given::read(column) }?;
        let column = given.column()?;
        // SAFETY: the header's contract: a value for each row.
        column.to_f64(unsafe { array_mut(values, column.len()) }?)?;
        Ok(PAGESUM_OK)
    })
}

type Append = fn(Column<'_>, &mut Vec<i32>, &mut Vec<u8>) -> Result<(), Error>;

/// Returns the length of all rows, whether or not they fit. The kernels write beyond a row's end,
/// so they get a buffer of ours, which stays in the cache.
fn encode_into<O: Offset>(
    column: Column<'_>,
    append: Append,
    offsets: &mut [O],
    buffer: &mut [u8],
) -> Result<usize, Error> {
    const PART_ROWS: usize = 1024;
    let (mut ends, mut bytes, mut length) = (Vec::new(), Vec::new(), 0_usize);
    offsets[0] = O::default();
    for (first, part) in (0..).step_by(PART_ROWS).zip(offsets[1..].chunks_mut(PART_ROWS)) {
        ends.clear();
        bytes.clear();
        append(column.slice(first..first + part.len()), &mut ends, &mut bytes)?;
        for ((row, offset), &end) in (first..).zip(part).zip(&ends[1..]) {
            let end = length.checked_add(end as usize).and_then(|end| O::try_from(end).ok());
            *offset = end.ok_or(Error::TooLong { row })?;
        }
        if let Some(room) = buffer.get_mut(length..length + bytes.len()) {
            room.copy_from_slice(&bytes);
        }
        length += bytes.len();
    }
    Ok(length)
}

/// # Safety
///
/// The header's contract for each pointer.
unsafe fn encode(
    column: *const pagesum_column,
    (offset_bits, offsets): (u32, *mut c_void),
    (buffer, capacity): (*mut u8, usize),
    length: Out<usize>,
    append: Append,
) -> c_int {
    computing(|| {
        // SAFETY: the caller's promise.
        let (given, buffer) = unsafe { (Given::read(column)?, array_mut(buffer, capacity)?) };
        let (column, length) = (given.column()?, required(length)?);
        let count = column.len() + 1;
        // SAFETY: the caller's promise: one more offset than there are rows.
        let needed = unsafe {
            match offset_bits {
                32 => encode_into::<i32>(column, append, array_mut(offsets.cast(), count)?, buffer),
                64 => encode_into::<i64>(column, append, array_mut(offsets.cast(), count)?, buffer),
                _ => return Err(refusal(OFFSET_BITS)),
            }
        }?;
        length.write(needed);
        if needed <= capacity { Ok(PAGESUM_OK) } else { Err(PAGESUM_ERROR_BUFFER_TOO_SMALL.into()) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_print(
    column: *const pagesum_column,
    offset_bits: u32,
    offsets: *mut c_void,
    buffer: *mut c_char,
    capacity: usize,
    length: Out<usize>,
) -> c_int {
    let append: Append = |column, ends, bytes| column.print(ends, bytes);
    // SAFETY: the header's contract.
    unsafe { encode(column, (offset_bits, offsets), (buffer.cast(), capacity), length, append) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_column_to_wire(
    column: *const pagesum_column,
    offset_bits: u32,
    offsets: *mut c_void,
    buffer: *mut c_void,
    capacity: usize,
    length: Out<usize>,
) -> c_int {
    let append: Append = |column, ends, bytes| column.to_wire(ends, bytes);
    // SAFETY: the header's contract.
    unsafe { encode(column, (offset_bits, offsets), (buffer.cast(), capacity), length, append) }
}
