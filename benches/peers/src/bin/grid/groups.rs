//! Aggregates by group, beside the plain checked loop that an engine would write.
//!
//! That loop keeps a count and an `i128` for each group, or an `i256` where the values need one.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowNativeTypeOp};
use arrow_buffer::i256;
use fastrand::Rng;
use pagesum::column::{GroupExtremes, GroupSums, GroupVariances};
use pagesum::numeric::{Accumulator, Numeric, VarianceAccumulator};
use pagesum_testkit::grid::{Operands, Shape};

use crate::arrays::{column_of, layout, operand};
use crate::by_bits;
use crate::cell::{Family, Grid};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregate {
    Sum,
    Variance,
    Min,
    Max,
}

pub fn draw(grid: &mut Grid, rng: &mut Rng, shape: Shape) {
    use Aggregate::*;
    let (aggregate, is_compact) = ([Sum, Sum, Variance, Min, Max][rng.usize(..5)], rng.bool());
    measure(grid, rng, shape, aggregate, is_compact);
}

/// The state of the plain loop: the sums or extremes with their counts, and the sums of squares.
struct Plain<W>(Vec<(W, u64)>, Vec<W>);

impl<W: ArrowNativeTypeOp> Plain<W> {
    fn new(groups: usize, aggregate: Aggregate) -> Self {
        Self(
            vec![(W::ZERO, 0); groups],
            vec![W::ZERO; if aggregate == Aggregate::Variance { groups } else { 0 }],
        )
    }

    fn add<T: Copy>(
        &mut self,
        aggregate: Aggregate,
        (values, array): (&[T], &dyn Array),
        indices: &[u32],
        widen: impl Fn(T) -> W,
    ) {
        fn each<T: Copy>(
            values: &[T],
            array: &dyn Array,
            indices: &[u32],
            mut visit: impl FnMut(usize, T),
        ) {
            match array.nulls() {
                None => indices
                    .iter()
                    .zip(values)
                    .for_each(|(&group, &value)| visit(group as usize, value)),
                Some(nulls) => {
                    nulls.valid_indices().for_each(|row| visit(indices[row] as usize, values[row]))
                }
            }
        }
        let Self(states, squares) = self;
        let add = |state: &mut (W, u64), value: W| {
            *state = (state.0.add_checked(value).unwrap(), state.1 + 1)
        };
        match aggregate {
            Aggregate::Sum => {
                each(values, array, indices, |group, value| add(&mut states[group], widen(value)))
            }
            Aggregate::Variance => each(values, array, indices, |group, value| {
                add(&mut states[group], widen(value));
                squares[group] = squares[group]
                    .add_checked(widen(value).mul_checked(widen(value)).unwrap())
                    .unwrap();
            }),
            Aggregate::Min => each(values, array, indices, |group, value| {
                if states[group].1 == 0 || widen(value).is_lt(states[group].0) {
                    states[group] = (widen(value), 1);
                }
            }),
            Aggregate::Max => each(values, array, indices, |group, value| {
                if states[group].1 == 0 || widen(value).is_gt(states[group].0) {
                    states[group] = (widen(value), 1);
                }
            }),
        }
    }
}

pub fn measure(
    grid: &mut Grid,
    rng: &mut Rng,
    mut shape: Shape,
    aggregate: Aggregate,
    is_compact: bool,
) {
    // The plain loop's sums must hold the rows of every pass.
    let room = if shape.bits == 256 { 66 } else { 28 };
    shape.digits[0] = shape.digits[0].min(match aggregate {
        Aggregate::Sum => room,
        Aggregate::Variance => room / 2,
        _ => 76,
    });
    shape.operands =
        if shape.operands == Operands::Sliced { shape.operands } else { Operands::Columns };
    // With fewer rows than groups, the same few groups would stay in the cache.
    shape.rows = shape.rows.max(shape.groups / 4);
    let (family, state) = if is_compact {
        (Family::GroupStates, "compact")
    } else {
        (Family::GroupAccumulators, "accumulators")
    };
    let Some(race) = grid
        .race(family, format!("Groups: {aggregate:?}, {state}, {} groups, {shape}", shape.groups))
    else {
        return;
    };
    let (array, indices, groups) =
        (operand(&shape, rng, 0), shape.group_indices(rng), shape.groups);
    let (column, typmod) = (column_of(&array), layout(array.data_type()).1);

    // Each contender adds the column, and then gives the result of a group if it is asked for one.
    type Contender<'a> = Box<dyn FnMut(Option<usize>) -> Option<Numeric> + 'a>;
    let (indices, array) = (&indices[..], &*array);
    macro_rules! contender {
        ($state:ident = $new:expr, $add:expr, |$group:ident| $result:expr) => {{
            let mut $state = $new;
            Box::new(move |asked: Option<usize>| match asked {
                None => ($add, None).1,
                Some($group) => $result,
            }) as Contender<'_>
        }};
    }
    macro_rules! compact {
        ($make:ident :: $new:ident, |$state:ident, $group:ident| $result:expr) => {{
            let mut empty = by_bits!(shape.bits, T, A => $make::$new::<T>(typmod)).unwrap();
            empty.resize(groups);
            contender!($state = empty, $state.add(indices, column).unwrap(), |$group| $result)
        }};
    }
    let mut ours = match (aggregate, is_compact) {
        (Aggregate::Sum, true) => compact!(GroupSums::new, |state, group| state.sum(group)),
        (Aggregate::Variance, true) => {
            compact!(GroupVariances::new, |state, group| state.accumulator(group).sum().unwrap())
        }
        (Aggregate::Min, true) => compact!(GroupExtremes::least, |state, group| state.get(group)),
        (Aggregate::Max, true) => {
            compact!(GroupExtremes::greatest, |state, group| state.get(group))
        }
        (Aggregate::Sum, false) => contender!(
            all = vec![Accumulator::new(); groups],
            Accumulator::add_by_group(&mut all, indices, column).unwrap(),
            |group| all[group].sum().unwrap()
        ),
        (Aggregate::Variance, false) => contender!(
            all = vec![VarianceAccumulator::new(); groups],
            VarianceAccumulator::add_by_group(&mut all, indices, column).unwrap(),
            |group| all[group].sum().unwrap()
        ),
        (Aggregate::Min, false) => contender!(
            all = vec![None::<Numeric>; groups],
            column.min_by_group(&mut all, indices).unwrap(),
            |group| all[group].clone()
        ),
        (Aggregate::Max, false) => contender!(
            all = vec![None::<Numeric>; groups],
            column.max_by_group(&mut all, indices).unwrap(),
            |group| all[group].clone()
        ),
    };
    macro_rules! plain {
        ($Arrow:ident, $W:ty) => {{
            let values = &array.as_primitive::<arrow_array::types::$Arrow>().values()[..];
            contender!(
                plain = Plain::<$W>::new(groups, aggregate),
                plain.add(aggregate, (values, array), indices, <$W>::from),
                |group| {
                    let (value, count) = plain.0[group];
                    (count > 0).then(|| format!("{value}e{}", -shape.scales[0]).parse().unwrap())
                }
            )
        }};
    }
    let mut peer = match shape.bits {
        32 => plain!(Decimal32Type, i128),
        64 => plain!(Decimal64Type, i128),
        128 => plain!(Decimal128Type, i128),
        _ => plain!(Decimal256Type, i256),
    };
    ours(None);
    peer(None);
    race.check((0..groups.min(2000)).all(|group| ours(Some(group)) == peer(Some(group))));
    race.run(shape.rows, || peer(None), || ours(None));
}
