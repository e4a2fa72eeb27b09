#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| pagesum_backups::fuzzing::records(bytes));
