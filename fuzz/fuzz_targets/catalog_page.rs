#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| pagesum::cluster::fuzzing::catalog_page(bytes));
