//! Filters and aggregates the rows of a heap table, some hundreds at a time.
//!
//! The C half pins pages and lists their visible tuples. [`deform`] copies the attributes that are
//! needed into columns, and [`vector`] evaluates expressions on them with the library's column
//! kernels. A row that the kernels cannot take is evaluated alone by [`scalar`]. [`groups`] finds
//! each row's group, and [`states`] holds the aggregates.
//!
//! Nothing here raises an error or has a side effect. An expression may therefore be evaluated for
//! rows that the server would skip. A failure counts only if the server would have reached it, and
//! the C half then has the server raise it.

mod calls;
mod deform;
mod expression;
mod groups;
mod mask;
mod results;
mod scalar;
mod states;
mod tuples;
mod vector;

use pagesum::numeric::Numeric;

use crate::boundary::Status;
use crate::{heap, host};
use deform::Deformer;
use expression::{Expression, Kind};
use groups::{Groups, Key};
use mask::{Mask, ROWS};
use scalar::Row;
use states::State;
use tuples::Tuples;
use vector::{Inputs, Vectors};

/// The least number of groups that may be created before their memory is measured again.
const GROUPS_PER_STEP: usize = 16;

/// What is evaluated for the rows of one table. The numbers are indexes of expressions.
#[derive(Default)]
struct Program {
    expressions: Vec<Expression>,
    filters: Vec<u16>,
    /// One for each state.
    arguments: Vec<u16>,
    /// The column of each key.
    keys: Vec<u16>,
}

/// The groups of one plan node, which may read several tables.
struct Batch {
    program: Program,
    deformer: Deformer,
    vectors: Vectors,
    groups: Groups,
    states: Vec<Box<dyn State>>,
    /// The group of each row that is being added.
    row_groups: Vec<u32>,
    memory_limit: usize,
    memory_used: usize,
    /// Whether a failure in a row that belongs to no group here must be reported too.
    checks_leftovers: bool,
}

/// `PagesumOutcome`: what became of the rows of the current batch.
#[repr(C)]
struct Outcome {
    /// The rows that the filters accept, or cannot decide, in ascending order.
    selection: [u16; ROWS],
    selected: usize,
    undecided: Mask,
    slow: Mask,
    /// The rows whose group found no room in the table.
    leftovers: Mask,
}

fn check_for_stop() -> Result<(), Status> {
    if heap::ran_short() || host::is_cancelled() { Err(Status::Declined) } else { Ok(()) }
}

/// Rust would abort if an allocation were too large for the reserve.
fn resize<T>(items: &mut Vec<T>, len: usize, item: impl FnMut() -> T) -> Result<(), Status> {
    items.try_reserve_exact(len.saturating_sub(items.len())).or(Err(Status::OutOfMemory))?;
    items.resize_with(len, item);
    if heap::ran_short() { Err(Status::OutOfMemory) } else { Ok(()) }
}

impl Batch {
    fn filter(&mut self, tuples: &mut Tuples<'_>, outcome: &mut Outcome) -> Result<(), Status> {
        let Outcome { selection, selected, undecided, slow, leftovers } = outcome;
        (*undecided, *slow, *leftovers) = Default::default();
        *selected = tuples.len();
        selection[..*selected].iter_mut().zip(0..).for_each(|(slot, row)| *slot = row);
        self.deformer.start();
        let expressions = &self.program.expressions[..];
        for &filter in &self.program.filters {
            let rows = &selection[..*selected];
            self.deformer.advance(tuples, rows, expressions[usize::from(filter)].attributes);
            self.vectors.select_other_rows();
            let vector = self.vectors.evaluate(expressions, tuples, rows, filter)?;
            let mut kept = vector.truth & !vector.unfit;
            for index in vector.unfit.iter() {
                let row = usize::from(rows[index]);
                slow.set(row);
                match (Row { expressions, tuples, row }).truth(filter) {
                    Ok(Some(true)) => kept.set(index),
                    Ok(_) => {}
                    Err(_) => undecided.set(row),
                }
            }
            // The server would reach a failure before it tested the later filters.
            if !undecided.is_empty() {
                kept |= Mask::from_fn(rows.len(), |index| undecided.get(rows[index].into()));
            }
            if kept.count() < *selected {
                *selected = 0;
                for index in kept.iter() {
                    selection[*selected] = selection[index];
                    *selected += 1;
                }
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        tuples: &Tuples<'_>,
        mut rows: &[u16],
        [slow, leftovers]: [&mut Mask; 2],
    ) -> Result<(), Status> {
        while !rows.is_empty() {
            let before = heap::bytes_outside_contexts();
            if self.memory_used > self.memory_limit {
                self.groups.close();
            }
            let keys = &self.program.keys;
            let (count, missing) = self.groups.assign(tuples, keys, rows, &mut self.row_groups)?;
            self.count_memory_since(before);
            let piece;
            (piece, rows) = rows.split_at(count);
            missing.iter().for_each(|index| leftovers.set(piece[index].into()));

            self.vectors.select_other_rows();
            for state in 0..self.states.len() {
                let unfit = self.add_to_state(state, tuples, piece, missing)?;
                unfit.iter().for_each(|index| slow.set(piece[index].into()));
            }
            if !rows.is_empty() {
                let before = heap::bytes_outside_contexts();
                self.grow()?;
                self.count_memory_since(before);
            }
        }
        *slow |= *leftovers;
        Ok(())
    }

    fn count_memory_since(&mut self, before: usize) {
        self.memory_used =
            (self.memory_used + heap::bytes_outside_contexts()).saturating_sub(before);
    }

    fn reserve(&mut self, groups: usize) -> Result<(), Status> {
        self.groups.reserve(groups)?;
        self.states.iter_mut().try_for_each(|state| state.reserve(groups))
    }

    /// Makes room for more groups if the memory allows it, and otherwise closes the table. The size
    /// of a group is known only once it has rows, so the table grows in steps.
    fn grow(&mut self) -> Result<(), Status> {
        let len = self.groups.len();
        let room =
            self.memory_limit.saturating_sub(self.memory_used) / (1 + self.memory_used / len);
        // Half of the room is kept for later steps, since the new groups may be larger.
        let more = len.max(GROUPS_PER_STEP).min(room / 2).min(u32::MAX as usize - len);
        if more <= len / 32 {
            self.groups.close();
            return Ok(());
        }
        self.reserve(len + more)
    }

    /// Returns the rows that the kernels could not take.
    fn add_to_state(
        &mut self,
        state: usize,
        tuples: &Tuples<'_>,
        rows: &[u16],
        missing: Mask,
    ) -> Result<Mask, Status> {
        let (expressions, argument) = (&self.program.expressions, self.program.arguments[state]);
        self.vectors.evaluate(expressions, tuples, rows, argument)?;

        let before = heap::bytes_outside_contexts();
        let mut unfit = self.add_branch(state, argument, Mask::first(rows.len()), missing)?;
        if !self.checks_leftovers {
            unfit &= !missing;
        }
        self.count_memory_since(before);
        if unfit.is_empty() {
            return Ok(unfit);
        }

        let inputs = Inputs { expressions: &self.program.expressions, tuples, rows };
        let nans = unfit & self.vectors.get(argument).nans;
        let uneven = self.vectors.evaluate_uneven(inputs, argument, unfit & !nans)?;
        let before = heap::bytes_outside_contexts();
        let values = &self.vectors.get(argument).uneven;
        self.states[state].add_values(&self.row_groups, values, uneven & !missing)?;
        for index in (unfit & !uneven).iter() {
            let number = || inputs.row(index).number(argument);
            if let Some(value) = if nans.get(index) { Some(Numeric::NAN) } else { number()? }
                && !missing.get(index)
            {
                self.states[state].add_value(self.row_groups[index] as usize, &value)?;
            }
            check_for_stop()?;
        }
        self.count_memory_since(before);
        Ok(unfit)
    }

    /// The branches of a `CASE` are added separately, because their scales often differ.
    fn add_branch(
        &mut self,
        state: usize,
        expression: u16,
        rows: Mask,
        missing: Mask,
    ) -> Result<Mask, Status> {
        if rows.is_empty() {
            return Ok(rows);
        }
        let choice = &self.program.expressions[usize::from(expression)];
        if matches!(choice.kind, Kind::Case | Kind::Coalesce) {
            let mut unfit = rows;
            for (branch, rows) in self.vectors.branches(choice, rows) {
                unfit &= !rows | self.add_branch(state, branch, rows, missing)?;
            }
            return Ok(unfit);
        }
        let vector = self.vectors.get(expression);
        let wanted = rows & !(vector.nulls | vector.unfit | missing);
        let is_added =
            wanted.is_empty() || self.states[state].add_vector(&self.row_groups, vector, wanted)?;
        Ok(rows & if is_added { vector.unfit } else { vector.unfit | wanted })
    }

    fn new(keys: &[Key], memory_limit: usize, checks_leftovers: bool) -> Self {
        Self {
            program: Program::default(),
            deformer: Deformer::new(),
            vectors: Vectors::default(),
            groups: Groups::new(keys),
            states: Vec::new(),
            row_groups: Vec::with_capacity(ROWS),
            memory_limit,
            memory_used: 0,
            checks_leftovers,
        }
    }
}
