//! Steps through the entries of a tar archive.
//!
//! The `tar` crate decodes the headers. Its iterator will not do: it takes a cut at an entry's
//! boundary or a zeroed header for the end, and reads names of any length into memory.

use std::io::{self, BufRead, BufReader, Read};

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, Header, PaxExtensions};

use super::compression::corrupt;
use super::entry::{Entry, Kind};
use super::on_disk::OnDisk;
use super::sparse::{Sparse, bad_map};
use super::tar_input::{BLOCK_BYTES, Input, is_header};
use crate::cluster::format::signature;

const MAX_NAME_BYTES: usize = 4096;
/// Room for the map of a sparse file, or the names in a large directory.
const MAX_EXTENSION_BYTES: u64 = 32 << 20;
/// No file in a cluster is larger.
const MAX_ENTRY_BYTES: u64 = 1 << 40;
/// tar fills its last record with zeros. This is the size of one unless it was told another.
const RECORD_BYTES: u64 = 20 * BLOCK_BYTES as u64;
const MAX_RECORD_BYTES: u64 = 1 << 20;

/// What extension headers say about the next entry.
#[derive(Default)]
struct Overrides {
    path: Option<Vec<u8>>,
    sparse_path: Option<Vec<u8>>,
    len: Option<u64>,
    sparse: Option<Sparse>,
    map_is_in_content: bool,
}

/// What the archive volumes for the present entry.
struct Stored<'a> {
    input: Input<'a>,
    len: u64,
    unread: u64,
}

/// Reading from it gives the content of the present entry.
pub(super) struct Tar<'a> {
    stored: Stored<'a>,
    sparse: Option<Sparse>,
    /// The length of the archive up to the end of the present entry, with its padding.
    offset: u64,
    /// The zeros that must follow the first block of zeros.
    end_bytes: u64,
}

fn absurd_size(len: u64) -> io::Error {
    corrupt(format!("an entry claims an absurd size of {len} bytes"))
}

fn padding(len: u64) -> u64 {
    len.next_multiple_of(BLOCK_BYTES as u64) - len
}

impl<'a> Tar<'a> {
    pub(super) fn new(input: Input<'a>) -> Self {
        let stored = Stored { input, len: 0, unread: 0 };
        Self { stored, sparse: None, offset: 0, end_bytes: BLOCK_BYTES as u64 }
    }

    /// The next entry. `None` comes only after a proper end, with all input read.
    pub(super) fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        let mut overrides = Overrides::default();
        while let Some(header) = self.next_header()? {
            let kind = match header.entry_type() {
                EntryType::GNULongName => {
                    let name = self.read_extension(&header)?;
                    overrides.path = name.split(|&byte| byte == 0).next().map(Vec::from);
                    continue;
                }
                EntryType::XHeader => {
                    overrides.add_pax(&self.read_extension(&header)?)?;
                    continue;
                }
                EntryType::GNULongLink | EntryType::XGlobalHeader => {
                    self.begin(entry_size(&header)?)?;
                    continue;
                }
                EntryType::GNUSparse => {
                    overrides.sparse = Some(self.read_gnu_map(&header)?);
                    Kind::File
                }
                EntryType::Regular | EntryType::Continuous => Kind::File,
                EntryType::Directory => Kind::Directory,
                other => match other.as_byte() {
                    // The label of `tar -V`.
                    b'V' => continue,
                    b'M' => return Err(corrupt("it is a later volume of a multi-volume tar")),
                    b'D' => Kind::Directory,
                    _ => Kind::Other,
                },
            };
            self.begin(overrides.len.map_or_else(|| entry_size(&header), Ok)?)?;
            if header.entry_type().as_byte() == b'D' {
                ensure_all_are_stored(BufReader::new(&mut self.stored))?;
            }
            return self.enter(&header, kind, overrides).map(Some);
        }
        Ok(None)
    }

    fn next_header(&mut self) -> io::Result<Option<Header>> {
        let Stored { input, len, unread } = &mut self.stored;
        input.skip(*unread + padding(*len))?;
        (*len, *unread, self.sparse) = (0, 0, None);
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        input.take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
        let is_first = self.offset == 0;
        self.offset += BLOCK_BYTES as u64;
        if is_header(&block) {
            return Ok(Some(Header::from_byte_slice(&block).clone()));
        }
        Err(match signature::of_content(&block) {
            Some(what) if is_first => io::Error::new(io::ErrorKind::Unsupported, what),
            _ if block.len() < BLOCK_BYTES => io::ErrorKind::UnexpectedEof.into(),
            _ if is_first => corrupt("it does not begin with a tar header"),
            _ if block == [0; BLOCK_BYTES] => return self.read_end().map(|()| None),
            _ => corrupt("a tar header has a wrong checksum"),
        })
    }

    fn begin(&mut self, len: u64) -> io::Result<()> {
        if len > MAX_ENTRY_BYTES {
            return Err(absurd_size(len));
        }
        if let Some(left) = self.stored.input.unread().filter(|&left| left < len) {
            let message = format!("it is cut off: an entry claims {len} bytes, and {left} follow");
            return Err(corrupt(message));
        }
        (self.stored.len, self.stored.unread) = (len, len);
        self.offset += len + padding(len);
        Ok(())
    }

    fn enter(&mut self, header: &Header, kind: Kind, overrides: Overrides) -> io::Result<Entry> {
        let Overrides { path, sparse_path, mut sparse, map_is_in_content, .. } = overrides;
        if let Some(sparse) = &mut sparse {
            if map_is_in_content {
                sparse.read_map(&mut self.stored)?;
            }
            sparse.ensure_fits(self.stored.unread)?;
        }
        let len = sparse.as_ref().map_or(self.stored.len, |sparse| sparse.len);
        self.sparse = sparse;
        let path = sparse_path.or(path).unwrap_or_else(|| header.path_bytes().into_owned());
        if path.len() > MAX_NAME_BYTES {
            return Err(corrupt(format!("an entry has a name of {} bytes", path.len())));
        }
        // pg_basebackup 13 and 14 do not pad the manifest that they add to standard output.
        let excused = if path == b"backup_manifest" { padding(self.stored.len) } else { 0 };
        self.end_bytes = BLOCK_BYTES as u64 - excused;
        let parts = path.split(|&byte| byte == b'/').filter(|part| !matches!(*part, [] | b"."));
        Ok(Entry { path: parts.collect::<Vec<_>>().join(&b'/'), kind, len: Some(len) })
    }

    fn read_extension(&mut self, header: &Header) -> io::Result<Vec<u8>> {
        self.begin(entry_size(header)?)?;
        if self.stored.len > MAX_EXTENSION_BYTES {
            return Err(absurd_size(self.stored.len));
        }
        let mut data = Vec::new();
        self.stored.read_to_end(&mut data).map(|_| data)
    }

    /// GNU's own format has the map in the header, and in more blocks after it.
    fn read_gnu_map(&mut self, header: &Header) -> io::Result<Sparse> {
        let header = header.as_gnu().ok_or_else(bad_map)?;
        let mut sparse = Sparse::default();
        sparse.len = header.real_size()?;
        let mut add = |stretches: &[GnuSparseHeader]| {
            let mut used = stretches.iter().filter(|it| !it.is_empty());
            used.try_for_each(|it| sparse.add(it.offset()?, it.length()?))
        };
        add(&header.sparse)?;
        let (mut more, mut goes_on) = (GnuExtSparseHeader::new(), header.is_extended());
        while goes_on {
            self.stored.input.read_exact(more.as_mut_bytes())?;
            self.offset += BLOCK_BYTES as u64;
            add(more.sparse())?;
            goes_on = more.is_extended();
        }
        Ok(sparse)
    }

    /// After the first block of zeros there must be a second, and then no more zeros than fill a
    /// record. Any more stand where entries were: the file's end was never written.
    fn read_end(&mut self) -> io::Result<()> {
        let mut rest = Vec::new();
        (&mut self.stored.input).take(2 * MAX_RECORD_BYTES).read_to_end(&mut rest)?;
        if rest.iter().any(|&byte| byte != 0) {
            return Err(corrupt("data follows what should be its end"));
        }
        let total = self.offset + rest.len() as u64;
        let filling = (rest.len() as u64).checked_sub(self.end_bytes);
        let filling = filling.ok_or(io::ErrorKind::UnexpectedEof)?;
        // What people give to `tar -b`: a power of two, or 126 for a tape.
        let usual = (14..=MAX_RECORD_BYTES.ilog2()).map(|bits| 1 << bits);
        let mut records = usual.chain([126 * BLOCK_BYTES as u64]);
        if filling <= RECORD_BYTES || records.any(|it| filling < it && total.is_multiple_of(it)) {
            return Ok(());
        }
        Err(corrupt(
            "it ends in far more zeros than tar pads with: its last entries are lost, unless it was \
             written with an unusual blocking factor",
        ))
    }

    /// Leaves what is unread of the present entry to jobs that read it themselves, if they can.
    pub(super) fn hand_over(&mut self) -> Option<OnDisk> {
        let Stored { input: Input::File(file), len, unread } = &mut self.stored else {
            return None;
        };
        let location = self.sparse.is_none().then(|| file.hand_over(*len, *len - *unread))??;
        *unread = 0;
        Some(location)
    }
}

impl Overrides {
    fn add_pax(&mut self, data: &[u8]) -> io::Result<()> {
        let number = |text: &[u8]| {
            let value = str::from_utf8(text).ok().and_then(|text| text.parse::<u64>().ok());
            value.ok_or_else(|| corrupt("a size is not a number"))
        };
        let mut offset = 0;
        // The crate cannot parse a binary attribute with a line break, and none matters here.
        for field in PaxExtensions::new(data).flatten() {
            let (key, value) = (field.key_bytes(), field.value_bytes());
            let Some(key) = key.strip_prefix(b"GNU.sparse.") else {
                match key {
                    b"path" => self.path = Some(value.into()),
                    b"size" => self.len = Some(number(value)?),
                    b"GNU.dumpdir" => ensure_all_are_stored(value)?,
                    _ => {}
                }
                continue;
            };
            let sparse = self.sparse.get_or_insert_default();
            match key {
                b"name" => self.sparse_path = Some(value.into()),
                b"size" | b"realsize" => sparse.len = number(value)?,
                b"major" => self.map_is_in_content = number(value)? > 0,
                b"offset" => offset = number(value)?,
                b"numbytes" => sparse.add(offset, number(value)?)?,
                b"map" => {
                    let mut numbers = value.split(|&byte| byte == b',').map(number);
                    while let Some(offset) = numbers.next() {
                        sparse.add(offset?, numbers.next().ok_or_else(bad_map)??)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// `tar -g` lists each directory's names, and marks with `N` those that it left to an earlier archive.
fn ensure_all_are_stored(mut names: impl BufRead) -> io::Result<()> {
    while let Some(&mark) = names.fill_buf()?.first() {
        if mark == b'N' {
            let what = "an incremental tar, which lacks the files that had not changed; unpack it \
                        over the earlier ones, and check that";
            return Err(io::Error::new(io::ErrorKind::Unsupported, what));
        }
        names.skip_until(0)?;
    }
    Ok(())
}

impl Read for Stored<'_> {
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

impl Read for Tar<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.sparse {
            Some(sparse) => sparse.read(&mut self.stored, buffer),
            None => self.stored.read(buffer),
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
