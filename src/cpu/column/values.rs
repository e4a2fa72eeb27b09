//! Slices of integers whose width is known only at run time.
//!
//! The public interface erases the type, so that callers instantiate nothing. The loops restore it.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use super::i256::I256;

/// Rows in one call of a kernel. Two blocks of intermediate values still fit the first cache.
pub(crate) const BLOCK_ROWS: usize = 1024;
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
impl Plain for [u64; 4] {}

/// A value at any address.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(crate) struct Unaligned<T: Plain>(T);

impl<T: Plain> Unaligned<T> {
    #[inline(always)]
    pub fn new(value: T) -> Self {
        Self(value)
    }

    #[inline(always)]
    pub fn get(self) -> T {
        self.0
    }
}

/// The place of one result.
pub(crate) type Slot<T> = MaybeUninit<Unaligned<T>>;

/// Fills `out` with what `step` makes of each value, and returns the evidence that it has collected.
#[inline(always)]
pub(super) fn map<T: Plain, U: Plain, E: Default>(
    values: &[Unaligned<T>],
    out: &mut [Slot<U>],
    step: impl Fn(T, &mut E) -> U,
) -> E {
    let (mut evidence, values) = (E::default(), &values[..out.len()]);
    for (slot, value) in out.iter_mut().zip(values) {
        slot.write(Unaligned(step(value.get(), &mut evidence)));
    }
    evidence
}

/// The same for two columns.
#[inline(always)]
pub(super) fn map_pairs<T: Plain, E: Default>(
    a: &[Unaligned<T>],
    b: &[Unaligned<T>],
    out: &mut [Slot<T>],
    step: impl Fn(T, T, &mut E) -> T,
) -> E {
    let (mut evidence, a, b) = (E::default(), &a[..out.len()], &b[..out.len()]);
    for (slot, (a, b)) in out.iter_mut().zip(a.iter().zip(b)) {
        slot.write(Unaligned(step(a.get(), b.get(), &mut evidence)));
    }
    evidence
}

/// # Safety
///
/// Every slot has been written.
pub(super) unsafe fn written<T: Plain>(slots: &mut [Slot<T>]) -> &mut [Unaligned<T>] {
    // SAFETY: the layout is the same, and the rest is the caller's promise.
    unsafe { &mut *(std::ptr::from_mut(slots) as *mut [Unaligned<T>]) }
}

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

    /// As a constant for the C kernels, if it fits their 64 bits.
    pub(super) fn power_of_ten(exponent: i32) -> Option<Self> {
        static POWERS: [[i128; WORD_ROWS]; 19] = {
            let (mut powers, mut exponent) = ([[1; _]; _], 1);
            while exponent < 19 {
                powers[exponent as usize] = [10_i128.pow(exponent); _];
                exponent += 1;
            }
            powers
        };
        POWERS.get(usize::try_from(exponent).ok()?).map(Self::repeating)
    }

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

    #[inline(always)]
    pub fn len(self) -> usize {
        if self.is_constant() {
            usize::MAX
        } else {
            self.bytes.len() >> self.width.trailing_zeros()
        }
    }

    #[inline(always)]
    pub fn is_constant(self) -> bool {
        self.step == 0
    }

    #[inline(always)]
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

    /// `T` must have the width of the values.
    #[inline(always)]
    pub fn typed<T: Plain>(self) -> &'a [Unaligned<T>] {
        assert!(self.step == size_of::<T>());
        // SAFETY: any bytes are a `Plain` value, and this one needs no alignment.
        unsafe {
            std::slice::from_raw_parts(
                self.bytes.as_ptr().cast(),
                self.bytes.len() / size_of::<T>(),
            )
        }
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

    #[inline(always)]
    pub fn len(&self) -> usize {
        if self.width == 0 { 0 } else { self.bytes.len() >> self.width.trailing_zeros() }
    }

    #[inline(always)]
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

    /// `T` must have the width of the values.
    #[inline(always)]
    pub fn typed<T: Plain>(&mut self) -> &mut [Slot<T>] {
        assert!(self.width == size_of::<T>());
        let (start, len) = (self.bytes.as_mut_ptr().cast(), self.bytes.len() / size_of::<T>());
        // SAFETY: the slots need no alignment. This crate writes only initialised values to them.
        unsafe { std::slice::from_raw_parts_mut(start, len) }
    }

    pub fn clear(&mut self) {
        self.bytes.fill(MaybeUninit::new(0));
    }

    /// Keeps as many of the low bits as there is room for.
    #[inline(always)]
    pub fn set(&mut self, row: usize, value: I256) {
        match self.width {
            16 => self.write(row, value.low as i128),
            32 => self.write(row, value),
            8 => self.write(row, value.low as i64),
            _ => self.write(row, value.low as i32),
        }
    }

    #[inline(always)]
    fn write<T: Plain>(&mut self, row: usize, value: T) {
        self.typed()[row].write(Unaligned(value));
    }

    /// # Safety
    ///
    /// Every row has been written.
    #[inline(always)]
    pub(super) unsafe fn into_written(self) -> Values<'a> {
        // SAFETY: the layout is the same, and the rest is the caller's promise.
        let bytes = unsafe { &*(std::ptr::from_mut(self.bytes) as *const [u8]) };
        Values { bytes, width: self.width, step: self.width }
    }

    pub(super) fn raw(&mut self) -> RawValues {
        RawValues { start: self.bytes.as_mut_ptr().cast(), width: self.width, step: self.width }
    }
}

/// Room for a block of values no wider than `T`, between two steps. Making it costs nothing.
pub(crate) struct Scratch<T = i128>([MaybeUninit<T>; BLOCK_ROWS]);

impl<T: Plain> Scratch<T> {
    #[inline(always)]
    pub fn new() -> Self {
        Self([const { MaybeUninit::uninit() }; _])
    }

    #[inline(always)]
    pub(super) fn room(&mut self, rows: usize, width: usize) -> ValuesMut<'_> {
        ValuesMut { bytes: &mut ValuesMut::uninit(&mut self.0).bytes[..width * rows], width }
    }

    #[inline(always)]
    pub(super) fn repeat(&mut self, value: T, rows: usize) -> Values<'_> {
        self.0[..rows].fill(MaybeUninit::new(value));
        // SAFETY: these rows have just been written.
        unsafe { self.room(rows, size_of::<T>()).into_written() }
    }
}

/// `struct values` of `kernels/column_rows.h`.
#[repr(C)]
pub(super) struct RawValues {
    pub start: *mut u8,
    pub width: usize,
    pub step: usize,
}
