//! Finds the group of each row.
//!
//! Each key is reduced to a *code* of one word, which is the same for equal values. Integers, short
//! texts and short numbers fit in it. For longer values the code is a hash, and a row that matches
//! a group's codes is also compared with the values that the group has stored.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use pagesum::numeric::{Numeric, SmallNumeric};

use super::mask::{Mask, ROWS};
use super::resize;
use super::scalar::read_numeric;
use super::tuples::{Column, Tuples, Type};
use crate::boundary::Status;

/// `PagesumKey`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Key {
    pub value_type: Type,
    /// False for a column that the query only shows, because the other keys determine it.
    is_compared: bool,
}

/// A key's value in a group.
pub enum Value<'a> {
    Null,
    Word(i64),
    Bytes(&'a [u8]),
}

/// The first word of a row's codes has a bit for each key that is null, and above those a bit for
/// each key whose code is a hash. `PAGESUM_MAX_KEYS` is the number of each.
const FIRST_HASHED_BIT: usize = 32;
const NULL: usize = usize::MAX;

pub struct Groups {
    keys: Vec<Key>,
    /// The number of codes for each row or group.
    stride: usize,
    table: HashTable<u32>,
    codes: Vec<u64>,
    /// For each group, and each key that its code does not give back, where it starts in `stored`.
    places: Vec<usize>,
    places_per_group: usize,
    /// The values of those keys, each after its length.
    stored: Vec<u8>,
    row_codes: Vec<u64>,
    hasher: DefaultHashBuilder,
    len: usize,
    capacity: usize,
    is_open: bool,
}

impl Key {
    fn is_stored(self) -> bool {
        self.value_type.is_varlena() || !self.is_compared
    }
}

#[inline(always)]
fn hash_of(hasher: &DefaultHashBuilder, codes: &[u64]) -> u64 {
    use std::hash::Hasher;
    let mut state = hasher.build_hasher();
    codes.iter().for_each(|&code| state.write_u64(code));
    state.finish()
}

#[inline(always)]
fn short_text_code(text: &[u8]) -> Option<u64> {
    let len = text.len();
    // The loads overlap, so that no loop depends on the length.
    let four =
        |at: usize| text[at..].first_chunk().map_or(0, |it| u64::from(u32::from_le_bytes(*it)));
    let bytes = match len {
        0 => 0,
        1..4 => u64::from(text[0]) | u64::from(text[len / 2]) << 8 | u64::from(text[len - 1]) << 16,
        4..8 => four(0) | four(len - 4) << (8 * (len - 4)),
        _ => return None,
    };
    Some(bytes | (len as u64) << 56)
}

/// The coefficient and the scale of the shortest form of the number.
#[inline(always)]
fn short_number_code(number: SmallNumeric) -> Option<u64> {
    let (mut coefficient, mut scale) = (i64::try_from(number.coefficient()?).ok()?, number.scale());
    while scale > 0 && coefficient % 10 == 0 {
        (coefficient, scale) = (coefficient / 10, scale - 1);
    }
    Some(coefficient.checked_mul(256)? as u64 | u64::from(u8::try_from(scale).ok()?))
}

/// `Err` has a hash.
#[inline(never)]
fn long_number_code(number: &Numeric, hasher: &DefaultHashBuilder) -> Result<u64, u64> {
    let short = SmallNumeric::from_numeric(&number.trim_scale()).and_then(short_number_code);
    short.ok_or_else(|| hasher.hash_one(number))
}

/// `code_of` gives a code or, as its inner error, a hash.
#[inline(never)]
fn encode_each<'a>(
    rows: impl Iterator<Item = (&'a mut [u64], &'a u16)>,
    key: usize,
    column: &Column,
    code_of: impl Fn(u16) -> Result<Result<u64, u64>, Status>,
) -> Result<(), Status> {
    for (codes, &row) in rows {
        if column.is_null(row) {
            codes[0] |= 1 << key;
            continue;
        }
        codes[1 + key] = code_of(row)?.unwrap_or_else(|hash| {
            codes[0] |= 1 << (FIRST_HASHED_BIT + key);
            hash
        });
    }
    Ok(())
}

impl Groups {
    pub fn new(keys: &[Key]) -> Self {
        Self {
            keys: keys.to_vec(),
            stride: 1 + keys.iter().filter(|key| key.is_compared).count(),
            table: HashTable::new(),
            codes: Vec::new(),
            places: Vec::new(),
            places_per_group: keys.iter().filter(|key| key.is_stored()).count(),
            stored: Vec::new(),
            row_codes: Vec::new(),
            hasher: DefaultHashBuilder::default(),
            len: 0,
            capacity: 0,
            is_open: true,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// No group is created after this, so the server gets either all rows of a group or none.
    pub fn close(&mut self) {
        self.is_open = false;
    }

    pub fn reserve(&mut self, capacity: usize) -> Result<(), Status> {
        resize(&mut self.row_codes, ROWS * self.stride, || 0)?;
        resize(&mut self.codes, capacity * self.stride, || 0)?;
        resize(&mut self.places, capacity * self.places_per_group, || NULL)?;
        let hash = |&group: &u32| {
            hash_of(&self.hasher, &self.codes[group as usize * self.stride..][..self.stride])
        };
        self.table.try_reserve(capacity - self.len, hash).or(Err(Status::OutOfMemory))?;
        self.capacity = capacity;
        Ok(())
    }

    /// Gives the first rows their groups, and stops at one that would exceed the capacity. Returns
    /// their number, and those among them that have no group because the table is closed.
    pub fn assign(
        &mut self,
        tuples: &Tuples<'_>,
        columns: &[u16],
        rows: &[u16],
        groups: &mut Vec<u32>,
    ) -> Result<(usize, Mask), Status> {
        let mut missing = Mask::default();
        groups.clear();
        if self.keys.is_empty() {
            self.len = 1;
            groups.resize(rows.len(), 0);
            return Ok((rows.len(), missing));
        }
        let column_of = |key: usize| &tuples.columns[usize::from(columns[key])];
        self.row_codes[..rows.len() * self.stride].fill(0);
        for key in 0..self.stride - 1 {
            self.encode(key, column_of(key), rows)?;
        }
        groups.resize(rows.len(), 0);
        let count = match self.stride {
            2 => self.find(2, column_of, rows, groups, &mut missing),
            3 => self.find(3, column_of, rows, groups, &mut missing),
            stride => self.find(stride, column_of, rows, groups, &mut missing),
        }?;
        groups.truncate(count);
        Ok((count, missing))
    }

    /// The stride is passed so that the loops over the codes can be unrolled.
    #[inline(always)]
    fn find<'a>(
        &mut self,
        stride: usize,
        column_of: impl Fn(usize) -> &'a Column + Copy,
        rows: &[u16],
        groups: &mut [u32],
        missing: &mut Mask,
    ) -> Result<usize, Status> {
        for (index, (&row, group)) in rows.iter().zip(groups).enumerate() {
            let codes = &self.row_codes[index * stride..][..stride];
            let hash = hash_of(&self.hasher, codes);
            let is_its_group = |&group: &u32| {
                let own = &self.codes[group as usize * stride..][..stride];
                own.iter().zip(codes).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
                    && (codes[0] >> FIRST_HASHED_BIT == 0
                        || self.has_values_of(group as usize, column_of, row))
            };
            match self.table.find(hash, is_its_group) {
                Some(&found) => *group = found,
                None if !self.is_open => missing.set(index),
                None if self.len == self.capacity => return Ok(index),
                None => *group = self.create(hash, index, column_of, row)?,
            }
        }
        Ok(rows.len())
    }

    /// The keys that are compared come first.
    fn encode(&mut self, key: usize, column: &Column, rows: &[u16]) -> Result<(), Status> {
        let (value_type, hasher) = (self.keys[key].value_type, &self.hasher);
        let codes = self.row_codes.chunks_exact_mut(self.stride).zip(rows);
        let bytes = |row| column.bytes(row).ok_or(Status::Declined);
        match value_type {
            Type::Text | Type::PaddedText => encode_each(codes, key, column, |row| {
                let text = value_type.significant(bytes(row)?);
                Ok(short_text_code(text).ok_or_else(|| hasher.hash_one(text)))
            }),
            Type::Numeric => encode_each(codes, key, column, |row| {
                Ok(match SmallNumeric::from_disk(bytes(row)?).and_then(short_number_code) {
                    Some(code) => Ok(code),
                    None => long_number_code(&read_numeric(bytes(row)?)?, hasher),
                })
            }),
            _ => encode_each(codes, key, column, |row| Ok(Ok(column.word(row) as u64))),
        }
    }

    #[inline(never)]
    fn has_values_of<'a>(
        &self,
        group: usize,
        column_of: impl Fn(usize) -> &'a Column,
        row: u16,
    ) -> bool {
        let hashed = self.codes[group * self.stride] >> FIRST_HASHED_BIT;
        (0..self.stride - 1).filter(|key| hashed >> key & 1 == 1).all(|key| {
            let (Value::Bytes(own), Some(other)) =
                (self.value(group, key), column_of(key).bytes(row))
            else {
                unreachable!("both have been hashed")
            };
            match self.keys[key].value_type {
                Type::Numeric => own == other || read_numeric(own) == read_numeric(other),
                text => text.significant(own) == text.significant(other),
            }
        })
    }

    #[inline(never)]
    fn create<'a>(
        &mut self,
        hash: u64,
        index: usize,
        column_of: impl Fn(usize) -> &'a Column,
        row: u16,
    ) -> Result<u32, Status> {
        let (group, stride) = (self.len, self.stride);
        self.codes[group * stride..][..stride]
            .copy_from_slice(&self.row_codes[index * stride..][..stride]);
        let stored_keys = (0..self.keys.len()).filter(|&key| self.keys[key].is_stored());
        for (place, key) in self.places[group * self.places_per_group..].iter_mut().zip(stored_keys)
        {
            let column = column_of(key);
            let word = column.word(row).to_ne_bytes();
            let bytes = match column.value_type.is_varlena() {
                _ if column.is_null(row) => continue,
                true => column.bytes(row).ok_or(Status::Declined)?,
                false => &word,
            };
            let size = size_of::<u32>() + bytes.len();
            if self.stored.capacity() - self.stored.len() < size {
                // Doubling would leave too much of the memory limit unused.
                let more = size.max(256 + self.stored.len() / 4);
                self.stored.try_reserve_exact(more).or(Err(Status::OutOfMemory))?;
            }
            *place = self.stored.len();
            self.stored.extend((bytes.len() as u32).to_ne_bytes());
            self.stored.extend(bytes);
        }
        self.table.insert_unique(hash, group as u32, |_| unreachable!("room has been reserved"));
        self.len += 1;
        Ok(group as u32)
    }

    pub fn value(&self, group: usize, key: usize) -> Value<'_> {
        if !self.keys[key].is_stored() {
            let codes = &self.codes[group * self.stride..];
            return if codes[0] >> key & 1 == 1 {
                Value::Null
            } else {
                Value::Word(codes[1 + key] as i64)
            };
        }
        let earlier = self.keys[..key].iter().filter(|key| key.is_stored()).count();
        let place = self.places[group * self.places_per_group + earlier];
        let Some((len, rest)) = self.stored.get(place..).and_then(<[u8]>::split_first_chunk) else {
            return Value::Null;
        };
        match (self.keys[key].value_type.is_varlena(), rest.first_chunk()) {
            (false, Some(word)) => Value::Word(i64::from_ne_bytes(*word)),
            _ => Value::Bytes(&rest[..u32::from_ne_bytes(*len) as usize]),
        }
    }
}
