//! What goes into a stream, and what comes out.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::iter::FusedIterator;
use std::{fmt, slice};

use super::buffer::PageBuffer;
use super::frame::OwnedPage;
use super::source::Source;
use crate::checksum::Verdict;

mod sealed {
    pub trait Sealed {}
    impl Sealed for u32 {}
    impl Sealed for &u32 {}
    impl<T> Sealed for (u32, T) {}
    impl<S, T> Sealed for (S, u32, T) {}
}

/// A wish for one page: a block number, or a block number and any value of the caller's, which
/// comes back with the page. A request that starts with a [`Source`] is read from that.
///
/// Needs the feature `stream`.
pub trait Request: sealed::Sealed {
    /// The caller's value.
    type Value;

    #[doc(hidden)]
    fn into_parts(self) -> (u32, Self::Value);

    #[doc(hidden)]
    fn wanted_block(&self) -> u32;

    #[doc(hidden)]
    fn wanted_source(&self) -> Option<&Source> {
        None
    }
}

impl Request for u32 {
    type Value = ();

    fn into_parts(self) -> (u32, ()) {
        (self, ())
    }

    fn wanted_block(&self) -> u32 {
        *self
    }
}

impl Request for &u32 {
    type Value = ();

    fn into_parts(self) -> (u32, ()) {
        (*self, ())
    }

    fn wanted_block(&self) -> u32 {
        **self
    }
}

impl<T> Request for (u32, T) {
    type Value = T;

    fn into_parts(self) -> Self {
        self
    }

    fn wanted_block(&self) -> u32 {
        self.0
    }
}

impl<S: Borrow<Source>, T> Request for (S, u32, T) {
    type Value = T;

    fn into_parts(self) -> (u32, T) {
        (self.1, self.2)
    }

    fn wanted_block(&self) -> u32 {
        self.1
    }

    fn wanted_source(&self) -> Option<&Source> {
        Some(self.0.borrow())
    }
}

/// One page, lent from the stream's buffer.
///
/// Needs the feature `stream`.
pub struct Page<'a, T> {
    pub(super) block: u32,
    pub(super) bytes: &'a [u8],
    pub(super) verdict: Option<Verdict>,
    pub(super) value: T,
}

impl<'a, T> Page<'a, T> {
    /// The block number that was asked for.
    pub fn block(&self) -> u32 {
        self.block
    }

    /// The page, aligned to at least 1024 bytes: whole, but for the last of
    /// [plain bytes](Source::plain_bytes).
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// `None` if it was not verified.
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// The value that came with the request.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// A copy that outlives the next call. A [`FrameQueue`](super::FrameQueue) needs no copy.
    pub fn to_owned_page(&self) -> OwnedPage {
        let Self { block, bytes, verdict, .. } = *self;
        OwnedPage { block, len: bytes.len(), verdict, frame: PageBuffer::with_bytes(bytes) }
    }

    /// Takes the value that came with the request.
    pub fn into_value(self) -> T {
        self.value
    }
}

impl<T> fmt::Debug for Page<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Page").field("block", &self.block).field("verdict", &self.verdict))
            .finish_non_exhaustive()
    }
}

/// One or more pages with ascending block numbers, adjacent in the stream's buffer.
/// Iterating over it gives its [`Page`]s.
///
/// Needs the feature `stream`.
pub struct Run<'a, T> {
    pub(super) first_block: u32,
    pub(super) bytes: &'a [u8],
    pub(super) verdicts: Option<&'a [Verdict]>,
    /// In one piece.
    pub(super) values: &'a mut VecDeque<T>,
}

impl<'a, T> Run<'a, T> {
    /// The block number of its first page.
    pub fn first_block(&self) -> u32 {
        self.first_block
    }

    /// How many pages it has.
    pub fn page_count(&self) -> usize {
        self.values.len()
    }

    /// All its pages.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// One per page, or `None` if verification is off.
    pub fn verdicts(&self) -> Option<&'a [Verdict]> {
        self.verdicts
    }

    /// The values that came with the requests, one per page.
    pub fn values(&self) -> &[T] {
        self.values.as_slices().0
    }
}

impl<T> fmt::Debug for Run<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Run").field("first_block", &self.first_block))
            .field("page_count", &self.page_count())
            .finish_non_exhaustive()
    }
}

impl<'a, T> IntoIterator for Run<'a, T> {
    type Item = Page<'a, T>;
    type IntoIter = Pages<'a, T>;

    fn into_iter(self) -> Pages<'a, T> {
        Pages {
            block: self.first_block,
            pages: self.bytes.chunks_exact(self.bytes.len() / self.page_count()),
            verdicts: self.verdicts.unwrap_or_default().iter(),
            values: self.values,
        }
    }
}

/// The pages of a [`Run`].
///
/// Needs the feature `stream`.
pub struct Pages<'a, T> {
    block: u32,
    pages: slice::ChunksExact<'a, u8>,
    verdicts: slice::Iter<'a, Verdict>,
    values: &'a mut VecDeque<T>,
}

impl<'a, T> Iterator for Pages<'a, T> {
    type Item = Page<'a, T>;

    fn next(&mut self) -> Option<Page<'a, T>> {
        let (bytes, value) = self.pages.next().zip(self.values.pop_front())?;
        let block = self.block;
        self.block = block.wrapping_add(1);
        Some(Page { block, bytes, verdict: self.verdicts.next().copied(), value })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.pages.size_hint()
    }
}

impl<T> ExactSizeIterator for Pages<'_, T> {}

impl<T> FusedIterator for Pages<'_, T> {}

impl<T> fmt::Debug for Pages<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").field("left", &self.len()).finish_non_exhaustive()
    }
}
