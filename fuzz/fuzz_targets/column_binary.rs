#![no_main]

use pagesum::numeric::Numeric;
use pagesum_fuzz::assert_column_agrees;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert_column_agrees(input, |output, fields| output.from_wire(fields), Numeric::from_wire);
    assert_column_agrees(input, |output, fields| output.from_disk(fields), Numeric::from_disk);
});
