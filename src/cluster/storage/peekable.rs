//! Reading the few bytes that tell what comes next: a magic number or a length.

use std::io::{self, BufRead, Read};

pub(super) fn read_array<const LEN: usize>(input: &mut impl Read) -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// A reader whose next bytes can be looked at, even across the end of its buffer.
pub(crate) struct Peekable<R> {
    ahead: Vec<u8>,
    inner: R,
}

impl<R: BufRead> Peekable<R> {
    pub(crate) fn new(inner: R) -> Self {
        Self { ahead: Vec::new(), inner }
    }

    /// At least this many bytes, unless the input ends.
    pub(crate) fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        let missing = count.saturating_sub(self.ahead.len());
        (&mut self.inner).take(missing as u64).read_to_end(&mut self.ahead)?;
        Ok(&self.ahead)
    }
}

impl<R: BufRead> Read for Peekable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() {
            return self.inner.read(buffer);
        }
        self.ahead.as_slice().read(buffer).inspect(|&count| self.consume(count))
    }
}

impl<R: BufRead> BufRead for Peekable<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.ahead.is_empty() { self.inner.fill_buf() } else { Ok(&self.ahead) }
    }

    fn consume(&mut self, count: usize) {
        if self.ahead.is_empty() {
            self.inner.consume(count)
        } else {
            drop(self.ahead.drain(..count))
        }
    }
}
