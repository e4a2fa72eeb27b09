#![no_main]

use pagesum::numeric::Error;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    pagesum_fuzz::assert_column_agrees(
        input,
        |output, texts| output.parse(texts),
        |text| str::from_utf8(text).or(Err(Error::InvalidText))?.parse(),
    );
});
