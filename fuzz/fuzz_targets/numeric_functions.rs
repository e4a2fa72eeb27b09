#![no_main]

use pagesum::numeric::{Error, Numeric, Rounding};

// One byte picks the function, and blanks part the rest into three operands.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [function, text @ ..] = bytes else { return };
    let Ok(text) = str::from_utf8(text) else { return };
    let operands: Result<Vec<Numeric>, _> = text.split_whitespace().map(str::parse).collect();
    let Ok([a, b, c]) = operands.as_deref() else { return };
    let result = match function % 8 {
        0 => a.exp(),
        1 => a.ln().inspect(|ln| assert_eq!(ln.is_negative(), *a < Numeric::ONE && !ln.is_zero())),
        2 => a.log10(),
        3 => a.log(b),
        4 => a.power(b),
        5 => divisor_and_multiple(a, b),
        6 => a.to_integer(Rounding::TowardZero).and_then(Numeric::factorial),
        _ => {
            assert_eq!(a.min_scale(), a.trim_scale().scale());
            let bucket = a.width_bucket(b, c, 1000);
            bucket.inspect(|bucket| assert!((0..=1001).contains(bucket))).map(Numeric::from)
        }
    };
    result.iter().for_each(pagesum_fuzz::assert_round_trips);
});

fn divisor_and_multiple(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    let divides = |divisor: &Numeric, value: &Numeric| {
        !divisor.is_finite() || !value.is_finite() || value.is_zero() || (value % divisor).is_zero()
    };
    let gcd = a.gcd(b)?;
    assert!(divides(&gcd, a) && divides(&gcd, b));
    a.lcm(b).inspect(|lcm| assert!(divides(a, lcm) && divides(b, lcm)))
}
