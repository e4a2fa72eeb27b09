//! What a record means for us: where checkpoints and backups end, and what its replay does to files.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::image::Image;
use super::record::{HEADER_BYTES, Record};
use crate::cluster::format::catalog::Database;
use crate::cluster::format::heap;
use crate::cluster::format::names::Fork;

const XLOG: u8 = 0;
const TRANSACTION: u8 = 1;
const STORAGE: u8 = 2;
const DATABASE: u8 = 4;
const RELATION_MAP: u8 = 7;
const HEAP: u8 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Relation {
    pub database: u32,
    pub filenode: u32,
    pub tablespace: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Event {
    Checkpoint,
    /// Of the backup that began at this LSN.
    BackupEnd(u64),
    /// Replay writes the page without reading it: from an image, or as a new one.
    Rewrite {
        relation: Relation,
        fork: Fork,
        block: u32,
        is_new: bool,
    },
    /// The main fork is cut to this many blocks.
    Truncate(Relation, u32),
    Create(Relation),
    Drop(Relation),
    /// The database's directory in some tablespace is made anew, or removed, or about to be.
    ReplaceDatabase(u32),
    /// Its files are copied as they are.
    CopyDatabase(u32),
    /// Its `pg_filenode.map` is written. 0 stands for the shared one.
    Remap(u32),
    /// A record that was too long to keep, or is not understood, may have been any of these.
    Unknown,
}

/// Which events to collect, beside checkpoints and the ends of backups.
#[derive(Clone)]
pub(crate) enum Interest {
    Nothing,
    All,
    /// By database and filenode, the blocks that are in question.
    Only(BTreeMap<(u32, u32), RangeInclusive<u32>>),
}

impl Interest {
    pub(super) fn takes(&self, event: &Event) -> bool {
        let Self::Only(relations) = self else {
            return matches!(self, Self::All) || matches!(event, Event::BackupEnd(_));
        };
        let blocks = |it: &Relation| relations.get(&(it.database, it.filenode));
        match event {
            Event::Rewrite { relation, block, .. } => {
                blocks(relation).is_some_and(|it| it.contains(block))
            }
            Event::Truncate(it, _) | Event::Create(it) | Event::Drop(it) => blocks(it).is_some(),
            _ => true,
        }
    }

    /// How much to keep of a record that crosses a page. A commit lists all that it drops.
    pub(super) fn record_room(&self) -> usize {
        if matches!(self, Self::Nothing) { 128 } else { 1 << 20 }
    }

    #[inline]
    pub(super) fn collect(&self, record: Record<'_>, major: u32, mut add: impl FnMut(Event)) {
        if matches!(record.kind(), (XLOG, 0x00 | 0x10)) {
            add(Event::Checkpoint);
        } else if record.kind() == (XLOG, 0x50) || !matches!(self, Self::Nothing) {
            let mut add_wanted = |event| {
                if self.takes(&event) {
                    add(event);
                }
            };
            if decode(record, major, &mut add_wanted).is_none() {
                add(Event::Unknown);
            }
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
    let main = record.bytes.get(total.checked_sub(main_len)?..).filter(|_| record.is_whole);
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
            add(Event::ReplaceDatabase(database.oid));
        }
    }
    decode_main(record.kind(), main, add)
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
    if is_new || image.is_some_and(|it| it.is_applied) {
        let fork = *FORKS.get(usize::from(flags & 0xF))?;
        add(Event::Rewrite { relation, fork, block, is_new });
    }
    Some(Block { relation, image, len: data_len + image.map_or(0, |it| it.len) })
}

fn decode_main(kind: (u8, u8), mut main: Fields<'_>, add: &mut impl FnMut(Event)) -> Option<()> {
    match kind {
        (XLOG, 0x50) => add(Event::BackupEnd(u64::from_ne_bytes(main.take()?))),
        // A commit or an abort, prepared or not, that has optional parts.
        (TRANSACTION, 0x80 | 0xA0 | 0xB0 | 0xC0) => {
            main.skip(8)?;
            let parts = main.word()?;
            main.skip(if parts & 1 != 0 { 8 } else { 0 })?;
            let subtransactions = if parts & 2 != 0 { main.word()? } else { 0 };
            main.skip((subtransactions as usize).checked_mul(4)?)?;
            for _ in 0..if parts & 4 != 0 { main.word()? } else { 0 } {
                add(Event::Drop(main.relation()?));
            }
        }
        (STORAGE, 0x10) => {
            let relation = main.relation()?;
            // The main fork, or an unlogged relation's init fork.
            if matches!(main.word()?, 0 | 3) {
                add(Event::Create(relation));
            }
        }
        (STORAGE, 0x20) => {
            let (blocks, relation) = (main.word()?, main.relation()?);
            if main.word()? & 1 != 0 {
                add(Event::Truncate(relation, blocks));
            }
        }
        (DATABASE, kind) => {
            add(Event::ReplaceDatabase(main.word()?));
            if kind == 0 {
                main.skip(4)?;
                add(Event::CopyDatabase(main.word()?));
            }
        }
        (RELATION_MAP, _) => add(Event::Remap(main.word()?)),
        _ => {}
    }
    Some(())
}
