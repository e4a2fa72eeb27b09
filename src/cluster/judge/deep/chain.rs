//! Checks that each incremental backup of a run builds on another of them.

use std::path::PathBuf;

use crate::cluster::format::label::{Label, show_lsn};
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::Place;
use crate::cluster::judge::case::Case;
use crate::cluster::judge::conclusion::Concluded;
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::warning::WarningKind;
use crate::cluster::text::printable;

/// What is remembered of a backup until all have been read.
pub(crate) struct Link {
    path: PathBuf,
    system: u64,
    label: Label,
    /// Its relation files by directory, sorted. `None` if some may not have been seen.
    directories: Option<Vec<(Place, PathBuf, Vec<RelationName>)>>,
}

impl Link {
    /// `None` if it is no backup. The files are only needed if there may be others.
    pub(crate) fn of(
        case: &Case<'_>,
        concluded: &Concluded<'_>,
        has_company: bool,
    ) -> Option<Self> {
        let (label, control, inventory) =
            (case.metadata.label?, case.metadata.control?, &concluded.inventory);
        let is_all_seen = inventory.unnamed_tablespaces == 0
            && concluded.left_out.is_empty()
            && inventory.volumes.iter().all(|it| it.listing.unseen.is_empty());
        let mut directories: Vec<(Place, PathBuf, Vec<_>)> = Vec::new();
        for item in inventory.items().take_while(|_| has_company && is_all_seen) {
            match directories.last_mut() {
                Some((place, _, names)) if *place == item.place => names.push(item.file.name),
                _ => directories.push((
                    item.place,
                    item.directory.path.clone(),
                    vec![item.file.name],
                )),
            }
        }
        let directories = is_all_seen.then_some(directories);
        Some(Self {
            path: case.path.into(),
            system: control.system_identifier(),
            label: label.clone(),
            directories,
        })
    }

    fn has_segment(&self, place: Place, name: RelationName) -> bool {
        let directories = self.directories.as_deref().unwrap_or_default();
        let Ok(index) = directories.binary_search_by_key(&place, |it| it.0) else { return false };
        [name, name.with_segment(name.segment)]
            .iter()
            .any(|it| directories[index].2.binary_search(it).is_ok())
    }
}

/// The links may have been given in any order.
pub(crate) fn check(links: &[Link], builder: &ReportBuilder<'_>) {
    for link in links {
        let Some((lsn, timeline)) = link.label.builds_on else { continue };
        let is_parent = |it: &&Link| {
            (it.system, it.label.start, it.label.timeline) == (link.system, lsn, timeline)
        };
        let wanted = format!(
            "it builds on a backup of the cluster {} that began at {}",
            link.system,
            show_lsn(lsn)
        );
        // Where all others are later ones, the start of the chain was not asked about.
        let could_be_parent =
            |it: &Link| it.system != link.system || it.label.start < link.label.start;
        match links.iter().find(is_parent) {
            Some(parent) => check_files(link, parent, builder),
            None if links.iter().any(could_be_parent) => {
                let detail = format!("{wanted}, and none of those given is that one");
                builder.discrepancy(Discrepancy::new(
                    DiscrepancyKind::BrokenChain,
                    link.path.clone(),
                    detail,
                ));
            }
            None => {
                builder.lock().not_covered.push(NotCovered::EarlierBackups);
                builder.warn(
                    WarningKind::LeftOut,
                    link.path.clone(),
                    format!("{wanted}; give that too"),
                );
            }
        }
    }
}

fn check_files(link: &Link, parent: &Link, builder: &ReportBuilder<'_>) {
    let Some(directories) = link.directories.as_ref().filter(|_| parent.directories.is_some())
    else {
        return builder.lock().not_covered.push(NotCovered::EarlierBackups);
    };
    for (place, directory, names) in directories {
        for name in names.iter().filter(|it| it.incremental && !parent.has_segment(*place, **it)) {
            let detail = format!(
                "it holds only changes, and {} lacks the file that they are to",
                printable(&parent.path)
            );
            builder.discrepancy(Discrepancy::new(
                DiscrepancyKind::BrokenChain,
                directory.join(name.to_string()),
                detail,
            ));
        }
    }
}
