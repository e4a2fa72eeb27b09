//! Slices of integers whose width is known only at run time.
//!
//! Erasing the type gives one copy of each operation in place of one for each mix of widths.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use super::i256::I256;

/// The rows that a word of a bitmap stands for, and so the most that a kernel loads at once.
pub(crate) const WORD_ROWS: usize = 64;

/// Not public, so only this file can vouch for a type: it has no padding, every bit pattern is a
/// value, and its size is 4, 8, 16 or 32.
pub trait Plain: Copy + Default + 'static {}

impl Plain for i32 {}
impl Plain for i64 {}
impl Plain for i128 {}
impl Plain for I256 {}
impl Plain for f64 {}
impl Plain for [u64; 2] {}

/// A 128-bit integer at any address.
type Unaligned = [u8; 16];

/// Integers in the machine's byte order, at any address.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    bytes: &'a [u8],
    width: usize,
    /// The bytes from a row to the next: the width, or 0 for a constant.
    step: usize,
}

impl<'a> Values<'a> {
    pub const ZEROS: Self = Self::repeating(&[0_i128; _]);
    pub const ONES: Self = Self::repeating(&[1_i128; _]);

    pub const fn new<T: Plain>(values: &'a [T]) -> Self {
        // SAFETY: a `Plain` type has no padding, so all of these bytes are initialised.
        let bytes =
            unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) };
        Self { bytes, width: size_of::<T>(), step: size_of::<T>() }
    }

    /// `None` unless the bytes are whole values.
    pub fn from_bytes<T: Plain>(bytes: &'a [u8]) -> Option<Self> {
        let width = size_of::<T>();
        bytes.len().is_multiple_of(width).then_some(Self { bytes, width, step: width })
    }

    /// A constant, of any number of rows.
    pub const fn repeating<T: Plain>(copies: &'a [T; WORD_ROWS]) -> Self {
        Self { step: 0, ..Self::new(copies) }
    }

    pub fn len(self) -> usize {
        if self.is_constant() {
            usize::MAX
        } else {
            self.bytes.len() >> self.width.trailing_zeros()
        }
    }

    pub fn is_constant(self) -> bool {
        self.step == 0
    }

    pub fn width(self) -> usize {
        self.width
    }

    #[inline]
    pub fn slice(self, rows: Range<usize>) -> Self {
        match self.step {
            0 => self,
            step => Self { bytes: &self.bytes[rows.start * step..rows.end * step], ..self },
        }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> I256 {
        let at = row * self.step;
        match self.width {
            16 => i128::from_ne_bytes(self.bytes_at(at)).into(),
            32 => {
                let (low, high) = (self.bytes_at(at), self.bytes_at(at + 16));
                I256 { low: u128::from_ne_bytes(low), high: i128::from_ne_bytes(high) }
            }
            _ => self.get_i64(row).into(),
        }
    }

    /// For a width of 32.
    #[inline(always)]
    pub fn of_256_bits(self) -> &'a [[Unaligned; 2]] {
        self.bytes.as_chunks().0.as_chunks().0
    }

    /// Up to a word of rows, for a width of 16.
    #[inline(always)]
    pub(super) fn of_128_bits(self, rows: Range<usize>) -> &'a [Unaligned] {
        &self.bytes[rows.start * self.step..].as_chunks().0[..rows.len()]
    }

    /// For a width of 4 or 8.
    #[inline(always)]
    pub fn get_i64(self, row: usize) -> i64 {
        match self.width {
            4 => i32::from_ne_bytes(self.bytes_at(row * self.step)).into(),
            _ => i64::from_ne_bytes(self.bytes_at(row * self.step)),
        }
    }

    #[inline(always)]
    fn bytes_at<const N: usize>(self, offset: usize) -> [u8; N] {
        *self.bytes[offset..].first_chunk().expect("the row exists")
    }

    /// Up to a word of rows as 128-bit integers. Those that need more get their bit set in `hard`.
    #[inline(always)]
    pub(super) fn widened<'b>(
        self,
        rows: Range<usize>,
        buffer: &'b mut Option<[Unaligned; WORD_ROWS]>,
        hard: &mut u64,
    ) -> &'b [Unaligned]
    where
        'a: 'b,
    {
        if self.width == 16 {
            return self.of_128_bits(rows);
        }
        let buffer = &mut buffer.get_or_insert([[0; 16]; WORD_ROWS])[..rows.len()];
        *hard |= self.slice(rows).widen_into(buffer);
        buffer
    }

    #[inline(never)]
    fn widen_into(self, buffer: &mut [Unaligned]) -> u64 {
        if self.step == 8 {
            for (slot, value) in buffer.iter_mut().zip(self.bytes.as_chunks().0) {
                *slot = i128::from(i64::from_ne_bytes(*value)).to_ne_bytes();
            }
            return 0;
        }
        let mut hard = 0;
        for (row, slot) in buffer.iter_mut().enumerate() {
            let value = self.get(row);
            hard |= u64::from(value.to_i128().is_none()) << row;
            *slot = value.low.to_ne_bytes();
        }
        hard
    }

    pub(super) fn raw(self) -> RawValues {
        RawValues { start: self.bytes.as_ptr().cast_mut(), width: self.width, step: self.step }
    }
}

/// Room for integers. Nothing here writes a byte that is not initialised.
#[derive(Default)]
pub(crate) struct ValuesMut<'a> {
    bytes: &'a mut [MaybeUninit<u8>],
    /// 0 where there is no output.
    width: usize,
}

impl<'a> ValuesMut<'a> {
    pub fn new<T: Plain>(values: &'a mut [T]) -> Self {
        // SAFETY: the layout is the same. Only initialised bytes are written, and any are a `T`.
        Self::uninit(unsafe { &mut *(std::ptr::from_mut(values) as *mut [MaybeUninit<T>]) })
    }

    pub fn uninit<T: Plain>(values: &'a mut [MaybeUninit<T>]) -> Self {
        let (start, len) = (values.as_mut_ptr().cast(), size_of_val(values));
        // SAFETY: the same memory, as bytes that may be uninitialised too.
        Self { bytes: unsafe { std::slice::from_raw_parts_mut(start, len) }, width: size_of::<T>() }
    }

    /// `None` unless the bytes are whole values.
    pub fn from_bytes<T: Plain>(bytes: &'a mut [u8]) -> Option<Self> {
        // SAFETY: the layout is the same, and only initialised bytes are written.
        let bytes = unsafe { &mut *(std::ptr::from_mut(bytes) as *mut [MaybeUninit<u8>]) };
        let width = size_of::<T>();
        bytes.len().is_multiple_of(width).then_some(Self { bytes, width })
    }

    pub fn len(&self) -> usize {
        if self.width == 0 { 0 } else { self.bytes.len() >> self.width.trailing_zeros() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub fn slice(&mut self, rows: Range<usize>) -> ValuesMut<'_> {
        let width = self.width;
        ValuesMut { bytes: &mut self.bytes[rows.start * width..rows.end * width], width }
    }

    /// For a callee, so that the caller can write here afterwards.
    #[inline]
    pub fn again(&mut self) -> ValuesMut<'_> {
        ValuesMut { bytes: self.bytes, width: self.width }
    }

    /// Keeps as many of the low bits as there is room for.
    #[inline(always)]
    pub fn set(&mut self, row: usize, value: I256) {
        match self.width {
            16 => self.write(row * 16, value.low.to_ne_bytes()),
            32 => self.set_256(row, value),
            8 => self.write(row * 8, (value.low as u64).to_ne_bytes()),
            _ => self.write(row * 4, (value.low as u32).to_ne_bytes()),
        }
    }

    /// For a width of 32.
    #[inline(always)]
    pub fn set_256(&mut self, row: usize, value: I256) {
        let slot = &mut self.bytes.as_chunks_mut::<32>().0[row];
        // SAFETY: the slot has the size of the value, and may lie at any address.
        unsafe { slot.as_mut_ptr().cast::<I256>().write_unaligned(value) };
    }

    #[inline(always)]
    fn write<const N: usize>(&mut self, offset: usize, bytes: [u8; N]) {
        let slot = self.bytes[offset..].first_chunk_mut().expect("the row exists");
        *slot = bytes.map(MaybeUninit::new);
    }

    /// Sets each of these rows to `value(index among them)`.
    #[inline(always)]
    pub(super) fn fill_with(&mut self, rows: Range<usize>, mut value: impl FnMut(usize) -> i128) {
        let indices = 0..rows.len();
        match self.width {
            16 => self.slice(rows).fill_from(indices.map(value)),
            8 => self.slice(rows).fill_from(indices.map(|index| value(index) as i64)),
            _ => rows.enumerate().for_each(|(index, row)| self.set(row, value(index).into())),
        }
    }

    /// Sets every row, for the width of `T`.
    #[inline(always)]
    pub fn fill_from<T: Plain>(&mut self, values: impl ExactSizeIterator<Item = T>) {
        assert!(self.bytes.len() == values.len() * size_of::<T>());
        for (slot, value) in self.bytes.chunks_exact_mut(size_of::<T>()).zip(values) {
            // SAFETY: the slot has the size of the value, and may lie at any address.
            unsafe { slot.as_mut_ptr().cast::<T>().write_unaligned(value) };
        }
    }

    pub(super) fn raw(&mut self) -> RawValues {
        RawValues { start: self.bytes.as_mut_ptr().cast(), width: self.width, step: self.width }
    }
}

/// `struct values` of `kernels/column_rows.h`.
#[repr(C)]
pub(super) struct RawValues {
    pub start: *mut u8,
    pub width: usize,
    pub step: usize,
}
