#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Ok(value)) = str::from_utf8(bytes).map(str::parse) {
        pagesum_fuzz::assert_round_trips(&value);
    }
});
