//! What the catalogs call the relation that a finding is in.

use crate::cluster::format::paths::Place;

/// What a relation is, which decides how it is repaired.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RelationKind {
    /// A table or a partition.
    Table,
    /// An index of any kind.
    Index,
    /// The long values of a table.
    Toast,
    /// A sequence.
    Sequence,
    /// A materialized view.
    MaterializedView,
}

impl RelationKind {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Index => "index",
            Self::Toast => "toast",
            Self::Sequence => "sequence",
            Self::MaterializedView => "materialized_view",
        }
    }
}

/// The names in a finding, as [`printable`](crate::cluster::printable) text. Each is `None` unless
/// names were asked for and the catalogs leave no doubt.
///
/// Needs the feature `cluster`, and `deep` to be filled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Names {
    /// The database. A shared relation has none.
    pub database: Option<String>,
    /// `schema.name`, converted from the database's encoding, with quotes where SQL needs them. If
    /// it contains `\x`, some of its bytes are escaped, and SQL has to find the relation by its OID.
    pub relation: Option<String>,
    /// For an index or a TOAST relation, the table that it belongs to.
    pub owner: Option<String>,
    /// What the relation is.
    pub kind: Option<RelationKind>,
    /// The OID of the relation.
    pub relation_oid: Option<u32>,
    /// The OID of the owner.
    pub owner_oid: Option<u32>,
    /// What the owner is: a table or a materialized view.
    pub owner_kind: Option<RelationKind>,
}

impl Names {
    /// What ends a finding's line: ` [public.sales in the database shop]`, or nothing.
    pub fn suffix(&self) -> String {
        let owner = self.owner.as_ref().map(|owner| format!(" of {owner}")).unwrap_or_default();
        match (&self.relation, &self.database) {
            (Some(relation), Some(database)) => {
                format!(" [{relation}{owner} in the database {database}]")
            }
            (Some(relation), None) => format!(" [{relation}{owner}]"),
            (None, Some(database)) => format!(" [in the database {database}]"),
            (None, None) => String::new(),
        }
    }
}

pub(crate) trait NameLookup: Sync {
    /// With no filenode, only the database is named.
    fn name(&self, place: Place, filenode: Option<u32>) -> Names;
}
