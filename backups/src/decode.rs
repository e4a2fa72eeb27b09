//! Turns stored bytes into a file's own, and tells a fault in them from a failure to read them.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use crate::problem::corrupt;

pub type Bytes = Box<dyn Read + Send>;

const SNAPPY_MAGIC: &[u8] = b"\xff\x06\x00\x00sNaPpY";

/// Runs `decoder` on `stored`. An error of the store stays as it is, and the decoder's own become
/// `InvalidData`, which is proof of damage.
pub fn decoded(stored: Bytes, decoder: impl FnOnce(Bytes) -> Bytes) -> Bytes {
    Box::new(Output(decoder(Box::new(Input(stored)))))
}

/// Decompresses the bytes if they are in Snappy's framing format.
pub fn without_snappy(mut stored: Bytes) -> io::Result<Bytes> {
    let mut start = Vec::new();
    (&mut stored).take(SNAPPY_MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_snappy = start == SNAPPY_MAGIC;
    let stored = Box::new(Cursor::new(start).chain(stored));
    Ok(match is_snappy {
        true => decoded(stored, |it| Box::new(snap::read::FrameDecoder::new(buffered(it)))),
        false => stored,
    })
}

pub fn buffered(bytes: Bytes) -> impl BufRead + Send {
    BufReader::with_capacity(64 << 10, bytes)
}

/// `None` if there are more than `most` bytes.
pub fn read_at_most(bytes: impl Read, most: u64) -> io::Result<Option<Vec<u8>>> {
    let mut all = Vec::new();
    let len = bytes.take(most + 1).read_to_end(&mut all)?;
    Ok((len as u64 <= most).then_some(all))
}

/// Marks an error of the store on its way through a decoder.
#[derive(Debug)]
struct FromStore(io::Error);

impl std::fmt::Display for FromStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for FromStore {}

struct Input(Bytes);

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(|cause| io::Error::other(FromStore(cause))),
            }
        }
    }
}

struct Output(Bytes);

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.downcast::<FromStore>() {
            Ok(FromStore(cause)) => cause,
            Err(error) => match error.kind() {
                io::ErrorKind::Unsupported => io::Error::other(format!("it is {error}")),
                io::ErrorKind::UnexpectedEof => corrupt("the stored file is cut off"),
                _ => corrupt(format!("the stored file is corrupt ({error})")),
            },
        })
    }
}
