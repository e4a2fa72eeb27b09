//! Names the database and the relation of a file. A database is read at its first finding.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

use super::database::{DatabaseCatalog, Entry};
use super::encoding::Encoding;
use super::tables::{Catalogs, Doubt, place_of};
use crate::cluster::format::catalog::{PG_CLASS, PG_DATABASE};
use crate::cluster::format::identifier::quoted;
use crate::cluster::format::paths::Place;
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::names::{NameLookup, Names, RelationKind};
use crate::cluster::report::warning::WarningKind;
use crate::cluster::sys::lock;
use crate::cluster::text::printable;

/// Jobs work through the databases in turn, so few are needed at a time.
const MAX_DATABASES: usize = 3;

pub(crate) struct CatalogNames<'a> {
    catalogs: &'a Catalogs<'a>,
    /// The target, for warnings.
    path: &'a Path,
    builder: &'a ReportBuilder<'a>,
    /// The one that was used last comes first.
    cached: Mutex<VecDeque<(Place, DatabaseCatalog)>>,
    told: Mutex<BTreeSet<String>>,
}

pub(super) fn text(name: &[u8]) -> String {
    printable(OsStr::from_bytes(name))
}

fn full_name(catalog: &DatabaseCatalog, entry: &Entry, encoding: Encoding) -> Option<String> {
    let name = [quoted(catalog.schema_of(entry)?), quoted(&entry.name)].join(&b'.');
    if let Some(name) = encoding.decode(&name) {
        return Some(printable(&*name));
    }
    // The bytes are not UTF-8, even if they happen to look like it.
    let escaped = |&byte: &u8| match byte {
        b'\\' => r"\\".into(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!(r"\x{byte:02x}"),
    };
    Some(name.iter().map(escaped).collect())
}

fn kind_of(entry: &Entry) -> RelationKind {
    match entry.relation.class.kind {
        b'i' => RelationKind::Index,
        b't' => RelationKind::Toast,
        b'S' => RelationKind::Sequence,
        b'm' => RelationKind::MaterializedView,
        _ => RelationKind::Table,
    }
}

impl<'a> CatalogNames<'a> {
    pub(crate) fn new(
        catalogs: &'a Catalogs<'a>,
        path: &'a Path,
        builder: &'a ReportBuilder<'a>,
    ) -> Self {
        Self { catalogs, path, builder, cached: Mutex::default(), told: Mutex::default() }
    }

    fn tell(&self, doubt: &Doubt) {
        if let Some(cause) = &doubt.0
            && lock(&self.told).insert(cause.clone())
        {
            let detail = format!("{cause}, so findings may have numbers and no names");
            self.builder.warn(WarningKind::NoNames, self.path.into(), detail);
        }
    }

    /// With the doubt that may explain a name that is missing.
    fn look_up(&self, home: Place, place: Place, filenode: u32) -> (Names, Doubt) {
        let cached = &mut *lock(&self.cached);
        let known = cached.iter().position(|(it, _)| *it == home);
        let known = known.and_then(|index| cached.remove(index));
        cached.truncate(MAX_DATABASES - 1);
        cached.push_front(
            known.unwrap_or_else(|| (home, DatabaseCatalog::read(self.catalogs, home))),
        );
        let catalog = &cached[0].1;
        let Some(entry) = catalog.entry_with_file(place, filenode) else {
            return (Names::default(), catalog.doubt.clone());
        };
        let kind = kind_of(entry);
        let database = self.catalogs.databases().0.iter().find(|it| Some(it.oid) == home.database);
        let encoding = database.map_or(Encoding::UTF8, |it| Encoding(it.encoding));
        let relation = full_name(catalog, entry, encoding);
        let owner_entry = catalog.owner_of(entry);
        let owner = owner_entry.and_then(|owner| full_name(catalog, owner, encoding));
        let is_whole = relation.is_some()
            && (owner.is_some() || !matches!(kind, RelationKind::Index | RelationKind::Toast));
        let doubt = if is_whole { Doubt::default() } else { catalog.doubt.clone() };
        let names = Names {
            database: None,
            relation,
            owner,
            kind: Some(kind),
            relation_oid: Some(entry.relation.class.oid),
            owner_oid: owner_entry.map(|it| it.relation.class.oid),
            owner_kind: owner_entry.map(kind_of),
        };
        (names, doubt)
    }

    /// The two catalogs that lead to all others are known from the map, even if they are ruined.
    fn name_by_map(&self, place: Place, filenode: u32) -> Option<(u32, &'static str)> {
        let (oid, name) = match place == Place::GLOBAL {
            true => (PG_DATABASE, "pg_catalog.pg_database"),
            false => (PG_CLASS, "pg_catalog.pg_class"),
        };
        (self.catalogs.map(place).ok()?.filenode_of(oid) == Some(filenode)).then_some((oid, name))
    }
}

impl NameLookup for CatalogNames<'_> {
    fn name(&self, place: Place, filenode: Option<u32>) -> Names {
        let Some(oid) = place.database else { return Names::default() };
        let (databases, database_doubt) = self.catalogs.databases();
        let database = databases.iter().find(|it| it.oid == oid);
        if database.is_none() {
            self.tell(database_doubt);
        }
        // Every database has the shared relations, and one that is not listed is likely in `base`.
        let home = match oid {
            0 => databases.iter().find(|it| !it.is_half_dropped).map(place_of),
            _ => database.map(place_of),
        };
        let usual = Place { database: Some(oid.max(1)), ..Place::BASE };
        let home = home.or(database_doubt.0.is_some().then_some(usual));
        let (mut names, doubt) =
            home.zip(filenode).map(|(home, it)| self.look_up(home, place, it)).unwrap_or_default();
        self.tell(&doubt);
        if names.relation.is_none() && doubt.0.is_some() {
            let (oid, name) = filenode.and_then(|it| self.name_by_map(place, it)).unzip();
            names.relation = name.map(Into::into);
            names.kind = name.map(|_| RelationKind::Table);
            names.relation_oid = oid;
        }
        Names { database: database.map(|it| text(&it.name)), ..names }
    }
}
