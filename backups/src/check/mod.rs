//! Runs the checks.

mod backup;
mod paths;
mod server;
mod tracked;
mod wal;
mod watch;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use pagesum::cluster::{Outcome, VerifyOptions, printable};

use crate::catalog::Tool;
use crate::find::{Finder, Repository};
use crate::options::Options;
use crate::problem::{Problem, Severity};
use crate::report::{PathsReport, RepositoryReport, Round, Verdict};
use crate::state::{Moment, State, Subjects};
use crate::store::{IsStopped, Store, is_s3, without_secret};
use crate::sync::lock;
use watch::Watch;

/// Checks repositories, clusters and backups, on disk or in S3.
pub struct Checker {
    options: Options,
    store: Arc<Store>,
    is_stopped: IsStopped,
}

/// What the parts of one run share.
struct Run<'a> {
    checker: &'a Checker,
    state: Arc<Mutex<State>>,
    /// The earliest check of an archived file that still counts.
    since: Moment,
}

impl Checker {
    /// The time limit counts from here.
    pub fn new(options: Options) -> Self {
        let deadline = options.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        let observer = options.observer.clone();
        let is_stopped: IsStopped = Arc::new(move || {
            deadline.is_some_and(|it| Instant::now() >= it)
                || observer.iter().any(|it| it.is_cancelled())
        });
        let store = Arc::new(Store::new(
            options.endpoint.clone(),
            Arc::clone(&is_stopped),
            options.verify.is_read_once(),
        ));
        Self { options, store, is_stopped }
    }

    /// Recognizes a repository, one server's part of it, one backup in it, or a directory of backups.
    /// Any other path is one for [`verify_paths`](Self::verify_paths).
    ///
    /// # Errors
    /// The path is in S3, and cannot be listed.
    pub fn find_repository(&self, path: &Path) -> Result<Option<Repository>, Problem> {
        refuse_secret(path)?;
        match (Finder { store: &self.store, options: &self.options }).find(path) {
            Err(cause) if is_s3(path) => Err(Problem::of_listing(path, &cause)),
            found => Ok(found.unwrap_or_default()),
        }
    }

    /// Gives a verdict for every backup, and follows the WAL archive from its end.
    ///
    /// # Errors
    /// The state file cannot be used, or the options name a backup or a WAL archive that does not fit.
    pub fn verify_repositories(
        &self,
        repositories: &[Repository],
    ) -> Result<RepositoryReport, Problem> {
        let servers = repositories.iter().flat_map(|it| &it.servers);
        let mut managed = servers.clone().filter(|it| it.tool != Tool::PgBaseBackup);
        if let (Some(path), Some(server)) = (&self.options.wal_dir, managed.next())
            && (server.tool == Tool::PgBackRest || servers.clone().count() > 1)
        {
            let detail =
                "a WAL archive can be named for plain backups, or for one server of Barman";
            return Err(Problem::error(path, detail));
        }
        let mut listed = Vec::from_iter(servers.map(|server| (server, server.catalog.list())));
        let subjects = listed.iter().map(|(server, listing)| {
            (
                self.name_of(&server.path),
                listing.iter().flat_map(|it| it.clusters.clone()).collect(),
            )
        });
        let run = self.begin(subjects.collect())?;
        if let (Some(label), Some((first, _))) = (&self.options.backup, listed.first())
            && label != "latest"
        {
            let path = first.path.clone();
            listed.retain(|(_, it)| {
                it.as_ref().map_or(true, |it| it.backups.iter().any(|it| it.label == *label))
            });
            if listed.is_empty() {
                return Err(Problem::error(&path, format!("no backup has the label {label}")));
            }
        }
        let checked =
            listed.into_iter().map(|(server, listing)| server::verify(&run, server, listing));
        let (servers, finished): (Vec<_>, Vec<_>) = checked.unzip();

        let backups = Vec::from_iter(servers.iter().flat_map(|it| &it.backups));
        let count = |verdict| backups.iter().filter(|it| it.verdict == verdict).count();
        let is_finished = !finished.contains(&false);
        let has_error =
            servers.iter().flat_map(|it| &it.problems).any(|it| it.severity == Severity::Error);
        let is_complete = !has_error && count(Verdict::Incomplete) == 0;
        // The WAL archive counts as one more backup.
        let progress =
            (backups.len() - count(Verdict::Pending)) as f64 / (backups.len() + 1) as f64;
        let oldest_check = backups.iter().filter_map(|it| it.oldest_check).min();
        let (round, problems) = run.end(is_finished, is_complete, progress);
        Ok(RepositoryReport { servers, problems, round: Round { oldest_check, ..round } })
    }

    /// Checks the paths as [`pagesum::cluster::verify`] does. They may also be in S3, the check may
    /// take several runs, and the WAL archive is followed beyond the end of each backup.
    ///
    /// # Errors
    /// The state file cannot be used, a path in S3 cannot be listed, or the options are not valid.
    pub fn verify_paths(&self, paths: &[impl AsRef<Path>]) -> Result<PathsReport, Problem> {
        let paths = Vec::from_iter(paths.iter().map(AsRef::as_ref));
        paths.iter().copied().try_for_each(refuse_secret)?;
        paths::verify(self, &paths)
    }

    fn begin(&self, subjects: Subjects) -> Result<Run<'_>, Problem> {
        self.options.wal_dir.as_deref().into_iter().try_for_each(refuse_secret)?;
        let state = State::open(
            self.options.state.as_deref(),
            subjects,
            self.options.verify.checks_everything(),
        )?;
        let since = state.valid_since(self.options.recheck_after);
        Ok(Run { checker: self, state: Arc::new(Mutex::new(state)), since })
    }

    /// The name under which the state knows a path.
    fn name_of(&self, path: &Path) -> String {
        printable(self.store.canonical(path))
    }

    fn watch(&self, tells_all: bool) -> Watch {
        Watch::new(self.options.observer.clone(), Arc::clone(&self.is_stopped), tells_all)
    }

    /// For a check whose findings are reported later.
    fn quiet_options(&self) -> VerifyOptions {
        let verify = self.options.verify.clone().max_report(self.options.max_report_per_backup);
        verify.any_timeline(true).observer(Arc::new(self.watch(false)))
    }

    fn is_sound(&self, outcome: Outcome) -> bool {
        outcome == Outcome::Sound || outcome == Outcome::NeedsReplay && self.options.trust_replay
    }
}

impl Run<'_> {
    fn is_stopped(&self) -> bool {
        (self.checker.is_stopped)()
    }

    /// Keeps those that are damage. The result is false if something could not be checked.
    fn record_problems(&self, scope: &str, problems: &[Problem]) -> bool {
        for problem in problems.iter().filter(|it| it.severity == Severity::Damage) {
            lock(&self.state).add_finding(scope, &problem.path, false, problem.to_string());
        }
        problems.iter().all(|it| it.severity != Severity::Error)
    }

    fn end(&self, is_finished: bool, is_complete: bool, progress: f64) -> (Round, Vec<Problem>) {
        let state = &mut *lock(&self.state);
        if is_finished {
            state.end_round(is_complete);
        }
        let mut problems = Vec::from_iter(state.save().err());
        let Options { state: file, observer, .. } = &self.checker.options;
        if !is_finished && !state.has_advanced && !observer.iter().any(|it| it.is_cancelled()) {
            let detail = "this run made no progress, because a file cannot be read within the time \
                          limit; a compressed archive counts as one file; allow more \
                          time, or a higher rate";
            problems.extend(file.iter().map(|path| Problem::error(path, detail)));
        }
        let progress = if is_finished { 1.0 } else { progress.min(0.999) };
        (
            Round {
                is_finished,
                progress,
                last_complete: state.last_complete_round(),
                oldest_check: None,
            },
            problems,
        )
    }
}

/// Paths are printed, so a secret must not be part of one.
fn refuse_secret(path: &Path) -> Result<(), Problem> {
    match without_secret(path) != path {
        true => Err(Problem::error(
            "s3://".as_ref(),
            "the address must begin with the name of a bucket; give credentials in AWS_ACCESS_KEY_ID and \
             AWS_SECRET_ACCESS_KEY, and a host with --endpoint-url",
        )),
        false => Ok(()),
    }
}
