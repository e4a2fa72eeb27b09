//! The few functions of the system's GMP that we compare with. It is binary and has no scale, so
//! it computes on the digits as integers, into results that it reuses.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;

#[repr(C)]
pub struct Integer {
    capacity: c_int,
    size: c_int,
    limbs: *mut c_void,
}

// SAFETY: these are GMP's signatures, and an `Integer` is always an initialised `mpz_t`.
#[link(name = "gmp")]
unsafe extern "C" {
    #[link_name = "__gmpz_add"]
    pub safe fn add(result: &mut Integer, a: &Integer, b: &Integer);
    #[link_name = "__gmpz_mul"]
    pub safe fn mul(result: &mut Integer, a: &Integer, b: &Integer);
    #[link_name = "__gmpz_tdiv_q"]
    pub safe fn div(result: &mut Integer, a: &Integer, b: &Integer);
    #[link_name = "__gmpz_sqrt"]
    pub safe fn sqrt(result: &mut Integer, a: &Integer);
    safe fn __gmpz_sizeinbase(value: &Integer, base: c_int) -> usize;
    fn __gmpz_init_set_str(value: *mut Integer, text: *const c_char, base: c_int) -> c_int;
    fn __gmpz_get_str(text: *mut c_char, base: c_int, value: &Integer) -> *mut c_char;
    fn __gmpz_clear(value: &mut Integer);
    static __gmp_version: *const c_char;
}

pub fn version() -> String {
    // SAFETY: a constant C string of the library.
    unsafe { CStr::from_ptr(__gmp_version) }.to_string_lossy().into_owned()
}

impl Integer {
    pub fn parse(text: &str) -> Self {
        let (text, mut value) = (CString::new(text).unwrap(), MaybeUninit::uninit());
        // SAFETY: the call initialises `value`, from a C string.
        unsafe {
            assert_eq!(__gmpz_init_set_str(value.as_mut_ptr(), text.as_ptr(), 10), 0);
            value.assume_init()
        }
    }

    pub fn print(&self) -> String {
        let mut text = vec![0_u8; __gmpz_sizeinbase(self, 10) + 2];
        // SAFETY: GMP asks for that much room.
        unsafe { __gmpz_get_str(text.as_mut_ptr().cast(), 10, self) };
        while text.pop_if(|byte| *byte == 0).is_some() {}
        String::from_utf8(text).unwrap()
    }
}

impl Drop for Integer {
    fn drop(&mut self) {
        // SAFETY: it is initialised, and not used again.
        unsafe { __gmpz_clear(self) }
    }
}
