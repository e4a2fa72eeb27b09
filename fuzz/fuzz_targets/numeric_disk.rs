#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    pagesum::numeric::Numeric::from_disk(bytes).iter().for_each(pagesum_fuzz::assert_round_trips);
});
