//! One database's relations, by OID and by file, with their schemas and owners.

use super::tables::{Catalogs, Doubt, Relation, keep_unique};
use crate::cluster::format::catalog::{self, PG_INDEX, PG_INHERITS, PG_NAMESPACE};
use crate::cluster::format::paths::Place;

pub(super) struct Entry {
    pub relation: Relation,
    pub name: Box<[u8]>,
}

/// Each list is sorted by its first field.
pub(super) struct DatabaseCatalog {
    pub entries: Vec<Entry>,
    /// A filenode, and the index of an entry that has it.
    by_filenode: Vec<(u32, u32)>,
    schemas: Vec<(u32, Box<[u8]>)>,
    /// An index or a TOAST table, and its table.
    pub owners: Vec<(u32, u32)>,
    pub doubt: Doubt,
}

impl DatabaseCatalog {
    /// `home` is the database's own directory.
    pub fn read(catalogs: &Catalogs<'_>, home: Place) -> Self {
        let (mut entries, mut doubt) = (Vec::new(), Doubt::default());
        catalogs.relations(home, &mut doubt, |relation, name| {
            entries.push(Entry { relation, name: name.into() })
        });
        let identity =
            |it: &Entry| (it.relation.class.namespace, it.relation.filenode, it.relation.place);
        keep_unique(
            &mut entries,
            |it| it.relation.class.oid,
            |a, b| a.name == b.name && identity(a) == identity(b),
        );
        let filenodes =
            entries.iter().zip(0..).filter_map(|(it, index)| Some((it.relation.filenode?, index)));
        let mut by_filenode: Vec<_> = filenodes.collect();
        by_filenode.sort_unstable();
        let classes = entries.iter().map(|it| it.relation.class).filter(|it| it.toast != 0);
        let mut owners: Vec<_> = classes.map(|it| (it.toast, it.oid)).collect();
        let mut this = Self {
            entries,
            by_filenode,
            schemas: Vec::new(),
            owners: Vec::new(),
            doubt: Doubt::default(),
        };

        let mut schemas = Vec::new();
        catalogs.rows("pg_namespace", this.file_of(PG_NAMESPACE), &mut doubt, |row| {
            catalog::namespace(row).map(|(oid, name)| schemas.push((oid, Box::from(name))))
        });
        keep_unique(&mut schemas, |it| it.0, |a, b| a == b);
        catalogs.rows("pg_index", this.file_of(PG_INDEX), &mut doubt, |row| {
            catalog::pair(row).map(|it| owners.push(it))
        });
        keep_unique(&mut owners, |it| it.0, |a, b| a == b);
        (this.schemas, this.owners, this.doubt) = (schemas, owners, doubt);
        this
    }

    /// Each child, and its parent.
    pub fn read_children(&mut self, catalogs: &Catalogs<'_>) -> Vec<(u32, u32)> {
        let (mut children, file) = (Vec::new(), self.file_of(PG_INHERITS));
        catalogs.rows("pg_inherits", file, &mut self.doubt, |row| {
            catalog::pair(row).map(|it| children.push(it))
        });
        children
    }

    fn file_of(&self, oid: u32) -> Option<(Place, u32)> {
        let relation = self.entry(oid)?.relation;
        Some((relation.place, relation.filenode?))
    }

    pub fn entry(&self, oid: u32) -> Option<&Entry> {
        let index = self.entries.binary_search_by_key(&oid, |it| it.relation.class.oid).ok()?;
        Some(&self.entries[index])
    }

    /// The one relation that has this file, which is not a temporary relation's.
    pub fn entry_with_file(&self, place: Place, filenode: u32) -> Option<&Entry> {
        let from = &self.by_filenode[self.by_filenode.partition_point(|it| it.0 < filenode)..];
        let entries =
            from.iter().take_while(|it| it.0 == filenode).map(|it| &self.entries[it.1 as usize]);
        let mut there = entries.filter(|it| {
            place.contains(it.relation.place) && it.relation.class.persistence != b't'
        });
        there.next().filter(|_| there.next().is_none())
    }

    pub fn schema_of(&self, entry: &Entry) -> Option<&[u8]> {
        let found = self.schemas.binary_search_by_key(&entry.relation.class.namespace, |it| it.0);
        found.ok().map(|index| &self.schemas[index].1[..])
    }

    /// For the index of a TOAST table, that is the table whose values it finds.
    pub fn owner_of(&self, entry: &Entry) -> Option<&Entry> {
        let above = |entry: &Entry| {
            let index =
                self.owners.binary_search_by_key(&entry.relation.class.oid, |it| it.0).ok()?;
            self.entry(self.owners[index].1)
        };
        above(entry).and_then(|owner| {
            if owner.relation.class.kind == b't' { above(owner) } else { Some(owner) }
        })
    }
}
