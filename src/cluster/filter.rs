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
    pub relations: Option<Relations>,
}

/// The files of the tables that were asked for, each by its database and filenode.
#[derive(Clone, Debug)]
pub(crate) struct Relations {
    pub selected: BTreeSet<(u32, u32)>,
    /// The files of all other relations, if the catalogs on disk may be out of date. A file in
    /// neither set may then be a new file of a selected table, so it is checked too.
    pub others: Option<BTreeSet<(u32, u32)>>,
    /// The selected files that must exist, each with its relation's name for a message.
    pub required: Vec<(Place, u32, String)>,
}

impl Relations {
    fn may_be_in(&self, database: u32) -> bool {
        // The shared catalogs are found through a map, which is never out of date.
        self.others.is_some() && database != 0
            || self.selected.range((database, 0)..=(database, u32::MAX)).next().is_some()
    }

    fn may_have(&self, database: u32, filenode: u32) -> bool {
        let file = (database, filenode);
        self.selected.contains(&file)
            || database != 0 && self.others.as_ref().is_some_and(|it| !it.contains(&file))
    }
}

impl Filter {
    pub(crate) fn is_all(&self) -> bool {
        self.filenodes.is_empty() && self.databases.is_empty() && self.relations.is_none()
    }

    pub(crate) fn has_names(&self) -> bool {
        !self.database_names.is_empty() || !self.tables.is_empty()
    }

    pub(crate) fn takes_place(&self, place: Place) -> bool {
        let has_some = |all: &Relations| place.database.is_some_and(|oid| all.may_be_in(oid));
        (self.databases.is_empty()
            || place.database.is_some_and(|oid| self.databases.contains(&oid)))
            && self.relations.as_ref().is_none_or(has_some)
    }

    pub(crate) fn takes(&self, place: Place, name: RelationName) -> bool {
        self.takes_place(place)
            && (self.filenodes.is_empty() || self.filenodes.contains(&name.filenode))
            && self.relations.as_ref().is_none_or(|all| {
                !name.is_temporary() && all.may_have(place.database.unwrap_or(0), name.filenode)
            })
    }
}
