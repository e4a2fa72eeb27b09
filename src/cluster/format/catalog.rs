//! The columns that we need of five catalogs, and `pg_filenode.map`, in PostgreSQL 12 to 18.

use super::codec::codec_for_struct;
use super::heap::{self, Visibility};
use super::paths::Place;
use super::{crc, half_word, word};

pub(crate) const PG_CLASS: u32 = 1259;
pub(crate) const PG_DATABASE: u32 = 1262;
pub(crate) const PG_INDEX: u32 = 2610;
pub(crate) const PG_INHERITS: u32 = 2611;
pub(crate) const PG_NAMESPACE: u32 = 2615;

pub(crate) const MAP_FILE: &str = "pg_filenode.map";

/// A row begins with its OID and a name of 64 bytes. Gives those, and the next `len` bytes.
fn named(row: &[u8], len: usize) -> Option<(u32, &[u8], &[u8])> {
    let (name, rest) = (row.get(4..68)?, row.get(68..68 + len)?);
    let name_len = name.iter().position(|&byte| byte == 0).filter(|&len| len > 0)?;
    Some((word(row, 0), &name[..name_len], rest))
}

pub(crate) fn namespace(row: &[u8]) -> Option<(u32, &[u8])> {
    named(row, 0).map(|(oid, name, _)| (oid, name))
}

/// Of `pg_index`, an index and its table. Of `pg_inherits`, a child and its parent.
pub(crate) fn pair(row: &[u8]) -> Option<(u32, u32)> {
    row.get(..8).map(|row| (word(row, 0), word(row, 4)))
}

#[derive(Clone)]
pub(crate) struct Database {
    pub oid: u32,
    pub name: Vec<u8>,
    pub tablespace: u32,
    /// The server's number for the encoding of the names in the database.
    pub encoding: u32,
    /// A `DROP DATABASE` was cut short, and may have taken any of its files.
    pub is_half_dropped: bool,
}

impl Database {
    /// Its own directory, which holds its catalogs.
    pub(crate) fn home(&self) -> Place {
        Place::of(self.tablespace, self.oid)
    }

    pub(crate) fn parse(row: &[u8], major: u32) -> Option<Self> {
        let (limit_at, tablespace_at) = if major < 15 { (140, 156) } else { (12, 24) };
        let (oid, name, rest) = named(row, tablespace_at + 4)?;
        let is_half_dropped = word(rest, limit_at) as i32 == -2;
        Some(Self {
            oid,
            name: name.into(),
            tablespace: word(rest, tablespace_at),
            encoding: word(rest, 4),
            is_half_dropped,
        })
    }
}

/// A row of `pg_class`, without its name.
#[derive(Clone, Copy)]
pub(crate) struct Class {
    pub oid: u32,
    pub namespace: u32,
    /// 0 if the map has it, or if there is no storage.
    pub filenode: u32,
    /// 0 for the database's own.
    pub tablespace: u32,
    /// As of the last `VACUUM` or `ANALYZE`.
    pub pages: u32,
    pub toast: u32,
    /// The OID of its access method.
    pub method: u32,
    pub is_shared: bool,
    /// `p`, `u` for unlogged, or `t` for temporary.
    pub persistence: u8,
    pub kind: u8,
}

impl Class {
    pub(crate) fn parse(row: &[u8], major: u32) -> Option<(Self, &[u8])> {
        // 18 has added relallfrozen.
        let toast_at = if major < 18 { 40 } else { 44 };
        let (oid, name, rest) = named(row, toast_at + 8)?;
        let class = Self {
            oid,
            namespace: word(rest, 0),
            filenode: word(rest, 20),
            tablespace: word(rest, 24),
            pages: (word(rest, 28) as i32).max(0) as u32,
            toast: word(rest, toast_at),
            method: word(rest, 16),
            is_shared: rest[toast_at + 5] != 0,
            persistence: rest[toast_at + 6],
            kind: rest[toast_at + 7],
        };
        (b"put".contains(&class.persistence) && b"riStvmcfpI".contains(&class.kind))
            .then_some((class, name))
    }

    fn has_storage(&self) -> bool {
        b"riStm".contains(&self.kind)
    }

    /// Whether the server itself keeps files for it. Another table access method may keep none.
    pub(crate) fn must_have_file(&self) -> bool {
        const HEAP: u32 = 2;
        b"iS".contains(&self.kind) || self.has_storage() && self.method == HEAP
    }

    /// Its directory and filenode, in the database whose own directory is `home`. There is no
    /// filenode if it has no storage, or if the map lacks it.
    pub(crate) fn locate(
        &self,
        home: Place,
        local: &FilenodeMap,
        shared: &FilenodeMap,
    ) -> (Place, Option<u32>) {
        let place = match self.tablespace {
            _ if self.is_shared => Place::GLOBAL,
            0 => home,
            tablespace => Place { tablespace: Some(tablespace), ..home },
        };
        let filenode = match self.filenode {
            _ if !self.has_storage() => None,
            0 => if self.is_shared { shared } else { local }.filenode_of(self.oid),
            filenode => Some(filenode),
        };
        (place, filenode)
    }
}

/// A row of `pg_index`.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    pub oid: u32,
    pub table: u32,
    /// Otherwise a concurrent build is under way or has failed, and the files may hold anything.
    pub is_valid: bool,
}

impl Index {
    fn parse(row: &[u8], major: u32) -> Option<Self> {
        const INT2: u32 = 21;
        // 15 has added indnullsnotdistinct.
        let valid_at = if major < 15 { 17 } else { 18 };
        let row = row.get(..40)?;
        let is_plausible = half_word(row, 10) <= half_word(row, 8)
            && row[12..22].iter().all(|&flag| flag <= 1)
            && (word(row, 28), word(row, 36)) == (1, INT2);
        let is_valid = row[valid_at] == 1 && row[valid_at + 2] == 1;
        is_plausible.then(|| Self { oid: word(row, 0), table: word(row, 4), is_valid })
    }
}

/// The rows of a file that looks like `pg_class`, `pg_index` or `pg_database`, apart from those
/// that are marked as dead.
///
/// A catalog that was rewritten has an arbitrary file name, and in an archive the map that tells
/// the name may come later. So these catalogs are recognized by their columns, which also tell the
/// server's version. A table that merely resembles one does no harm, because it is never looked up.
#[derive(Default)]
pub(crate) struct CatalogRows {
    pub classes: Vec<(Visibility, Class)>,
    pub indexes: Vec<(Visibility, Index)>,
    pub databases: Vec<(Visibility, Database)>,
    /// Whether a page failed or a row was malformed, so that rows may be missing.
    pub is_incomplete: bool,
}

codec_for_struct!(Database { oid, name, tablespace, encoding, is_half_dropped });
codec_for_struct!(Class {
    oid,
    namespace,
    filenode,
    tablespace,
    pages,
    toast,
    method,
    is_shared,
    persistence,
    kind
});
codec_for_struct!(Index { oid, table, is_valid });
codec_for_struct!(CatalogRows { classes, indexes, databases, is_incomplete });

impl CatalogRows {
    /// Adds the rows of a page. Returns whether they are a catalog's, or `None` if there are none.
    pub(crate) fn add_page(&mut self, page: &[u8], is_shared: bool) -> Option<bool> {
        if !heap::is_table_page(page) {
            return Some(false);
        }
        let mut is_catalog = None;
        for row in heap::rows(page) {
            is_catalog = Some(row.and_then(|row| self.add_row(&row, is_shared)).is_some());
            if is_catalog == Some(false) {
                break;
            }
        }
        is_catalog
    }

    fn add_row(&mut self, row: &heap::Row<'_>, is_shared: bool) -> Option<()> {
        let may_be_alive = row.visibility.is_alive(|_| None) != Some(false);
        match (row.columns, is_shared) {
            (columns @ (33 | 34), false) => {
                let (class, _) = Class::parse(row.data, if columns == 33 { 17 } else { 18 })?;
                self.classes.extend(
                    (may_be_alive && class.has_storage()).then_some((row.visibility, class)),
                );
            }
            (columns @ (20 | 21), false) => {
                let index = Index::parse(row.data, if columns == 20 { 14 } else { 15 })?;
                self.indexes.extend(may_be_alive.then_some((row.visibility, index)));
            }
            (columns @ 14..=18, true) => {
                let database = Database::parse(row.data, if columns == 14 { 14 } else { 15 })?;
                self.databases.extend(may_be_alive.then_some((row.visibility, database)));
            }
            _ => return None,
        }
        Some(())
    }

    /// The memory that the rows take.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.classes[..])
            + size_of_val(&self.indexes[..])
            + 2 * size_of_val(&self.databases[..])
    }

    pub(crate) fn shrink(&mut self) {
        self.classes.shrink_to_fit();
        self.indexes.shrink_to_fit();
    }
}

/// The filenodes of the catalogs that `pg_class` cannot tell, such as its own, by OID.
#[derive(Clone, Default)]
pub(crate) struct FilenodeMap(pub Vec<(u32, u32)>);

impl FilenodeMap {
    pub(crate) fn parse(bytes: &[u8], major: u32) -> Result<Self, &'static str> {
        const MAGIC: u32 = 0x0059_2717;
        let (room, len) = if major < 16 { (62, 512) } else { (64, 524) };
        let crc_at = 8 + 8 * room;
        if bytes.len() < len {
            return Err("it is cut short");
        }
        if crc::of(&bytes[..crc_at]) != word(bytes, crc_at) {
            return Err("its CRC is wrong");
        }
        let count = word(bytes, 4) as usize;
        if word(bytes, 0) != MAGIC || count > room {
            return Err("it is not a map of filenodes");
        }
        Ok(Self((0..count).map(|it| (word(bytes, 8 + 8 * it), word(bytes, 12 + 8 * it))).collect()))
    }

    pub(crate) fn filenode_of(&self, oid: u32) -> Option<u32> {
        self.0.iter().find(|entry| entry.0 == oid).map(|entry| entry.1)
    }
}
