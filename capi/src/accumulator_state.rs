//! What only sums and variances can do: lose a row, and turn into bytes and back.

use std::ffi::{c_int, c_void};

use pagesum::numeric::{Accumulator, VarianceAccumulator};

use crate::accumulator::pagesum_accumulator::{self, Extremes, Sums, Variances};
use crate::accumulator::{at, at_mut, change};
use crate::boundary::{Out, input, required};
use crate::column_arguments::refusal;
use crate::float_environment::computing;
use crate::numeric::{pagesum_numeric, write_out};

const NO_REMOVAL: &str = "a minimum or a maximum cannot remove a row";
const NO_STATE: &str = "a minimum or a maximum has no state but its result";

#[unsafe(no_mangle)]
extern "C" fn pagesum_accumulator_remove(
    accumulator: Option<&mut pagesum_accumulator>,
    group: usize,
    number: Option<&pagesum_numeric>,
) -> c_int {
    change(accumulator, |accumulator| {
        let number = required(number)?;
        let removed = match accumulator {
            Sums(groups) => at_mut(groups, group)?.remove(number),
            Variances(groups) => at_mut(groups, group)?.remove(number),
            Extremes(..) => return Err(refusal(NO_REMOVAL)),
        };
        Ok(removed?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_accumulator_remove_wire(
    accumulator: Option<&mut pagesum_accumulator>,
    group: usize,
    bytes: *const c_void,
    length: usize,
) -> c_int {
    change(accumulator, |accumulator| {
        // SAFETY: the header's contract: `length` bytes.
        let bytes = unsafe { input(bytes, length) }?;
        let removed = match accumulator {
            Sums(groups) => at_mut(groups, group)?.remove_wire(bytes),
            Variances(groups) => at_mut(groups, group)?.remove_wire(bytes),
            Extremes(..) => return Err(refusal(NO_REMOVAL)),
        };
        Ok(removed?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_accumulator_serialize(
    accumulator: Option<&pagesum_accumulator>,
    group: usize,
    buffer: *mut c_void,
    capacity: usize,
    length: Out<usize>,
) -> c_int {
    computing(|| {
        let state = match required(accumulator)? {
            Sums(groups) => at(groups, group)?.to_bytes(),
            Variances(groups) => at(groups, group)?.to_bytes(),
            Extremes(..) => return Err(refusal(NO_STATE)),
        };
        // SAFETY: the header's contract: `capacity` bytes.
        Ok(unsafe { write_out(&state, b"", buffer.cast(), capacity, length) }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_accumulator_restore(
    accumulator: Option<&mut pagesum_accumulator>,
    group: usize,
    bytes: *const c_void,
    length: usize,
) -> c_int {
    change(accumulator, |accumulator| {
        // SAFETY: the header's contract: `length` bytes.
        let bytes = unsafe { input(bytes, length) }?;
        match accumulator {
            Sums(groups) => {
                *at_mut(groups, group)? = Accumulator::from_bytes(bytes)?;
            }
            Variances(groups) => {
                *at_mut(groups, group)? = VarianceAccumulator::from_bytes(bytes)?;
            }
            Extremes(..) => return Err(refusal(NO_STATE)),
        }
        Ok(())
    })
}
