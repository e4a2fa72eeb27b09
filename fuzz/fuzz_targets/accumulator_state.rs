#![no_main]

use pagesum::numeric::{Accumulator, Numeric, VarianceAccumulator};

/// A state that is accepted is the only one for its rows, and its results are sound values.
macro_rules! check {
    ($Accumulator:ty, $bytes:expr, $($result:ident),+) => {
        if let Ok(mut rows) = <$Accumulator>::from_bytes($bytes) {
            assert_eq!(rows.to_bytes(), $bytes);
            let row = Numeric::from_scaled_i128(-12_345, 3).unwrap();
            rows.add(&row);
            rows.remove(&row).unwrap();
            assert_eq!(rows.to_bytes(), $bytes);
            if rows.try_merge(&rows.clone()).is_ok() {
                <$Accumulator>::from_bytes(&rows.to_bytes()).expect("we read what we write");
            }
            // It may never have been added.
            let _ = rows.remove(&row);
            $(rows.$result().iter().flatten().for_each(pagesum_fuzz::assert_round_trips);)+
        }
    };
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check!(Accumulator, bytes, sum, avg);
    check!(VarianceAccumulator, bytes, sum, var_samp, stddev_pop);
});
