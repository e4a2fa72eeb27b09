//! Adds the names from a target's catalogs to its findings, on their way into the report.

use super::builder::ReportBuilder;
use super::damage::Damage;
use super::discrepancy::Discrepancy;
use super::names::{NameLookup, Names};
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::Place;

#[derive(Clone, Copy)]
pub(crate) struct NamedReport<'a> {
    pub builder: &'a ReportBuilder<'a>,
    pub names: Option<&'a dyn NameLookup>,
}

impl NamedReport<'_> {
    /// Without a file, only the database is named.
    fn names_of(&self, place: Place, file: Option<RelationName>) -> Names {
        let filenode = file.filter(|name| !name.is_temporary()).map(|name| name.filenode);
        self.names.map(|names| names.name(place, filenode)).unwrap_or_default()
    }

    fn named(&self, damage: Damage) -> Damage {
        let file = (!damage.is_temporary()).then(|| RelationName::of(damage.filenode, damage.fork));
        Damage { names: self.names_of(damage.place(), file), ..damage }
    }

    pub(crate) fn damage(&self, damage: Damage) {
        self.builder.damage(self.named(damage));
    }

    pub(crate) fn replay(&self, damage: Damage) {
        self.builder.replay(self.named(damage));
    }

    pub(crate) fn undecided(&self, damage: Damage) {
        self.builder.undecided(self.named(damage));
    }

    pub(crate) fn discrepancy(&self, place: Place, file: Option<RelationName>, it: Discrepancy) {
        self.builder.discrepancy(Discrepancy { names: self.names_of(place, file), ..it });
    }

    /// The end of a message about a file, such as ` [public.sales in the database shop]`.
    pub(crate) fn suffix(&self, place: Place, file: RelationName) -> String {
        self.names_of(place, Some(file)).suffix()
    }
}
