//! `pagesum::column` and its C interface, into buffers that the caller keeps, beside arrow-rs.
//!
//! Where Arrow has no such operation, the peer is rust_decimal, one row at a time.

use std::hint::black_box;
use std::ptr::null_mut;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, MutableBuffer};
use arrow_schema::DataType;
use fastrand::Rng;
use pagesum::column::{Bitmap, Column, Comparison, Constant, Fields, Operand, Output};
use pagesum::cpu::Kernel;
use pagesum::numeric::{Numeric, Rounding, Typmod};
use pagesum_testkit::grid::{Operands, Shape};
use postgres::types::{FromSql, ToSql, Type, private::BytesMut};
use rust_decimal::prelude::{Decimal, FromPrimitive, RoundingStrategy};

use crate::arrays::{bitmap_of, column_of, decimal_type, has_rows_of, layout, operand};
use crate::cell::{Family, Grid};
use crate::work::{Inputs, Side, Task, Work};
use crate::{by_bits, c};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interface {
    Rust,
    /// Rust, held to this processor's best kernel below AVX-512.
    Avx2,
    C,
}

impl Interface {
    fn kernel(self) -> Kernel {
        let name = if cfg!(feature = "c-kernels") { "c-avx2" } else { "rust-avx2" };
        Kernel::by_name(name).ok().filter(|_| self == Self::Avx2).unwrap_or_else(Kernel::best)
    }

    /// For work that the grid does not call from C.
    fn in_rust(self) -> Self {
        if self == Self::C { Self::Rust } else { self }
    }
}

pub fn draw(grid: &mut Grid, rng: &mut Rng, mut shape: Shape) {
    let interfaces = if cfg!(feature = "c-kernels") { 3 } else { 2 };
    let interface = [Interface::Rust, Interface::Avx2, Interface::C][rng.usize(..interfaces)];
    let kind = rng.u8(..20);
    if kind >= 12 && shape.operands != Operands::Sliced {
        shape.operands = Operands::Columns;
    }
    match kind {
        0..=7 => match Task::draw(rng, shape) {
            task if task.work == Work::FromFloat => beside_rust_decimal(grid, rng, task.shape, 0),
            task => beside_arrow(grid, rng, task, interface),
        },
        8..=11 => compare(grid, rng, shape, interface),
        12..=16 => reduce(grid, rng, shape, interface.in_rust()),
        17 | 18 => select(grid, rng, shape),
        _ => {
            let kind = rng.usize(1..5);
            beside_rust_decimal(grid, rng, shape, kind);
        }
    }
}

fn operand_of(Side(array, is_constant): &Side) -> Operand<'_> {
    match is_constant {
        true => Constant::try_from(&column_of(array).get(0).unwrap()).unwrap().into(),
        false => column_of(array).into(),
    }
}

fn beside_arrow(grid: &mut Grid, rng: &mut Rng, mut task: Task, mut interface: Interface) {
    if matches!(task.work, Work::Parse | Work::Print) {
        (task.other_type, interface) = (DataType::Utf8, interface.in_rust());
    }
    if task.work == Work::Rescale && task.keeps_values() {
        // Arrow shares the values, so there is no work to compare.
        return;
    }
    let Some(race) = grid.race(Family::Columns, format!("{interface:?}: {task}")) else { return };
    let (inputs, work, rows, kernel) =
        (task.inputs(rng), task.work, task.shape.rows, interface.kernel());
    let expected = inputs.by_arrow();
    let sides = match &inputs {
        Inputs::Binary(_, [a, b]) => [a, b].map(|side| Side(side.0.clone(), side.1)),
        Inputs::Cast(array, _) => [0, 1].map(|_| Side(array.clone(), false)),
    };
    if work == Work::Print {
        let (column, mut offsets, mut bytes) =
            (column_of(&sides[0].0).with_kernel(kernel), Vec::<i32>::new(), Vec::new());
        column.print(&mut offsets, &mut bytes).unwrap();
        race.check(bytes == expected.as_string::<i32>().value_data());
        return race.run(
            rows,
            || inputs.by_arrow(),
            || (offsets.clear(), bytes.clear(), black_box(column).print(&mut offsets, &mut bytes)),
        );
    }
    if work == Work::ToFloat {
        let (column, given, mut floats) = (
            column_of(&sides[0].0).with_kernel(kernel),
            c::Column::of(&sides[0].0, false),
            vec![0.0; rows],
        );
        // SAFETY: this is the header's signature.
        let in_c = (interface == Interface::C)
            .then(|| unsafe { c::function::<c::ToDouble>("column_to_double") });
        let ours = |floats: &mut [f64]| match in_c {
            // SAFETY: the arrays live, and have a value for each row.
            Some(call) => assert_eq!(unsafe { call(&given, floats.as_mut_ptr()) }, 0),
            None => black_box(&column).to_f64(floats).unwrap(),
        };
        ours(&mut floats);
        race.check(
            floats
                .iter()
                .copied()
                .eq(expected.as_primitive::<Float64Type>().iter().map(Option::unwrap_or_default)),
        );
        return race.run(rows, || inputs.by_arrow(), || ours(&mut floats));
    }

    let ((bits, typmod), truncates) = (
        layout(expected.data_type()),
        matches!(work, Work::Div | Work::ToInteger | Work::FromInteger),
    );
    let mut values = MutableBuffer::from_len_zeroed(rows * bits as usize / 8);
    let mut validity = vec![0; if task.shape.null_tenths > 0 { rows.div_ceil(8) } else { 0 }];
    let rounding = if truncates { Rounding::TowardZero } else { Rounding::HalfAwayFromZero };
    let fields = sides[0].0.as_string_opt::<i32>().map(|texts| {
        let fields = Fields::new(texts.value_offsets(), texts.value_data());
        bitmap_of(texts).map_or(fields, |bitmap| fields.with_validity(bitmap).unwrap())
    });
    let operands =
        fields.is_none().then(|| (column_of(&sides[0].0), sides.each_ref().map(operand_of)));
    let in_c = (interface == Interface::C).then(|| {
        let name = format!("column_{work:?}").to_lowercase().replace("rem", "mod");
        let is_binary = matches!(inputs, Inputs::Binary(..));
        // SAFETY: these are the header's signatures.
        let calls = unsafe {
            (
                is_binary.then(|| c::function::<c::Binary>(&name)),
                c::function::<c::Rescale>("column_rescale"),
            )
        };
        (calls, sides.each_ref().map(|side| c::Column::of(&side.0, side.1)))
    });
    let ours = |values: &mut [u8], validity: &mut [u8]| {
        if let Some(((binary, rescale), [a, b])) = &in_c {
            let output = c::Output::of((bits, typmod), truncates, values, validity);
            // SAFETY: the arrays live, and have as many rows as the structs say.
            return assert_eq!(
                unsafe {
                    binary.map_or_else(
                        || rescale(a, &output, null_mut()),
                        |call| call(a, b, &output, null_mut()),
                    )
                },
                0
            );
        }
        let output = by_bits!(bits, T, A => Output::from_bytes::<T>(values, typmod)).unwrap();
        let output = output.ignore_precision().rounding(rounding).with_kernel(kernel);
        let output = if validity.is_empty() { output } else { output.with_validity(validity) };
        match (work, black_box(&operands)) {
            (_, None) => output.parse(fields.unwrap()),
            (Work::Add, &Some((_, [a, b]))) => output.add(a, b),
            (Work::Sub, &Some((_, [a, b]))) => output.sub(a, b),
            (Work::Mul, &Some((_, [a, b]))) => output.mul(a, b),
            (Work::Div, &Some((_, [a, b]))) => output.div(a, b),
            (Work::Rem, &Some((_, [a, b]))) => output.rem(a, b),
            (_, &Some((column, _))) => output.rescale(column),
        }
        .unwrap();
    };
    ours(&mut values, &mut validity);
    race.check(has_rows_of(&values, &validity, &expected));
    race.run(rows, || inputs.by_arrow(), || ours(&mut values, &mut validity));
}

/// Arrow compares only arrays of one type. So it casts a column of another scale first, and it gets
/// a constant that is already of the right type.
pub fn compare(grid: &mut Grid, rng: &mut Rng, mut shape: Shape, interface: Interface) {
    use arrow_ord::cmp;
    type Peer = fn(
        &dyn arrow_array::Datum,
        &dyn arrow_array::Datum,
    ) -> Result<BooleanArray, arrow_schema::ArrowError>;
    let index = rng.usize(..6);
    let (comparison, peer) = [
        (Comparison::Equal, cmp::eq as Peer),
        (Comparison::NotEqual, cmp::neq),
        (Comparison::Less, cmp::lt),
        (Comparison::LessOrEqual, cmp::lt_eq),
        (Comparison::Greater, cmp::gt),
        (Comparison::GreaterOrEqual, cmp::gt_eq),
    ][index];
    let is_constant = matches!(shape.operands, Operands::ConstantLeft | Operands::ConstantRight);
    shape.scales.sort_by_key(|&scale| -scale);
    shape.operands = if is_constant { Operands::ConstantRight } else { shape.operands };
    shape.digits[1] = shape.digits[1]
        .min(shape.max_precision() - (shape.scales[0] - shape.scales[1]) as u32)
        .max(2);
    let label = format!("{interface:?}: Compare, {comparison:?}, {:?}, {shape}", shape.operands);
    let Some(race) = grid.race(Family::Reductions, label) else { return };
    let [a, b] = [0, 1].map(|side| Side(operand(&shape, rng, side), side == 1 && is_constant));
    let common = decimal_type(shape.bits, shape.max_precision(), shape.scales[0]);
    let like = |side: &Side| Side(arrow_cast::cast(&side.0, &common).unwrap(), side.1);
    let (left, right, needs_cast) =
        (like(&a), like(&b), !is_constant && shape.scales[0] != shape.scales[1]);
    let theirs = || if needs_cast { peer(&left, &like(&b)) } else { peer(&left, &right) }.unwrap();

    let (column, other) = (column_of(&a.0).with_kernel(interface.kernel()), operand_of(&b));
    // SAFETY: this is the header's signature.
    let in_c = (interface == Interface::C).then(|| {
        (
            unsafe { c::function::<c::Compare>("column_compare") },
            [&a, &b].map(|it| c::Column::of(&it.0, it.1)),
        )
    });
    let ours = |matches: &mut [u8]| match &in_c {
        // SAFETY: the arrays live, and there is a bit for each row.
        Some((call, [a, b])) => {
            assert_eq!(unsafe { call(a, index as u32 + 1, b, matches.as_mut_ptr(), null_mut()) }, 0)
        }
        None => drop(black_box(&column).compare(comparison, other, matches).unwrap()),
    };
    let mut matches = vec![0; shape.rows.div_ceil(8)];
    ours(&mut matches);
    race.check(theirs().iter().map(|it| it == Some(true)).eq(&BooleanBuffer::new(
        matches.clone().into(),
        0,
        shape.rows,
    )));
    race.run(shape.rows, theirs, || ours(&mut matches));
}

/// The peer's sum is the one that reports an overflow, since a sum that wraps around is not SQL's.
fn reduce(grid: &mut Grid, rng: &mut Rng, mut shape: Shape, interface: Interface) {
    use arrow_arith::aggregate;
    let name = ["Sum", "Sum", "Min", "Max"][rng.usize(..4)];
    if name == "Sum" {
        shape.digits[0] =
            shape.digits[0].min(shape.max_precision() - shape.rows.ilog10() / 2 - 2).max(2);
    }
    let Some(race) = grid.race(Family::Reductions, format!("{interface:?}: {name}, {shape}"))
    else {
        return;
    };
    let array = operand(&shape, rng, 0);
    let column = column_of(&array).with_kernel(interface.kernel());
    let ours = || match name {
        "Sum" => black_box(&column).sum(),
        "Min" => black_box(&column).min(),
        _ => black_box(&column).max(),
    };
    by_bits!(shape.bits, T, A => {
        let peer = || match (name, black_box(array.as_primitive::<A>())) {
            ("Sum", array) => aggregate::sum_checked(array).unwrap(),
            ("Min", array) => aggregate::min(array),
            (_, array) => aggregate::max(array),
        };
        race.check(ours() == peer().map(|value| format!("{value}e{}", -shape.scales[0]).parse::<Numeric>().unwrap()));
        race.run(shape.rows, peer, ours);
    });
}

fn select(grid: &mut Grid, rng: &mut Rng, shape: Shape) {
    let (takes, percent) = (rng.bool(), [2, 20, 50, 95][rng.usize(..4)]);
    let label =
        format!("Rust: {}, {percent}% of the rows, {shape}", if takes { "Take" } else { "Filter" });
    let Some(race) = grid.race(Family::Columns, label) else { return };
    let (array, keep) = (
        operand(&shape, rng, 0),
        BooleanArray::from(Vec::from_iter((0..shape.rows).map(|_| rng.u8(..100) < percent))),
    );
    let (column, indices) =
        (column_of(&array), UInt32Array::from_iter_values(keep.values().set_indices_u32()));
    let peer = || -> ArrayRef {
        if takes {
            arrow_select::take::take(&array, &indices, None)
        } else {
            arrow_select::filter::filter(&array, &keep)
        }
        .unwrap()
    };
    by_bits!(shape.bits, T, A => {
        let (mut values, mut validity) = (vec![T::default(); indices.len()], vec![0; indices.len().div_ceil(8)]);
        let mut ours = |see: &dyn Fn(Column<'_>)| match takes {
            true => see(black_box(&column).take(indices.values(), &mut values, &mut validity).unwrap()),
            false => see(black_box(&column).filter(Bitmap::new(keep.values().values(), 0), &mut values, &mut validity).unwrap()),
        };
        let expected = peer();
        let expected = column_of(&expected);
        ours(&|kept| race.check(kept.len() == expected.len() && (0..kept.len()).all(|row| kept.get(row) == expected.get(row))));
        race.run(shape.rows, peer, || ours(&|_| ()));
    });
}

/// rust_decimal cannot read a tuple's bytes, so there it reads the same values from the wire format.
fn beside_rust_decimal(grid: &mut Grid, rng: &mut Rng, mut shape: Shape, kind: usize) {
    let name = ["FromFloat", "FromFloatExact", "FromWire", "FromDisk", "ToWire"][kind];
    (shape.digits[0], shape.scales[0]) =
        (shape.digits[0].min(if kind < 2 { 15 } else { 27 }), shape.scales[0].max(0));
    (shape.rows, shape.null_tenths) = (shape.rows.min(100_000), 0);
    let Some(race) = grid.race(Family::Columns, format!("Rust: {name}, {shape}")) else { return };
    let (array, scale) = (operand(&shape, rng, 0), shape.scales[0] as u32);
    let (column, typmod) =
        (column_of(&array), Typmod::new(shape.max_precision() as i32, scale as i32).unwrap());
    let numerics: Vec<_> = (0..shape.rows).map(|row| column.get(row).unwrap()).collect();
    let decimals: Vec<Decimal> =
        numerics.iter().map(|it| it.to_string().parse().unwrap()).collect();
    let (mut offsets, mut bytes) = (vec![0_i32], Vec::new());
    if name == "ToWire" {
        let mut theirs = BytesMut::new();
        column.to_wire(&mut offsets, &mut bytes).unwrap();
        let read = |ends: &[i32]| {
            Decimal::from_sql(&Type::NUMERIC, &bytes[ends[0] as usize..ends[1] as usize]).unwrap()
        };
        race.check(offsets.windows(2).map(read).eq(decimals.iter().copied()));
        let peer = || {
            (
                theirs.clear(),
                decimals.iter().for_each(|it| drop(it.to_sql(&Type::NUMERIC, &mut theirs))),
            )
        };
        return race.run(shape.rows, peer, || {
            (offsets.clear(), bytes.clear(), column.to_wire(&mut offsets, &mut bytes))
        });
    }
    for value in &numerics {
        bytes.extend(if name == "FromDisk" { value.to_disk() } else { value.to_wire() });
        offsets.push(bytes.len() as i32);
    }
    let (wires, floats): (Vec<_>, Vec<_>) =
        numerics.iter().map(|it| (it.to_wire(), it.to_f64().unwrap())).unzip();
    let rounded = |value: Option<Decimal>| {
        value.unwrap().round_dp_with_strategy(scale, RoundingStrategy::MidpointAwayFromZero)
    };
    let peer = |out: &mut Vec<Decimal>| {
        out.clear();
        match kind {
            0 => out.extend(floats.iter().map(|&it| rounded(Decimal::from_f64(it)))),
            1 => out.extend(floats.iter().map(|&it| rounded(Decimal::from_f64_retain(it)))),
            _ => out.extend(wires.iter().map(|it| Decimal::from_sql(&Type::NUMERIC, it).unwrap())),
        }
    };
    let ours = |values: &mut [u8]| {
        let (output, fields) = (
            by_bits!(shape.bits, T, A => Output::from_bytes::<T>(values, typmod)).unwrap(),
            Fields::new(&offsets, &bytes),
        );
        match kind {
            0 => output.from_f64(&floats, None),
            1 => output.from_f64_exact(&floats, None),
            2 => output.from_wire(fields),
            _ => output.from_disk(fields),
        }
        .unwrap()
    };
    let (mut values, mut theirs) = (vec![0; shape.rows * shape.bits as usize / 8], Vec::new());
    ours(&mut values);
    peer(&mut theirs);
    race.check(has_rows_of(&values, &[], &array) && theirs == decimals);
    race.run(shape.rows, || peer(&mut theirs), || ours(&mut values));
}
