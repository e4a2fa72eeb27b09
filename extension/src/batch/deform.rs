//! Reads heap tuples, one attribute at a time for all rows of a batch.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use super::mask::ROWS;
use super::tuples::{EXTERNAL, Tuples, varlena_size};

/// Offsets and flags in `HeapTupleHeaderData`.
const ATTRIBUTE_COUNT_AT: usize = 18;
const ATTRIBUTE_COUNT_MASK: u16 = 0x07FF;
const FLAGS_AT: usize = 20;
const HAS_NULLS: u8 = 1;
const HEADER_LENGTH_AT: usize = 22;
const NULL_BITMAP_AT: usize = 23;

/// How far the selected tuples have been read.
#[derive(Clone, Copy)]
struct Progress {
    attributes: usize,
    /// While every tuple has the same layout, the cursors stay at the start of the data, and this
    /// is the offset from there.
    common_offset: Option<usize>,
    /// Which of the current 64 attributes every tuple has.
    in_every_tuple: u64,
    /// Whether some cursor has been past a toasted value.
    saw_toasted: bool,
}

impl Progress {
    const START: Self =
        Self { attributes: 0, common_offset: Some(0), in_every_tuple: 0, saw_toasted: false };
}

/// What is read in place of a value that a tuple does not have. It is also a short varlena.
static ABSENT: [u64; 1] = [3];

pub struct Deformer {
    cursors: Box<[*const u8; ROWS]>,
    /// Which of the current 64 attributes each tuple has. It lacks those that are null or missing.
    present: Box<[u64; ROWS]>,
    /// The values of attributes that are only skipped.
    unused: Box<[i64; ROWS]>,
    progress: Progress,
}

impl Deformer {
    pub fn new() -> Self {
        let cursors = Box::new([std::ptr::null(); ROWS]);
        Self {
            cursors,
            present: Box::new([0; _]),
            unused: Box::new([0; _]),
            progress: Progress::START,
        }
    }

    pub fn start(&mut self) {
        self.progress = Progress::START;
    }

    /// Reads the first `attributes` attributes. The rows must be among those of the last call.
    pub fn advance(&mut self, tuples: &mut Tuples<'_>, rows: &[u16], attributes: usize) {
        while self.progress.attributes < attributes {
            if self.progress.attributes.is_multiple_of(64) {
                self.read_headers(tuples, rows);
            }
            self.read_attribute(tuples, rows);
            self.progress.attributes += 1;
        }
    }

    /// Reads the remaining attributes of some selected rows, each of which may be finished once.
    /// Returns whether a value that is needed is toasted.
    pub fn finish(&mut self, tuples: &mut Tuples<'_>, rows: &[u16]) -> bool {
        let progress = self.progress;
        self.advance(tuples, rows, tuples.attributes.len());
        let saw_toasted = std::mem::replace(&mut self.progress, progress).saw_toasted;
        saw_toasted && tuples.has_toasted_values(rows)
    }

    fn read_headers(&mut self, tuples: &Tuples<'_>, rows: &[u16]) {
        let first = self.progress.attributes;
        let wanted = (tuples.attributes.len() - first).min(64);
        let (mut flags, mut fewest) = (0, usize::MAX);
        for row in indexes(rows) {
            let header = tuples.headers[row];
            // SAFETY: the contract of `Tuples::new`.
            unsafe {
                flags |= *header.add(FLAGS_AT);
                fewest = fewest.min(attribute_count(header));
                if first == 0 {
                    self.cursors[row] = header.add((*header.add(HEADER_LENGTH_AT)).into());
                }
            }
        }
        self.progress.in_every_tuple = u64::MAX;
        if flags & HAS_NULLS != 0 || fewest < first + wanted {
            for row in indexes(rows) {
                // SAFETY: the contract of `Tuples::new`.
                self.present[row] =
                    unsafe { present_attributes(tuples.headers[row], first, wanted) };
                self.progress.in_every_tuple &= self.present[row];
            }
        }
    }

    fn read_attribute(&mut self, tuples: &mut Tuples<'_>, rows: &[u16]) {
        let number = self.progress.attributes;
        let attribute = &tuples.attributes[number];
        let mut column = usize::try_from(attribute.column).ok().map(|it| &mut tuples.columns[it]);
        let is_in_all = self.progress.in_every_tuple >> (number % 64) & 1 == 1;
        let alignment = usize::from(attribute.alignment);

        if let (true, Some(offset), length @ 0..) =
            (is_in_all, self.progress.common_offset, attribute.length)
        {
            let offset = offset.next_multiple_of(alignment);
            self.progress.common_offset = Some(offset + length as usize);
            if let Some(column) = column {
                // SAFETY: every tuple has the attribute at this offset.
                let read =
                    |row: usize| unsafe { read_fixed(self.cursors[row].add(offset), length) };
                indexes(rows).for_each(|row| column.words[row] = read(row));
                column.has_nulls = false;
            }
            return;
        }

        let walk =
            Walk { rows, skipped: self.progress.common_offset.take().unwrap_or(0), alignment };
        let words = column.as_mut().map_or(&mut *self.unused, |column| &mut column.words);
        let (present, cursors) = (&*self.present, &mut *self.cursors);
        let has_it = |row: usize| present[row] >> (number % 64) & 1 == 1;
        // SAFETY: each cursor is `skipped` bytes before the end of the attribute before this one.
        self.progress.saw_toasted |= unsafe {
            match is_in_all {
                true => walk.read(attribute.length, cursors, words, |_| true),
                false => walk.read(attribute.length, cursors, words, has_it),
            }
        };

        let Some(column) = column else { return };
        column.has_nulls = !is_in_all;
        if !is_in_all {
            indexes(rows).for_each(|row| column.nulls[row] = !has_it(row));
        }
        if !is_in_all && !attribute.missing.is_null {
            // SAFETY: the contract of `Tuples::new`.
            let is_older = |&row: &usize| unsafe { attribute_count(tuples.headers[row]) } <= number;
            for row in indexes(rows).filter(is_older) {
                (column.words[row], column.nulls[row]) = (attribute.missing.word, false);
            }
        }
    }
}

#[inline(always)]
fn indexes(rows: &[u16]) -> impl Iterator<Item = usize> {
    rows.iter().map(|&row| usize::from(row) % ROWS)
}

/// Moves the cursors past one attribute. Nulls come at random, so no branch depends on them.
#[derive(Clone, Copy)]
struct Walk<'a> {
    rows: &'a [u16],
    skipped: usize,
    alignment: usize,
}

impl Walk<'_> {
    /// Returns whether a value was toasted.
    ///
    /// # Safety
    ///
    /// In each row that has the attribute, it or its padding starts `skipped` bytes after the cursor.
    #[inline(always)]
    unsafe fn read(
        self,
        length: i16,
        cursors: &mut [*const u8; ROWS],
        words: &mut [i64; ROWS],
        has_it: impl Fn(usize) -> bool,
    ) -> bool {
        // SAFETY: the caller's contract.
        unsafe {
            match length {
                ..0 => return self.read_varlenas(cursors, words, has_it),
                4 => self.read_values(4, cursors, words, has_it),
                8 => self.read_values(8, cursors, words, has_it),
                _ => self.read_values(length, cursors, words, has_it),
            }
        }
        false
    }

    /// A tuple's data is aligned for every type, so it is the address that must be aligned.
    #[inline(always)]
    fn aligned(self, at: *const u8) -> *const u8 {
        at.map_addr(|it| (it + self.alignment - 1) & !(self.alignment - 1))
    }

    /// # Safety
    ///
    /// That of [`read`](Self::read).
    #[inline(always)]
    unsafe fn read_values(
        self,
        length: i16,
        cursors: &mut [*const u8; ROWS],
        words: &mut [i64; ROWS],
        has_it: impl Fn(usize) -> bool,
    ) {
        for row in indexes(self.rows) {
            let (cursor, has_it) = (cursors[row].wrapping_add(self.skipped), has_it(row));
            let start = self.aligned(cursor);
            cursors[row] =
                select_unpredictable(has_it, start.wrapping_add(length as usize), cursor);
            // SAFETY: the caller's contract, and at most eight bytes are read.
            words[row] = unsafe {
                read_fixed(select_unpredictable(has_it, start, ABSENT.as_ptr().cast()), length)
            };
        }
    }

    /// # Safety
    ///
    /// That of [`read`](Self::read).
    #[inline(always)]
    unsafe fn read_varlenas(
        self,
        cursors: &mut [*const u8; ROWS],
        words: &mut [i64; ROWS],
        has_it: impl Fn(usize) -> bool,
    ) -> bool {
        let mut saw_toasted = false;
        for row in indexes(self.rows) {
            let (cursor, has_it) = (cursors[row].wrapping_add(self.skipped), has_it(row));
            let mut start = select_unpredictable(has_it, cursor, ABSENT.as_ptr().cast());
            // SAFETY: the caller's contract.
            let size = unsafe {
                if *start & 1 == 1 && *start != EXTERNAL {
                    usize::from(*start >> 1)
                } else {
                    // Padding consists of zeros, and a header that is not aligned starts with no zero.
                    start = if *start == 0 { self.aligned(start) } else { start };
                    saw_toasted |= *start & 3 != 0;
                    varlena_size(start)
                }
            };
            cursors[row] = select_unpredictable(has_it, start.wrapping_add(size), cursor);
            words[row] = start.expose_provenance() as i64;
        }
        saw_toasted
    }
}

/// # Safety
///
/// This is a tuple's header.
#[inline(always)]
unsafe fn attribute_count(header: *const u8) -> usize {
    // SAFETY: the caller's contract.
    let field = unsafe { header.add(ATTRIBUTE_COUNT_AT).cast::<u16>().read_unaligned() };
    usize::from(field & ATTRIBUTE_COUNT_MASK)
}

/// A bit for each of `wanted` attributes from `first` on, which is a multiple of 64.
///
/// # Safety
///
/// This is a tuple's header.
#[inline(always)]
unsafe fn present_attributes(header: *const u8, first: usize, wanted: usize) -> u64 {
    // SAFETY: the caller's contract.
    let (count, has_nulls) =
        unsafe { (attribute_count(header), *header.add(FLAGS_AT) & HAS_NULLS != 0) };
    let count = count.saturating_sub(first);
    let mut bits = 0;
    for byte in 0..wanted.div_ceil(8) {
        let own = header.wrapping_add(NULL_BITMAP_AT + first / 8 + byte);
        let at = select_unpredictable(has_nulls & (8 * byte < count), own, &u8::MAX);
        // SAFETY: a tuple with nulls has a bit for each of its attributes.
        bits |= u64::from(unsafe { *at }) << (8 * byte);
    }
    bits & !u64::MAX.unbounded_shl(count as u32)
}

/// A value of any other length is never used.
///
/// # Safety
///
/// So many bytes can be read.
#[inline(always)]
unsafe fn read_fixed(start: *const u8, length: i16) -> i64 {
    // SAFETY: the caller's contract.
    unsafe {
        match length {
            1 => (*start).into(),
            2 => start.cast::<i16>().read_unaligned().into(),
            4 => start.cast::<i32>().read_unaligned().into(),
            8 => start.cast::<i64>().read_unaligned(),
            _ => 0,
        }
    }
}
