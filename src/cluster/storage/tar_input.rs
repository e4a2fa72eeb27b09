//! The bytes under a tar archive: a file in which one can jump, or anything that is read in order.

use std::io::{self, BufRead, Read};

use super::compression::{Decoder, Peekable, is_compressed};
use super::file_bytes::FileBytes;

pub(super) const BLOCK_BYTES: usize = 512;
const SKIP_BYTES: usize = 128 << 10;

pub(super) fn is_header(block: &[u8]) -> bool {
    block.get(..BLOCK_BYTES).is_some_and(|block| {
        // The checksum's own field counts as blanks.
        let sum = |bytes: &[u8]| bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>();
        let expected = sum(&block[..148]) + 8 * u32::from(b' ') + sum(&block[156..]);
        tar::Header::from_byte_slice(block).cksum().is_ok_and(|stored| stored == expected)
    })
}

/// A tar may begin with any name, a magic number included.
pub(super) fn needs_decoding(start: &[u8]) -> bool {
    is_compressed(start) && !is_header(start)
}

pub(super) enum Input<'a> {
    File(Box<FileBytes<'a>>),
    InOrder(Box<dyn Read + Send + 'a>),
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
        Ok(Self::InOrder(match needs_decoding(raw.peek(BLOCK_BYTES)?) {
            true => Box::new(Decoder::new(raw)),
            false => Box::new(raw),
        }))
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
        }
    }
}
