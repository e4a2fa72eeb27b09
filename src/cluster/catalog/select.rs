//! Turns the names of databases and tables that were asked for into numbers.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::database::{DatabaseCatalog, Entry};
use super::encoding::{Encoding, may_be_equal};
use super::names::text;
use super::tables::{Catalogs, Doubt, Relation, place_of};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::filter::{Filter, Relations};
use crate::cluster::format::catalog::Database;
use crate::cluster::format::identifier;
use crate::cluster::text::printable;

fn not_found(what: &str, name: &OsStr, doubt: &Doubt) -> Error {
    let message = match &doubt.0 {
        Some(cause) => format!("the {what} {} cannot be found: {cause}", printable(name)),
        None => format!("there is no {what} {}", printable(name)),
    };
    Error::new(ErrorKind::NothingToCheck, message)
}

/// The filter without names, and what could not be found. `None` if nothing is left to check.
pub(crate) fn resolve(filter: &Filter, catalogs: &Catalogs<'_>) -> (Option<Filter>, Vec<Error>) {
    let (mut resolved, mut errors) = (filter.clone(), Vec::new());
    let (databases, doubt) = catalogs.databases();
    for name in std::mem::take(&mut resolved.database_names) {
        let typed = name.as_bytes();
        // The name is in the encoding of the session that made the database, which is often its own.
        let converted =
            || databases.iter().find(|it| is_named(&it.name, Encoding(it.encoding), typed));
        match databases.iter().find(|it| it.name == typed).or_else(converted) {
            Some(database) => resolved.databases.push(database.oid),
            None => errors.push(not_found("database", &name, doubt)),
        }
    }
    if resolved.databases.is_empty() && !filter.database_names.is_empty() {
        return (None, errors);
    }
    let tables = std::mem::take(&mut resolved.tables);
    if tables.is_empty() {
        return (Some(resolved), errors);
    }
    let relations = files_of(&tables, &resolved, catalogs, &mut errors);
    errors.dedup();
    let has_files = !relations.selected.is_empty();
    (has_files.then_some(Filter { relations: Some(relations), ..resolved }), errors)
}

/// Looks for the tables in each database that the filter takes.
fn files_of(
    tables: &[OsString],
    filter: &Filter,
    catalogs: &Catalogs<'_>,
    errors: &mut Vec<Error>,
) -> Relations {
    // Only a primary that was shut down has written all its changes to the catalogs' files.
    let is_current = catalogs.control.is_shut_down() && !catalogs.control.is_in_recovery();
    let others = (!is_current).then(BTreeSet::new);
    let mut files = Relations { selected: BTreeSet::new(), others, required: Vec::new() };
    let (databases, doubt) = catalogs.databases();
    let (mut found, mut doubt) = (BTreeSet::new(), doubt.clone());
    let is_wanted = |oid| filter.databases.is_empty() || filter.databases.contains(&oid);
    for database in databases.iter().filter(|it| is_wanted(it.oid) && !it.is_half_dropped) {
        let mut catalog = DatabaseCatalog::read(catalogs, place_of(database));
        let mut oids = BTreeSet::new();
        for name in tables {
            match find(&catalog, database, name) {
                Ok(None) => continue,
                Ok(Some(oid)) => _ = oids.insert(oid),
                Err(error) => errors.push(error),
            }
            found.insert(name);
        }
        add_parts(&mut catalog, catalogs, &mut oids);
        for Entry { relation, name } in &catalog.entries {
            let Some(file) = relation.place.database.zip(relation.filenode) else { continue };
            if !oids.contains(&relation.class.oid) {
                files.others.iter_mut().for_each(|others| _ = others.insert(file));
            } else if files.selected.insert(file)
                && (filter.filenodes.is_empty() || filter.filenodes.contains(&file.1))
                && must_have_file(relation, is_current)
            {
                let name = format!("{} in the database {}", text(name), text(&database.name));
                files.required.push((relation.place, file.1, name));
            }
        }
        doubt.0 = doubt.0.or(catalog.doubt.0);
    }
    errors.extend(
        tables.iter().filter(|it| !found.contains(it)).map(|it| not_found("table", it, &doubt)),
    );
    if let Some(cause) = doubt.0.filter(|_| errors.is_empty()) {
        let message = format!("{cause}, so some files of the tables may be left out");
        errors.push(Error::new(ErrorKind::Layout, message));
    } else if files.selected.is_empty() && errors.is_empty() {
        errors.push(Error::new(ErrorKind::NothingToCheck, "the tables have no files"));
    }
    files
}

fn must_have_file(relation: &Relation, is_stopped_primary: bool) -> bool {
    match relation.class.persistence {
        _ if !relation.class.must_have_file() => false,
        b'p' => true,
        // Backups and standbys lack unlogged relations, and so may an index that was never built.
        b'u' => is_stopped_primary && (relation.class.kind != b'i' || relation.class.pages > 0),
        _ => false,
    }
}

/// A name may be typed in UTF-8, or with the bytes that are stored.
fn is_named(stored: &[u8], encoding: Encoding, typed: &[u8]) -> bool {
    stored == typed
        || !stored.is_ascii() && encoding.decode(stored).is_some_and(|it| it.as_bytes() == typed)
}

/// As SQL would read the name, or else with its capitals as they were typed.
fn find(
    catalog: &DatabaseCatalog,
    database: &Database,
    name: &OsStr,
) -> Result<Option<u32>, Error> {
    let refuse =
        |why| Error::new(ErrorKind::Options, format!("the name {} {why}", printable(name)));
    let encoding = Encoding(database.encoding);
    let is_same = |stored: &[u8], typed: &[u8]| is_named(stored, encoding, typed);
    let may_be_same = |stored: &[u8], typed: &[u8]| {
        is_same(stored, typed)
            || (encoding.decode(stored).is_none() || str::from_utf8(typed).is_err())
                && may_be_equal(stored, typed)
    };
    let mut is_undecided = false;
    for folds in [true, false] {
        let parts = identifier::split(name.as_bytes(), folds).unwrap_or_default();
        let (schema, table) = match &parts[..] {
            [table] => (None, table),
            [schema, table] => (Some(&schema[..]), table),
            _ => return Err(refuse("is not of the form schema.table")),
        };
        let fits = |entry: &Entry, equal: &dyn Fn(&[u8], &[u8]) -> bool| {
            equal(&entry.name, table)
                && schema
                    .is_none_or(|typed| catalog.schema_of(entry).is_some_and(|it| equal(it, typed)))
        };
        let mut found = catalog.entries.iter().filter(|it| fits(it, &is_same));
        match (found.next(), found.next()) {
            (Some(entry), None) => return Ok(Some(entry.relation.class.oid)),
            (Some(_), Some(_)) => return Err(refuse("is in several schemas; give schema.table")),
            (None, _) => is_undecided |= catalog.entries.iter().any(|it| fits(it, &may_be_same)),
        }
    }
    if !is_undecided {
        return Ok(None);
    }
    let message = format!(
        "the database {} may have the table {}, but the name cannot be converted to its encoding; \
         check that database as a whole",
        text(&database.name),
        printable(name)
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// Adds the partitions, the TOAST tables and the indexes.
fn add_parts(catalog: &mut DatabaseCatalog, catalogs: &Catalogs<'_>, oids: &mut BTreeSet<u32>) {
    let is_partitioned = |catalog: &DatabaseCatalog, oid| {
        catalog.entry(oid).is_some_and(|it| b"pI".contains(&it.relation.class.kind))
    };
    let mut parts = Vec::new();
    if oids.iter().any(|&oid| is_partitioned(catalog, oid)) {
        parts = catalog.read_children(catalogs);
        parts.retain(|&(_, parent)| is_partitioned(catalog, parent));
    }
    let mut by_whole: Vec<_> =
        parts.iter().chain(&catalog.owners).map(|&(part, whole)| (whole, part)).collect();
    by_whole.sort_unstable();
    let mut waiting = Vec::from_iter(oids.iter().copied());
    while let Some(whole) = waiting.pop() {
        let from = &by_whole[by_whole.partition_point(|it| it.0 < whole)..];
        waiting.extend(
            from.iter().take_while(|it| it.0 == whole).map(|it| it.1).filter(|&it| oids.insert(it)),
        );
    }
}
