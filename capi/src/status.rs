//! The result codes, their texts, and the library's own identity.

#[cfg(feature = "full")]
use std::ffi::CString;
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use pagesum::cpu::Kernel;

use crate::last_error;

pub const PAGESUM_OK: c_int = 0;
pub const PAGESUM_END: c_int = 1;
pub const PAGESUM_PENDING: c_int = 2;
pub const PAGESUM_ERROR_NULL: c_int = -1;
pub const PAGESUM_ERROR_PAGE_SIZE: c_int = -2;
pub const PAGESUM_ERROR_OVERFLOW: c_int = -3;
pub const PAGESUM_ERROR_OPTION: c_int = -4;
pub const PAGESUM_ERROR_BUFFER_TOO_SMALL: c_int = -5;
pub const PAGESUM_ERROR_INTERNAL: c_int = -6;
pub const PAGESUM_ERROR_OPEN: c_int = -20;
pub const PAGESUM_ERROR_DIRECT_REFUSED: c_int = -21;
pub const PAGESUM_ERROR_NO_IO_URING: c_int = -22;
pub const PAGESUM_ERROR_RESOURCES: c_int = -23;
pub const PAGESUM_ERROR_READ: c_int = -24;
pub const PAGESUM_ERROR_PAST_END: c_int = -25;
pub const PAGESUM_ERROR_BAD_PAGE: c_int = -26;
pub const PAGESUM_ERROR_FRAME_LOST: c_int = -27;
pub const PAGESUM_ERROR_CHANGING: c_int = -28;
pub const PAGESUM_ERROR_NUMERIC_TEXT: c_int = -40;
pub const PAGESUM_ERROR_NUMERIC_BINARY: c_int = -41;
pub const PAGESUM_ERROR_NUMERIC_TRUNCATED: c_int = -42;
pub const PAGESUM_ERROR_NUMERIC_RANGE: c_int = -43;
pub const PAGESUM_ERROR_DIVISION_BY_ZERO: c_int = -44;
pub const PAGESUM_ERROR_NEGATIVE_ROOT: c_int = -45;
pub const PAGESUM_ERROR_TYPMOD: c_int = -46;
pub const PAGESUM_ERROR_INEXACT: c_int = -47;
pub const PAGESUM_ERROR_NOT_FINITE: c_int = -48;
pub const PAGESUM_ERROR_COLUMN: c_int = -49;
pub const PAGESUM_ERROR_NULL_ROW: c_int = -50;
pub const PAGESUM_ERROR_TOO_LONG: c_int = -51;
pub const PAGESUM_ERROR_LOGARITHM: c_int = -52;
pub const PAGESUM_ERROR_POWER: c_int = -53;
pub const PAGESUM_ERROR_BUCKETS: c_int = -54;
pub const PAGESUM_ERROR_SORT_KEY: c_int = -55;
pub const PAGESUM_ERROR_STATE: c_int = -56;
pub const PAGESUM_ERROR_UNKNOWN_VERSION: c_int = -57;
pub const PAGESUM_ERROR_NO_SUCH_ROW: c_int = -58;

const SQLSTATES: [(c_int, &CStr); 19] = [
    (PAGESUM_ERROR_NUMERIC_TEXT, c"22P02"),
    (PAGESUM_ERROR_NUMERIC_BINARY, c"22P03"),
    (PAGESUM_ERROR_NUMERIC_TRUNCATED, c"08P01"),
    (PAGESUM_ERROR_NUMERIC_RANGE, c"22003"),
    (PAGESUM_ERROR_DIVISION_BY_ZERO, c"22012"),
    (PAGESUM_ERROR_NEGATIVE_ROOT, c"2201F"),
    (PAGESUM_ERROR_TYPMOD, c"22023"),
    (PAGESUM_ERROR_INEXACT, c"22000"),
    (PAGESUM_ERROR_NOT_FINITE, c"0A000"),
    (PAGESUM_ERROR_COLUMN, c"22023"),
    (PAGESUM_ERROR_NULL_ROW, c"23502"),
    (PAGESUM_ERROR_TOO_LONG, c"54000"),
    (PAGESUM_ERROR_LOGARITHM, c"2201E"),
    (PAGESUM_ERROR_POWER, c"2201F"),
    (PAGESUM_ERROR_BUCKETS, c"2201G"),
    (PAGESUM_ERROR_SORT_KEY, c"22P03"),
    (PAGESUM_ERROR_STATE, c"22P03"),
    (PAGESUM_ERROR_UNKNOWN_VERSION, c"0A000"),
    (PAGESUM_ERROR_NO_SUCH_ROW, c"22000"),
];

fn meaning(code: c_int) -> &'static CStr {
    match code {
        PAGESUM_OK => c"no error",
        PAGESUM_END => c"the stream has ended",
        PAGESUM_PENDING => c"there is no answer yet",
        PAGESUM_ERROR_NULL => c"an argument is NULL",
        PAGESUM_ERROR_PAGE_SIZE => c"a page has 1024, 2048, 4096, 8192, 16384 or 32768 bytes",
        PAGESUM_ERROR_OVERFLOW => c"a length or a block number overflows",
        PAGESUM_ERROR_OPTION => {
            c"an option is unknown or out of range, or a struct's size is not set"
        }
        PAGESUM_ERROR_BUFFER_TOO_SMALL => c"the buffer is too small",
        PAGESUM_ERROR_INTERNAL => c"a bug in pagesum",
        PAGESUM_ERROR_OPEN => c"the file cannot be opened",
        PAGESUM_ERROR_DIRECT_REFUSED => c"the file system refuses direct I/O",
        PAGESUM_ERROR_NO_IO_URING => c"io_uring is unavailable",
        PAGESUM_ERROR_RESOURCES => c"the system refused memory or a thread",
        PAGESUM_ERROR_READ => c"the page cannot be read",
        PAGESUM_ERROR_PAST_END => c"the file ends before the page does",
        PAGESUM_ERROR_BAD_PAGE => c"the page is damaged",
        PAGESUM_ERROR_FRAME_LOST => c"a broken ring may still write to the frame",
        PAGESUM_ERROR_CHANGING => c"the page keeps changing, so it could not be verified",
        PAGESUM_ERROR_NUMERIC_TEXT => c"the text is not a number",
        PAGESUM_ERROR_NUMERIC_BINARY => c"the bytes are not a binary numeric",
        PAGESUM_ERROR_NUMERIC_TRUNCATED => c"the binary numeric ends early",
        PAGESUM_ERROR_NUMERIC_RANGE => c"the value does not fit the numeric type",
        PAGESUM_ERROR_DIVISION_BY_ZERO => c"division by zero",
        PAGESUM_ERROR_NEGATIVE_ROOT => c"a negative number has no square root",
        PAGESUM_ERROR_TYPMOD => c"precision must be 1 to 1000, and scale -1000 to 1000",
        PAGESUM_ERROR_INEXACT => c"exact rounding would lose a digit",
        PAGESUM_ERROR_NOT_FINITE => c"a column cannot hold NaN",
        PAGESUM_ERROR_COLUMN => c"a column's type, length, offsets or group indices are wrong",
        PAGESUM_ERROR_NULL_ROW => c"a row is null, and the output has no validity bitmap",
        PAGESUM_ERROR_TOO_LONG => c"the bytes are too long for 32-bit offsets",
        PAGESUM_ERROR_LOGARITHM => c"zero and negative numbers have no logarithm",
        PAGESUM_ERROR_POWER => c"zero has no negative power, and a negative number only whole ones",
        PAGESUM_ERROR_BUCKETS => {
            c"buckets need a count above zero, two different finite bounds, and no NaN"
        }
        PAGESUM_ERROR_SORT_KEY => c"the bytes are not a numeric's sort key",
        PAGESUM_ERROR_STATE => c"the bytes are not the state of this kind of accumulator",
        PAGESUM_ERROR_UNKNOWN_VERSION => {
            c"the bytes are in a format that this release does not know"
        }
        PAGESUM_ERROR_NO_SUCH_ROW => c"the row to remove was never added",
        _ => c"unknown code",
    }
}

/// A code, and a message that says more than the code can.
pub struct Failure {
    pub code: c_int,
    pub message: String,
}

impl From<c_int> for Failure {
    fn from(code: c_int) -> Self {
        Self { code, message: meaning(code).to_string_lossy().into() }
    }
}

/// Runs `call`, so that no panic leaves it.
#[inline]
fn guard<E: From<c_int>>(call: impl FnOnce() -> Result<c_int, E>) -> Result<c_int, E> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(PAGESUM_ERROR_INTERNAL.into()))
}

/// Runs `call`, and keeps the message of its failure for `pagesum_last_error`.
///
/// This and [`code_of`] are the only ways from a `Result` to the code that C gets, so no function
/// can fail without leaving a message.
#[inline]
pub fn remembering(call: impl FnOnce() -> Result<c_int, Failure>) -> c_int {
    guard(call).unwrap_or_else(|Failure { code, message }| {
        last_error::record(message.as_bytes());
        code
    })
}

/// As [`remembering`], without allocating: the message is the meaning of the code.
#[inline]
pub fn code_of(call: impl FnOnce() -> Result<c_int, c_int>) -> c_int {
    guard(call).unwrap_or_else(|code| {
        last_error::record(meaning(code).to_bytes());
        code
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_strerror(code: c_int) -> *const c_char {
    meaning(code).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_sqlstate(code: c_int) -> *const c_char {
    let other = if code >= PAGESUM_OK { c"00000" } else { c"XX000" };
    SQLSTATES.iter().find(|(known, _)| *known == code).map_or(other, |(_, state)| state).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_kernel() -> *const c_char {
    static NAME: OnceLock<[u8; 32]> = OnceLock::new();
    let name = NAME.get_or_init(|| {
        let chosen = std::panic::catch_unwind(|| Kernel::best().name()).unwrap_or("none");
        let mut name = [0; 32];
        name[..31].iter_mut().zip(chosen.bytes()).for_each(|(place, byte)| *place = byte);
        name
    });
    name.as_ptr().cast()
}

#[cfg(feature = "full")]
#[unsafe(no_mangle)]
extern "C" fn pagesum_build_warning(index: usize) -> *const c_char {
    static WARNINGS: OnceLock<Vec<CString>> = OnceLock::new();
    let in_c = |warning: &&str| CString::new(*warning).unwrap_or_default();
    let warnings =
        WARNINGS.get_or_init(|| pagesum::cpu::build_warnings().iter().map(in_c).collect());
    warnings.get(index).map_or(std::ptr::null(), |warning| warning.as_ptr())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_a_code() {
        assert_eq!(super::code_of(|| panic!("on purpose")), super::PAGESUM_ERROR_INTERNAL);
    }
}
