//! Steps through the entries of a tar archive.
//!
//! The `tar` crate decodes the headers. Its iterator will not do: it takes a cut at an entry's
//! boundary or a zeroed header for the end, and reads names of any length into memory.

use std::io::{self, BufReader, Read};

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, Header};

use super::problem::{corrupt, unsupported};
use super::sparse::Sparse;
use super::tar_extensions::{
    Overrides, ensure_all_are_stored, for_each_pax_record, one_volume, unknown_sparse_format,
    volume_number,
};
use super::tar_input::{BLOCK_BYTES, Input, is_header};
use super::volume::{Entry, Helper, Kind};
use crate::cluster::format::signature;

const MAX_NAME_BYTES: u64 = 4096;
/// Room for the map of a sparse file, or the names in a large directory.
const MAX_EXTENSION_BYTES: u64 = 32 << 20;
/// No file in a cluster is larger.
const MAX_ENTRY_BYTES: u64 = 1 << 40;
/// tar fills its last record with zeros. This is the size of one unless it was told another.
const RECORD_BYTES: u64 = 20 * BLOCK_BYTES as u64;
/// The record of `tar -b 65536`.
const MAX_RECORD_BYTES: u64 = 32 << 20;

/// The bytes that the archive stores for the present entry.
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
    /// Whether its label says that it is the first volume of possibly several.
    is_first_volume: bool,
}

fn ensure_at_most(limit: u64, what: &str, len: u64) -> io::Result<()> {
    if len <= limit {
        return Ok(());
    }
    Err(unsupported(format!("a tar with {what} of {len} bytes, and the limit is {limit}")))
}

fn padding(len: u64) -> u64 {
    len.next_multiple_of(BLOCK_BYTES as u64) - len
}

impl<'a> Tar<'a> {
    pub(super) fn new(input: Input<'a>) -> Self {
        let stored = Stored { input, len: 0, unread: 0 };
        Self {
            stored,
            sparse: None,
            offset: 0,
            end_bytes: BLOCK_BYTES as u64,
            is_first_volume: false,
        }
    }

    /// The next entry. `None` comes only after a proper end, with all input read.
    pub(super) fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        self.read_entry().map_err(|error| self.excuse_cut(error))
    }

    /// A volume that is continued in another one ends like an archive that was cut off.
    fn excuse_cut(&self, error: io::Error) -> io::Error {
        let is_cut = error.kind() == io::ErrorKind::UnexpectedEof;
        if is_cut && self.is_first_volume { one_volume() } else { error }
    }

    fn note_label(&mut self, label: &[u8]) -> io::Result<()> {
        match volume_number(label) {
            Some(2..) => return Err(one_volume()),
            number => self.is_first_volume = number.is_some(),
        }
        Ok(())
    }

    fn read_entry(&mut self) -> io::Result<Option<Entry>> {
        let mut overrides = Overrides::default();
        while let Some(header) = self.next_header()? {
            let kind = match header.entry_type() {
                EntryType::GNULongName => {
                    let name = self.read_extension(&header)?;
                    overrides.path = name.split(|&byte| byte == 0).next().map(Vec::from);
                    continue;
                }
                // Solaris has its own letter for a pax header.
                kind if matches!(kind.as_byte(), b'x' | b'X') => {
                    overrides.add_pax(&self.read_extension(&header)?)?;
                    continue;
                }
                EntryType::XGlobalHeader => {
                    for_each_pax_record(&self.read_extension(&header)?, |key, value| match key {
                        b"GNU.volume.label" => self.note_label(value),
                        b"GNU.volume.filename" => Err(one_volume()),
                        _ => Ok(()),
                    })?;
                    continue;
                }
                EntryType::GNULongLink => {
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
                    b'V' => {
                        self.note_label(&header.path_bytes())?;
                        continue;
                    }
                    b'M' => return Err(one_volume()),
                    b'D' => Kind::Directory,
                    _ => Kind::Other,
                },
            };
            self.begin(match (header.entry_type(), overrides.len) {
                // As in GNU tar, no data follows these two, whatever size their header gives.
                (EntryType::Directory, _) | (EntryType::Link, None) => 0,
                (_, Some(len)) => len,
                (_, None) => entry_size(&header)?,
            })?;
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
            Some(what) if is_first => unsupported(what),
            _ if block.len() < BLOCK_BYTES => io::ErrorKind::UnexpectedEof.into(),
            _ if block == [0; BLOCK_BYTES] => return self.read_end().map(|()| None),
            _ if is_first && !resembles_header(&block) => {
                // Damage to compressed data can look like this too.
                self.stored.input.finish_decoding()?;
                unsupported("in an unknown format: it does not begin with a tar header")
            }
            _ => corrupt("a tar header has a wrong checksum"),
        })
    }

    fn begin(&mut self, len: u64) -> io::Result<()> {
        if let Some(left) = self.stored.input.unread().filter(|&left| left < len) {
            let message = format!("it is cut off: an entry claims {len} bytes, and {left} follow");
            return Err(if self.is_first_volume { one_volume() } else { corrupt(message) });
        }
        ensure_at_most(MAX_ENTRY_BYTES, "an entry", len)?;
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
            ensure_at_most(MAX_ENTRY_BYTES, "an entry", sparse.len)?;
        }
        let len = sparse.as_ref().map_or(self.stored.len, |sparse| sparse.len);
        self.sparse = sparse;
        let path = sparse_path.or(path).unwrap_or_else(|| header.path_bytes().into_owned());
        ensure_at_most(MAX_NAME_BYTES, "a name", path.len() as u64)?;
        // Old programs mark a directory only by its name.
        let kind = if len == 0 && path.ends_with(b"/") && matches!(kind, Kind::File) {
            Kind::Directory
        } else {
            kind
        };
        // pg_basebackup 13 and 14 do not pad the manifest that they add to standard output.
        let excused = if path == b"backup_manifest" { padding(self.stored.len) } else { 0 };
        self.end_bytes = BLOCK_BYTES as u64 - excused;
        let parts = path.split(|&byte| byte == b'/').filter(|part| !matches!(*part, [] | b"."));
        Ok(Entry { path: parts.collect::<Vec<_>>().join(&b'/'), kind, len: Some(len) })
    }

    fn read_extension(&mut self, header: &Header) -> io::Result<Vec<u8>> {
        self.begin(entry_size(header)?)?;
        ensure_at_most(MAX_EXTENSION_BYTES, "an extended header", self.stored.len)?;
        let mut data = Vec::new();
        self.stored.read_to_end(&mut data).map(|_| data)
    }

    /// GNU's own format has the map in the header, and in more blocks after it.
    fn read_gnu_map(&mut self, header: &Header) -> io::Result<Sparse> {
        let header = header.as_gnu().ok_or_else(unknown_sparse_format)?;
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

    /// After the first block of zeros there must be a second, and then as many zeros as fill the
    /// last record. The size of a record is not stored, so any that fits the length is accepted.
    fn read_end(&mut self) -> io::Result<()> {
        let mut rest = BufReader::new(&mut self.stored.input);
        let (mut zeros, mut block) = (0, Vec::with_capacity(BLOCK_BYTES));
        while zeros <= 2 * MAX_RECORD_BYTES {
            block.clear();
            if (&mut rest).take(BLOCK_BYTES as u64).read_to_end(&mut block)? == 0 {
                break;
            }
            if block == [0; BLOCK_BYTES][..block.len()] {
                zeros += block.len() as u64;
            } else if is_header(&block) && zeros > 0 && self.offset > BLOCK_BYTES as u64 {
                return Err(unsupported(
                    "either several tars joined together, or a tar in which entries were \
                     overwritten with zeros",
                ));
            } else {
                return Err(corrupt("data follows what should be its end"));
            }
        }
        let total = self.offset + zeros;
        let filling = zeros.checked_sub(self.end_bytes).ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut records = (RECORD_BYTES..=MAX_RECORD_BYTES).step_by(BLOCK_BYTES);
        if filling <= RECORD_BYTES || records.any(|it| filling < it && total.is_multiple_of(it)) {
            return Ok(());
        }
        Err(unsupported(
            "a tar that ends in far more zeros than tar pads with, so its last entries may be lost",
        ))
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// Makes the entry at a later offset the next one.
    pub(super) fn pass_over(&mut self, offset: u64) -> bool {
        let Some(more) = offset.checked_sub(self.offset) else { return false };
        let Stored { len, unread, .. } = &mut self.stored;
        (*unread, *len, self.offset) = (*unread + padding(*len) + more, 0, offset);
        true
    }

    /// The bytes before the next entry that would have to be read, although they are not compressed.
    pub(super) fn bytes_in_the_way(&self) -> u64 {
        let Stored { input, len, unread } = &self.stored;
        if let Input::InOrder(_) = input { unread + padding(*len) } else { 0 }
    }

    /// Goes on with input that begins at the [`offset`](Self::offset).
    pub(super) fn go_on_with(&mut self, input: Input<'a>) {
        self.stored = Stored { input, len: 0, unread: 0 };
    }

    pub(super) fn split_off_decoder(&mut self) -> Option<Helper<'a>> {
        self.stored.input.split_off_decoder()
    }

    /// Leaves what is unread of the present entry to jobs that read it themselves, if they can.
    pub(super) fn hand_over(&mut self) -> Option<std::ops::Range<u64>> {
        let Stored { input: Input::File(file), len, unread } = &mut self.stored else {
            return None;
        };
        let location = self.sparse.is_none().then(|| file.hand_over(*len, *len - *unread))??;
        *unread = 0;
        Some(location)
    }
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
        let result = match &mut self.sparse {
            Some(sparse) => sparse.read(&mut self.stored, buffer),
            None => self.stored.read(buffer),
        };
        result.map_err(|error| self.excuse_cut(error))
    }
}

/// Whether a block with a wrong checksum still has the magic or the numbers of a tar header.
fn resembles_header(block: &[u8]) -> bool {
    let header = Header::from_byte_slice(block);
    block[257..].starts_with(b"ustar")
        || header.cksum().is_ok()
        || header.mtime().is_ok_and(|_| header.mode().is_ok())
}

/// The crate reads only the last 8 bytes of a binary size, and would take 2^64 for 0.
fn entry_size(header: &Header) -> io::Result<u64> {
    match header.as_old().size {
        [0x80, 0, 0, 0, ..] | [0..0x80, ..] => header.entry_size(),
        _ => Err(corrupt("an entry claims an absurd size")),
    }
}
