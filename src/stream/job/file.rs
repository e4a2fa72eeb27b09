//! Finds a job's file, and makes sure that it is still the one at the source's path.

use std::mem::replace;
use std::sync::Arc;

use super::{Held, Job};
use crate::stream::buffer::MAX_ALIGNMENT;
use crate::stream::descriptors::{BudgetedFile, Descriptors};
use crate::stream::device::Device;
use crate::stream::file::OpenFile;
use crate::stream::source::{OwnDevice, Source};
use crate::stream::transfer::Transfer;

impl Job {
    /// Gets hold of its file, if that takes no system call: it is open, and was checked recently.
    #[inline]
    pub fn find_file(&mut self, descriptors: &Descriptors) -> bool {
        if !matches!(self.file, Held::Nothing) {
            return true;
        }
        match self.source.own_device_state(self.segment) {
            OwnDevice::Current => self.file = Held::Own,
            OwnDevice::Unchecked => {}
            OwnDevice::Absent => {
                let file = descriptors.find(self.source.file_key(self.segment));
                if let Some(file) = file.filter(|file| self.source.was_checked_recently(file)) {
                    self.hold(file);
                }
            }
        }
        !matches!(self.file, Held::Nothing)
    }

    /// Gets hold of its file. False if the budget has no room for it, or the job has failed.
    #[inline]
    pub fn open_file(&mut self, descriptors: &Arc<Descriptors>) -> bool {
        let is_open = self.find_file(descriptors) || self.check_or_open_file(descriptors);
        if is_open && self.source.is_read_once() {
            self.prepare_to_read_once(descriptors);
        }
        is_open
    }

    fn check_or_open_file(&mut self, descriptors: &Arc<Descriptors>) -> bool {
        if self.source.check_own_device(self.segment) {
            self.file = Held::Own;
            return true;
        }
        let key = self.source.file_key(self.segment);
        if let Some(file) = descriptors.find(key) {
            if self.source.is_current(&file, self.segment) {
                self.hold(file);
                return true;
            }
            descriptors.discard(key, file);
        }
        if self.source.remember_engine(descriptors) {
            match descriptors.open(key, || self.source.open_segment(self.segment)) {
                Ok(file) => file.into_iter().for_each(|file| self.hold(file)),
                Err(error) => self.fail(error),
            }
        }
        !matches!(self.file, Held::Nothing)
    }

    #[inline]
    fn hold(&mut self, file: Arc<BudgetedFile>) {
        self.note_file(&file);
        self.file = Held::Budgeted(file);
    }

    /// A read that has begun in one file must not go on in its replacement.
    #[inline]
    fn note_file(&mut self, file: &OpenFile) {
        if replace(&mut self.last_file, file.id) != file.id {
            self.transfer.restart();
        }
    }

    #[inline]
    pub fn release_file(&mut self) {
        (self.file, self.once.direct) = (Held::Nothing, None);
    }

    /// The file that it holds, its transfer, and the alignment that frames need.
    #[inline]
    pub(super) fn device(&mut self) -> (&dyn Device, &mut Transfer, usize) {
        let device: &dyn Device = match (&self.once.direct, &self.file) {
            (Some(file), _) | (None, Held::Budgeted(file)) => &file.file,
            (None, Held::Own) => self.source.own_device(),
            (None, Held::Nothing) => unreachable!("its file is open"),
        };
        (device, &mut self.transfer, frame_alignment(&self.source, device))
    }

    /// Calls `work` with what [`device`](Self::device) returns, and waits for a descriptor if it
    /// must. If the file cannot be opened, the job fails instead.
    #[inline]
    pub(super) fn with_device(
        &mut self,
        descriptors: &Arc<Descriptors>,
        work: impl FnOnce(&dyn Device, &mut Transfer, usize),
    ) {
        if self.open_file(descriptors) {
            let (device, transfer, alignment) = self.device();
            work(device, transfer, alignment);
        } else if !self.transfer.has_failed() {
            let (source, segment) = (self.source.clone(), self.segment);
            let with_file = |file: &OpenFile| {
                self.note_file(file);
                work(file, &mut self.transfer, frame_alignment(&source, file));
            };
            if let Err(error) = descriptors.with_spare(|| source.open_segment(segment), with_file) {
                self.fail(error);
            }
        }
    }
}

#[inline]
fn frame_alignment(source: &Source, device: &dyn Device) -> usize {
    if source.is_direct() { device.alignment().min(MAX_ALIGNMENT) } else { 1 }
}
