//! What is remembered from one backup to the next and, with a state file, from one run to the next.
//!
//! Everything is filed under a scope, which names a backup, a WAL archive or a list of paths.

mod file;
mod header;
pub mod scope;
pub mod section;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::key::Key;
use crate::problem::Problem;
use crate::report::EarlierFinding;
use file::StateFile;
use header::{Header, StoredFinding};
pub use header::{SoundBackup, Subjects};
use section::Section;
pub use section::{Entry, Moment};

/// A run that is killed loses the work of this long, unless saving is slow.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);
/// Saving takes at most one part in this many of the time.
const SAVE_SHARE: u32 = 50;
/// The findings that are kept for one scope.
const MAX_FINDINGS: usize = 1000;

pub fn now() -> Moment {
    nanoseconds(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

pub fn time_of(moment: Moment) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(moment)
}

fn unsaved(file: &StateFile, cause: &io::Error) -> Problem {
    Problem::error(file.path(), format!("cannot save the state: {cause}"))
}

pub struct State {
    file: Option<StateFile>,
    header: Header,
    /// With each section, whether it differs from that in the file.
    loaded: HashMap<String, (Section, bool)>,
    /// The scopes whose sections stay in memory.
    active: HashSet<String>,
    run_started: Moment,
    next_save: Instant,
    is_dirty: bool,
    has_all_checks: bool,
    /// Whether this run has finished with a file or a backup that no earlier one had.
    pub has_advanced: bool,
    /// Whether there is a finding that no earlier run had, and whose consequences have not been drawn.
    has_new_finding: bool,
}

impl State {
    pub fn open(
        path: Option<&Path>,
        subjects: Subjects,
        has_all_checks: bool,
    ) -> Result<Self, Problem> {
        let opened = path.map(|path| StateFile::open(path).map_err(|it| Problem::error(path, it)));
        let (file, header) = opened.transpose()?.unzip();
        let mut header = header.unwrap_or_default();
        let common =
            subjects.iter().filter_map(|(path, ids)| Some((ids, header.subjects.get(path)?)));
        let fits =
            Vec::from_iter(common.map(|(a, b)| a.is_empty() || b.is_empty() || !a.is_disjoint(b)));
        if let (Some(path), Some(other)) = (path, header.subjects.keys().next())
            && (fits.is_empty() || fits.contains(&false))
        {
            let detail = format!(
                "the state file belongs to another cluster or repository, which was at {other}; \
                 give another file, or remove this one"
            );
            return Err(Problem::error(path, detail));
        }
        for (path, identifiers) in subjects {
            header.subjects.entry(path).or_default().extend(identifiers);
        }
        let run_started = now();
        // The second case is a clock that was set back.
        header.round_started =
            Some(header.round_started.map_or(run_started, |it| it.min(run_started)));
        let (loaded, active) = Default::default();
        let mut state = Self {
            file,
            header,
            loaded,
            active,
            run_started,
            next_save: Instant::now() + SAVE_INTERVAL,
            is_dirty: true,
            has_all_checks,
            has_advanced: false,
            has_new_finding: false,
        };
        // A file that cannot be written is better noticed before hours of work.
        match state.file.as_ref().filter(|it| it.exists()) {
            Some(file) => file.probe().map_err(|cause| unsaved(file, &cause))?,
            None => state.save()?,
        }
        Ok(state)
    }

    /// The earliest check that still counts. What was checked in this round always does.
    pub fn valid_since(&self, recheck_after: Duration) -> Moment {
        let round_started = self.header.round_started.unwrap_or(self.run_started);
        round_started.min(self.run_started.saturating_sub(nanoseconds(recheck_after)))
    }

    /// Says which scopes are needed next, so that the memory of the others can be freed.
    pub fn activate(&mut self, scopes: impl IntoIterator<Item = String>) {
        self.active = scopes.into_iter().collect();
        let has_file = self.file.is_some();
        self.loaded.retain(|scope, (_, is_changed)| {
            has_file && *is_changed || self.active.contains(scope)
        });
    }

    fn section(&mut self, scope: &str) -> &mut (Section, bool) {
        if !self.loaded.contains_key(scope) {
            let stored = || self.file.as_ref()?.read_section(*self.header.sections.get(scope)?);
            self.loaded.insert(scope.into(), (stored().unwrap_or_default(), false));
        }
        self.loaded.get_mut(scope).expect("it was just loaded")
    }

    pub fn entry(&mut self, scope: &str, identity: Key) -> Option<&Entry> {
        self.section(scope).0.get(&identity)
    }

    pub fn insert(&mut self, scope: &str, identity: Key, entry: Entry) {
        let (section, is_changed) = self.section(scope);
        section.insert(identity, entry);
        (*is_changed, self.is_dirty) = (true, true);
    }

    /// For an entry that this run has made.
    pub fn insert_new(&mut self, scope: &str, identity: Key, entry: Entry) {
        let round = self.header.round_started.unwrap_or(0);
        let is_progress = self.entry(scope, identity).is_none_or(|old| {
            old.checked_at < round || old.version == entry.version && old.summary != entry.summary
        });
        self.has_advanced |= entry.is_sound && is_progress;
        self.insert(scope, identity, entry);
        self.save_if_due();
    }

    /// The next run will read this file again.
    pub fn distrust(&mut self, identity: Key) {
        for (section, is_changed) in self.loaded.values_mut() {
            if let Some(entry) = section.get_mut(&identity) {
                (entry.is_sound, *is_changed, self.is_dirty) = (false, true, true);
            }
        }
    }

    /// New damage may lie in bytes that other backups use too. So this forgets what earlier rounds knew
    /// about the suspect files, and their verdicts, in every scope with this prefix.
    pub fn spread_new_findings(&mut self, prefix: &str, suspects: impl FnOnce() -> Vec<Key>) {
        if !std::mem::take(&mut self.has_new_finding) {
            return;
        }
        let (suspects, round) = (suspects(), self.header.round_started.unwrap_or(self.run_started));
        let verdicts = &mut self.header.verdicts;
        verdicts.retain(|scope, it| !scope.starts_with(prefix) || it.oldest_check >= round);
        let scopes = self.header.sections.keys().chain(self.loaded.keys());
        for scope in
            HashSet::<String>::from_iter(scopes.filter(|it| it.starts_with(prefix)).cloned())
        {
            let (section, is_changed) = self.section(&scope);
            for identity in &suspects {
                if section.get(identity).is_some_and(|it| it.checked_at < round) {
                    section.remove(identity);
                    *is_changed = true;
                }
            }
            if !*is_changed && !self.active.contains(&scope) {
                self.loaded.remove(&scope);
            }
        }
    }

    /// Drops the entries of files that are gone, which nothing has renewed.
    pub fn prune(&mut self, scope: &str, since: Moment) {
        let (section, is_changed) = self.section(scope);
        let len = section.len();
        section.retain(|_, entry| entry.checked_at >= since);
        *is_changed |= section.len() < len;
    }

    /// Forgets every scope with this prefix that is not among those given.
    pub fn keep_only(&mut self, prefix: &str, scopes: &HashSet<String>) {
        let stays = |scope: &String| !scope.starts_with(prefix) || scopes.contains(scope);
        self.header.verdicts.retain(|scope, _| stays(scope));
        self.header.findings.retain(|scope, _| stays(scope));
        self.header.sections.retain(|scope, _| stays(scope));
        self.loaded.retain(|scope, _| stays(scope));
    }

    /// Forgets the files of all other scopes. Their findings stay.
    pub fn keep_only_active_sections(&mut self) {
        self.header.sections.retain(|scope, _| self.active.contains(scope));
    }

    pub fn verdict(&self, scope: &str) -> Option<SoundBackup> {
        self.header.verdicts.get(scope).cloned()
    }

    pub fn set_verdict(&mut self, scope: &str, verdict: Option<SoundBackup>) {
        self.is_dirty = true;
        self.has_advanced |= verdict.is_some();
        match verdict {
            Some(verdict) => self.header.verdicts.insert(scope.into(), verdict),
            None => self.header.verdicts.remove(scope),
        };
    }

    pub fn add_finding(&mut self, scope: &str, path: &Path, is_page: bool, text: String) {
        let findings = self.header.findings.entry(scope.into()).or_default();
        self.has_new_finding |= !findings.contains_key(&text);
        if findings.len() < MAX_FINDINGS || findings.contains_key(&text) {
            let (path, found_at) = (path.to_string_lossy().into(), now().max(self.run_started));
            findings.insert(
                text,
                StoredFinding { path, is_page, needs_all_checks: self.has_all_checks, found_at },
            );
            self.is_dirty = true;
        }
    }

    /// Drops the findings of earlier runs that have been checked again, and gives the others.
    /// `was_checked` is given the path of a finding, and whether it is about a page.
    pub fn settle_findings(
        &mut self,
        scope: &str,
        was_checked: impl Fn(&Path, bool) -> bool,
    ) -> Vec<EarlierFinding> {
        let Some(findings) = self.header.findings.get_mut(scope) else { return Vec::new() };
        let is_new = |it: &StoredFinding| (self.run_started..=now()).contains(&it.found_at);
        findings.retain(|_, it| {
            is_new(it)
                || it.needs_all_checks && !self.has_all_checks
                || !was_checked(it.path.as_ref(), it.is_page)
        });
        let earlier = findings.iter().filter(|(_, it)| !is_new(it));
        earlier
            .map(|(text, it)| EarlierFinding { found_at: time_of(it.found_at), text: text.clone() })
            .collect()
    }

    /// `is_complete` says whether everything could be checked.
    pub fn end_round(&mut self, is_complete: bool) {
        self.header.round_started = None;
        self.header.last_complete_round = is_complete.then(now).or(self.header.last_complete_round);
    }

    pub fn last_complete_round(&self) -> Option<SystemTime> {
        self.header.last_complete_round.map(time_of)
    }

    /// A failure is left for the last save to report.
    pub fn save_if_due(&mut self) {
        if self.is_dirty && self.file.is_some() && Instant::now() >= self.next_save {
            let _ = self.save();
        }
    }

    pub fn save(&mut self) -> Result<(), Problem> {
        let (began, Some(file)) = (Instant::now(), &mut self.file) else { return Ok(()) };
        let changed =
            self.loaded.iter().filter(|(_, it)| it.1).map(|(scope, it)| (&scope[..], &it.0));
        let saved = file.save(&mut self.header, &changed.collect());
        self.next_save = Instant::now() + SAVE_INTERVAL.max(began.elapsed() * SAVE_SHARE);
        saved.map_err(|cause| unsaved(file, &cause))?;
        self.loaded.retain(|scope, _| self.active.contains(scope));
        self.loaded.values_mut().for_each(|(_, is_changed)| *is_changed = false);
        self.is_dirty = false;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use pagesum::cluster::RecoveryPoint;

    use super::*;

    /// The sample is from a check of `block-incremental.tar` without a bundle of its last backup, and
    /// from a second run that was stopped at once.
    #[test]
    fn a_state_of_version_1_opens_whole() {
        let directory = tempfile::tempdir().unwrap();
        let (path, stanza) = (directory.path().join("state"), "/srv/pgbackrest/backup/main");
        std::fs::write(&path, include_bytes!("state-v1.bin")).unwrap();
        let subjects = |id: &str| Subjects::from([(stanza.into(), [id.to_owned()].into())]);
        assert!(State::open(Some(&path), subjects("1"), true).is_err());
        // The second pass reads what the first has written.
        for _ in 0..2 {
            let mut state =
                State::open(Some(&path), subjects("7725678922100169355"), true).unwrap();
            assert!(
                state.last_complete_round().is_some()
                    && state.valid_since(Duration::ZERO) < state.run_started
            );
            let full = format!("{stanza}\n20270101-033958F");
            let verdict = state.verdict(&full).unwrap();
            assert_eq!((verdict.files, verdict.pages, verdict.wal.len()), (365, 2512, 1));
            assert_eq!(
                RecoveryPoint::from_bytes(&verdict.recovery_point).unwrap().lsn(),
                0x100_0120
            );
            assert!(state.section(&full).0.len() > 200);
            let findings = state.settle_findings(&format!("{full}_20270101-034004I"), |_, _| false);
            assert!(findings.iter().any(|it| it.text.contains("bundle/1")), "{findings:?}");
        }
    }
}
