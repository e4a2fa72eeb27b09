//! Goes through an archive once: notes what it says about itself, and hands out its pages.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::entries::{Entries, Entry, Kind, absurd_size};
use super::guess::Guess;
use super::ledger::Ledger;
use crate::cluster::backup::{self, Head, Incremental, Inventory, MAX_TEXT_BYTES, Manifest};
use crate::cluster::chunks::{CHUNK_BYTES, READ_BYTES};
use crate::cluster::control::{ControlFile, Sizes};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::names::{self, Place, RelationFile, RelationName, split_path};
use crate::cluster::segments;
use crate::cluster::tally::Tally;
use crate::cluster::verify::{PageCheck, VerifyOptions};

/// Unless the segment size is known to be larger, a larger relation file is refused unread.
const MAX_RELATION_BYTES: u64 = 64 << 30;

/// What an archive says about itself.
#[derive(Default)]
pub(super) struct Contents {
    pub control: Option<ControlFile>,
    /// Why its `pg_control` is one whose pages this machine cannot judge.
    pub foreign: Option<Error>,
    pub start_lsn: Option<u64>,
    pub manifest: Option<Manifest>,
    /// The tablespaces that it refers to.
    pub tablespaces: Vec<u32>,
    /// Whether it has a `pg_control`, sound or not.
    pub has_control: bool,
    /// Whether it has a part of a data directory, and so needs a `pg_control`.
    pub is_base: bool,
    pub is_tablespace: bool,
    /// Whether it has a relation that is not a shared one.
    pub has_database: bool,
    pub relations: Inventory,
    pub guess: Guess,
    pub ledger: Ledger,
    /// The most pages that an incremental file claims for its segment, and that file.
    pub longest_incremental: (u32, Option<RelationFile>),
}

pub(super) struct Member {
    pub file: RelationFile,
    incremental: Option<Incremental>,
}

impl Member {
    /// The block numbers within the segment, from the page at this index on.
    pub(super) fn blocks_from(&self, index: u32) -> impl Iterator<Item = u32> + Clone {
        (index..u32::MAX).map_while(|index| match &self.incremental {
            Some(header) => header.blocks.get(index as usize).copied(),
            None => Some(index),
        })
    }
}

/// Whole pages of one member.
pub(super) struct Piece {
    pub member: Arc<Member>,
    pub sizes: Sizes,
    pub first_index: u32,
    pub len: u64,
    /// Where they lie in the archive's file. If nowhere, they are in the job's buffer.
    pub offset: Option<u64>,
}

/// The part of an archive's name before `.tar`.
pub(super) fn stem(path: &Path) -> &[u8] {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.split(|&byte| byte == b'.').next().unwrap_or_default()
}

/// The tablespace that `pg_basebackup` would have put in an archive of this name.
pub(super) fn tablespace_of(path: &Path) -> Option<u32> {
    names::oid(stem(path))
}

pub(super) struct Reader<'a> {
    contents: Contents,
    entries: Entries<'a>,
    path: &'a Path,
    options: &'a VerifyOptions,
    tally: &'a Tally<'a>,
    /// The member being read, and the index of its next page.
    present: Option<(Arc<Member>, u32)>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        entries: Entries<'a>,
        path: &'a Path,
        options: &'a VerifyOptions,
        tally: &'a Tally<'a>,
        guess: Guess,
    ) -> Self {
        let contents = Contents { guess, ..Contents::default() };
        Self { contents, entries, path, options, tally, present: None }
    }

    pub(super) fn into_contents(self) -> Contents {
        self.contents
    }

    pub(super) fn next_piece(&mut self, buffer: &mut [u8]) -> io::Result<Option<Piece>> {
        loop {
            match self.present.take() {
                Some((member, index)) if self.entries.unread() > 0 => {
                    return self.cut_piece(member, index, buffer).map(Some);
                }
                Some((member, _)) => {
                    let partial = segments::partial_page(&member.file, self.contents.guess.sizes());
                    partial.into_iter().for_each(|damage| self.tally.damage(damage));
                }
                None => match self.entries.next_entry()? {
                    Some(entry) => self.visit(&entry)?,
                    None => return Ok(None),
                },
            }
        }
    }

    fn cut_piece(
        &mut self,
        member: Arc<Member>,
        first_index: u32,
        buffer: &mut [u8],
    ) -> io::Result<Piece> {
        let Contents { guess, ledger, .. } = &mut self.contents;
        let mut len = self.entries.unread().min(CHUNK_BYTES);
        let is_settled = guess.is_settled_for(&member.file);
        let offset = if is_settled { self.entries.hand_over(len) } else { None };
        if offset.is_none() {
            len = len.min(READ_BYTES as u64);
            let bytes = &mut buffer[..len as usize];
            self.entries.read_exact(bytes)?;
            guess.learn(&member.file, bytes, member.blocks_from(first_index), ledger.largest_file);
        }
        let sizes = guess.sizes();
        let pages = len / sizes.page_bytes();
        self.present = Some((Arc::clone(&member), first_index.saturating_add(pages as u32)));
        Ok(Piece { member, sizes, first_index, len: pages * sizes.page_bytes(), offset })
    }

    fn visit(&mut self, entry: &Entry) -> io::Result<()> {
        let (folder, name) = split_path(&entry.path);
        let path = self.path.join(OsStr::from_bytes(&entry.path));
        let contents = &mut self.contents;
        contents.is_tablespace |= names::tablespace_catalog(name).is_some();
        match (name, Place::of_folder(folder), entry.kind) {
            (b"pg_control", Some(Place::GLOBAL), Kind::File) => self.read_control(&path)?,
            (_, Some(mut place), _) => match RelationName::parse(name) {
                Some(name) => {
                    contents.has_database |= place != Place::GLOBAL;
                    contents.is_base |= place.tablespace.is_some();
                    contents.is_tablespace |= place.tablespace.is_none();
                    place.tablespace = place.tablespace.or(tablespace_of(self.path));
                    let file = RelationFile { path, name, place, len: entry.len };
                    self.visit_relation(file, entry.kind)?;
                }
                None if names::is_server_file(name) => {}
                None => self.tally.skip(path, names::STRAY),
            },
            (b"backup_label", _, Kind::File) if contents.start_lsn.is_none() => {
                contents.is_base = true;
                match backup::parse_label(&self.entries.read_whole(MAX_TEXT_BYTES)?, &path) {
                    Ok(lsn) => {
                        contents.start_lsn = Some(lsn);
                        self.tally.hold_from(lsn);
                    }
                    Err(error) => self.tally.error(error),
                }
            }
            (b"backup_manifest", _, Kind::File) => {
                let manifest = Manifest::parse(&mut self.entries)?;
                contents.manifest = manifest.or(contents.manifest.take());
            }
            (b"tablespace_map", _, Kind::File) => {
                let text = self.entries.read_whole(MAX_TEXT_BYTES)?;
                contents.tablespaces = backup::parse_tablespace_map(&text);
            }
            (_, _, Kind::Other) => self.visit_link(folder, name, &path),
            _ => {}
        }
        Ok(())
    }

    /// `tar` keeps a link to a folder of relations as a link, and leaves the relations out.
    fn visit_link(&self, folder: &[u8], name: &[u8], path: &Path) {
        let hides_relations = match (split_path(folder).1, names::oid(name)) {
            (b"pg_tblspc", Some(oid)) => !self.contents.tablespaces.contains(&oid),
            (b"base", Some(_)) => true,
            _ => name == b"base",
        };
        if hides_relations {
            let message = "it is a link, so the relations behind it are not in the archive";
            self.tally.error(Error::at(ErrorKind::BadBackup, path, message));
        }
    }

    fn read_control(&mut self, path: &Path) -> io::Result<()> {
        let parsed = ControlFile::parse(&self.entries.read_whole(MAX_TEXT_BYTES)?);
        let contents = &mut self.contents;
        match parsed {
            _ if contents.has_control => {
                let message = "the archive holds more than one cluster; check each by itself";
                self.tally.error(Error::at(ErrorKind::Unsupported, path, message));
            }
            Ok(control) => {
                if contents.guess.agrees_with(control.sizes()) {
                    contents.guess = Guess::known(control.sizes());
                }
                contents.control = Some(control);
            }
            Err(error) if error.is_foreign() => contents.foreign = Some(error.with_path(path)),
            Err(error) => self.tally.error(error.with_path(path)),
        }
        (contents.has_control, contents.is_base) = (true, true);
        Ok(())
    }

    fn visit_relation(&mut self, file: RelationFile, kind: Kind) -> io::Result<()> {
        let contents = &mut self.contents;
        let segment_bytes = contents.guess.sizes().segment_bytes();
        if file.len > MAX_RELATION_BYTES.max(2 * segment_bytes) {
            return Err(absurd_size(file.len));
        }
        contents.relations.add_file(file.len);
        if !self.options.filter.takes(file.name, file.place) {
            return Ok(());
        }
        if kind != Kind::File {
            let message = "it has a relation's name, but is a link, a folder or a sparse entry";
            self.tally.error(Error::at(ErrorKind::Layout, &file.path, message));
            return Ok(());
        }
        contents.ledger.add(&file, segment_bytes);
        self.tally.report().files += 1;
        let incremental = match file.name.incremental {
            false => None,
            true => match self.read_incremental(&file)? {
                Ok(header) => Some(header),
                Err(flaw) => {
                    let sizes = self.contents.guess.sizes();
                    PageCheck::new(self.options, sizes, self.tally).bad_incremental(&file, flaw);
                    return Ok(());
                }
            },
        };
        self.present = Some((Arc::new(Member { file, incremental }), 0));
        Ok(())
    }

    fn read_incremental(&mut self, file: &RelationFile) -> io::Result<Result<Incremental, String>> {
        let head = match Head::read(&mut self.entries, file.len)? {
            Ok(head) => head,
            Err(flaw) => return Ok(Err(flaw)),
        };
        let guess = &mut self.contents.guess;
        if self.entries.unread() > 0 {
            guess.learn_page_size(|size| head.fits(size));
        }
        let segment_pages = guess.segment_pages.unwrap_or(u32::MAX);
        let header = head.read_blocks(&mut self.entries, guess.sizes().page_size, segment_pages)?;
        if let Ok(header) = &header
            && header.segment_pages_needed > self.contents.longest_incremental.0
        {
            self.contents.longest_incremental = (header.segment_pages_needed, Some(file.clone()));
        }
        Ok(header)
    }
}
