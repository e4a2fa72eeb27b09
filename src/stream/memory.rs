//! Where a read's bytes go: a buffer of the stream's, or one frame of the caller's for each page.

use std::any::Any;
use std::collections::VecDeque;
use std::io::{self, IoSliceMut};
use std::mem::take;
use std::ops::Range;

use super::buffer::Buffer;

/// The caller's frames, without their type, so that any thread can work on them.
pub(super) trait Frames: Any + Send {
    fn one(&mut self, frame: usize) -> &mut [u8];

    fn bytes(&mut self, frames: Range<usize>) -> Vec<&mut [u8]>;
}

impl<F: AsMut<[u8]> + Send + 'static> Frames for VecDeque<F> {
    fn one(&mut self, frame: usize) -> &mut [u8] {
        self[frame].as_mut()
    }

    fn bytes(&mut self, frames: Range<usize>) -> Vec<&mut [u8]> {
        self.range_mut(frames).map(F::as_mut).collect()
    }
}

pub(super) enum Memory {
    /// There is none yet, or none could be had, or a broken ring has kept it.
    None,
    Buffer(Buffer),
    Frames(Box<dyn Frames>),
}

impl Memory {
    pub fn frames<F: 'static>(&mut self) -> Option<&mut VecDeque<F>> {
        match self {
            Self::Frames(frames) => (&mut **frames as &mut dyn Any).downcast_mut(),
            _ => None,
        }
    }

    /// Calls `work` on a range of the read's bytes.
    ///
    /// Fails if a frame is shorter than a page, or does not start at a multiple of `alignment`.
    #[inline]
    pub fn with_slices<R>(
        &mut self,
        range: Range<usize>,
        page_bytes: usize,
        alignment: usize,
        work: impl FnOnce(&mut [IoSliceMut<'_>]) -> io::Result<R>,
    ) -> io::Result<R> {
        let frames = match self {
            Self::None => return Err(io::Error::other("it has no memory")),
            Self::Buffer(buffer) => return work(&mut [IoSliceMut::new(&mut buffer[range])]),
            Self::Frames(frames) => frames,
        };
        // A page size is a power of two, and a division would show in a cached read.
        let (shift, mut skip) = (page_bytes.ilog2(), range.start & (page_bytes - 1));
        let (first, last) = (range.start >> shift, (range.end - 1) >> shift);
        let mut slice_of = |frame| slice(frame, take(&mut skip)..page_bytes, alignment);
        if first == last {
            return work(&mut [slice_of(frames.one(first))?]);
        }
        work(
            &mut frames
                .bytes(first..last + 1)
                .into_iter()
                .map(slice_of)
                .collect::<io::Result<Vec<_>>>()?,
        )
    }
}

#[inline]
fn slice(frame: &mut [u8], range: Range<usize>, alignment: usize) -> io::Result<IoSliceMut<'_>> {
    let cause = if frame.len() < range.end {
        format!("its frame has {} bytes, and a page has {}", frame.len(), range.end)
    } else if frame.as_ptr().addr() & (alignment - 1) != 0 {
        format!("direct reads need a frame aligned to {alignment} bytes")
    } else {
        return Ok(IoSliceMut::new(&mut frame[range]));
    };
    Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
}
