//! `backup_manifest`: the backup's WAL range, and the name and size of each relation file.
//!
//! It is parsed as it is read. Only 32 bytes are kept of a relation file, and nothing of any other,
//! unless a deep check asks for all files and their checksums.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::ops::RangeInclusive;

use json_event_parser::{JsonEvent, JsonParseError, ReaderJsonParser};
use sha2::{Digest as _, Sha256};

use super::digest::{Digest, ManifestChecksum};
use super::label::parse_lsn;
use super::names::{RelationName, split_path};
use super::paths::{Place, Position, Role};

/// From one file or field to the next. The server writes a few hundred bytes at most.
const MAX_GAP_BYTES: usize = 256 << 10;
const MAX_FILES: usize = 1 << 26;
const MAX_DIRECTORIES: usize = 1 << 20;
const MAX_OTHER_BYTES: usize = 256 << 20;
const MAX_WAL_RANGES: usize = 4096;
/// More than the last line, which holds the checksum of all before it.
const TAIL_BYTES: usize = 256;

pub(crate) struct ListedFile {
    pub name: RelationName,
    directory: u32,
    /// Its place in the manifest, and so among the digests.
    index: u32,
    pub len: u64,
}

/// A file that is not a relation's.
pub(crate) struct ListedOther {
    pub path: Box<[u8]>,
    pub len: u64,
    pub digest: Option<Digest>,
}

pub(crate) struct WalRange {
    pub timeline: u32,
    pub start: u64,
    pub end: u64,
}

pub(crate) struct ListedDirectory {
    /// From the top of the data directory.
    pub path: Vec<u8>,
    pub position: Position,
}

#[derive(Default)]
pub(crate) struct Manifest {
    /// From PostgreSQL 17 on.
    pub system_identifier: Option<u64>,
    pub wal_range: Option<RangeInclusive<u64>>,
    pub directories: Vec<ListedDirectory>,
    /// Sorted by place and name.
    pub files: Vec<ListedFile>,
    /// One for each timeline.
    pub wal_ranges: Vec<WalRange>,
    /// These three are empty unless it was read in full.
    digests: Vec<Option<Digest>>,
    pub algorithms: BTreeSet<ManifestChecksum>,
    /// Sorted by path.
    pub others: Vec<ListedOther>,
}

fn unusable(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

impl Manifest {
    pub(crate) fn parse(reader: impl Read, in_full: bool) -> io::Result<Self> {
        let gap = Cell::new(0);
        let mut input = Hashed { reader, digest: Sha256::new(), tail: Vec::new(), gap: &gap };
        let json = ReaderJsonParser::new(&mut input).with_max_buffer_size(MAX_GAP_BYTES);
        let mut parser = Parser {
            json,
            gap: &gap,
            manifest: Self::default(),
            directory_numbers: HashMap::new(),
            in_full,
            other_bytes: 0,
        };
        let stored = parser.document()?;
        let mut manifest = parser.manifest;
        if decode_hex(&stored).is_none_or(|stored| stored != input.finish()) {
            return Err(unusable("its own checksum is wrong, so it was changed or damaged"));
        }
        let Self { directories, files, .. } = &mut manifest;
        files.sort_unstable_by_key(|it| {
            (directories[it.directory as usize].position.place, it.name)
        });
        manifest.others.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(manifest)
    }

    pub(crate) fn digest_of(&self, file: &ListedFile) -> Option<Digest> {
        *self.digests.get(file.index as usize)?
    }

    /// Its index in [`others`](Self::others).
    pub(crate) fn find_other(&self, path: &[u8]) -> Option<usize> {
        self.others.binary_search_by(|it| (*it.path).cmp(path)).ok()
    }

    pub(crate) fn lists_other_in(&self, directory: &[u8]) -> bool {
        let prefix = [directory, b"/"].concat();
        let next = self.others.get(self.others.partition_point(|it| *it.path < *prefix));
        next.is_some_and(|it| it.path.starts_with(&prefix))
    }

    pub(crate) fn directory_of(&self, file: &ListedFile) -> &ListedDirectory {
        &self.directories[file.directory as usize]
    }

    /// What it lists under a name. Several versions' directories in one tablespace may each have one.
    pub(crate) fn find(&self, place: Place, name: RelationName) -> &[ListedFile] {
        let key = |file: &ListedFile| (self.directory_of(file).position.place, file.name);
        let rest = &self.files[self.files.partition_point(|it| key(it) < (place, name))..];
        &rest[..rest.iter().take_while(|it| key(it) == (place, name)).count()]
    }
}

/// Hashes what passes through it, but for the last line, and refuses endless padding.
struct Hashed<'a, R> {
    reader: R,
    digest: Sha256,
    tail: Vec<u8>,
    /// The bytes since the parser last got on.
    gap: &'a Cell<usize>,
}

impl<R: Read> Read for Hashed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.gap.get() > 2 * MAX_GAP_BYTES {
            return Err(unusable("it goes on and on without listing anything"));
        }
        let count = self.reader.read(buffer)?;
        self.gap.set(self.gap.get() + count);
        self.tail.extend_from_slice(&buffer[..count]);
        let early = self.tail.len().saturating_sub(TAIL_BYTES);
        self.digest.update(&self.tail[..early]);
        self.tail.drain(..early);
        Ok(count)
    }
}

impl<R> Hashed<'_, R> {
    fn finish(mut self) -> Vec<u8> {
        let text = self.tail.trim_ascii_end();
        let last_line = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        self.digest.update(&text[..last_line]);
        self.digest.finalize().to_vec()
    }
}

struct Parser<'a, R: Read> {
    json: ReaderJsonParser<R>,
    gap: &'a Cell<usize>,
    manifest: Manifest,
    directory_numbers: HashMap<Vec<u8>, u32>,
    in_full: bool,
    other_bytes: usize,
}

impl<R: Read> Parser<'_, R> {
    fn event(&mut self) -> io::Result<JsonEvent<'_>> {
        let event = self.json.parse_next().ok_or_else(|| unusable("it is cut short"))?;
        event.map_err(|error| match error {
            JsonParseError::Io(error) => error,
            JsonParseError::Syntax(error) => {
                let line = error.location().start.line + 1;
                unusable(format!("it is cut short or not JSON, at line {line}"))
            }
        })
    }

    fn expect(&mut self, event: &JsonEvent<'_>) -> io::Result<()> {
        if self.event()? == *event { Ok(()) } else { Err(unusable("it is not a backup manifest")) }
    }

    /// Calls `field` at each value of an object that has begun. It must take that value.
    fn fields(
        &mut self,
        mut field: impl FnMut(&mut Self, &str) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut key = String::new();
        while let JsonEvent::ObjectKey(text) = self.event()? {
            key.replace_range(.., &text);
            field(self, &key)?;
        }
        Ok(())
    }

    /// Calls `object` at the start of each object in an array.
    fn objects(&mut self, object: fn(&mut Self) -> io::Result<()>) -> io::Result<()> {
        self.expect(&JsonEvent::StartArray)?;
        loop {
            match self.event()? {
                JsonEvent::EndArray => return Ok(()),
                JsonEvent::StartObject => object(self)?,
                _ => return Err(unusable("it is not a backup manifest")),
            }
            self.gap.set(0);
        }
    }

    fn value<T>(&mut self, key: &str, parse: impl FnOnce(&str) -> Option<T>) -> io::Result<T> {
        let value = match self.event()? {
            JsonEvent::String(text) | JsonEvent::Number(text) => parse(&text),
            _ => None,
        };
        value.ok_or_else(|| unusable(format!("it has a {key} that is not understood")))
    }

    fn skip_value(&mut self) -> io::Result<()> {
        let mut depth = 0_usize;
        loop {
            match self.event()? {
                JsonEvent::StartArray | JsonEvent::StartObject => depth += 1,
                JsonEvent::EndArray | JsonEvent::EndObject => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Returns the checksum that it holds.
    fn document(&mut self) -> io::Result<String> {
        let (mut has_version, mut has_files, mut checksum) = (false, false, None);
        self.expect(&JsonEvent::StartObject)?;
        self.fields(|this, key| {
            match key {
                "PostgreSQL-Backup-Manifest-Version" => {
                    has_version = this.value(key, |it| matches!(it, "1" | "2").then_some(true))?;
                }
                "System-Identifier" => {
                    this.manifest.system_identifier = Some(this.value(key, |it| it.parse().ok())?);
                }
                "Files" => has_files = this.objects(Self::file).map(|()| true)?,
                "WAL-Ranges" => this.objects(Self::wal_range)?,
                "Manifest-Checksum" => checksum = Some(this.value(key, |it| Some(it.to_owned()))?),
                _ => this.skip_value()?,
            }
            Ok(())
        })?;
        if self.json.parse_next().is_some() {
            return Err(unusable("other text follows its end"));
        }
        checksum
            .filter(|_| has_version && has_files)
            .ok_or_else(|| unusable("it lacks its version, its files or its own checksum"))
    }

    fn file(&mut self) -> io::Result<()> {
        let (mut path, mut len, mut algorithm, mut checksum) = (None, None, None, None);
        self.fields(|this, key| {
            match key {
                "Path" => path = Some(this.value(key, |it| Some(it.as_bytes().to_vec()))?),
                "Encoded-Path" => path = Some(this.value(key, decode_hex)?),
                "Checksum-Algorithm" if this.in_full => {
                    let none = |name: &str| name.eq_ignore_ascii_case("NONE").then_some(None);
                    algorithm =
                        this.value(key, |it| ManifestChecksum::named(it).map(Some).or(none(it)))?;
                }
                "Checksum" if this.in_full => checksum = Some(this.value(key, decode_hex)?),
                "Size" => len = Some(this.value(key, |it| it.parse().ok())?),
                _ => this.skip_value()?,
            }
            Ok(())
        })?;
        let (path, len) = path.zip(len).ok_or_else(|| unusable("a file lacks its path or size"))?;
        let path = path.strip_prefix(b"./").unwrap_or(&path);
        let reached = Position::DATA_DIRECTORY.follow(path);
        let digest =
            algorithm.zip(checksum).map(|(algorithm, bytes)| Digest::new(algorithm, &bytes));
        let Manifest { directories, files, digests, algorithms, others, .. } = &mut self.manifest;
        algorithms.extend(algorithm);
        let too_many = || Err(unusable("it lists more files than can be held in memory"));
        let (Role::Relation(name), true) = (reached.role, reached.len == path.len()) else {
            // The labels tell whether the manifest belongs to this backup.
            if self.in_full || path.starts_with(b"backup_label") {
                self.other_bytes += path.len() + size_of::<ListedOther>();
                others.push(ListedOther { path: path.into(), len, digest });
            }
            return if self.other_bytes > MAX_OTHER_BYTES { too_many() } else { Ok(()) };
        };
        if files.len() == MAX_FILES
            || directories.len() == MAX_DIRECTORIES
            || files.try_reserve(1).is_err()
        {
            return too_many();
        }
        let path = split_path(path).0;
        let directory = self.directory_numbers.get(path).copied().unwrap_or_else(|| {
            directories.push(ListedDirectory { path: path.to_vec(), position: reached.parent });
            *self.directory_numbers.entry(path.to_vec()).or_insert(directories.len() as u32 - 1)
        });
        files.push(ListedFile { name, directory, index: files.len() as u32, len });
        digests.extend(self.in_full.then_some(digest));
        Ok(())
    }

    /// A backup that spans a promotion has a range for each timeline.
    fn wal_range(&mut self) -> io::Result<()> {
        let (mut start, mut end, mut timeline) = (None, None, None);
        self.fields(|this, key| {
            match key {
                "Timeline" if this.in_full => {
                    timeline = Some(this.value(key, |it| it.parse().ok())?)
                }
                "Start-LSN" => start = Some(this.value(key, parse_lsn)?),
                "End-LSN" => end = Some(this.value(key, parse_lsn)?),
                _ => this.skip_value()?,
            }
            Ok(())
        })?;
        let (start, end) = start.zip(end).ok_or_else(|| unusable("a WAL range lacks an end"))?;
        let has_room = self.manifest.wal_ranges.len() < MAX_WAL_RANGES;
        let range = timeline.filter(|_| has_room).map(|timeline| WalRange { timeline, start, end });
        self.manifest.wal_ranges.extend(range);
        let so_far = self.manifest.wal_range.take().unwrap_or(start..=end);
        self.manifest.wal_range = Some(start.min(*so_far.start())..=end.max(*so_far.end()));
        Ok(())
    }
}

fn decode_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: Option<&u8>| char::from(*byte?).to_digit(16);
    let pairs = text.as_bytes().chunks(2);
    pairs.map(|pair| Some((digit(pair.first())? << 4 | digit(pair.get(1))?) as u8)).collect()
}
