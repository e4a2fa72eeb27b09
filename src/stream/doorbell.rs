//! A descriptor that one thread makes readable, and another polls.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::task::Wake;

use super::descriptors::{Descriptors, Purpose, Reservation};
use super::sys;

pub(super) struct Doorbell {
    reader: File,
    /// `None` where one descriptor is both ends.
    writer: Option<File>,
    _reservations: Vec<Reservation>,
}

impl Doorbell {
    pub fn new(descriptors: &Arc<Descriptors>) -> io::Result<Self> {
        let reserve = |_| descriptors.reserve(Purpose::Essential);
        let _reservations =
            (0..sys::DOORBELL_DESCRIPTORS).map(reserve).collect::<Result<_, _>>()?;
        let (reader, writer) = sys::doorbell()?;
        Ok(Self { reader, writer, _reservations })
    }

    pub fn ring(&self) {
        // It fails only when it is full, and so readable.
        let _ = self.writer.as_ref().unwrap_or(&self.reader).write(&1_u64.to_ne_bytes());
    }

    pub fn clear(&self) {
        let mut rings = [0; 256];
        while (&self.reader).read(&mut rings).is_ok_and(|count| count == rings.len()) {}
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}
