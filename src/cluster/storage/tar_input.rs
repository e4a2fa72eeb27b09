//! The bytes under a tar archive: a file in which one can jump, or anything that is read in order.

use std::io::{self, BufRead, Read};

use super::chunk::ReadChunk;
use super::compression::{Decoder, Peekable, is_compressed};
use super::decode_ahead::{self, DecodedAhead};
use super::file_bytes::FileBytes;
use super::volume::Helper;

pub(super) const BLOCK_BYTES: usize = 512;
const SKIP_BYTES: usize = 128 << 10;

pub(super) fn is_header(block: &[u8]) -> bool {
    block.get(..BLOCK_BYTES).is_some_and(|block| {
        let Ok(stored) = tar::Header::from_byte_slice(block).cksum() else { return false };
        // The checksum's own field counts as blanks.
        let sum = |value: fn(u8) -> i64| {
            let sum = |bytes: &[u8]| bytes.iter().map(|&byte| value(byte)).sum::<i64>();
            sum(&block[..148]) + 8 * i64::from(b' ') + sum(&block[156..])
        };
        // Some old programs add up signed bytes, and GNU tar accepts that too.
        sum(i64::from) == i64::from(stored) || sum(|byte| (byte as i8).into()) == i64::from(stored)
    })
}

/// A tar may begin with any name, a magic number included.
pub(super) fn needs_decoding(start: &[u8]) -> bool {
    is_compressed(start) && !is_header(start)
}

pub(super) enum Input<'a> {
    File(Box<FileBytes<'a>>),
    InOrder(Box<dyn Read + Send + 'a>),
    Decoded(Box<dyn ReadChunk + 'a>),
    DecodedAhead(DecodedAhead),
}

impl<'a> Input<'a> {
    pub(super) fn of_file(mut file: FileBytes<'a>) -> io::Result<Self> {
        match needs_decoding(file.fill_buf()?) {
            true => Self::in_order(file.without_jumps()),
            false => Ok(Self::File(Box::new(file))),
        }
    }

    pub(super) fn in_order(raw: impl BufRead + Send + 'a) -> io::Result<Self> {
        let mut raw = Peekable::new(raw);
        Ok(match needs_decoding(raw.peek(BLOCK_BYTES)?) {
            true => Self::Decoded(Box::new(Decoder::new(raw))),
            false => Self::InOrder(Box::new(raw)),
        })
    }

    /// Reads compressed input to its end, where the decoder verifies its checksum.
    pub(super) fn finish_decoding(&mut self) -> io::Result<()> {
        if let Self::Decoded(_) | Self::DecodedAhead(_) = self {
            io::copy(self, &mut io::sink())?;
        }
        Ok(())
    }

    /// Leaves the decompression to a helper, if there is any and it has not been left already.
    pub(super) fn split_off_decoder(&mut self) -> Option<Helper<'a>> {
        let (input, helper) = match std::mem::replace(self, Self::InOrder(Box::new(io::empty()))) {
            Self::Decoded(decoder) => {
                let (reader, helper) = decode_ahead::split(decoder);
                (Self::DecodedAhead(reader), Some(helper))
            }
            other => (other, None),
        };
        *self = input;
        helper
    }

    /// The bytes still to come, if known.
    pub(super) fn unread(&self) -> Option<u64> {
        if let Self::File(file) = self { Some(file.bytes_left()) } else { None }
    }

    pub(super) fn skip(&mut self, bytes: u64) -> io::Result<()> {
        if let Self::File(file) = self {
            file.skip(bytes);
            return Ok(());
        }
        let mut scratch = vec![0; bytes.min(SKIP_BYTES as u64) as usize];
        for done in (0..bytes).step_by(SKIP_BYTES) {
            self.read_exact(&mut scratch[..(bytes - done).min(SKIP_BYTES as u64) as usize])?;
        }
        Ok(())
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::InOrder(reader) => reader.read(buffer),
            Self::Decoded(reader) => reader.read(buffer),
            Self::DecodedAhead(reader) => reader.read(buffer),
        }
    }
}
