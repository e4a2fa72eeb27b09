//! Groups the damaged relations by the table that they belong to, which is repaired as a whole.

use std::collections::BTreeMap;

use pagesum::cluster::RelationKind;

use super::evidence::Relation;
use super::sql::Name;

/// pg_statistic and pg_statistic_ext_data, which ANALYZE fills again.
const STATISTICS: [u32; 2] = [2619, 3429];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Table,
    MaterializedView,
    Sequence,
    Statistics,
    Catalog,
}

pub struct Table<'a> {
    pub name: Name<'a>,
    pub kind: Kind,
    /// Its damaged relations, of which there is at least one.
    pub parts: Vec<&'a Relation>,
}

/// The tables by database and OID, and the relations whose table is not known.
pub fn group<'a>(relations: &[&'a Relation]) -> (Vec<Table<'a>>, Vec<&'a Relation>) {
    let (mut tables, mut unnamed) = (BTreeMap::new(), Vec::new());
    for &relation in relations {
        let names = &relation.names;
        let (text, oid, kind) = match names.kind {
            Some(RelationKind::Index | RelationKind::Toast) => {
                (&names.owner, names.owner_oid, names.owner_kind)
            }
            _ => (&names.relation, names.relation_oid, names.kind),
        };
        let (Some(text), Some(oid), Some(_)) = (text, oid, Name::of(relation)) else {
            unnamed.push(relation);
            continue;
        };
        let kind = match kind {
            _ if STATISTICS.contains(&oid) => Kind::Statistics,
            _ if text.starts_with("pg_catalog.") => Kind::Catalog,
            Some(RelationKind::MaterializedView) => Kind::MaterializedView,
            Some(RelationKind::Sequence) => Kind::Sequence,
            _ => Kind::Table,
        };
        let new = || Table { name: Name { text, oid }, kind, parts: Vec::new() };
        tables.entry((relation.database, oid)).or_insert_with(new).parts.push(relation);
    }
    (tables.into_values().collect(), unnamed)
}

impl<'a> Table<'a> {
    pub fn database(&self) -> Option<u32> {
        self.parts[0].database
    }

    /// The table itself, if its main fork is damaged.
    pub fn heap(&self) -> Option<&'a Relation> {
        self.damaged(|it| !matches!(it, RelationKind::Index | RelationKind::Toast))
    }

    /// Its TOAST table, if the main fork of that is damaged.
    pub fn toast(&self) -> Option<&'a Relation> {
        self.damaged(|it| it == RelationKind::Toast)
    }

    fn damaged(&self, is_wanted: fn(RelationKind) -> bool) -> Option<&'a Relation> {
        let mut parts = self.parts.iter().copied();
        parts.find(|it| it.names.kind.is_some_and(is_wanted) && it.blocks().is_some())
    }

    /// Its damaged indexes, with that of the TOAST table first, as the others may need it.
    pub fn indexes(&self) -> Vec<&'a Relation> {
        let mut indexes = self.parts.clone();
        indexes.retain(|it| it.names.kind == Some(RelationKind::Index));
        indexes.sort_by_key(|it| !is_toast_index(it));
        indexes
    }

    pub fn has_lost_data(&self) -> bool {
        self.heap().or(self.toast()).is_some()
    }

    /// The table and its TOAST table, where blocks are gone and so would be read as empty.
    pub fn with_lost_blocks(&self) -> impl Iterator<Item = &'a Relation> + use<'a> {
        self.heap().into_iter().chain(self.toast()).filter(|it| it.has_lost_blocks)
    }

    /// `public.sales in the database shop`
    pub fn describe(&self) -> String {
        match &self.parts[0].names.database {
            Some(database) => format!("{} in the database {database}", self.name.text),
            None => self.name.text.into(),
        }
    }

    /// What cannot be read, unless the server can compute it again.
    pub fn loss(&self) -> Option<String> {
        let (name, blocks) = (self.describe(), self.heap().and_then(Relation::blocks));
        let blocks = blocks.map(|it| it.describe());
        Some(match (self.kind, blocks, self.toast()) {
            (Kind::MaterializedView | Kind::Statistics, ..) | (_, None, None) => return None,
            (Kind::Sequence, ..) => format!("The file of the sequence {name} has lost its value."),
            (_, None, _) => format!("The files of {name} have lost some long (TOAST) values."),
            (_, Some(blocks), None) => {
                format!("The files of {name} have lost the rows in {blocks}.")
            }
            (_, Some(blocks), _) => format!(
                "The files of {name} have lost the rows in {blocks}, and some long (TOAST) values."
            ),
        })
    }
}

pub fn is_toast_index(index: &Relation) -> bool {
    index.names.relation.as_ref().is_some_and(|it| it.starts_with("pg_toast."))
}
