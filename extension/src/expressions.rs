//! The calls behind `pagesum_eval`.
#![allow(unsafe_code)]

use crate::boundary::{Bytes, Output, Status, guarded, put_value};
use crate::parse::parse;
use crate::program::{Declined, Inputs, Program};
use crate::{heap, host};

/// `PagesumArgument`.
#[repr(C)]
struct Argument {
    numeric: Bytes,
    integer: i64,
    is_null: bool,
}

/// Arguments whose bytes are valid for as long as this lives, unless they are NULL or integers.
struct Arguments<'a>(&'a [Argument]);

impl Inputs for Arguments<'_> {
    #[inline(always)]
    fn numeric(&self, index: usize) -> Option<&[u8]> {
        let argument = &self.0[index];
        // SAFETY: the type's contract. The C half and the program agree on which are integers.
        (!argument.is_null).then(|| unsafe { argument.numeric.get() })
    }

    #[inline(always)]
    fn integer(&self, index: usize) -> Option<i64> {
        let argument = &self.0[index];
        (!argument.is_null).then_some(argument.integer)
    }

    #[inline(always)]
    fn must_stop(&self) -> bool {
        heap::ran_short() || host::pagesum_host_is_cancelled()
    }
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_program_size() -> usize {
    const { assert!(align_of::<Program>() <= 8, "palloc aligns to no more") };
    size_of::<Program>()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_program_parse(
    text: Bytes,
    arguments: usize,
    program: *mut Program,
) -> Status {
    guarded(|| {
        // SAFETY: the header's contract.
        let text = str::from_utf8(unsafe { text.get() }).map_err(|_| Status::Declined)?;
        let parsed = parse(text, arguments).ok_or(Status::Declined)?;
        // SAFETY: the header's contract.
        unsafe { program.write(parsed) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_program_run(
    program: &Program,
    arguments: *const Argument,
    count: usize,
    output: Output<'_>,
) -> Status {
    // SAFETY: the header's contract.
    let arguments = Arguments(unsafe { std::slice::from_raw_parts(arguments, count) });
    guarded(|| match &program.evaluate(&arguments) {
        Ok(value) => put_value(value.as_ref(), output),
        Err(Declined) => Err(Status::Declined),
    })
}
