//! What a record means for us: where checkpoints and backups end, and what its replay does to files.
//!
//! Records that create, copy, truncate or drop something are few, and are always decoded. Records
//! about single blocks are decoded only on request.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::image::Image;
use super::record::{CLOG, MULTIXACT};
use super::record::{DATABASE, HEAP, RELATION_MAP, STORAGE, TABLESPACE, TRANSACTION, XLOG};
use super::record::{HEADER_BYTES, Record};
use crate::cluster::format::catalog::Database;
use crate::cluster::format::checkpoint::Checkpoint;
use crate::cluster::format::heap;
use crate::cluster::format::names::Fork;
use crate::cluster::format::paths::Place;
use crate::cluster::format::slru::Slru;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Relation {
    pub filenode: u32,
    pub database: u32,
    pub tablespace: u32,
}

impl Relation {
    pub(crate) fn place(self) -> Place {
        Place::of(self.tablespace, self.database)
    }
}

/// What replay does to the files of a relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    /// The main fork, or an unlogged relation's init fork.
    Create(Fork),
    Drop,
    /// The main fork is cut to this many blocks.
    Truncate(u32),
    /// The page is written without being read: from an image, or as a new page.
    Rewrite {
        fork: Fork,
        block: u32,
        is_new: bool,
    },
    /// The page is read and changed, so it must be intact.
    Modify {
        fork: Fork,
        block: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Event {
    Checkpoint(Checkpoint),
    /// Of the backup that began at this LSN.
    BackupEnd(u64),
    Relation(Relation, Change),
    /// A transaction that has changed the catalogs commits.
    Commit(u32),
    /// A database's directory is replaced with a copy of another, as that one then is.
    CopyDirectory {
        from: Place,
        to: Place,
    },
    /// A database's directory is removed, or is filled anew from the WAL.
    DiscardDirectory(Place),
    /// The database is marked as invalid, after which its files are removed.
    InvalidateDatabase(u32),
    /// The tablespace is created or dropped.
    Tablespace(u32),
    /// The database's `pg_filenode.map` is written. 0 stands for the shared one.
    Remap(u32),
    /// The entries before this one are no longer needed.
    TruncateLog(Slru, u32),
    /// A record that was too long to keep, or is not understood, may have been any of these.
    Unknown,
}

impl Event {
    pub(super) fn is_about_block(&self) -> bool {
        matches!(self, Self::Relation(_, Change::Rewrite { .. } | Change::Modify { .. }))
    }

    /// Whether a busy server writes so many of these that they may not fit in memory.
    pub(super) fn is_frequent(&self) -> bool {
        matches!(self, Self::Relation(..) | Self::Commit(_) | Self::Unknown)
    }
}

/// The blocks about which events are wanted.
#[derive(Clone, Debug)]
pub(crate) enum Interest {
    Nothing,
    /// Every page that is rewritten. It is for a pipe, which cannot be read again.
    All,
    /// By filenode. Other relations then have no events at all.
    Only(BTreeMap<u32, RangeInclusive<u32>>),
}

impl Interest {
    pub(super) fn takes(&self, event: &Event) -> bool {
        let Event::Relation(relation, change) = event else { return true };
        match (self, change) {
            (Self::Nothing, _) => !event.is_about_block(),
            (Self::All, _) => !matches!(change, Change::Modify { .. }),
            (Self::Only(wanted), Change::Rewrite { block, .. } | Change::Modify { block, .. }) => {
                wanted.get(&relation.filenode).is_some_and(|blocks| blocks.contains(block))
            }
            (Self::Only(wanted), _) => wanted.contains_key(&relation.filenode),
        }
    }

    fn decodes(&self, header: &[u8]) -> bool {
        !matches!(self, Self::Nothing) || Record::has_rare_kind(header)
    }

    /// How much to keep of a record that crosses a page, given as much of its header as is known.
    /// A commit lists all the files that it drops.
    pub(super) fn record_room(&self, header: &[u8]) -> usize {
        if header.len() < HEADER_BYTES || self.decodes(header) { 1 << 20 } else { 128 }
    }

    #[inline]
    pub(super) fn collect(&self, record: Record<'_>, major: u32, mut add: impl FnMut(Event)) {
        let mut add_wanted = |event| {
            if self.takes(&event) {
                add(event);
            }
        };
        if self.decodes(record.bytes) && decode(record, major, &mut add_wanted).is_none() {
            add_wanted(Event::Unknown);
        }
    }
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn take<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        let field;
        (field, self.0) = self.0.split_first_chunk()?;
        Some(*field)
    }

    fn skip(&mut self, len: usize) -> Option<()> {
        self.0 = self.0.get(len..)?;
        Some(())
    }

    fn byte(&mut self) -> Option<u8> {
        self.take().map(u8::from_ne_bytes)
    }

    fn half_word(&mut self) -> Option<usize> {
        self.take().map(u16::from_ne_bytes).map(usize::from)
    }

    fn word(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    /// Passes over a count, and that many items.
    fn skip_list(&mut self, item_bytes: usize) -> Option<()> {
        let count = self.word()? as usize;
        self.skip(count.checked_mul(item_bytes)?)
    }

    fn directory(&mut self) -> Option<Place> {
        let database = self.word()?;
        Some(Place::of(self.word()?, database))
    }

    fn relation(&mut self) -> Option<Relation> {
        Some(Relation { tablespace: self.word()?, database: self.word()?, filenode: self.word()? })
    }
}

/// A body has a header for each block and one for the main data, then the blocks' data, and last
/// the main data.
fn decode(record: Record<'_>, major: u32, add: &mut impl FnMut(Event)) -> Option<()> {
    let total = Fields(record.bytes).word()? as usize;
    let mut fields = Fields(&record.bytes[HEADER_BYTES..]);
    let (mut data_len, mut main_len, mut last) = (0, 0, None);
    while main_len == 0 && record.bytes.len() - fields.0.len() + data_len < total {
        match fields.byte()? {
            255 => main_len = fields.byte()?.into(),
            254 => main_len = fields.word()? as usize,
            // A replication origin, and the ID of a top transaction.
            253 => fields.skip(2)?,
            252 => fields.skip(4)?,
            0..=32 => {
                let block = decode_block(&mut fields, major, last, add)?;
                (data_len, last) = (data_len + block.len, Some(block));
            }
            _ => return None,
        }
    }
    let main = record.bytes.get(total.checked_sub(main_len)?..);
    let mut main = Fields(main.unwrap_or_default());
    // Of the shared catalogs, only `pg_database` has rows that are changed in place.
    if let ((HEAP, 0x70), Some(block)) = (record.kind(), last)
        && block.relation.database == 0
    {
        let database = match block.image {
            Some(image) => {
                let page = image.restore(fields.0)?;
                Database::parse(heap::row_at(&page, main.half_word()?)?.data, major)?
            }
            None => Database::parse(fields.0.get(..block.len)?, major)?,
        };
        // A drop is logged only when all files are gone, and a backup may end before that.
        if database.is_half_dropped {
            add(Event::InvalidateDatabase(database.oid));
        }
    }
    decode_main(record, major, main, add)
}

#[derive(Clone, Copy)]
struct Block {
    relation: Relation,
    image: Option<Image>,
    /// Of its image and its data.
    len: usize,
}

/// A block may leave out the relation of the one before it.
fn decode_block(
    fields: &mut Fields<'_>,
    major: u32,
    last: Option<Block>,
    add: &mut impl FnMut(Event),
) -> Option<Block> {
    const FORKS: [Fork; 4] = [Fork::Main, Fork::FreeSpaceMap, Fork::VisibilityMap, Fork::Init];
    let (flags, data_len) = (fields.byte()?, fields.half_word()?);
    let (has_image, is_new, is_same_relation) =
        (flags & 0x10 != 0, flags & 0x40 != 0, flags & 0x80 != 0);
    let mut image = None;
    if has_image {
        let (len, _hole_start) = (fields.half_word()?, fields.half_word()?);
        let image = image.insert(Image::new(len, fields.byte()?, major));
        fields.skip(if image.tells_hole_len() { 2 } else { 0 })?;
    }
    let relation = if is_same_relation { last?.relation } else { fields.relation()? };
    let block = fields.word()?;
    let fork = *FORKS.get(usize::from(flags & 0xF))?;
    let change = match is_new || image.is_some_and(|it| it.is_applied) {
        true => Change::Rewrite { fork, block, is_new },
        false => Change::Modify { fork, block },
    };
    add(Event::Relation(relation, change));
    Some(Block { relation, image, len: data_len + image.map_or(0, |it| it.len) })
}

fn decode_main(
    record: Record<'_>,
    major: u32,
    mut main: Fields<'_>,
    add: &mut impl FnMut(Event),
) -> Option<()> {
    let drop_database = if major < 15 { 0x10 } else { 0x20 };
    match record.kind() {
        (XLOG, 0x00 | 0x10) => add(Event::Checkpoint(Checkpoint::parse(main.0)?)),
        (XLOG, 0x50) => add(Event::BackupEnd(u64::from_ne_bytes(main.take()?))),
        // A commit or an abort, prepared or not, that has optional parts.
        (TRANSACTION, 0x80 | 0xA0 | 0xB0 | 0xC0) => decode_transaction(record, major, main, add)?,
        (STORAGE, 0x10) => {
            let relation = main.relation()?;
            match main.word()? {
                0 => add(Event::Relation(relation, Change::Create(Fork::Main))),
                3 => add(Event::Relation(relation, Change::Create(Fork::Init))),
                _ => {}
            }
        }
        (STORAGE, 0x20) => {
            let (blocks, relation) = (main.word()?, main.relation()?);
            if main.word()? & 1 != 0 {
                add(Event::Relation(relation, Change::Truncate(blocks)));
            }
        }
        (CLOG, 0x10) => {
            main.skip(if major < 17 { 4 } else { 8 })?;
            add(Event::TruncateLog(Slru::Xact, main.word()?));
        }
        (MULTIXACT, 0x30) => {
            main.skip(8)?;
            add(Event::TruncateLog(Slru::Offsets, main.word()?));
        }
        (DATABASE, 0x00) => {
            let to = main.directory()?;
            add(Event::CopyDirectory { from: main.directory()?, to });
        }
        (DATABASE, kind) if kind == drop_database => {
            let database = main.word()?;
            for _ in 0..main.word()? {
                add(Event::DiscardDirectory(Place::of(main.word()?, database)));
            }
        }
        (DATABASE, _) => add(Event::DiscardDirectory(main.directory()?)),
        (TABLESPACE, _) => add(Event::Tablespace(main.word()?)),
        (RELATION_MAP, _) => add(Event::Remap(main.word()?)),
        _ => {}
    }
    Some(())
}

/// The optional parts come in a fixed order, and a word of flags tells which are there.
fn decode_transaction(
    record: Record<'_>,
    major: u32,
    mut main: Fields<'_>,
    add: &mut impl FnMut(Event),
) -> Option<()> {
    const DATABASE_ID: u32 = 1;
    const SUBTRANSACTIONS: u32 = 2;
    const DROPPED_FILES: u32 = 4;
    const INVALIDATIONS: u32 = 8;
    const PREPARED: u32 = 0x10;
    const DROPPED_STATISTICS: u32 = 0x100;
    main.skip(8)?;
    let parts = main.word()?;
    let has = |part| parts & part != 0;
    main.skip(if has(DATABASE_ID) { 8 } else { 0 })?;
    let mut subtransactions = Fields(main.0);
    if has(SUBTRANSACTIONS) {
        main.skip_list(4)?;
    }
    for _ in 0..if has(DROPPED_FILES) { main.word()? } else { 0 } {
        add(Event::Relation(main.relation()?, Change::Drop));
    }
    // Every change to the catalogs invalidates the caches of standbys.
    if !matches!(record.kind().1, 0x80 | 0xB0) || !has(INVALIDATIONS | DROPPED_FILES) {
        return Some(());
    }
    for _ in 0..if has(SUBTRANSACTIONS) { subtransactions.word()? } else { 0 } {
        add(Event::Commit(subtransactions.word()?));
    }
    if !has(PREPARED) {
        add(Event::Commit(record.transaction()));
        return Some(());
    }
    if has(DROPPED_STATISTICS) {
        main.skip_list(if major < 18 { 12 } else { 16 })?;
    }
    if has(INVALIDATIONS) {
        main.skip_list(16)?;
    }
    add(Event::Commit(main.word()?));
    Some(())
}
