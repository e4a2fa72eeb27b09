#![no_main]

use pagesum::numeric::Numeric;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut rest, mut before) = (bytes, (Numeric::ZERO, Numeric::ZERO.to_sort_key()));
    while let Ok((value, after)) = Numeric::split_sort_key(rest) {
        pagesum_fuzz::assert_round_trips(&value);
        // A value has one key, and that key inverted.
        let (read, key) = (&rest[..rest.len() - after.len()], value.to_sort_key());
        assert!(read == key || read.iter().map(|byte| !byte).eq(key.iter().copied()));
        assert_eq!(before.1.cmp(&key), before.0.cmp(&value));
        (rest, before) = (after, (value, key));
    }
});
