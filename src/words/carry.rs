//! One step of a long addition or subtraction.
//!
//! On x86-64 the compiler makes an unbroken chain of `adc` or `sbb` only from the intrinsics.
#![allow(unsafe_code)]

macro_rules! step {
    ($name:ident, $intrinsic:ident, $overflowing:ident) => {
        #[inline(always)]
        pub(super) fn $name(a: u64, b: u64, carry: bool) -> (u64, bool) {
            #[cfg(target_arch = "x86_64")]
            {
                let mut result = 0;
                #[allow(
                    unused_unsafe,
                    reason = "the intrinsics are safe in later versions of Rust"
                )]
                // SAFETY: every x86-64 processor has the instruction.
                let carry =
                    unsafe { std::arch::x86_64::$intrinsic(carry.into(), a, b, &mut result) };
                (result, carry != 0)
            }
            #[cfg(not(target_arch = "x86_64"))]
            {
                let (partial, first) = a.$overflowing(b);
                let (result, second) = partial.$overflowing(carry.into());
                (result, first | second)
            }
        }
    };
}

step!(carrying_add, _addcarry_u64, overflowing_add);
step!(borrowing_sub, _subborrow_u64, overflowing_sub);
