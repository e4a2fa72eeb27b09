#![no_main]

use pagesum::numeric::{Accumulator, Numeric};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The accumulator has a parser of its own.
    let (value, mut sum) = (Numeric::from_wire(bytes), Accumulator::new());
    assert_eq!(sum.add_wire(bytes).err(), value.as_ref().err().copied());
    assert_eq!(sum.sum(), Ok(value.clone().ok()));
    value.iter().for_each(pagesum_fuzz::assert_round_trips);
});
