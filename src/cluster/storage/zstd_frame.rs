//! Decodes one frame of zstd.
//!
//! A new decoder asks the processor for its features, and in a virtual machine that takes longer than
//! decoding a small file. So each thread keeps the decoder of its last frame for the next.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use zstd::stream::raw::{DParameter, Decoder, Operation};

/// The decoder of a longer frame has filled a large window, and is not kept.
const MAX_KEPT_BYTES: u64 = 1 << 20;

thread_local! {
    static SPARE: Cell<Option<Decoder<'static>>> = const { Cell::new(None) };
}

pub(super) struct ZstdFrame<R> {
    input: R,
    decoder: Decoder<'static>,
    decoded_bytes: u64,
    has_ended: bool,
}

impl<R: BufRead> ZstdFrame<R> {
    pub fn new(input: R, max_window_log: u32) -> io::Result<Self> {
        let mut decoder =
            SPARE.try_with(Cell::take).ok().flatten().map_or_else(Decoder::new, Ok)?;
        decoder.set_parameter(DParameter::WindowLogMax(max_window_log))?;
        Ok(Self { input, decoder, decoded_bytes: 0, has_ended: false })
    }

    pub fn into_inner(self) -> R {
        if self.has_ended && self.decoded_bytes <= MAX_KEPT_BYTES {
            let _ = SPARE.try_with(|spare| spare.set(Some(self.decoder)));
        }
        self.input
    }
}

impl<R: BufRead> Read for ZstdFrame<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.has_ended && !buffer.is_empty() {
            let input = self.input.fill_buf()?;
            let is_at_end = input.is_empty();
            let status = self.decoder.run_on_buffers(input, buffer)?;
            self.input.consume(status.bytes_read);
            self.has_ended = status.remaining == 0;
            self.decoded_bytes += status.bytes_written as u64;
            if status.bytes_written > 0 {
                return Ok(status.bytes_written);
            }
            if is_at_end && !self.has_ended {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(0)
    }
}
