//! The calls behind `pagesum_eval`.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use pagesum::numeric::Numeric;

use crate::boundary::{Bytes, Output, Status, guarded, put_value};
use crate::parse::parse;
use crate::program::{Inputs, Program};
use crate::{heap, host};

/// `PagesumArgument`.
#[repr(C)]
union Argument {
    numeric: Bytes,
    integer: i64,
}

/// The bytes of each that is neither NULL nor an integer are valid for as long as this lives.
#[repr(C)]
struct Arguments {
    values: *const Argument,
    nulls: u32,
}

impl Inputs for Arguments {
    #[inline(always)]
    fn nulls(&self) -> u32 {
        self.nulls
    }

    #[inline(always)]
    fn numeric(&self, index: usize) -> &[u8] {
        // SAFETY: the program asks only for arguments that it was parsed for, and the C half has
        // set this field of each that the program takes for a numeric.
        unsafe { (*self.values.add(index)).numeric.get() }
    }

    #[inline(always)]
    fn integer(&self, index: usize) -> i64 {
        // SAFETY: the same, for an integer.
        unsafe { (*self.values.add(index)).integer }
    }

    #[inline(always)]
    fn must_stop(&self) -> bool {
        heap::ran_short() || host::is_cancelled()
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

/// `PagesumCall`: a program, and its arguments for one row.
#[repr(C)]
pub struct Call<'a> {
    program: &'a mut Program,
    arguments: Arguments,
}

impl Call<'_> {
    /// Lends `finish` the result.
    #[inline(always)]
    pub fn run(
        &mut self,
        finish: impl FnOnce(Option<&Numeric>) -> Result<(), Status>,
    ) -> Result<(), Status> {
        self.program.evaluate(&self.arguments, finish).unwrap_or(Err(Status::Declined))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_program_run(call: &mut Call<'_>, output: Output<'_>) -> Status {
    guarded(|| call.run(|value| put_value(value, output)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_program_keep(
    Call { program, arguments }: &mut Call<'_>,
    context: host::Context,
    is_kept: &mut bool,
) -> Status {
    *is_kept = false;
    guarded(|| {
        let result = match program.run_in_machine_integers(arguments) {
            Some(small) => (arguments.nulls == 0).then(|| small.to_numeric()),
            // SAFETY: the header's contract.
            None => unsafe { run_into_context(program, arguments, context) }?,
        };
        if let Some(result) = result {
            (program.kept, *is_kept) = (ManuallyDrop::new(result), true);
        }
        Ok(())
    })
}

/// Runs a program on limbs, and gives a result that need not be dropped.
///
/// # Safety
///
/// That of [`heap::in_context`], for the result.
#[inline(never)]
unsafe fn run_into_context(
    program: &mut Program,
    arguments: &Arguments,
    context: host::Context,
) -> Result<Option<Numeric>, Status> {
    let result = program.run_on_limbs(arguments).or(Err(Status::Declined))?;
    // SAFETY: the caller's contract. A clone fills no static, and a value is far under a gigabyte.
    let copy = unsafe { heap::in_context(context, || result.clone()) };
    // A copy in the reserve must be dropped, since no context would free it.
    if heap::ran_short() { Err(Status::OutOfMemory) } else { Ok(copy) }
}
