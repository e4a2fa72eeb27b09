//! The part of `pagesum.h` that the grid calls, in the library that `PAGESUM_LIBRARY` names.

use std::ffi::{c_int, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use arrow_array::Array;
use libloading::Library;
use pagesum::numeric::Typmod;

use crate::arrays::{bytes_of, column_of, layout};

#[repr(C)]
pub struct Column {
    head: [u32; 4],
    rows: usize,
    values: *const u8,
    validity: *const u8,
    validity_offset: usize,
    constant: *const c_void,
}

#[repr(C)]
pub struct Output {
    head: [u32; 6],
    rows: usize,
    values: *mut u8,
    validity: *mut u8,
}

pub type Binary = unsafe extern "C" fn(&Column, &Column, &Output, *mut c_void) -> c_int;
pub type Rescale = unsafe extern "C" fn(&Column, &Output, *mut c_void) -> c_int;
pub type Compare = unsafe extern "C" fn(&Column, u32, &Column, *mut u8, *mut usize) -> c_int;
pub type ToDouble = unsafe extern "C" fn(&Column, *mut f64) -> c_int;
type Parse = unsafe extern "C" fn(*const u8, usize, &mut *const c_void) -> c_int;

/// # Safety
///
/// `F` is the type that the header gives this function.
pub unsafe fn function<F: Copy>(name: &str) -> F {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        let path = std::env::var_os("PAGESUM_LIBRARY").expect("benches/grid sets PAGESUM_LIBRARY");
        // SAFETY: it is our own library, which runs no code when it is loaded.
        unsafe { Library::new(path) }.unwrap()
    });
    // SAFETY: the caller's promise. The library stays loaded.
    *unsafe { LIBRARY.get(format!("pagesum_{name}").as_bytes()) }.unwrap()
}

impl Column {
    /// The array must outlive the result. The handle of a constant is never freed.
    pub fn of(array: &dyn Array, is_constant: bool) -> Self {
        let ((bits, typmod), mut constant) = (layout(array.data_type()), null());
        if is_constant {
            let text = column_of(array).get(0).unwrap().to_string();
            // SAFETY: this is the header's signature, and the text has this length.
            assert_eq!(
                unsafe {
                    function::<Parse>("numeric_parse")(text.as_ptr(), text.len(), &mut constant)
                },
                0
            );
        }
        Self {
            head: [size_of::<Self>() as u32, bits, 0, typmod.scale() as u32],
            rows: array.len(),
            values: bytes_of(array).as_ptr(),
            validity: array.nulls().map_or(null(), |nulls| nulls.validity().as_ptr()),
            validity_offset: array.nulls().map_or(0, |nulls| nulls.offset()),
            constant,
        }
    }
}

impl Output {
    /// It takes any result that the integers hold.
    pub fn of(
        (bits, typmod): (u32, Typmod),
        truncates: bool,
        values: &mut [u8],
        validity: &mut [u8],
    ) -> Self {
        Self {
            head: [
                size_of::<Self>() as u32,
                bits,
                0,
                typmod.scale() as u32,
                if truncates { 2 } else { 0 },
                0,
            ],
            rows: 8 * values.len() / bits as usize,
            values: values.as_mut_ptr(),
            validity: if validity.is_empty() {
                std::ptr::null_mut()
            } else {
                validity.as_mut_ptr()
            },
        }
    }
}
