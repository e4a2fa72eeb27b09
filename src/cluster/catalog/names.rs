//! Names the database and the relation of a file. A database is read at its first finding.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

use super::database::{DatabaseCatalog, Entry};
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

fn text(name: &[u8]) -> String {
    printable(OsStr::from_bytes(name))
}

fn full_name(catalog: &DatabaseCatalog, entry: &Entry) -> Option<String> {
    Some(text(&[quoted(catalog.schema_of(entry)?), quoted(&entry.name)].join(&b'.')))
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
        let kind = match entry.relation.class.kind {
            b'i' => RelationKind::Index,
            b't' => RelationKind::Toast,
            b'S' => RelationKind::Sequence,
            b'm' => RelationKind::MaterializedView,
            _ => RelationKind::Table,
        };
        let relation = full_name(catalog, entry);
        let owner = catalog.owner_of(entry).and_then(|owner| full_name(catalog, owner));
        let is_whole = relation.is_some()
            && (owner.is_some() || !matches!(kind, RelationKind::Index | RelationKind::Toast));
        let doubt = if is_whole { Doubt::default() } else { catalog.doubt.clone() };
        (Names { database: None, relation, owner, kind: Some(kind) }, doubt)
    }

    /// The two catalogs that lead to all others are known from the map, even if they are ruined.
    fn name_by_map(&self, place: Place, filenode: u32) -> Option<&'static str> {
        let (oid, name) = match place == Place::GLOBAL {
            true => (PG_DATABASE, "pg_catalog.pg_database"),
            false => (PG_CLASS, "pg_catalog.pg_class"),
        };
        (self.catalogs.map(place).ok()?.filenode_of(oid) == Some(filenode)).then_some(name)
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
            let name = filenode.and_then(|filenode| self.name_by_map(place, filenode));
            (names.relation, names.kind) =
                (name.map(Into::into), name.map(|_| RelationKind::Table));
        }
        Names { database: database.map(|it| text(&it.name)), ..names }
    }
}
