//! How many rows of each scale, and of each special value, an accumulator holds.
//!
//! A sum has the largest scale of its rows, and one NaN makes it NaN. Either must be undone when
//! the last such row leaves a window, so rows are counted by kind. The scales index a table, which
//! costs a row no branch however the scales are mixed.

use crate::numeric::value::{Decoded, Special};

/// The table grows by this many scales, which is a cache line.
const STEP: i32 = 8;
/// Empty places at the table's ends are given back once there are more than this.
const MOST_IDLE: usize = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Counts {
    /// The finite rows of each scale from `first_scale` on.
    by_scale: Box<[u64]>,
    first_scale: i32,
    /// Indexed by [`Special`]. Boxed, since few groups have any and there may be millions.
    specials: Option<Box<[u64; 3]>>,
}

impl Counts {
    /// The count for a scale, if the table reaches it.
    #[inline(always)]
    pub fn existing(&mut self, scale: i32) -> Option<&mut u64> {
        self.by_scale.get_mut((scale - self.first_scale) as u32 as usize)
    }

    #[inline]
    pub fn add_finite(&mut self, scale: i32, rows: u64) {
        match self.existing(scale) {
            Some(count) => *count += rows,
            None => self.grow_and_add(scale, rows),
        }
    }

    pub fn add_special(&mut self, special: Special, rows: u64) {
        if rows > 0 {
            self.specials.get_or_insert_default()[special as usize] += rows;
        }
    }

    /// Returns false if there is no row of this kind.
    pub fn remove(&mut self, row: Decoded<'_>) -> bool {
        let count = match row {
            Ok(view) => self.existing(view.scale),
            Err(special) => self.specials.as_mut().map(|counts| &mut counts[special as usize]),
        };
        let Some(count @ 1..) = count else { return false };
        *count -= 1;
        if *count == 0 {
            self.shrink();
        }
        true
    }

    pub fn merge(&mut self, other: &Self) {
        self.add_ascending(other.scales());
        for special in [Special::NaN, Special::Infinity, Special::NegativeInfinity] {
            self.add_special(special, other.of_special(special));
        }
    }

    /// Adds rows by scale. The largest goes first, so that the table grows at most twice.
    pub fn add_ascending(&mut self, mut scales: impl DoubleEndedIterator<Item = (i32, u64)>) {
        let largest = scales.next_back();
        largest.into_iter().chain(scales).for_each(|(scale, rows)| self.add_finite(scale, rows));
    }

    /// The scales that have rows, in ascending order, and how many.
    pub fn scales(&self) -> impl DoubleEndedIterator<Item = (i32, u64)> {
        let places = self.by_scale.iter().enumerate().filter(|(_, rows)| **rows > 0);
        places.map(|(index, &rows)| (self.first_scale + index as i32, rows))
    }

    pub fn largest_scale(&self) -> Option<i32> {
        self.scales().next_back().map(|(scale, _)| scale)
    }

    pub fn of_special(&self, special: Special) -> u64 {
        self.specials.as_ref().map_or(0, |counts| counts[special as usize])
    }

    pub fn total(&self) -> u64 {
        let specials = self.specials.as_ref().map_or(0, |counts| counts.iter().sum());
        self.by_scale.iter().sum::<u64>() + specials
    }

    /// The sum of the rows that are not finite, if there are any.
    pub fn special_sum(&self) -> Option<Special> {
        let has = |special| self.of_special(special) > 0;
        match (has(Special::NaN), has(Special::Infinity), has(Special::NegativeInfinity)) {
            (false, false, false) => None,
            (false, true, false) => Some(Special::Infinity),
            (false, false, true) => Some(Special::NegativeInfinity),
            _ => Some(Special::NaN),
        }
    }

    #[cold]
    fn grow_and_add(&mut self, scale: i32, rows: u64) {
        let start = scale - scale % STEP;
        if self.by_scale.is_empty() {
            self.first_scale = start;
        }
        let end = (start + STEP).max(self.first_scale + self.by_scale.len() as i32);
        let start = start.min(self.first_scale);
        let mut table: Box<[u64]> = std::iter::repeat_n(0, (end - start) as usize).collect();
        table[(self.first_scale - start) as usize..][..self.by_scale.len()]
            .copy_from_slice(&self.by_scale);
        table[(scale - start) as usize] = rows;
        (self.by_scale, self.first_scale) = (table, start);
    }

    fn shrink(&mut self) {
        let is_idle = |rows: &&u64| **rows == 0;
        let below = self.by_scale.iter().take_while(is_idle).count();
        let above = self.by_scale[below..].iter().rev().take_while(is_idle).count();
        if below + above > MOST_IDLE {
            self.by_scale = self.by_scale[below..self.by_scale.len() - above].into();
            self.first_scale += below as i32;
        }
    }
}
