//! The columns that we need of five catalogs, and `pg_filenode.map`, in PostgreSQL 12 to 18.

use super::word;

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
            is_shared: rest[toast_at + 5] != 0,
            persistence: rest[toast_at + 6],
            kind: rest[toast_at + 7],
        };
        (b"put".contains(&class.persistence) && b"riStvmcfpI".contains(&class.kind))
            .then_some((class, name))
    }

    pub(crate) fn has_storage(&self) -> bool {
        b"riStm".contains(&self.kind)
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
        if crc32c::crc32c(&bytes[..crc_at]) != word(bytes, crc_at) {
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
