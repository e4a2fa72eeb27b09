//! The living rows of the catalogs.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Mutex, OnceLock};

use super::files::{Files, Within};
use crate::checksum::{Check, Checksummer};
use crate::cluster::error::Error;
use crate::cluster::format::catalog::{
    Class, Database, FilenodeMap, MAP_FILE, PG_CLASS, PG_DATABASE,
};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::heap::{self, Status, XACT_FILE_PAGES};
use crate::cluster::format::paths::Place;
use crate::cluster::sys::lock;

/// Of one catalog. Each takes memory.
const MAX_ROWS: usize = 1 << 24;
const MAX_XACT_FILES: usize = 8;

/// Why rows may be missing, in words. The first cause stays.
#[derive(Clone, Default)]
pub(crate) struct Doubt(pub Option<String>);

impl Doubt {
    pub(crate) fn add(&mut self, cause: impl FnOnce() -> String) {
        self.0.get_or_insert_with(cause);
    }
}

pub(crate) enum MapFault {
    Missing,
    Corrupt,
    Unreadable(Error),
}

/// A row of `pg_class`, with what the maps and its database add.
#[derive(Clone, Copy)]
pub(crate) struct Relation {
    pub class: Class,
    pub place: Place,
    /// `None` if it has no storage, or its map is unusable.
    pub filenode: Option<u32>,
}

pub(crate) struct Catalogs<'a> {
    files: Box<dyn Files + 'a>,
    pub control: &'a ControlFile,
    databases: OnceLock<(Vec<Database>, Doubt)>,
    xact: Mutex<BTreeMap<u32, Result<Vec<u8>, Error>>>,
}

pub(crate) fn place_of(database: &Database) -> Place {
    database.home()
}

impl<'a> Catalogs<'a> {
    pub(crate) fn new(files: impl Files + 'a, control: &'a ControlFile) -> Self {
        let (databases, xact) = Default::default();
        Self { files: Box::new(files), control, databases, xact }
    }

    /// At most `len` bytes of a file.
    fn read(&self, directory: Within, name: &str, len: usize) -> Result<Option<Vec<u8>>, Error> {
        let Some(content) = self.files.open(directory, name)? else { return Ok(None) };
        let mut bytes = Vec::new();
        let path = || directory.path_of(name, self.control);
        let read = content.take(len as u64).read_to_end(&mut bytes);
        read.map(|_| Some(bytes)).map_err(|cause| Error::io("read", path().as_ref(), cause))
    }

    pub(crate) fn map(&self, place: Place) -> Result<FilenodeMap, MapFault> {
        let bytes =
            self.read(Within::Relations(place), MAP_FILE, 1024).map_err(MapFault::Unreadable)?;
        let bytes = bytes.ok_or(MapFault::Missing)?;
        FilenodeMap::parse(&bytes, self.control.major_version()).map_err(|_| MapFault::Corrupt)
    }

    fn map_or_doubt(&self, place: Place, doubt: &mut Doubt) -> FilenodeMap {
        let path = Within::Relations(place).path_of(MAP_FILE, self.control);
        self.map(place).unwrap_or_else(|fault| {
            doubt.add(|| match fault {
                MapFault::Missing => format!("{path} is missing"),
                MapFault::Corrupt => format!("{path} is damaged"),
                MapFault::Unreadable(error) => error.message().into(),
            });
            FilenodeMap::default()
        })
    }

    /// Has `pg_xact` read again, because a running server may have written it since.
    pub(crate) fn forget_transactions(&self) {
        lock(&self.xact).clear();
    }

    fn xact_file_of(&self, xid: u32) -> String {
        format!("{:04X}", heap::xact_file(xid, self.control.page_size().bytes()))
    }

    /// `None` if that is not clear.
    fn has_committed(&self, xid: u32) -> Option<bool> {
        let (page_bytes, files) = (self.control.page_size().bytes(), &mut *lock(&self.xact));
        let number = heap::xact_file(xid, page_bytes);
        if files.len() == MAX_XACT_FILES && !files.contains_key(&number) {
            files.pop_first();
        }
        let file = files.entry(number).or_insert_with(|| {
            let read =
                self.read(Within::Xact, &self.xact_file_of(xid), XACT_FILE_PAGES * page_bytes);
            read.map(Option::unwrap_or_default)
        });
        match heap::status(xid, file.as_ref().ok()?, page_bytes) {
            Status::Committed => Some(true),
            Status::NotCommitted => Some(false),
            Status::Unclear | Status::Lost => None,
        }
    }

    /// Calls `each` with the columns of every living row. It gives `None` if they make no sense.
    pub(super) fn rows(
        &self,
        catalog: &str,
        file: Option<(Place, u32)>,
        doubt: &mut Doubt,
        mut each: impl FnMut(&[u8]) -> Option<()>,
    ) {
        let Some((place, filenode)) = file else {
            return doubt.add(|| format!("{catalog} is not to be found"));
        };
        let sizes = self.control.sizes();
        let check = if self.control.checksums_enabled() { Check::Full } else { Check::HeaderOnly };
        let checksummer = Checksummer::new(sizes.page_size).with_check(check);
        let (mut page, mut content, mut count) = (Vec::new(), None, 0);
        for block in 0..u32::MAX {
            if block % sizes.segment_pages == 0 {
                let name = match block / sizes.segment_pages {
                    0 => filenode.to_string(),
                    segment => format!("{filenode}.{segment}"),
                };
                content = match self.files.open(Within::Relations(place), &name) {
                    Ok(None) if block == 0 => {
                        return doubt.add(|| format!("the file of {catalog} is missing"));
                    }
                    Ok(content) => content,
                    Err(error) => return doubt.add(|| error.message().into()),
                };
            }
            let Some(content) = &mut content else { return };
            page.clear();
            match content.take(sizes.page_bytes()).read_to_end(&mut page) {
                Ok(0) => return,
                Ok(_) => {}
                Err(cause) => return doubt.add(|| format!("{catalog} cannot be read: {cause}")),
            }
            let damaged = || format!("{catalog} is damaged");
            if !checksummer.verify(&page, block).is_ok_and(|verdict| verdict.is_sound()) {
                doubt.add(damaged);
                continue;
            }
            for row in heap::rows(&page) {
                let Some(row) = row else {
                    doubt.add(damaged);
                    break;
                };
                match row.visibility.is_alive(|xid| self.has_committed(xid)) {
                    Some(true) if count == MAX_ROWS => {
                        return doubt.add(|| format!("{catalog} has too many rows"));
                    }
                    Some(true) if each(row.data).is_some() => count += 1,
                    Some(true) => doubt.add(damaged),
                    Some(false) => {}
                    None => doubt
                        .add(|| format!("pg_xact does not tell whether a row of {catalog} counts")),
                }
            }
        }
    }

    /// Sorted by OID. One that has two living rows is left out.
    pub(crate) fn databases(&self) -> &(Vec<Database>, Doubt) {
        self.databases.get_or_init(|| {
            let (mut databases, mut doubt) = (Vec::new(), Doubt::default());
            let filenode = self.map_or_doubt(Place::GLOBAL, &mut doubt).filenode_of(PG_DATABASE);
            self.rows("pg_database", filenode.map(|it| (Place::GLOBAL, it)), &mut doubt, |row| {
                Database::parse(row, self.control.major_version()).map(|it| databases.push(it))
            });
            keep_unique(
                &mut databases,
                |it| it.oid,
                |a, b| (&a.name, a.tablespace) == (&b.name, b.tablespace),
            );
            if databases.is_empty() {
                doubt.add(|| "pg_database is empty".into());
            }
            (databases, doubt)
        })
    }

    /// Calls `each` with the relations of the database whose own directory is `home`, and their names.
    pub(crate) fn relations(
        &self,
        home: Place,
        doubt: &mut Doubt,
        mut each: impl FnMut(Relation, &[u8]),
    ) {
        let local = self.map_or_doubt(home, doubt);
        let shared = self.map(Place::GLOBAL).unwrap_or_default();
        let mut has_itself = false;
        self.rows("pg_class", local.filenode_of(PG_CLASS).map(|it| (home, it)), doubt, |row| {
            let (class, name) = Class::parse(row, self.control.major_version())?;
            let (place, filenode) = class.locate(home, &local, &shared);
            has_itself |= class.oid == PG_CLASS;
            each(Relation { class, place, filenode }, name);
            Some(())
        });
        if !has_itself {
            doubt.add(|| "pg_class lacks rows".into());
        }
    }
}

/// Sorts rows, and keeps one of each key if all that have it agree. Pages that were copied at
/// different moments may have two versions of a row that both look alive.
pub(super) fn keep_unique<T, K: Ord>(
    rows: &mut Vec<T>,
    key: impl Fn(&T) -> K,
    agree: impl Fn(&T, &T) -> bool,
) {
    rows.sort_unstable_by_key(&key);
    let pairs = rows.windows(2).filter(|pair| key(&pair[0]) == key(&pair[1]));
    let disputed: Vec<K> =
        pairs.filter(|pair| !agree(&pair[0], &pair[1])).map(|it| key(&it[0])).collect();
    rows.dedup_by(|a, b| key(a) == key(b));
    rows.retain(|row| disputed.binary_search(&key(row)).is_err());
}
