//! Memory with a segmentation fault on either side, for the tests of every kernel.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};

/// A multiple of every system's page size.
const GUARD_BYTES: usize = 64 << 10;

/// The guard that the values touch. An access just beyond that end is a fault.
#[derive(Clone, Copy, Debug)]
pub enum Edge {
    Start,
    End,
}

pub struct Guarded<T> {
    mapping: *mut libc::c_void,
    data_bytes: usize,
    values: *mut [T],
}

impl<T: Copy> Guarded<T> {
    pub fn new(values: &[T], edge: Edge) -> Self {
        let data_bytes = size_of_val(values).next_multiple_of(GUARD_BYTES).max(GUARD_BYTES);
        let offset = match edge {
            Edge::Start => 0,
            Edge::End => data_bytes - size_of_val(values),
        };
        let (length, flags) = (data_bytes + 2 * GUARD_BYTES, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new mapping. The values fit between its guards, and are written once that part
        // is writable. They are aligned, since a type's size is a multiple of its alignment.
        unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let data = mapping.add(GUARD_BYTES);
            assert_eq!(libc::mprotect(data, data_bytes, libc::PROT_READ | libc::PROT_WRITE), 0);
            let start = data.add(offset).cast::<T>();
            start.copy_from(values.as_ptr(), values.len());
            let values = std::ptr::slice_from_raw_parts_mut(start, values.len());
            Self { mapping, data_bytes, values }
        }
    }

    /// The same, and any write is a fault too.
    pub fn read_only(values: &[T], edge: Edge) -> impl Deref<Target = [T]> + use<T> {
        let guarded = Self::new(values, edge);
        // SAFETY: the data of our own mapping, which the caller gets no way to write.
        let status = unsafe {
            libc::mprotect(guarded.mapping.add(GUARD_BYTES), guarded.data_bytes, libc::PROT_READ)
        };
        assert_eq!(status, 0);
        guarded
    }
}

impl<T> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the values live as long as the mapping.
        unsafe { &*self.values }
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above, and nothing else points to them.
        unsafe { &mut *self.values }
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // SAFETY: our own mapping, to which no borrow is left.
        unsafe { libc::munmap(self.mapping, self.data_bytes + 2 * GUARD_BYTES) };
    }
}
