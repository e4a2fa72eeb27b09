//! Rust's handlers for a panic and for lack of memory print a backtrace, and the code for that is
//! several times the size of the checksum. `capi/build` puts these in their place.

/// Unwinds as any panic does, and so becomes `PAGESUM_ERROR_INTERNAL`, but prints nothing.
#[unsafe(no_mangle)]
fn quiet_panic(_: &core::panic::PanicInfo<'_>) -> ! {
    std::panic::resume_unwind(Box::new(()))
}

#[unsafe(no_mangle)]
fn quiet_out_of_memory(_size: usize, _alignment: usize) -> ! {
    std::process::abort()
}
