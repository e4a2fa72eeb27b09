#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(binary) = pagesum_audit::Binary::parse(bytes) {
        let loops = [binary.postgres_loops().loops, binary.loops_of("scale").loops].concat();
        assert!(loops.iter().all(|found| found.advice().estimated_gain.is_none_or(|it| it >= 1.0)));
        assert!(binary.compare(&binary, &[]).is_ok_and(|it| it.regressions.is_empty()));
    }
});
