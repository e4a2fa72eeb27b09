//! Turns the names of databases and tables that were asked for into numbers.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::database::{DatabaseCatalog, Entry};
use super::tables::{Catalogs, Doubt, place_of};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::filter::Filter;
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
    let (databases, database_doubt) = catalogs.databases();
    for name in std::mem::take(&mut resolved.database_names) {
        match databases.iter().find(|it| it.name == name.as_bytes()) {
            Some(database) => resolved.databases.push(database.oid),
            None => errors.push(not_found("database", &name, database_doubt)),
        }
    }
    if resolved.databases.is_empty() && !filter.database_names.is_empty() {
        return (None, errors);
    }
    let tables = std::mem::take(&mut resolved.tables);
    if tables.is_empty() {
        return (Some(resolved), errors);
    }

    let (mut files, mut found, mut doubt) =
        (BTreeSet::new(), BTreeSet::new(), database_doubt.clone());
    let is_wanted = |oid| resolved.databases.is_empty() || resolved.databases.contains(&oid);
    for database in databases.iter().filter(|it| is_wanted(it.oid) && !it.is_half_dropped) {
        let mut catalog = DatabaseCatalog::read(catalogs, place_of(database));
        let mut oids = BTreeSet::new();
        for name in &tables {
            match find(&catalog, name) {
                Ok(None) => continue,
                Ok(Some(oid)) => _ = oids.insert(oid),
                Err(error) => errors.push(error),
            }
            found.insert(name);
        }
        add_parts(&mut catalog, catalogs, &mut oids);
        let relations = oids.iter().filter_map(|&oid| catalog.entry(oid)).map(|it| it.relation);
        files.extend(relations.filter_map(|it| it.place.database.zip(it.filenode)));
        doubt.0 = doubt.0.or(catalog.doubt.0);
    }
    errors.extend(
        tables.iter().filter(|it| !found.contains(it)).map(|it| not_found("table", it, &doubt)),
    );
    if let Some(cause) = doubt.0.filter(|_| errors.is_empty()) {
        let message = format!("{cause}, so some files of the tables may be left out");
        errors.push(Error::new(ErrorKind::Layout, message));
    } else if files.is_empty() && errors.is_empty() {
        errors.push(Error::new(ErrorKind::NothingToCheck, "the tables have no files"));
    }
    errors.dedup();
    ((!files.is_empty()).then_some(Filter { relations: Some(files), ..resolved }), errors)
}

/// As SQL would read the name, or else with its capitals as they were typed.
fn find(catalog: &DatabaseCatalog, name: &OsStr) -> Result<Option<u32>, Error> {
    let refuse =
        |why| Error::new(ErrorKind::Options, format!("the name {} {why}", printable(name)));
    for folds in [true, false] {
        let parts = identifier::split(name.as_bytes(), folds).unwrap_or_default();
        let (schema, table) = match &parts[..] {
            [table] => (None, table),
            [schema, table] => (Some(&schema[..]), table),
            _ => return Err(refuse("is not of the form schema.table")),
        };
        let is_it = |it: &&Entry| {
            *it.name == **table && (schema.is_none() || catalog.schema_of(it) == schema)
        };
        let mut found = catalog.entries.iter().filter(is_it);
        match (found.next(), found.next()) {
            (Some(entry), None) => return Ok(Some(entry.relation.class.oid)),
            (Some(_), Some(_)) => return Err(refuse("is in several schemas; give schema.table")),
            (None, _) => {}
        }
    }
    Ok(None)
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
