//! Steps through the entries of a tar archive.
//!
//! The `tar` crate decodes the headers. Its iterator will not do: it takes a cut at an entry's
//! boundary or a zeroed header for the end, and reads names of any length into memory.

use std::io::{self, Read};

use tar::{EntryType, Header, PaxExtensions};

use super::input::{BLOCK_BYTES, Input, is_header};

const MAX_NAME_BYTES: usize = 4096;
const MAX_EXTENSION_BYTES: u64 = 1 << 20;
/// No file in a cluster is larger.
const MAX_ENTRY_BYTES: u64 = 1 << 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Folder,
    /// A link, a device or a sparse file: its content cannot be read in line.
    Other,
}

pub(super) struct Entry {
    /// Without a leading `/` or `./`, or a trailing `/`.
    pub path: Vec<u8>,
    pub kind: Kind,
    pub len: u64,
}

/// What extension headers say about the next entry.
#[derive(Default)]
struct Overrides {
    path: Option<Vec<u8>>,
    len: Option<u64>,
    sparse: bool,
}

/// Reading from it gives the content of the present entry.
pub(super) struct Entries<'a> {
    input: Input<'a>,
    unread: u64,
    padding: u64,
    is_first: bool,
    /// The zeros that must follow the first block of zeros.
    end_bytes: usize,
}

fn corrupt(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

pub(super) fn absurd_size(len: u64) -> io::Error {
    corrupt(format!("an entry claims an absurd size of {len} bytes"))
}

impl<'a> Entries<'a> {
    pub(super) fn new(input: Input<'a>) -> Self {
        Self { input, unread: 0, padding: 0, is_first: true, end_bytes: BLOCK_BYTES }
    }

    /// The next entry. `None` comes only after a proper end, with all input read.
    pub(super) fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        let mut overrides = Overrides::default();
        loop {
            self.input.skip(self.unread + self.padding)?;
            (self.unread, self.padding) = (0, 0);
            let mut block = [0; BLOCK_BYTES];
            self.input.read_exact(&mut block)?;
            let is_first = std::mem::take(&mut self.is_first);
            if !is_header(&block) {
                return match block == [0; BLOCK_BYTES] {
                    _ if is_first => Err(corrupt("it does not begin with a tar header")),
                    true => self.read_end().map(|()| None),
                    false => Err(corrupt("a tar header has a wrong checksum")),
                };
            }
            let header = Header::from_byte_slice(&block);
            let kind = match header.entry_type() {
                kind @ (EntryType::GNULongName | EntryType::XHeader) => {
                    self.begin(entry_size(header)?)?;
                    self.read_extension(kind, &mut overrides)?;
                    continue;
                }
                EntryType::GNULongLink | EntryType::XGlobalHeader => {
                    self.begin(entry_size(header)?)?;
                    continue;
                }
                EntryType::GNUSparse => {
                    return Err(corrupt("it has sparse entries, which are not supported"));
                }
                EntryType::Regular | EntryType::Continuous if !overrides.sparse => Kind::File,
                EntryType::Directory => Kind::Folder,
                _ => Kind::Other,
            };
            let len = overrides.len.map_or_else(|| entry_size(header), Ok)?;
            self.begin(len)?;
            let path = overrides.path.unwrap_or_else(|| header.path_bytes().into_owned());
            if path.len() > MAX_NAME_BYTES {
                return Err(corrupt(format!("an entry has a name of {} bytes", path.len())));
            }
            // pg_basebackup 13 and 14 do not pad the manifest that they add to standard output.
            let excused = if path == b"backup_manifest" { self.padding as usize } else { 0 };
            self.end_bytes = BLOCK_BYTES - excused;
            let parts = path.split(|&byte| byte == b'/').filter(|part| !matches!(*part, [] | b"."));
            return Ok(Some(Entry { path: parts.collect::<Vec<_>>().join(&b'/'), kind, len }));
        }
    }

    fn begin(&mut self, len: u64) -> io::Result<()> {
        if len > MAX_ENTRY_BYTES {
            return Err(absurd_size(len));
        }
        if let Some(left) = self.input.bytes_left().filter(|&left| left < len) {
            let message = format!("it is cut off: an entry claims {len} bytes, and {left} follow");
            return Err(corrupt(message));
        }
        (self.unread, self.padding) = (len, len.next_multiple_of(BLOCK_BYTES as u64) - len);
        Ok(())
    }

    fn read_extension(&mut self, kind: EntryType, overrides: &mut Overrides) -> io::Result<()> {
        let mut data = self.read_whole(MAX_EXTENSION_BYTES)?;
        if kind == EntryType::GNULongName {
            data.truncate(data.iter().position(|&byte| byte == 0).unwrap_or(data.len()));
            overrides.path = Some(data);
            return Ok(());
        }
        // The crate cannot parse a binary attribute with a line break, and none matters here.
        for field in PaxExtensions::new(&data).flatten() {
            match field.key_bytes() {
                b"path" if !overrides.sparse => overrides.path = Some(field.value_bytes().into()),
                b"size" => {
                    let len = field.value().ok().and_then(|text| text.parse().ok());
                    overrides.len = Some(len.ok_or_else(|| corrupt("a size is not a number"))?);
                }
                key if key.starts_with(b"GNU.sparse.") => {
                    overrides.sparse = true;
                    if key == b"GNU.sparse.name" {
                        overrides.path = Some(field.value_bytes().into());
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// After the first block of zeros there must be a second, and then nothing but zeros.
    fn read_end(&mut self) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        let mut count = self.end_bytes;
        self.input.read_exact(&mut buffer[..count])?;
        while count > 0 {
            if buffer[..count].iter().any(|&byte| byte != 0) {
                return Err(corrupt("data follows what should be its end"));
            }
            count = self.input.read(&mut buffer)?;
        }
        Ok(())
    }

    /// The content of an entry that must be small.
    pub(super) fn read_whole(&mut self, max_bytes: u64) -> io::Result<Vec<u8>> {
        if self.unread > max_bytes {
            return Err(absurd_size(self.unread));
        }
        let mut data = vec![0; self.unread as usize];
        self.read_exact(&mut data)?;
        Ok(data)
    }

    pub(super) fn unread(&self) -> u64 {
        self.unread
    }

    /// See [`Input::hand_over`].
    pub(super) fn hand_over(&mut self, bytes: u64) -> Option<u64> {
        self.input.hand_over(bytes).inspect(|_| self.unread -= bytes)
    }
}

impl Read for Entries<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.unread.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        match self.input.read(&mut buffer[..wanted])? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            count => {
                self.unread -= count as u64;
                Ok(count)
            }
        }
    }
}

/// The crate reads only the last 8 bytes of a binary size, and would take 2^64 for 0.
fn entry_size(header: &Header) -> io::Result<u64> {
    match header.as_old().size {
        [0x80, 0, 0, 0, ..] | [0..0x80, ..] => header.entry_size(),
        _ => Err(corrupt("an entry claims an absurd size")),
    }
}
