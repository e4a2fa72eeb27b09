//! The few functions of mpdecimal that we compare with. It is the library behind Python's
//! `decimal`, and computes into results that it reuses. `build.rs` links it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::NonNull;

#[repr(C)]
#[derive(Default)]
pub struct Context {
    precision: isize,
    exponent_limits: [isize; 2],
    traps_and_status: [u32; 3],
    rounding_and_modes: [c_int; 3],
}

/// Owns an `mpd_t`.
pub struct Decimal(Handle);

#[repr(transparent)]
#[derive(Clone, Copy)]
struct Handle(NonNull<c_void>);

// SAFETY: these are mpdecimal's signatures, and a `Handle` is always that of a live `Decimal`.
unsafe extern "C" {
    safe fn mpd_version() -> *const c_char;
    safe fn mpd_maxcontext(context: &mut Context);
    safe fn mpd_qnew() -> Option<NonNull<c_void>>;
    safe fn mpd_qexp(result: Handle, x: Handle, context: &Context, status: &mut u32);
    safe fn mpd_qln(result: Handle, x: Handle, context: &Context, status: &mut u32);
    safe fn mpd_qlog10(result: Handle, x: Handle, context: &Context, status: &mut u32);
    safe fn mpd_qdiv(result: Handle, a: Handle, b: Handle, context: &Context, status: &mut u32);
    safe fn mpd_qpow(result: Handle, x: Handle, y: Handle, context: &Context, status: &mut u32);
    safe fn mpd_to_sci(value: Handle, capitals: c_int) -> *mut c_char;
    fn mpd_qset_string(result: Handle, text: *const c_char, context: &Context, status: &mut u32);
    fn mpd_del(value: Handle);
    static mpd_free: unsafe extern "C" fn(*mut c_void);
}

pub fn version() -> String {
    // SAFETY: a constant C string of the library.
    unsafe { CStr::from_ptr(mpd_version()) }.to_string_lossy().into_owned()
}

impl Context {
    pub fn new(digits: usize) -> Self {
        let mut context = Self::default();
        mpd_maxcontext(&mut context);
        Self { precision: digits as isize, ..context }
    }
}

impl Decimal {
    pub fn parse(text: &str) -> Self {
        let value = Self(Handle(mpd_qnew().unwrap()));
        let (context, text) = (Context::new(text.len()), CString::new(text).unwrap());
        // SAFETY: the text is a C string.
        unsafe { mpd_qset_string(value.0, text.as_ptr(), &context, &mut 0) };
        value
    }

    pub fn print(&self) -> String {
        let text = NonNull::new(mpd_to_sci(self.0, 0)).unwrap().as_ptr();
        // SAFETY: it is a new C string, which the library's allocator takes back.
        unsafe {
            let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
            mpd_free(text.cast());
            copy
        }
    }

    pub fn set_exp(&mut self, x: &Self, context: &Context) {
        mpd_qexp(self.0, x.0, context, &mut 0);
    }

    pub fn set_ln(&mut self, x: &Self, context: &Context) {
        mpd_qln(self.0, x.0, context, &mut 0);
    }

    pub fn set_log10(&mut self, x: &Self, context: &Context) {
        mpd_qlog10(self.0, x.0, context, &mut 0);
    }

    pub fn set_power(&mut self, x: &Self, y: &Self, context: &Context) {
        mpd_qpow(self.0, x.0, y.0, context, &mut 0);
    }

    pub fn divide(&mut self, divisor: &Self, context: &Context) {
        mpd_qdiv(self.0, self.0, divisor.0, context, &mut 0);
    }
}

impl Drop for Decimal {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { mpd_del(self.0) }
    }
}
