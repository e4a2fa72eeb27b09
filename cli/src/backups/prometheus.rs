//! The metrics for node_exporter's textfile collector. A name, once there, stays.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use pagesum::cluster::{Outcome, Report};
use pagesum_backups::{PathsReport, RepositoryReport, Round, Verdict};

use crate::console::Exit;

/// Every sample has the label `target`, so that the files of several checks do not collide.
pub struct Metrics {
    target: String,
    /// For each name, its help text and its samples.
    families: BTreeMap<&'static str, (&'static str, String)>,
}

fn seconds(moment: SystemTime) -> f64 {
    moment.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as f64
}

impl Metrics {
    pub fn new(target: String) -> Self {
        Self { target, families: BTreeMap::new() }
    }

    fn add(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: &[(&str, &str)],
        value: Option<f64>,
    ) {
        let Some(value) = value else { return };
        let quote = |(name, text): &(&str, &str)| {
            format!(
                "{name}=\"{}\"",
                text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
            )
        };
        let labels = Vec::from_iter([("target", &self.target[..])].iter().chain(labels).map(quote));
        let samples = &mut self.families.entry(name).or_insert((help, String::new())).1;
        *samples += &format!("pagesum_{name}{{{}}} {value}\n", labels.join(","));
    }

    fn add_counts(&mut self, reports: &[&Report], earlier: usize) {
        let sum = |count: fn(&Report) -> u64| {
            Some(reports.iter().map(|it| count(it) as f64).sum::<f64>() + 0.0)
        };
        self.add("pages", "The pages that the verdict covers.", &[], sum(|it| it.pages));
        self.add(
            "damaged_pages",
            "The damaged pages that this run found.",
            &[],
            sum(|it| it.damaged_pages),
        );
        let files = sum(|it| it.damaged_files + it.discrepancy_count);
        self.add(
            "damaged_files",
            "The other damage that this run found in clusters and backups.",
            &[],
            files,
        );
        self.add(
            "errors",
            "The things in clusters and backups that could not be checked.",
            &[],
            sum(|it| it.error_count),
        );
        self.add(
            "earlier_findings",
            "The findings that have not been checked again.",
            &[],
            Some(earlier as f64),
        );
    }

    fn add_round(&mut self, round: &Round) {
        self.add(
            "round_progress_ratio",
            "How much of the round is done.",
            &[],
            Some(round.progress),
        );
        let help = "When a round last ended in which everything could be checked.";
        self.add(
            "last_complete_round_timestamp_seconds",
            help,
            &[],
            round.last_complete.map(seconds),
        );
        let help = "When the file that has gone unread for longest was read.";
        self.add("oldest_check_timestamp_seconds", help, &[], round.oldest_check.map(seconds));
    }

    fn add_recoverable(&mut self, labels: &[(&str, &str)], moment: Option<SystemTime>) {
        let help = "The last commit to which a sound backup can be recovered.";
        self.add("recoverable_until_timestamp_seconds", help, labels, moment.map(seconds));
    }

    pub fn add_paths(&mut self, report: &PathsReport) {
        self.add_counts(&[&report.report], report.earlier.len());
        self.add_round(&report.round);
        let is_sound = report.report.outcome() == Outcome::Sound && report.earlier.is_empty();
        let commits = report.ranges.iter().flat_map(|it| &it.1).filter_map(|it| it.last_commit);
        self.add_recoverable(&[], commits.max().filter(|_| is_sound));
    }

    pub fn add_repositories(&mut self, report: &RepositoryReport) {
        let backups = Vec::from_iter(report.servers.iter().flat_map(|it| &it.backups));
        let earlier =
            backups.iter().map(|it| &it.earlier).chain(report.servers.iter().map(|it| &it.earlier));
        self.add_counts(
            &Vec::from_iter(backups.iter().map(|it| &it.report)),
            earlier.map(Vec::len).sum(),
        );
        self.add_round(&report.round);
        for server in &report.servers {
            // Two repositories may have servers of one name.
            let path = pagesum::cluster::printable(&server.path);
            let labels = [("server", &server.name[..]), ("path", &path[..])];
            self.add_recoverable(&labels, server.recoverable_until());
            for verdict in Verdict::ALL {
                let count = server.backups.iter().filter(|it| it.verdict == *verdict).count();
                let labels = [labels[0], labels[1], ("verdict", verdict.name())];
                self.add("backups", "The backups with each verdict.", &labels, Some(count as f64));
            }
        }
    }

    /// Replaces the file atomically. The collector does not read the temporary name.
    pub fn write(mut self, path: &Path, exit: Exit) -> io::Result<()> {
        for (outcome, code) in
            [("sound", Exit::Success), ("damaged", Exit::Damage), ("incomplete", Exit::Trouble)]
        {
            let value = Some(f64::from(code == exit));
            self.add(
                "outcome",
                "1 for the outcome of the last run.",
                &[("outcome", outcome)],
                value,
            );
        }
        self.add(
            "last_run_timestamp_seconds",
            "When the last run ended.",
            &[],
            Some(seconds(SystemTime::now())),
        );
        let family = |(name, (help, samples)): (_, &(&str, String))| {
            format!("# HELP pagesum_{name} {help}\n# TYPE pagesum_{name} gauge\n{samples}")
        };
        let text: String = self.families.iter().map(family).collect();
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if path.metadata().is_ok_and(|it| !it.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut temporary = path.clone();
        temporary.as_mut_os_string().push(format!(".{}.tmp", std::process::id()));
        let mut file = File::create(&temporary)?;
        let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
        written
            .and_then(|()| fs::rename(&temporary, path))
            .inspect_err(|_| drop(fs::remove_file(&temporary)))
    }
}
