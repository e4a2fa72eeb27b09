//! Aggregates by group, behind one kind of handle.

use std::cmp::Ordering;
use std::ffi::{c_int, c_void};

use pagesum::column::Column;
use pagesum::numeric::{Accumulator, Error, Numeric, VarianceAccumulator};

use crate::boundary::{Out, OutHandle, array, free, input, new_handle, required};
use crate::column_arguments::{Given, pagesum_column, refusal};
use crate::float_environment::{DefaultEnvironment, computing};
use crate::numeric::pagesum_numeric;
use crate::status::*;

pub const PAGESUM_AGGREGATE_SUM: u32 = 1;
pub const PAGESUM_AGGREGATE_AVG: u32 = 2;
pub const PAGESUM_AGGREGATE_VAR_SAMP: u32 = 3;
pub const PAGESUM_AGGREGATE_VAR_POP: u32 = 4;
pub const PAGESUM_AGGREGATE_STDDEV_SAMP: u32 = 5;
pub const PAGESUM_AGGREGATE_STDDEV_POP: u32 = 6;
pub const PAGESUM_AGGREGATE_MIN: u32 = 7;
pub const PAGESUM_AGGREGATE_MAX: u32 = 8;

pub enum pagesum_accumulator {
    Sums(Vec<Accumulator>),
    Variances(Vec<VarianceAccumulator>),
    /// With the order that a worse value has to the best.
    Extremes(Vec<Option<Numeric>>, Ordering),
}

use pagesum_accumulator::{Extremes, Sums, Variances};

fn no_group(group: usize) -> Failure {
    Failure { code: PAGESUM_ERROR_COLUMN, message: format!("there is no group {group}") }
}

pub fn at<T>(groups: &[T], group: usize) -> Result<&T, Failure> {
    groups.get(group).ok_or_else(|| no_group(group))
}

pub fn at_mut<T>(groups: &mut [T], group: usize) -> Result<&mut T, Failure> {
    groups.get_mut(group).ok_or_else(|| no_group(group))
}

fn resize<T: Default>(groups: &mut Vec<T>, count: usize) -> Result<(), c_int> {
    groups.try_reserve(count.saturating_sub(groups.len())).or(Err(PAGESUM_ERROR_RESOURCES))?;
    groups.resize_with(count, T::default);
    Ok(())
}

/// As in the server, the later of two equal values stays.
fn keep_best(best: &mut Option<Numeric>, worse: Ordering, value: Option<&Numeric>) {
    if value.is_some_and(|value| best.as_ref().is_none_or(|best| value.cmp(best) != worse)) {
        *best = value.cloned();
    }
}

impl pagesum_accumulator {
    fn resize(&mut self, count: usize) -> Result<(), c_int> {
        match self {
            Sums(groups) => resize(groups, count),
            Variances(groups) => resize(groups, count),
            Extremes(groups, _) => resize(groups, count),
        }
    }

    fn add_column(&mut self, column: Column<'_>) -> Result<(), Failure> {
        match self {
            Sums(groups) => at_mut(groups, 0)?.add_column(column),
            Variances(groups) => at_mut(groups, 0)?.add_column(column),
            Extremes(groups, worse) => {
                let best = if worse.is_gt() { column.min() } else { column.max() };
                keep_best(at_mut(groups, 0)?, *worse, best.as_ref());
            }
        }
        Ok(())
    }

    fn add_by_group(&mut self, column: Column<'_>, indices: &[u32]) -> Result<(), Failure> {
        Ok(match self {
            Sums(groups) => Accumulator::add_by_group(groups, indices, column),
            Variances(groups) => VarianceAccumulator::add_by_group(groups, indices, column),
            Extremes(groups, Ordering::Greater) => column.min_by_group(groups, indices),
            Extremes(groups, _) => column.max_by_group(groups, indices),
        }?)
    }

    fn result(&self, group: usize, aggregate: u32) -> Result<Option<Numeric>, Failure> {
        let result: Result<_, Error> = match (self, aggregate) {
            (Sums(groups), PAGESUM_AGGREGATE_SUM) => at(groups, group)?.sum(),
            (Sums(groups), PAGESUM_AGGREGATE_AVG) => at(groups, group)?.avg(),
            (Variances(groups), PAGESUM_AGGREGATE_SUM) => at(groups, group)?.sum(),
            (Variances(groups), PAGESUM_AGGREGATE_AVG) => at(groups, group)?.avg(),
            (Variances(groups), PAGESUM_AGGREGATE_VAR_SAMP) => at(groups, group)?.var_samp(),
            (Variances(groups), PAGESUM_AGGREGATE_VAR_POP) => at(groups, group)?.var_pop(),
            (Variances(groups), PAGESUM_AGGREGATE_STDDEV_SAMP) => at(groups, group)?.stddev_samp(),
            (Variances(groups), PAGESUM_AGGREGATE_STDDEV_POP) => at(groups, group)?.stddev_pop(),
            (Extremes(groups, Ordering::Greater), PAGESUM_AGGREGATE_MIN)
            | (Extremes(groups, Ordering::Less), PAGESUM_AGGREGATE_MAX) => {
                Ok(at(groups, group)?.clone())
            }
            _ => return Err(refusal("the accumulator was not made for this aggregate")),
        };
        Ok(result?)
    }
}

/// For a call that gives nothing back.
pub fn change(
    accumulator: Option<&mut pagesum_accumulator>,
    call: impl FnOnce(&mut pagesum_accumulator) -> Result<(), Failure>,
) -> c_int {
    // A variance squares each row. The others take a single row with integers alone.
    let _default = matches!(accumulator, Some(Variances(_))).then(DefaultEnvironment::enter);
    remembering(|| call(required(accumulator)?).map(|()| PAGESUM_OK))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_accumulator_new(
    aggregate: u32,
    groups: usize,
    out: OutHandle<pagesum_accumulator>,
) -> c_int {
    remembering(|| {
        new_handle(out, || {
            let mut accumulator = match aggregate {
                PAGESUM_AGGREGATE_SUM | PAGESUM_AGGREGATE_AVG => Sums(Vec::new()),
                PAGESUM_AGGREGATE_VAR_SAMP..=PAGESUM_AGGREGATE_STDDEV_POP => Variances(Vec::new()),
                PAGESUM_AGGREGATE_MIN => Extremes(Vec::new(), Ordering::Greater),
                PAGESUM_AGGREGATE_MAX => Extremes(Vec::new(), Ordering::Less),
                _ => return Err(refusal("the aggregate is unknown")),
            };
            accumulator.resize(groups)?;
            Ok(accumulator)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_accumulator_free(accumulator: Option<Box<pagesum_accumulator>>) {
    free(accumulator);
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_accumulator_resize(
    accumulator: Option<&mut pagesum_accumulator>,
    groups: usize,
) -> c_int {
    change(accumulator, |accumulator| Ok(accumulator.resize(groups)?))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_accumulator_add(
    accumulator: Option<&mut pagesum_accumulator>,
    group: usize,
    number: Option<&pagesum_numeric>,
) -> c_int {
    change(accumulator, |accumulator| {
        let number = required(number)?;
        match accumulator {
            Sums(groups) => at_mut(groups, group)?.add(number),
            Variances(groups) => at_mut(groups, group)?.add(number),
            Extremes(groups, worse) => keep_best(at_mut(groups, group)?, *worse, Some(number)),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_accumulator_add_wire(
    accumulator: Option<&mut pagesum_accumulator>,
    group: usize,
    bytes: *const c_void,
    length: usize,
) -> c_int {
    change(accumulator, |accumulator| {
        // SAFETY: the header's contract: `length` bytes.
        let bytes = unsafe { input(bytes, length) }?;
        let added = match accumulator {
            Sums(groups) => at_mut(groups, group)?.add_wire(bytes),
            Variances(groups) => at_mut(groups, group)?.add_wire(bytes),
            Extremes(groups, worse) => {
                let best = at_mut(groups, group)?;
                Numeric::from_wire(bytes).map(|number| keep_best(best, *worse, Some(&number)))
            }
        };
        Ok(added?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_accumulator_add_column(
    accumulator: Option<&mut pagesum_accumulator>,
    column: *const pagesum_column,
    groups: *const u32,
) -> c_int {
    let _default = DefaultEnvironment::enter();
    change(accumulator, |accumulator| {
        // SAFETY: the header's contract.
        let given = unsafe { Given::read(column) }?;
        let column = given.column()?;
        if groups.is_null() && !column.is_empty() {
            return accumulator.add_column(column);
        }
        // SAFETY: the header's contract: an index for each row.
        accumulator.add_by_group(column, unsafe { array(groups, column.len()) }?)
    })
}

/// Takes raw pointers, so that one accumulator given twice is an error, and not two references.
#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_accumulator_merge(
    accumulator: *mut pagesum_accumulator,
    group: usize,
    other: *const pagesum_accumulator,
    other_group: usize,
) -> c_int {
    computing(|| {
        if !other.is_null() && std::ptr::eq(accumulator, other) {
            return Err(refusal("an accumulator cannot be merged into itself"));
        }
        // SAFETY: the header's contract: each is NULL or a handle. They are not the same one.
        let merged = match required(unsafe { accumulator.as_mut().zip(other.as_ref()) })? {
            (Sums(ours), Sums(theirs)) => at_mut(ours, group)?.try_merge(at(theirs, other_group)?),
            (Variances(ours), Variances(theirs)) => {
                at_mut(ours, group)?.try_merge(at(theirs, other_group)?)
            }
            (Extremes(ours, worse), Extremes(theirs, same)) if worse == same => {
                keep_best(at_mut(ours, group)?, *worse, at(theirs, other_group)?.as_ref());
                Ok(())
            }
            _ => return Err(refusal("the accumulators were made for different aggregates")),
        };
        merged?;
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_accumulator_count(
    accumulator: Option<&pagesum_accumulator>,
    group: usize,
    count: Out<u64>,
) -> c_int {
    remembering(|| {
        required(count)?.write(match required(accumulator)? {
            Sums(groups) => at(groups, group)?.count(),
            Variances(groups) => at(groups, group)?.count(),
            Extremes(..) => return Err(refusal("a minimum or a maximum counts no rows")),
        });
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_accumulator_result(
    accumulator: Option<&pagesum_accumulator>,
    group: usize,
    aggregate: u32,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    computing(|| {
        let out = required(out)?.write(None);
        *out = required(accumulator)?.result(group, aggregate)?.map(Box::new);
        Ok(PAGESUM_OK)
    })
}
