//! Pages that the caller owns.

use std::collections::VecDeque;
use std::fmt;

use super::buffer::PageBuffer;
use super::error::Error;
use super::job::Job;
use super::memory::Memory;
use super::push::Destination;
use crate::checksum::Verdict;

/// Memory of the caller's that a page is read and verified in, with no copy: a `Vec<u8>`, a
/// [`PageBuffer`], or a buffer pool's handle on one of its slots.
///
/// The queue owns a frame until it gives it back, so safe code cannot free or see it under a read.
/// `as_mut` must give the same bytes each time, and is called on the threads that read and verify.
/// The page goes to their start. For direct reads they must be aligned as the device demands; 4096
/// bytes will do. A frame that is too short or not aligned comes back with an error that says so.
///
/// Needs the feature `stream`.
pub trait Frame: AsMut<[u8]> + Send + 'static {}

impl<F: AsMut<[u8]> + Send + 'static> Frame for F {}

/// A page in memory that the caller owns.
///
/// Needs the feature `stream`.
pub struct OwnedPage<F = PageBuffer> {
    pub(super) block: u32,
    pub(super) len: usize,
    pub(super) verdict: Option<Verdict>,
    pub(super) frame: F,
}

impl<F> OwnedPage<F> {
    /// The block number that was asked for.
    pub fn block(&self) -> u32 {
        self.block
    }

    /// The page: whole, but for the last of [plain bytes](super::Source::plain_bytes).
    pub fn bytes(&self) -> &[u8]
    where
        F: AsRef<[u8]>,
    {
        &self.frame.as_ref()[..self.len]
    }

    /// `None` if it was not verified.
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// Takes the frame, which has the page at its start.
    pub fn into_frame(self) -> F {
        self.frame
    }
}

impl<F> fmt::Debug for OwnedPage<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("OwnedPage").field("block", &self.block).field("verdict", &self.verdict))
            .finish_non_exhaustive()
    }
}

/// An error in place of a page, with the frame that it was to go to.
///
/// Needs the feature `stream`.
#[non_exhaustive]
pub struct FrameError<F> {
    /// What went wrong.
    pub error: Error,
    /// The frame, which may hold anything. `None` only if a ring broke and never finished the read:
    /// the kernel could still write there, so the frame is leaked.
    pub frame: Option<F>,
}

impl<F> fmt::Debug for FrameError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameError").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<F> fmt::Display for FrameError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<F> std::error::Error for FrameError<F> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

// No `From` for `Error`: a second conversion would break type inference round `?` in callers.

pub(super) struct InFrame<F>(pub F);

impl<F: Frame> Destination for InFrame<F> {
    const IS_LENT: bool = false;

    #[inline]
    fn join(self, job: &mut Job) {
        match job.transfer.memory.frames() {
            Some(frames) => frames.push_back(self.0),
            None => job.transfer.memory = Memory::Frames(Box::new(VecDeque::from([self.0]))),
        }
    }
}

/// The answer for a job's page. Its earlier pages have been taken.
#[inline]
pub(super) fn take_page<F: Frame>(
    job: &mut Job,
    page: usize,
) -> Result<OwnedPage<F>, FrameError<F>> {
    let frame = job.transfer.memory.frames().and_then(VecDeque::pop_front);
    match job.answer(page) {
        Ok(len) => Ok(OwnedPage {
            block: job.first_block + page as u32,
            len,
            verdict: job.verdicts.get(page).copied(),
            frame: frame.expect("a page that was read has its frame"),
        }),
        Err(error) => Err(FrameError { error, frame }),
    }
}
