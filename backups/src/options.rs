//! The options of a check.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pagesum::cluster::{Observer, VerifyOptions};

/// How a [`Checker`](crate::Checker) works. By default, it runs every check on every backup, and
/// remembers nothing.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) verify: VerifyOptions,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    pub(crate) backup: Option<String>,
    pub(crate) passphrases: Vec<Vec<u8>>,
    pub(crate) wal_dir: Option<PathBuf>,
    pub(crate) endpoint: Option<String>,
    pub(crate) state: Option<PathBuf>,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) recheck_after: Duration,
    pub(crate) trust_replay: bool,
    pub(crate) max_report_per_backup: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            verify: VerifyOptions::default().all_checks(true).names(true),
            observer: None,
            backup: None,
            passphrases: Vec::new(),
            wal_dir: None,
            endpoint: None,
            state: None,
            time_limit: None,
            recheck_after: Duration::from_secs(7 * 24 * 3600),
            trust_replay: false,
            max_report_per_backup: 1000,
        }
    }
}

impl Options {
    /// How each backup or cluster is checked. Its observer and its WAL archive are set here.
    pub fn verify(self, verify: VerifyOptions) -> Self {
        Self { verify, ..self }
    }

    /// Who follows the progress, and may stop the check. In a repository it is told of no findings,
    /// because they count only once the backup is known not to have been expired meanwhile.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Checks only the backup with this label, or each server's newest if it is `latest`.
    pub fn backup(self, label: impl Into<String>) -> Self {
        Self { backup: Some(label.into()), ..self }
    }

    /// How many findings of each kind the report of a backup in a repository lists. Default: 1,000.
    pub fn max_report_per_backup(self, max_report_per_backup: usize) -> Self {
        Self { max_report_per_backup: max_report_per_backup.max(1), ..self }
    }

    /// Adds a passphrase to try on an encrypted pgBackRest repository.
    pub fn passphrase(mut self, passphrase: impl Into<Vec<u8>>) -> Self {
        self.passphrases.push(passphrase.into());
        self
    }

    /// The WAL archive of backups that no tool manages, or the `wals_directory` of a server of Barman.
    pub fn wal_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { wal_dir: Some(directory.into()), ..self }
    }

    /// The URL of the S3 service. Default: that in `AWS_ENDPOINT_URL`, or else Amazon's.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// The file in which the progress and the findings are kept from one run to the next.
    pub fn state(self, file: impl Into<PathBuf>) -> Self {
        Self { state: Some(file.into()), ..self }
    }

    /// Stops this long after the [`Checker`](crate::Checker) was made.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// For how long a [state](Self::state) vouches for an unchanged file of a repository or a WAL
    /// archive. Default: seven days.
    pub fn recheck_after(self, recheck_after: Duration) -> Self {
        Self { recheck_after, ..self }
    }

    /// Whether [`NeedsReplay`](pagesum::cluster::Outcome::NeedsReplay) counts as sound. Default: no.
    pub fn trust_replay(self, trust_replay: bool) -> Self {
        Self { trust_replay, ..self }
    }
}
