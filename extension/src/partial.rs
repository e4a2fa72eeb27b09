//! Converts a partial aggregate's state between the library's format and the server's.
//!
//! Each process of a parallel query decides by itself whether to use the extension, which may be
//! created or dropped at any moment. So a state always travels in the server's format, and either
//! end may be the built-in aggregate. In PostgreSQL 15 to 18 that format is, in big-endian order:
//!
//! | Field | Type |
//! |---|---|
//! | The count of finite rows | `i64` |
//! | Their sum and, for a variance, the sum of their squares | Four `i32` (the count of digits, the weight, the sign and the scale), then the digits in base 10,000 as `i16` |
//! | The largest scale, and the count of rows that have it | `i32`, `i64` |
//! | The counts of NaN, Infinity and -Infinity | Three `i64` |
//!
//! The library's side is version 1 of `Accumulator::to_bytes`, whose limbs are in base 10^8.

use pagesum::numeric::Accumulator;

const VERSION: u8 = 1;
const _: () = assert!(Accumulator::STATE_VERSION == VERSION);
const NEGATIVE: i32 = 0x4000;
const DIGIT_BASE: u32 = 10_000;

/// The kind of a state. The value is the first byte of the library's format.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Kind {
    Sums = b'S',
    Squares = b'V',
}

impl Kind {
    /// The powers of the rows that are summed.
    fn powers(self) -> std::ops::RangeInclusive<i32> {
        1..=if matches!(self, Self::Sums) { 1 } else { 2 }
    }
}

/// The bytes that are still to be read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        Some(self.take_many(1)?[0])
    }

    fn take_many<const LEN: usize>(&mut self, count: usize) -> Option<&'a [[u8; LEN]]> {
        Some(self.0.split_off(..count.checked_mul(LEN)?)?.as_chunks().0)
    }

    fn integer(&mut self) -> Option<i32> {
        self.take().map(i32::from_be_bytes)
    }
}

/// Converts the result of `to_bytes`.
pub fn to_server(kind: Kind, state: &[u8]) -> Option<Vec<u8>> {
    let mut reader = Reader(state.strip_prefix(&[kind as u8, VERSION])?);
    let specials: [u8; 24] = reader.take()?;
    let (mut rows, mut scale, mut rows_at_scale) = (0, 0, 0);
    // The scales ascend, so the last one is the largest.
    for _ in 0..u16::from_be_bytes(reader.take()?) {
        scale = u16::from_be_bytes(reader.take()?).into();
        rows_at_scale = u64::from_be_bytes(reader.take()?);
        rows += rows_at_scale;
    }
    let mut bytes = Vec::with_capacity(state.len() + 32);
    bytes.extend(rows.to_be_bytes());
    for power in kind.powers() {
        let ([is_negative], exponent, len) = (reader.take()?, reader.integer()?, reader.integer()?);
        let sign = i32::from(is_negative) * NEGATIVE;
        let weight = if len == 0 { 0 } else { 2 * (exponent + len) - 1 };
        bytes.extend([2 * len, weight, sign, power * scale].map(i32::to_be_bytes).as_flattened());
        for limb in reader.take_many(len as usize)?.iter().copied().map(u32::from_be_bytes) {
            bytes.extend((((limb / DIGIT_BASE) << 16) | (limb % DIGIT_BASE)).to_be_bytes());
        }
    }
    bytes.extend(scale.to_be_bytes());
    bytes.extend(rows_at_scale.to_be_bytes());
    bytes.extend(specials);
    Some(bytes)
}

/// The state of an aggregate of integers is the same without the scale and the special values.
#[cfg(not(test))]
pub fn of_integers(state: &[u8]) -> &[u8] {
    &state[..state.len() - 12 - 24]
}

/// Makes the input of `from_bytes`, which checks the values. All rows are counted at the largest
/// scale. That would matter only if rows were removed, and a combined state never loses any.
pub fn from_server(kind: Kind, state: &[u8]) -> Option<Vec<u8>> {
    let (front, specials) = state.split_last_chunk::<24>()?;
    let (front, largest_scale) = front.split_last_chunk::<12>()?;
    let scale = u16::try_from(Reader(largest_scale).integer()?).ok()?;
    let mut reader = Reader(front);
    let rows = u64::from_be_bytes(reader.take()?);

    let mut bytes = Vec::with_capacity(state.len() + 8);
    bytes.extend([kind as u8, VERSION]);
    bytes.extend(specials);
    bytes.extend(u16::from(rows > 0).to_be_bytes());
    if rows > 0 {
        bytes.extend(scale.to_be_bytes());
        bytes.extend(rows.to_be_bytes());
    }
    for _ in kind.powers() {
        total_from_server(&mut reader, &mut bytes)?;
    }
    reader.0.is_empty().then_some(bytes)
}

fn total_from_server(reader: &mut Reader<'_>, bytes: &mut Vec<u8>) -> Option<()> {
    let [len, weight, sign, _scale] = [(); 4].map(|()| reader.integer());
    let (digits, weight) = (reader.take_many(len?.try_into().ok()?)?, i64::from(weight?));
    let is_significant = |digit: &[u8; 2]| *digit != [0; 2];
    let (Some(first), Some(last)) =
        (digits.iter().position(is_significant), digits.iter().rposition(is_significant))
    else {
        bytes.extend([0; 9]);
        return Some(());
    };
    let digit_at = |place: i64| {
        let digit = usize::try_from(weight - place).ok().and_then(|index| digits.get(index));
        digit.map_or(0, |&digit| u32::from(u16::from_be_bytes(digit)))
    };
    let [highest, lowest] = [first, last].map(|index| (weight - index as i64) >> 1);
    bytes.push((sign? == NEGATIVE).into());
    bytes.extend(i32::try_from(lowest).ok()?.to_be_bytes());
    bytes.extend(((highest - lowest + 1) as u32).to_be_bytes());
    for limb in (lowest..=highest).rev() {
        bytes.extend((digit_at(2 * limb + 1) * DIGIT_BASE + digit_at(2 * limb)).to_be_bytes());
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use pagesum::numeric::{Numeric, VarianceAccumulator};

    use super::*;

    /// `tests/server/parallel.rs` checks the format itself, against the server's aggregates.
    #[test]
    fn a_state_survives_the_round_trip_and_a_cut_one_is_refused() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let rows = (0..rng.u8(..5)).map(|_| match rng.u8(..20) {
                0 => ["NaN", "inf", "-inf", "0.000"][rng.usize(..4)].to_owned(),
                _ => format!("{}e{}", rng.i64(..) >> rng.u32(..64), rng.i32(-30..30)),
            });
            let rows: Vec<Numeric> = rows.map(|it| it.parse().unwrap()).collect();
            let sums = Accumulator::from_iter(rows.clone());
            let sent = to_server(Kind::Sums, &sums.to_bytes()).unwrap();
            let received = Accumulator::from_bytes(&from_server(Kind::Sums, &sent).unwrap());
            assert_eq!(received.unwrap().avg(), sums.avg());

            let state = VarianceAccumulator::from_iter(rows);
            let sent = to_server(Kind::Squares, &state.to_bytes()).unwrap();
            let received = from_server(Kind::Squares, &sent).unwrap();
            let received = VarianceAccumulator::from_bytes(&received).unwrap();
            let results = |it: &VarianceAccumulator| {
                [it.sum(), it.avg(), it.var_pop()].map(|it| it.unwrap().map(|it| it.to_string()))
            };
            assert_eq!(results(&received), results(&state));
            assert!(from_server(Kind::Squares, &sent[..rng.usize(..52)]).is_none());
        }
    }
}
