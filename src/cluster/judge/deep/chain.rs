//! Checks that each incremental backup of a run builds on another of them.

use std::path::PathBuf;

use crate::cluster::format::label::{Label, show_lsn};
use crate::cluster::format::layout::Place;
use crate::cluster::format::names::RelationName;
use crate::cluster::judge::case::Case;
use crate::cluster::judge::conclusion::Concluded;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::tally::Tally;
use crate::cluster::report::warning::WarningKind;
use crate::cluster::text::printable;

/// What is remembered of a backup until all have been read.
pub(crate) struct Link {
    path: PathBuf,
    system: u64,
    label: Label,
    /// Its relation files by folder, sorted. `None` if some may not have been seen.
    folders: Option<Vec<(Place, PathBuf, Vec<RelationName>)>>,
}

impl Link {
    /// `None` if it is no backup. The files are only needed if there may be others.
    pub(crate) fn of(
        case: &Case<'_>,
        concluded: &Concluded<'_>,
        has_company: bool,
    ) -> Option<Self> {
        let (label, control, inventory) =
            (case.premises.label?, case.premises.control?, &concluded.inventory);
        let is_all_seen = inventory.unnamed_tablespaces == 0
            && concluded.left_out.is_empty()
            && inventory.stores.iter().all(|it| it.listing.unseen.is_empty());
        let mut folders: Vec<(Place, PathBuf, Vec<_>)> = Vec::new();
        for item in inventory.items().take_while(|_| has_company && is_all_seen) {
            match folders.last_mut() {
                Some((place, _, names)) if *place == item.place => names.push(item.file.name),
                _ => folders.push((item.place, item.folder.path.clone(), vec![item.file.name])),
            }
        }
        let folders = is_all_seen.then_some(folders);
        Some(Self {
            path: case.path.into(),
            system: control.system_identifier(),
            label: label.clone(),
            folders,
        })
    }

    fn has_segment(&self, place: Place, name: RelationName) -> bool {
        let folders = self.folders.as_deref().unwrap_or_default();
        let Ok(index) = folders.binary_search_by_key(&place, |it| it.0) else { return false };
        [name, name.with_segment(name.segment)]
            .iter()
            .any(|it| folders[index].2.binary_search(it).is_ok())
    }
}

/// The links may have been given in any order.
pub(crate) fn check(links: &[Link], tally: &Tally<'_>) {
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
            Some(parent) => check_files(link, parent, tally),
            None if links.iter().any(could_be_parent) => {
                let detail = format!("{wanted}, and none of those given is that one");
                tally.discrepancy(Discrepancy::new(
                    DiscrepancyKind::BrokenChain,
                    link.path.clone(),
                    detail,
                ));
            }
            None => {
                tally.report().not_covered.push(NotCovered::EarlierBackups);
                tally.warn(
                    WarningKind::LeftOut,
                    link.path.clone(),
                    format!("{wanted}; give that too"),
                );
            }
        }
    }
}

fn check_files(link: &Link, parent: &Link, tally: &Tally<'_>) {
    let Some(folders) = link.folders.as_ref().filter(|_| parent.folders.is_some()) else {
        return tally.report().not_covered.push(NotCovered::EarlierBackups);
    };
    for (place, folder, names) in folders {
        for name in names.iter().filter(|it| it.incremental && !parent.has_segment(*place, **it)) {
            let detail = format!(
                "it holds only changes, and {} lacks the file that they are to",
                printable(&parent.path)
            );
            tally.discrepancy(Discrepancy::new(
                DiscrepancyKind::BrokenChain,
                folder.join(name.to_string()),
                detail,
            ));
        }
    }
}
