//! Accumulators as bytes, to cross processes or to be stored.
//!
//! A state holds the counts of rows and the carried sums, and nothing of how the lanes happen to
//! lie: the same rows give the same bytes on every machine. Reading takes only what writing could
//! give, and checks each length before it allocates. Users store these bytes, so every later
//! release must read them. docs/numeric-engines.md has the format.

use super::lanes::{Lanes, ends_within};
use super::sum::{Accumulator, MAX_ROWS};
use super::variance::VarianceAccumulator;
use crate::numeric::limbs::{self, BASE};
use crate::numeric::value::Special;
use crate::numeric::view::View;
use crate::numeric::{Error, Numeric};

const SUMS: u8 = b'S';
const VARIANCES: u8 = b'V';
const SPECIALS: [Special; 3] = [Special::NaN, Special::Infinity, Special::NegativeInfinity];
/// Every row is below `BASE` to this power.
const ROW_LIMBS: i32 = Numeric::MAX_INTEGER_DIGITS as i32 / 8;
/// The limbs of the largest count of rows.
const COUNT_LIMBS: i32 = 3;

impl Accumulator {
    /// The version of the format that [`to_bytes`](Self::to_bytes) writes, here and in
    /// [`VarianceAccumulator`]. It is a state's second byte.
    pub const STATE_VERSION: u8 = 1;

    /// The state, for [`from_bytes`](Self::from_bytes) on any machine and in any later release. The
    /// same rows give the same bytes, in whatever order and by whatever way they came.
    ///
    /// ```
    /// # use pagesum::numeric::{Accumulator, Numeric};
    /// let sent = Accumulator::from_iter([1, 2].map(Numeric::from)).to_bytes();
    /// let mut all = Accumulator::from_iter([Numeric::from(3)]);
    /// all.try_merge(&Accumulator::from_bytes(&sent)?)?;
    /// assert_eq!((all.count(), all.sum()?), (3, Some(6.into())));
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        write(SUMS, self)
    }

    /// Restores a state. Rows can then be added and removed as before.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidState`] and [`Error::UnknownVersion`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let mut reader = Reader::after_header(SUMS, bytes)?;
        reader.values().filter(|_| reader.0.is_empty()).ok_or(Error::InvalidState)
    }
}

impl VarianceAccumulator {
    /// As [`Accumulator::to_bytes`]. Neither kind of accumulator reads the other's state.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = write(VARIANCES, &self.values);
        write_total(&self.squares, &mut bytes);
        bytes
    }

    /// As [`Accumulator::from_bytes`].
    ///
    /// # Errors
    ///
    /// [`Error::InvalidState`] and [`Error::UnknownVersion`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let mut reader = Reader::after_header(VARIANCES, bytes)?;
        reader.variances().filter(|_| reader.0.is_empty()).ok_or(Error::InvalidState)
    }
}

fn write(kind: u8, values: &Accumulator) -> Vec<u8> {
    let counts = values.all_counts();
    let mut bytes = Vec::with_capacity(128);
    bytes.extend([kind, Accumulator::STATE_VERSION]);
    for special in SPECIALS {
        bytes.extend(counts.of_special(special).to_be_bytes());
    }
    bytes.extend((counts.scales().count() as u16).to_be_bytes());
    for (scale, rows) in counts.scales() {
        bytes.extend((scale as u16).to_be_bytes());
        bytes.extend(rows.to_be_bytes());
    }
    write_total(&values.lanes, &mut bytes);
    bytes
}

fn write_total(lanes: &Lanes, bytes: &mut Vec<u8>) {
    lanes.with_total(|total| {
        bytes.push(total.negative.into());
        bytes.extend(total.exponent.to_be_bytes());
        bytes.extend((total.limbs.len() as u32).to_be_bytes());
        bytes.extend(total.limbs.iter().rev().flat_map(|limb| limb.to_be_bytes()));
    });
}

fn finite_rows(values: &Accumulator) -> u64 {
    values.counts.scales().map(|(_, rows)| rows).sum()
}

/// The bytes that are still to be read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn after_header(kind: u8, bytes: &'a [u8]) -> Result<Self, Error> {
        match bytes.strip_prefix(&[kind]) {
            Some([Accumulator::STATE_VERSION, rest @ ..]) => Ok(Self(rest)),
            None | Some([] | [0, ..]) => Err(Error::InvalidState),
            Some(_) => Err(Error::UnknownVersion),
        }
    }

    fn field<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        self.fields(1).map(|fields| fields[0])
    }

    fn fields<const LEN: usize>(&mut self, count: usize) -> Option<&'a [[u8; LEN]]> {
        let (fields, rest) = self.0.split_at_checked(count.checked_mul(LEN)?)?;
        self.0 = rest;
        Some(fields.as_chunks().0)
    }

    fn values(&mut self) -> Option<Accumulator> {
        let specials = self.fields(SPECIALS.len())?.iter().copied().map(u64::from_be_bytes);
        let count = u16::from_be_bytes(self.field()?);
        let scales = self.fields::<10>(count.into())?.iter().map(|&[high, low, rows @ ..]| {
            (i32::from(u16::from_be_bytes([high, low])), u64::from_be_bytes(rows))
        });
        let all_rows = specials.clone().chain(scales.clone().map(|(_, rows)| rows));
        let valid = all_rows.fold(0, u64::saturating_add) <= MAX_ROWS
            && scales.clone().is_sorted_by(|(a, _), (b, _)| a < b)
            && scales.clone().all(|(scale, rows)| scale <= Numeric::MAX_SCALE as i32 && rows > 0);
        if !valid {
            return None;
        }
        let mut values = Accumulator::new();
        values.counts.add_ascending(scales);
        for (special, rows) in SPECIALS.into_iter().zip(specials) {
            values.counts.add_special(special, rows);
        }
        values.lanes = self.total(&values, 1)?;
        Some(values)
    }

    fn variances(&mut self) -> Option<VarianceAccumulator> {
        let values = self.values()?;
        let rows = finite_rows(&values);
        let all = VarianceAccumulator { squares: self.total(&values, 2)?, values };
        all.spread(rows).is_none_or(|spread| !spread.is_negative()).then_some(all)
    }

    /// Reads the sum of the rows' first or second powers, if the counted rows could have it.
    fn total(&mut self, values: &Accumulator, power: i32) -> Option<Lanes> {
        let [sign @ 0..=1] = self.field()? else { return None };
        let exponent = i32::from_be_bytes(self.field()?);
        let len = u32::from_be_bytes(self.field()?);
        if len == 0 {
            return (sign == 0 && exponent == 0).then(Lanes::default);
        }
        let (scale, row_limbs) = (power * values.largest_scale()?, power * ROW_LIMBS);
        let end = i64::from(exponent) + i64::from(len);
        if exponent < (-scale).div_euclid(8) || end > i64::from(row_limbs + COUNT_LIMBS) {
            return None;
        }
        let limbs = self.fields(len as usize)?.iter().rev().copied().map(u32::from_be_bytes);
        let limbs: Vec<_> = limbs.collect();
        let total = View::new(&limbs, exponent, scale, sign == 1);
        let beyond_a_row = [0, 1, 2].map(|place| total.limb_at(row_limbs + place));
        let valid = total.limbs.len() == limbs.len()
            && limbs.iter().all(|&limb| limb < BASE)
            && ends_within(total, scale)
            && limbs::to_u128(&beyond_a_row) < finite_rows(values).into();
        valid.then(|| {
            let mut lanes = Lanes::default();
            lanes.add(total);
            lanes
        })
    }
}
