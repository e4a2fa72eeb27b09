//! The calls of `c/batch/calls.h`, which states their contracts.
#![allow(unsafe_code)]

use pagesum::numeric::{Numeric, Rounding};

use super::expression::{Constants, Expression, Kind};
use super::groups::{Key, Value};
use super::results::{self, Form};
use super::scalar::read_numeric;
use super::states::StateKind;
use super::tuples::{Attribute, Column, Datum, Tuples, Type, varlena_bytes};
use super::{Batch, Outcome, Program, check_for_stop};
use crate::aggregates::Statistic;
use crate::boundary::{Status, guarded};
use crate::program::Operation;

/// `PAGESUM_ARRAY`.
#[repr(C)]
struct Array<T> {
    items: *mut T,
    count: usize,
}

impl<T> Array<T> {
    /// # Safety
    ///
    /// The items are valid for `'a`, and nothing else uses them meanwhile.
    unsafe fn get<'a>(&self) -> &'a mut [T] {
        match self.count {
            0 => &mut [],
            // SAFETY: the caller's contract.
            count => unsafe { std::slice::from_raw_parts_mut(self.items, count) },
        }
    }
}

/// `PagesumShape`.
#[repr(C)]
struct Shape {
    keys: Array<Key>,
    states: Array<StateKind>,
    memory_limit: usize,
    checks_leftovers: bool,
}

/// `PagesumExpression`.
#[repr(C)]
struct Node {
    constants: Array<Datum>,
    parameter: i32,
    attributes: u16,
    operands: [u16; 3],
    kind: Kind,
    operation: Operation,
    value_type: Type,
    constant_type: Type,
}

/// `PagesumScan`.
#[repr(C)]
struct Scan {
    expressions: Array<Node>,
    filters: Array<u16>,
    arguments: Array<u16>,
    keys: Array<u16>,
    attributes: Array<Attribute>,
    columns: Array<Column>,
    tuples: Array<*const u8>,
}

impl Scan {
    /// # Safety
    ///
    /// The header's contract.
    unsafe fn tuples(&self) -> Tuples<'_> {
        // SAFETY: the caller's contract.
        unsafe { Tuples::new(self.tuples.get(), self.attributes.get(), self.columns.get()) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_batch_create(shape: &Shape, batch: &mut Option<Box<Batch>>) -> Status {
    guarded(|| {
        // SAFETY: the header's contract.
        let (keys, states) = unsafe { (shape.keys.get(), shape.states.get()) };
        let batch =
            batch.insert(Box::new(Batch::new(keys, shape.memory_limit, shape.checks_leftovers)));
        for kind in states {
            batch.states.push(kind.new_state());
            check_for_stop()?;
        }
        batch.reserve(1)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_batch_free(batch: Option<Box<Batch>>) {
    drop(batch);
}

/// # Safety
///
/// The datums have the node's `constant_type`. Those of text last as long as the result.
unsafe fn constants_of(node: &Node) -> Result<Constants, Status> {
    let value_type = node.constant_type;
    // SAFETY: the caller's contract.
    let datums = unsafe { node.constants.get() };
    let mut list = Constants::default();
    let is_text = matches!(value_type, Type::Text | Type::PaddedText);
    match is_text {
        true => list.texts.try_reserve_exact(datums.len()),
        false => list.numbers.try_reserve_exact(datums.len()),
    }
    .or(Err(Status::OutOfMemory))?;
    for datum in datums {
        // SAFETY: the caller's contract.
        let bytes = || unsafe { varlena_bytes(datum.word) }.ok_or(Status::Declined);
        match value_type {
            _ if datum.is_null => list.has_null = true,
            _ if is_text => list.texts.push(value_type.significant(bytes()?)),
            Type::Numeric => list.numbers.push(read_numeric(bytes()?)?),
            _ => list.numbers.push(Numeric::from(datum.word)),
        }
        check_for_stop()?;
    }
    if node.kind == Kind::In {
        list.texts.sort_unstable();
        list.numbers.sort_unstable();
        list.integers.try_reserve(list.numbers.len()).or(Err(Status::OutOfMemory))?;
        list.integers.extend(
            list.numbers.iter().filter_map(|it| it.to_integer::<i64>(Rounding::Exact).ok()),
        );
    }
    Ok(list)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_batch_compile(batch: &mut Batch, scan: &Scan) -> Status {
    guarded(|| {
        // SAFETY: the header's contract.
        let (nodes, [filters, arguments, keys]) = unsafe {
            let lists = [&scan.filters, &scan.arguments, &scan.keys];
            (&*scan.expressions.get(), lists.map(|list| list.get().to_vec()))
        };
        let mut expressions = Vec::with_capacity(nodes.len());
        for node in nodes {
            let Node { kind, operation, value_type, operands, parameter, .. } = *node;
            // SAFETY: the header's contract.
            let constants = unsafe { constants_of(node) }?;
            let attributes = node.attributes.into();
            expressions.push(Expression {
                kind,
                operation,
                value_type,
                operands,
                parameter,
                constants,
                attributes,
            });
        }
        batch.program = Program { expressions, filters, arguments, keys };
        batch.vectors.reset(nodes.len())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_batch_filter(
    batch: &mut Batch,
    scan: &Scan,
    outcome: &mut Outcome,
) -> Status {
    // SAFETY: the header's contract.
    guarded(|| batch.filter(&mut unsafe { scan.tuples() }, outcome))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_batch_deform(
    batch: &mut Batch,
    scan: &Scan,
    rows: Array<u16>,
    has_toasted: &mut bool,
) -> Status {
    guarded(|| {
        // SAFETY: the header's contract.
        *has_toasted = unsafe { batch.deformer.finish(&mut scan.tuples(), rows.get()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_batch_add(
    batch: &mut Batch,
    scan: &Scan,
    rows: Array<u16>,
    outcome: &mut Outcome,
) -> Status {
    // SAFETY: the header's contract.
    let (tuples, rows) = unsafe { (scan.tuples(), rows.get()) };
    guarded(|| batch.add(&tuples, rows, [&mut outcome.slow, &mut outcome.leftovers]))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_batch_groups(batch: &Batch) -> usize {
    batch.groups.len()
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_batch_memory(batch: &Batch) -> usize {
    batch.memory_used
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_batch_key(
    batch: &Batch,
    group: usize,
    key: usize,
    value: &mut Datum,
) -> Status {
    guarded(|| {
        *value = match batch.groups.value(group, key) {
            Value::Null => results::NULL,
            Value::Word(word) => results::word(word),
            Value::Bytes(bytes) => results::varlena(bytes)?,
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_batch_result(
    batch: &Batch,
    group: usize,
    state: usize,
    form: Form,
    statistic: Statistic,
    value: &mut Datum,
) -> Status {
    guarded(|| {
        *value = results::result(batch.states[state].total(group), form, statistic)?;
        Ok(())
    })
}
