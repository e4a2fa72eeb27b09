//! The calls behind the aggregates.
//!
//! Between calls, all of a state lies in the aggregate's memory context. So the server counts it
//! when it decides to spill, and frees it with the group or after an error. No state is ever dropped.
#![allow(unsafe_code)]

use std::ffi::c_void;

use pagesum::numeric::{Accumulator, Error, Numeric, VarianceAccumulator};

use crate::boundary::{Bytes, Output, Status, guarded, put_bytes, put_value};
use crate::expressions::Call;
use crate::heap;
use crate::host::Context;
use crate::partial::{self, Kind};
use crate::program::Program;

/// `PagesumStatistic`.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(dead_code, reason = "the C half makes them")]
pub enum Statistic {
    Sum,
    Avg,
    VarSamp,
    VarPop,
    StddevSamp,
    StddevPop,
}

/// Applies `change` to a state, which is made if it is null.
///
/// # Safety
///
/// The state is null, or this function made it in this context, which has not been reset since.
#[inline(always)]
unsafe fn update<T: Clone + Default>(
    state: &mut *mut T,
    context: Context,
    change: impl FnOnce(&mut T) -> Result<(), Status>,
) -> Status {
    guarded(|| {
        if state.is_null() {
            // SAFETY: the caller's contract.
            *state = unsafe { create(context) }?;
        }
        // SAFETY: the caller's contract.
        let rows = unsafe { &mut **state };
        let before = heap::blocks_outside_contexts();
        let outcome = change(rows);
        if heap::blocks_outside_contexts() != before {
            // SAFETY: the caller's contract.
            unsafe { move_into_context(rows, context) };
        }
        outcome
    })
}

/// # Safety
///
/// That of [`heap::in_context`], for the state.
#[inline(never)]
unsafe fn create<T: Default>(context: Context) -> Result<*mut T, Status> {
    let empty = T::default();
    // SAFETY: the caller's contract.
    let boxed = unsafe { heap::in_context(context, || Box::new(empty)) };
    if heap::ran_short() { Err(Status::OutOfMemory) } else { Ok(Box::into_raw(boxed)) }
}

/// A state seldom grows, so it may as well do that on the heap and then be copied.
///
/// # Safety
///
/// That of [`heap::in_context`], for the state.
#[cold]
unsafe fn move_into_context<T: Clone + Default>(rows: &mut T, context: Context) {
    if !heap::ran_short() {
        // SAFETY: the caller's contract. A clone fills no static, and a state is under 2 MiB.
        *rows = unsafe { heap::in_context(context, || rows.clone()) };
    }
    if heap::ran_short() {
        // The query is about to fail, and nothing else would give the reserve its blocks back.
        *rows = T::default();
    }
}

/// `PagesumAccumulator`: the calls for one kind of state.
#[repr(C)]
struct Calls<T> {
    add: unsafe extern "C" fn(&mut *mut T, Context, Option<&Bytes>) -> Status,
    remove: unsafe extern "C" fn(&mut *mut T, Context, Option<&Bytes>) -> Status,
    merge: unsafe extern "C" fn(&mut *mut T, Context, Option<&Bytes>) -> Status,
    add_result: unsafe extern "C" fn(&mut *mut T, Context, &mut Call<'_>) -> Status,
    add_kept: unsafe extern "C" fn(&mut *mut T, Context, &Program) -> Status,
    serialize: extern "C" fn(&T, &mut *mut c_void) -> Status,
    finish: extern "C" fn(&T, Statistic, &mut *mut c_void) -> Status,
}

/// A call that changes a state by some bytes, or only makes the state if there are none.
macro_rules! change {
    ($Rows:ty, $change:expr) => {{
        unsafe extern "C" fn call(
            state: &mut *mut $Rows,
            context: Context,
            bytes: Option<&Bytes>,
        ) -> Status {
            // SAFETY: the header's contract.
            unsafe {
                update(state, context, |rows| {
                    bytes.map_or(Ok(()), |it| Ok($change(rows, it.get())?))
                })
            }
        }
        call
    }};
}

macro_rules! calls {
    ($Rows:ty, $kind:expr, $statistic:expr) => {{
        fn merge(rows: &mut $Rows, bytes: &[u8]) -> Result<(), Error> {
            let bytes = partial::from_server($kind, bytes).ok_or(Error::InvalidState)?;
            let part = <$Rows>::from_bytes(&bytes)?;
            if rows.count() > 0 {
                return rows.try_merge(&part);
            }
            *rows = part;
            Ok(())
        }

        unsafe extern "C" fn add_result(
            state: &mut *mut $Rows,
            context: Context,
            call: &mut Call<'_>,
        ) -> Status {
            let add = |rows: &mut $Rows| {
                call.run(|value| {
                    value.into_iter().for_each(|value| rows.add(value));
                    Ok(())
                })
            };
            // SAFETY: the header's contract.
            unsafe { update(state, context, add) }
        }

        unsafe extern "C" fn add_kept(
            state: &mut *mut $Rows,
            context: Context,
            program: &Program,
        ) -> Status {
            let add = |rows: &mut $Rows| {
                rows.add(&program.kept);
                Ok(())
            };
            // SAFETY: the header's contract.
            unsafe { update(state, context, add) }
        }

        extern "C" fn serialize(rows: &$Rows, output: Output<'_>) -> Status {
            guarded(|| {
                let bytes = partial::to_server($kind, &rows.to_bytes()).ok_or(Status::Declined)?;
                put_bytes(&bytes, output)
            })
        }

        extern "C" fn finish(rows: &$Rows, statistic: Statistic, output: Output<'_>) -> Status {
            guarded(|| put_value($statistic(rows, statistic)?.as_ref(), output))
        }

        Calls {
            add: change!($Rows, <$Rows>::add_disk),
            remove: change!($Rows, <$Rows>::remove_disk),
            merge: change!($Rows, merge),
            add_result,
            add_kept,
            serialize,
            finish,
        }
    }};
}

pub fn of_sums(rows: &Accumulator, statistic: Statistic) -> Result<Option<Numeric>, Status> {
    match statistic {
        Statistic::Sum => Ok(rows.sum()?),
        Statistic::Avg => Ok(rows.avg()?),
        _ => Err(Status::Declined),
    }
}

pub fn of_squares(
    rows: &VarianceAccumulator,
    statistic: Statistic,
) -> Result<Option<Numeric>, Status> {
    match statistic {
        Statistic::VarSamp => Ok(rows.var_samp()?),
        Statistic::VarPop => Ok(rows.var_pop()?),
        Statistic::StddevSamp => Ok(rows.stddev_samp()?),
        Statistic::StddevPop => Ok(rows.stddev_pop()?),
        _ => Err(Status::Declined),
    }
}

#[unsafe(export_name = "pagesum_sums")]
static SUMS: Calls<Accumulator> = calls!(Accumulator, Kind::Sums, of_sums);

#[unsafe(export_name = "pagesum_squares")]
static SQUARES: Calls<VarianceAccumulator> = calls!(VarianceAccumulator, Kind::Squares, of_squares);
