//! Gives the library the default floating-point environment, whatever the caller has set.
//!
//! The column kernels, long multiplication and the mathematical functions compute exact results
//! with doubles. Their proofs assume rounding to nearest, subnormal numbers and no traps. A C
//! program can change all three, with `fesetround`, `-ffast-math` and `feenableexcept`.

use std::ffi::c_int;

use crate::status::{Failure, remembering};

/// As [`remembering`], for a call that may compute with floating-point numbers.
#[inline]
pub fn computing(call: impl FnOnce() -> Result<c_int, Failure>) -> c_int {
    let _default = DefaultEnvironment::enter();
    remembering(call)
}

/// Restores the caller's environment when it is dropped.
pub struct DefaultEnvironment(Option<control::Saved>);

impl DefaultEnvironment {
    #[inline]
    pub fn enter() -> Self {
        Self(control::set_default())
    }
}

impl Drop for DefaultEnvironment {
    #[inline]
    fn drop(&mut self) {
        if let Some(saved) = &self.0 {
            control::restore(saved);
        }
    }
}

/// Reading the control register is cheap. It is written only if the caller has changed it.
#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub type Saved = u32;

    /// The value of MXCSR with all traps masked, and nothing else set.
    const DEFAULT: u32 = 0x1F80;
    const STATUS_FLAGS: u32 = 0x3F;

    #[inline]
    pub fn set_default() -> Option<Saved> {
        let mut saved = 0_u32;
        // SAFETY: it writes four bytes to `saved`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut saved, options(nostack, preserves_flags)) };
        (saved & !STATUS_FLAGS != DEFAULT).then(|| {
            restore(&DEFAULT);
            saved
        })
    }

    #[inline]
    pub fn restore(saved: &Saved) {
        // SAFETY: the value is the default, or is the caller's own and is set on the way back to it.
        unsafe { asm!("ldmxcsr [{}]", in(reg) saved, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub type Saved = u64;

    #[inline]
    pub fn set_default() -> Option<Saved> {
        let saved: u64;
        // SAFETY: it only reads a register, whose default value is zero.
        unsafe { asm!("mrs {}, fpcr", out(reg) saved, options(nostack, preserves_flags)) };
        (saved != 0).then(|| {
            restore(&0);
            saved
        })
    }

    #[inline]
    pub fn restore(saved: &Saved) {
        // SAFETY: the value is the default, or is the caller's own and is set on the way back to it.
        unsafe { asm!("msr fpcr, {}", in(reg) *saved, options(nostack)) };
    }
}

/// Other architectures use the C library's `fenv.h`.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    use std::ffi::c_int;

    /// More room than any system's `fenv_t` needs.
    pub type Saved = [u64; 16];

    unsafe extern "C" {
        fn fegetenv(environment: *mut Saved) -> c_int;
        fn fesetenv(environment: *const Saved) -> c_int;
        #[cfg(not(target_os = "linux"))]
        static __fe_dfl_env: u8;
    }

    pub fn set_default() -> Option<Saved> {
        // `FE_DFL_ENV`, as glibc and musl define it, and as the BSDs and Android do.
        #[cfg(target_os = "linux")]
        let default = std::ptr::without_provenance(usize::MAX);
        #[cfg(not(target_os = "linux"))]
        let default = (&raw const __fe_dfl_env).cast();
        let mut saved = Saved::default();
        // SAFETY: `saved` has room for an environment, and `default` is the system's constant.
        unsafe {
            fegetenv(&raw mut saved);
            fesetenv(default);
        }
        Some(saved)
    }

    pub fn restore(saved: &Saved) {
        // SAFETY: `fegetenv` wrote it.
        unsafe { fesetenv(saved) };
    }
}
