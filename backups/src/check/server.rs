//! Checks one server's backups, beginning with the newest full backup and those that build on it.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use pagesum::cluster::RecoveryPoint;

use super::Run;
use super::backup::{Checked, Job};
use super::wal::{self, Start};
use crate::catalog::{Archive, Backup, Listing, Status};
use crate::find::Server;
use crate::problem::{Problem, remove_repetitions};
use crate::report::{BackupReport, ServerReport, Verdict};
use crate::state::scope::ServerScopes;
use crate::sync::lock;

/// Also tells whether the check came to its end.
pub fn verify(
    run: &Run<'_>,
    server: &Server,
    listing: Result<Listing, Problem>,
) -> (ServerReport, bool) {
    let names = &ServerScopes::new(&run.checker.name_of(&server.path));
    let (name, path) = (server.name.clone(), server.path.clone());
    let (backups, problems, earlier) = Default::default();
    let mut report = ServerReport { name, tool: server.tool, path, backups, problems, earlier };
    let wanted = server.only.as_ref().or(run.checker.options.backup.as_ref());
    // What was found in a WAL archive stays if no archive is given now.
    let is_listed =
        listing.as_ref().is_ok_and(|it| it.backups.iter().any(|it| it.archive.is_some()));
    let mut archives = BTreeMap::new();
    let is_finished = match listing {
        Ok(listing) => {
            report.problems = listing.problems;
            Check { run, server, names, all: &listing.backups, archives: &mut archives }
                .verify(wanted, &mut report)
        }
        Err(problem) => {
            report.problems.push(problem);
            !run.is_stopped()
        }
    };
    let scope = names.problems(wanted.map(String::as_str));
    let is_conclusive = run.record_problems(&scope, &report.problems) && is_finished && is_listed;
    let state = &mut *lock(&run.state);
    report.earlier = state.settle_findings(&scope, |_, _| is_conclusive);
    // A backup may have been found consistent with a segment that is now damaged.
    let keys_of = |path| archives.values().flatten().filter_map(move |it| it.files.key(path));
    let suspects = report.problems.iter().flat_map(|it| keys_of(&it.path)).map(|it| it.identity);
    state.spread_new_findings(names.prefix(), || suspects.collect());
    (report, is_finished)
}

struct Check<'a> {
    run: &'a Run<'a>,
    server: &'a Server,
    names: &'a ServerScopes,
    all: &'a [Backup],
    archives: &'a mut BTreeMap<String, Result<Archive, Problem>>,
}

impl<'a> Check<'a> {
    fn verify(&mut self, wanted: Option<&String>, report: &mut ServerReport) -> bool {
        let all = self.all;
        let wal_scopes = all.iter().filter_map(|it| Some(self.names.archive(it.archive.as_ref()?)));
        let scopes = all.iter().map(|it| self.names.backup(&it.label)).chain(wal_scopes);
        lock(&self.run.state).keep_only(self.names.prefix(), &HashSet::from_iter(scopes));

        let mut checked = BTreeMap::new();
        match wanted.map(String::as_str) {
            Some("latest") if all.iter().all(|it| it.label != "latest") => {
                for index in (0..all.len()).rev() {
                    if checked.values().all(|it: &Checked| it.report.verdict == Verdict::Skipped) {
                        self.verify_group(&[index], &mut checked, report);
                    }
                }
            }
            Some(label) => {
                let index = all.iter().position(|it| it.label == label);
                self.verify_group(index.as_slice(), &mut checked, report);
            }
            None => {
                for newest in (0..all.len()).rev() {
                    if !checked.contains_key(&newest) {
                        let group = (0..all.len()).filter(|&it| all[it].base == all[newest].base);
                        self.verify_group(&Vec::from_iter(group), &mut checked, report);
                    }
                }
            }
        }
        let is_finished = checked.values().all(|it| it.is_finished);
        report.backups = checked.into_values().map(|it| it.report).collect();
        trace_findings(&mut report.backups, all);
        if report.backups.iter().all(|it| it.verdict == Verdict::Skipped) {
            report
                .problems
                .push(Problem::error(&report.path, "there is no finished backup to check"));
        }
        remove_repetitions(&mut report.problems);
        is_finished
    }

    fn open_archive(&mut self, name: &str) {
        self.archives.remove(name);
        self.archives.insert(name.into(), self.server.catalog.open_archive(name));
    }

    /// The backups of a group share their full backup, and with it their archive.
    fn verify_group(
        &mut self,
        group: &[usize],
        checked: &mut BTreeMap<usize, Checked>,
        report: &mut ServerReport,
    ) {
        let all = self.all;
        let name = group.iter().find_map(|&it| all[it].archive.as_deref());
        if let Some(name) =
            name.filter(|it| !self.archives.contains_key(*it) && !self.run.is_stopped())
        {
            self.open_archive(name);
        }
        for &index in group {
            let parent =
                |it: &&'a Backup| all.iter().find(|other| Some(&other.label) == it.parent.as_ref());
            let mut chain =
                Vec::from_iter(std::iter::successors(Some(&all[index]), parent).take(all.len()));
            chain.reverse();
            let archive = name.and_then(|it| self.archives.get(it));
            let job = Job { run: self.run, server: self.server, names: self.names, chain, archive };
            lock(&self.run.state)
                .activate(job.scopes().chain(name.map(|it| self.names.archive(it))));
            checked.insert(index, job.verify());
        }
        let Some(name) = name else { return };
        report.problems.extend(wal::settled(self.run, |is_second| {
            if is_second {
                self.open_archive(name);
            }
            self.follow_wal(name, group, checked)
        }));
    }

    fn follow_wal(
        &self,
        name: &str,
        group: &[usize],
        checked: &mut BTreeMap<usize, Checked>,
    ) -> Vec<Problem> {
        let archive = match self.archives.get(name) {
            Some(Ok(archive)) => archive,
            failed => return Vec::from_iter(failed.and_then(|it| it.as_ref().err()).cloned()),
        };
        let started = group.iter().filter_map(|it| Some((*it, checked[it].point.clone()?)));
        let (indexes, points): (Vec<_>, Vec<RecoveryPoint>) = started.unzip();
        let ranges = match wal::follow(self.run, archive, self.names.archive(name), &points) {
            Ok(followed) => followed,
            Err(problem) => return vec![problem],
        };
        for (index, ranges) in indexes.iter().zip(ranges.ranges) {
            let it = checked.get_mut(index).expect("it has a point");
            it.is_finished &= !wal::was_stopped(&ranges);
            it.report.ranges = ranges;
        }
        if let Some(oldest) = ranges.oldest_check {
            for (_, it) in checked.iter_mut().filter(|it| indexes.contains(it.0)) {
                it.report.oldest_check = it.report.oldest_check.map(|it| it.min(oldest));
            }
        }
        let is_offered = |(index, backup): &(usize, &Backup)| {
            backup.archive.as_deref() == Some(name)
                && !matches!(backup.status, Status::Skipped(_))
                && checked.get(index).is_none_or(|it| it.report.verdict != Verdict::Skipped)
        };
        let starts = self.all.iter().enumerate().filter(is_offered).map(|(index, _)| {
            let it = checked.get(&index)?;
            Some(Start { point: it.point.as_ref()?, ranges: &it.report.ranges })
        });
        let problems = wal::judge(archive, &Vec::from_iter(starts), false);
        [problems, archive.problems.clone()].concat()
    }
}

/// A finding that the backup before has too is as old as that one's. One in the directory of another
/// backup, which this one builds on, is at least as old as that backup.
fn trace_findings(backups: &mut [BackupReport], all: &[Backup]) {
    let mut before = BTreeMap::<(PathBuf, Option<u32>), String>::new();
    for backup in
        backups.iter_mut().filter(|it| matches!(it.verdict, Verdict::Sound | Verdict::Damaged))
    {
        let mut present = BTreeMap::new();
        for place in backup.places() {
            let owner =
                all.iter().find_map(|it| Some((&it.label, place.0.strip_prefix(&it.path).ok()?)));
            let (owner, inner) = owner.unwrap_or((&backup.label, &place.0));
            let inner = (inner.to_owned(), place.1);
            let label =
                before.get(&inner).or(backup.bad_since.get(&place)).unwrap_or(owner).clone();
            if label != backup.label {
                backup.bad_since.insert(place, label.clone());
            }
            present.insert(inner, label);
        }
        before = present;
    }
}
