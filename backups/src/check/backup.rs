//! Checks one backup of a repository.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use pagesum::cluster::{self, Finding, Layout, Outcome, Part, RecoveryPoint};

use super::Run;
use super::tracked::{Scopes, Tracked};
use crate::catalog::{Archive, BEING_REMOVED, BEING_WRITTEN, Backup, Fingerprint, Status, Tool};
use crate::find::Server;
use crate::key::Key;
use crate::problem::Problem;
use crate::report::{BackupReport, Verdict, combined};
use crate::state::scope::ServerScopes;
use crate::state::{SoundBackup, now, time_of};
use crate::sync::lock;

/// Nothing records that a plain backup is being written or removed, so it is watched for this long.
const SETTLING_TIME: Duration = Duration::from_millis(500);
/// A plain backup that lacks its last files counts as being written for this long after a change.
const STALL_TIME: Duration = Duration::from_secs(600);

pub struct Job<'a> {
    pub run: &'a Run<'a>,
    pub server: &'a Server,
    pub names: &'a ServerScopes,
    /// The backups that it needs, oldest first, and then the backup itself.
    pub chain: Vec<&'a Backup>,
    pub archive: Option<&'a Result<Archive, Problem>>,
}

pub struct Checked {
    pub report: BackupReport,
    pub point: Option<RecoveryPoint>,
    /// Whether the check was not cut short.
    pub is_finished: bool,
}

/// What is known of the backup besides its report.
#[derive(Default)]
struct Trail {
    fingerprint: Option<Fingerprint>,
    tracked: Vec<Arc<Tracked>>,
    to_remember: Option<SoundBackup>,
    point: Option<RecoveryPoint>,
}

impl Job<'_> {
    fn backup(&self) -> &Backup {
        self.chain[self.chain.len() - 1]
    }

    fn scopes_of(&self, backup: &Backup) -> Vec<String> {
        let labels = [&backup.label].into_iter().chain(&backup.relatives);
        labels.map(|label| self.names.backup(label)).collect()
    }

    pub fn scopes(&self) -> impl Iterator<Item = String> {
        self.chain.iter().flat_map(|backup| self.scopes_of(backup))
    }

    pub fn verify(&self) -> Checked {
        let (backup, mut trail) = (self.backup(), Trail::default());
        let scope = self.names.backup(&backup.label);
        let mut report = BackupReport::pending(backup);
        match &backup.status {
            Status::Skipped(reason) => return self.skipped(reason),
            Status::Refused(problem) => {
                report.problems.push(problem.clone());
                trail.fingerprint = self.server.catalog.open(backup).ok().map(|it| it.fingerprint);
            }
            Status::Complete if self.run.is_stopped() => {}
            Status::Complete => {
                let failure = self.check(&scope, &mut report, &mut trail).err();
                report.problems.extend(failure);
            }
        }
        self.run.checker.store.forget_prefetched();
        let outcome = combined(report.report.outcome(), &report.problems, &[]);
        let is_sound = self.run.checker.is_sound(outcome);
        let is_finished = is_sound || !self.run.is_stopped();
        let has_finding = outcome == Outcome::Damaged || is_finished && !is_sound;
        if let Some(reason) = has_finding.then(|| self.excuse(&report, &trail)).flatten() {
            return self.skipped(reason);
        }

        self.record(&scope, &mut report, &trail, is_finished);
        report.verdict = match () {
            () if outcome == Outcome::Damaged || !report.earlier.is_empty() => Verdict::Damaged,
            () if is_sound => Verdict::Sound,
            () if is_finished => Verdict::Incomplete,
            () => Verdict::Pending,
        };
        if report.verdict == Verdict::Pending {
            // Its errors only say that it was stopped.
            (report.report, report.problems) = Default::default();
        }
        // A warning about the backup must be given again by the next run.
        let is_clean = outcome == Outcome::Sound && report.problems.is_empty();
        let state = &mut *lock(&self.run.state);
        if has_finding || trail.to_remember.is_some() {
            state.set_verdict(&scope, trail.to_remember.filter(|_| is_clean));
        }
        state.save_if_due();
        Checked { report, point: trail.point, is_finished }
    }

    fn skipped(&self, reason: &str) -> Checked {
        let problems = vec![Problem::warning(&self.backup().path, reason)];
        let report = BackupReport {
            verdict: Verdict::Skipped,
            problems,
            ..BackupReport::pending(self.backup())
        };
        Checked { report, point: None, is_finished: true }
    }

    fn check(
        &self,
        scope: &str,
        report: &mut BackupReport,
        trail: &mut Trail,
    ) -> Result<(), Problem> {
        let Run { checker, state, since } = self.run;
        if let Some(lost) = &self.chain[0].parent {
            let detail = format!("it builds on the backup {lost}, which is missing");
            return Err(Problem::damage(&self.chain[0].path, detail));
        }
        let opened = self.chain.iter().map(|backup| self.server.catalog.open(backup));
        let opened = opened.collect::<Result<Vec<_>, _>>()?;
        trail.fingerprint = opened.last().map(|it| it.fingerprint);
        let archive = self.archive.and_then(|it| it.as_ref().ok());

        let settings =
            format!("{} {}", env!("CARGO_PKG_VERSION"), checker.options.verify.signature());
        let keys = opened.iter().map(|it| &it.fingerprint.key.0[..]);
        let fingerprint = Key::of(keys.chain([settings.as_bytes()]));
        let is_unchanged = |(path, version): (&String, &Key)| {
            archive
                .and_then(|it| it.files.key(path.as_ref()))
                .is_some_and(|it| it.version == *version)
        };
        let known = lock(state).verdict(scope).filter(|it| {
            it.fingerprint == fingerprint && (*since..=now()).contains(&it.oldest_check)
        });
        if let Some(known) = known.filter(|it| it.wal.iter().all(is_unchanged)) {
            let counts = &mut report.report;
            (counts.files, counts.pages) = (known.files, known.pages);
            (counts.bytes, counts.new_pages) = (known.bytes, known.new_pages);
            report.oldest_check = Some(time_of(known.oldest_check));
            trail.point = RecoveryPoint::from_bytes(&known.recovery_point);
            return Ok(());
        }

        let began = now();
        let wal = archive.map(|archive| {
            let names = self.chain.iter().rev().map(|it| self.names.backup(&it.label));
            let scopes = Scopes::without_base(names.collect());
            let tracked = Tracked::new(Arc::clone(&archive.files), state, scopes, *since);
            tracked.record_uses();
            trail.tracked.push(Arc::clone(&tracked));
            (tracked, &archive.path)
        });
        let mut layouts = Vec::new();
        for (backup, opened) in self.chain.iter().zip(opened) {
            let mut layout = (opened.describe)(&mut |files| {
                let base = Some(self.names.backup(&backup.base));
                let tracked = Tracked::new(
                    files,
                    state,
                    Scopes { names: self.scopes_of(backup), base },
                    *since,
                );
                trail.tracked.push(Arc::clone(&tracked));
                tracked
            })?;
            layout
                .parts
                .extend(wal.iter().map(|(files, path)| Part::wal_archive(files.clone(), path)));
            report.problems.append(&mut layout.warnings);
            layouts.push(layout);
        }
        let all = Vec::from_iter(layouts.iter().map(|it| it as &dyn Layout));
        let found = cluster::verify_layouts(&all, &checker.quiet_options());
        let found = found.map_err(|error| Problem::of_check(&report.path, &error))?;

        let own_path = &layouts[layouts.len() - 1].path;
        trail.point =
            found.recovery_points.iter().rfind(|it| it.0 == *own_path).map(|it| it.1.clone());
        let oldest_check =
            trail.tracked.iter().filter_map(|it| it.oldest_check()).fold(began, u64::min);
        report.oldest_check = Some(time_of(oldest_check));
        trail.to_remember = Some(SoundBackup {
            fingerprint,
            oldest_check,
            files: found.files,
            pages: found.pages,
            bytes: found.bytes,
            new_pages: found.new_pages,
            recovery_point: trail.point.as_ref().map(RecoveryPoint::to_bytes).unwrap_or_default(),
            wal: wal.map(|it| it.0.used()).unwrap_or_default(),
        });
        // A backup that brings its own WAL does not need the archive.
        let failure = self.archive.and_then(|it| it.as_ref().err());
        report.problems.extend(failure.filter(|_| !checker.is_sound(found.outcome())).cloned());
        report.report = found;
        for place in report.places() {
            let label = trail.tracked.last().and_then(|own| own.files.stored_in(&place.0));
            report.bad_since.extend(label.map(|label| (place, label)));
        }
        lock(state).prune(scope, *since);
        Ok(())
    }

    /// Why a backup that is not sound raises no alarm, if it is being written or removed.
    fn excuse(&self, report: &BackupReport, trail: &Trail) -> Option<&'static str> {
        let catalog = &self.server.catalog;
        if self.server.tool == Tool::PgBaseBackup {
            thread::sleep(SETTLING_TIME);
        }
        let listing = catalog.list().ok()?;
        let backup = match listing.backups.iter().find(|it| it.label == report.label) {
            None => return Some(BEING_REMOVED),
            Some(Backup { status: Status::Skipped(_), .. })
                if self.backup().status == Status::Complete =>
            {
                return Some(BEING_REMOVED);
            }
            Some(Backup { status: Status::Skipped(reason), .. }) => return Some(reason),
            Some(backup) => backup,
        };
        if self.server.tool != Tool::PgBaseBackup {
            return None;
        }
        let (before, opened) = (trail.fingerprint?, catalog.open(backup).ok()?);
        let after = opened.fingerprint;
        let is_recent = after
            .newest
            .is_some_and(|it| it.elapsed().unwrap_or_else(|ahead| ahead.duration()) < STALL_TIME);
        // pg_basebackup writes pg_control after all other files of the cluster.
        let mut own = report.report.targets.iter().filter(|it| it.path.starts_with(&backup.path));
        let lacks_control = own.all(|it| it.system_identifier.is_none());
        match () {
            () if after.files < before.files
                && !(opened.is_finished && after.newest > before.newest) =>
            {
                Some(BEING_REMOVED)
            }
            () if after.newest > before.newest => Some(BEING_WRITTEN),
            () if matches!(backup.status, Status::Refused(_)) => None,
            () if !opened.is_finished && is_recent && lacks_control => Some(BEING_WRITTEN),
            () => None,
        }
    }

    fn record(&self, scope: &str, report: &mut BackupReport, trail: &Trail, is_finished: bool) {
        let found = &report.report;
        let discrepancies =
            found.discrepancies.iter().filter(|_| found.deep).map(Finding::Discrepancy);
        for finding in found.damaged.iter().map(Finding::Damaged).chain(discrepancies) {
            trail.tracked.iter().for_each(|tracked| tracked.record(scope, finding));
        }
        let is_conclusive = self.run.record_problems(scope, &report.problems)
            && is_finished
            && found.error_count == 0
            && found.files > 0;
        let was_read = |path: &_| trail.tracked.iter().any(|it| it.was_read_sound(path));
        let was_checked =
            |path: &_, is_page| is_conclusive || (is_page || is_finished) && was_read(path);
        let state = &mut *lock(&self.run.state);
        report.earlier = state.settle_findings(scope, was_checked);
        let suspects = || trail.tracked.iter().flat_map(|it| it.suspects()).collect();
        state.spread_new_findings(self.names.prefix(), suspects);
    }
}
