//! Which relations a check is asked for.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::format::names::RelationName;
use super::format::paths::Place;

/// The relations to look at. An empty list means all.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub filenodes: Vec<u32>,
    pub databases: Vec<u32>,
    /// Each target's catalogs turn these two into `databases` and `relations`.
    pub database_names: Vec<OsString>,
    pub tables: Vec<OsString>,
    /// By database and filenode.
    pub relations: Option<BTreeSet<(u32, u32)>>,
}

impl Filter {
    pub(crate) fn is_all(&self) -> bool {
        self.filenodes.is_empty() && self.databases.is_empty() && self.relations.is_none()
    }

    pub(crate) fn has_names(&self) -> bool {
        !self.database_names.is_empty() || !self.tables.is_empty()
    }

    pub(crate) fn takes_place(&self, place: Place) -> bool {
        let has_some = |all: &BTreeSet<_>| {
            place.database.is_some_and(|oid| all.range((oid, 0)..=(oid, u32::MAX)).next().is_some())
        };
        (self.databases.is_empty()
            || place.database.is_some_and(|oid| self.databases.contains(&oid)))
            && self.relations.as_ref().is_none_or(has_some)
    }

    pub(crate) fn takes(&self, place: Place, name: RelationName) -> bool {
        self.takes_place(place)
            && (self.filenodes.is_empty() || self.filenodes.contains(&name.filenode))
            && self.relations.as_ref().is_none_or(|all| {
                !name.is_temporary() && all.contains(&(place.database.unwrap_or(0), name.filenode))
            })
    }
}
