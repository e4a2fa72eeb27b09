//! Checks that each incremental backup of a run builds on another of them.

use std::path::PathBuf;

use super::conclusion::Concluded;
use super::target::{Deferred, Judge};
use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::format::label::{Label, show_lsn};
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::Place;
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::named::NamedReport;
use crate::cluster::report::warning::WarningKind;
use crate::cluster::sys::lock;
use crate::cluster::text::printable;

/// What is remembered of a backup until all have been read.
pub(crate) struct Link {
    path: PathBuf,
    system: u64,
    label: Label,
    /// Whether a server has started on it, so that it is no longer a backup.
    was_started: bool,
    deferred: Vec<Deferred>,
    /// Its relation files by directory, sorted. `None` if some may not have been seen.
    directories: Option<Vec<(Place, PathBuf, Vec<RelationName>)>>,
}

impl Link {
    /// `None` if it has never been a backup. The files are needed only if there may be others.
    pub(crate) fn of(
        judge: &Judge<'_>,
        concluded: &Concluded<'_>,
        has_company: bool,
    ) -> Option<Self> {
        let (metadata, inventory) = (&judge.metadata, &concluded.inventory);
        let (label, control) = (metadata.label.or(metadata.old_label)?, metadata.control?);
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
            path: judge.path.into(),
            system: control.system_identifier(),
            label: label.clone(),
            was_started: metadata.label.is_none(),
            deferred: lock(&judge.deferred).take_if(|_| has_company).unwrap_or_default(),
            directories,
        })
    }

    fn builds_on(&self, other: &Self) -> bool {
        let parent = (other.label.start, other.label.timeline);
        !self.was_started && self.system == other.system && self.label.builds_on == Some(parent)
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
pub(crate) fn check(links: &mut [Link], builder: &ReportBuilder<'_>) {
    let deferred = Vec::from_iter(links.iter_mut().map(|link| std::mem::take(&mut link.deferred)));
    for (link, deferred) in links.iter().zip(deferred) {
        if !deferred.is_empty() && links.iter().any(|later| later.builds_on(link)) {
            let detail = "it lacks its WAL, so it can be restored only as a part of the chain";
            builder.warn(WarningKind::LeftOut, link.path.clone(), detail.into());
        } else {
            deferred.into_iter().for_each(|it| it.report(NamedReport { builder, names: None }));
        }
        let Some((lsn, _)) = link.label.builds_on.filter(|_| !link.was_started) else { continue };
        let wanted = format!(
            "it builds on a backup of the cluster {} that began at {}",
            link.system,
            show_lsn(lsn)
        );
        let broken = |detail| {
            builder.discrepancy(Discrepancy::new(
                DiscrepancyKind::BrokenChain,
                link.path.clone(),
                detail,
            ));
        };
        // Where all others are later ones, the start of the chain may simply not have been given.
        let could_be_parent =
            |it: &Link| it.system != link.system || it.label.start < link.label.start;
        match links.iter().filter(|it| link.builds_on(it)).min_by_key(|it| it.was_started) {
            Some(parent) if parent.was_started => broken(format!(
                "it builds on {}, where a server has since been started, so pg_combinebackup refuses that",
                printable(&parent.path)
            )),
            Some(parent) => check_files(link, parent, builder),
            None if links.iter().any(|it| !it.was_started && could_be_parent(it)) => {
                broken(format!("{wanted}, and none of those given is that one"));
            }
            None => {
                builder.leave_out([NotCovered::EarlierBackups]);
                let error =
                    Error::at(ErrorKind::BadBackup, &link.path, format!("{wanted}; give that too"));
                builder.error(error.because(ErrorReason::EarlierBackupNotGiven));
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
