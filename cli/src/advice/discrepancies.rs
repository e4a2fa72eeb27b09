//! What to do about the findings that are not about the pages of a relation.

use std::path::Path;

use pagesum::cluster::{Discrepancy, DiscrepancyKind as Kind, TargetKind};

use super::step::{Step, quote_path};
use super::subject::{Situation, Subject};

/// Whether the steps leave nothing wrong, so that a backup or a standby need not be replaced.
pub fn has_cure(discrepancy: &Discrepancy) -> bool {
    matches!(discrepancy.kind, Kind::LostDirectory | Kind::WrongTimeline | Kind::UnlistedFile)
}

/// `all` are sorted by kind.
pub fn steps(subject: &Subject, all: &[&Discrepancy]) -> Vec<Step> {
    let mut steps = Vec::new();
    if subject.situation == Situation::Running && !all.iter().all(|it| has_cure(it)) {
        let text =
            "The server may not start again. Dump the databases with pg_dumpall while it runs.";
        steps.push(Step::new("dump", text));
    }
    for of_kind in all.chunk_by(|a, b| a.kind == b.kind) {
        let kind = of_kind[0].kind;
        let paths = of_kind.iter().map(|it| it.path.as_path());
        match kind {
            Kind::LostDirectory => steps.push(make_directories(subject, paths)),
            Kind::BadServerFile | Kind::LostFile if subject.situation != Situation::Backup => {
                steps.extend(replace_server_files(subject, &Vec::from_iter(paths)));
            }
            _ => steps.extend(explain(kind, subject.situation)),
        }
    }
    steps
}

fn make_directories<'a>(subject: &Subject, paths: impl Iterator<Item = &'a Path>) -> Step {
    if subject.first.as_ref().is_some_and(|it| it.kind == TargetKind::Archive) {
        let text = "When you restore this backup, create the missing directories before you start \
                    the server. Find out which tool has dropped them.";
        return Step::new("make_directories", text);
    }
    let text = "As the server's user, create the missing directories, and check again. A directory \
                that was not empty has to come from a backup.";
    let commands = paths.map(|path| format!("mkdir -p -m 700 {}", quote_path(path)));
    Step::new("make_directories", text).shell(commands)
}

fn replace_server_files(subject: &Subject, paths: &[&Path]) -> Vec<Step> {
    let (mut versions, mut slots, mut has_others) = (Vec::new(), Vec::new(), false);
    let major = subject.first.as_ref().and_then(|it| it.major_version);
    for path in paths {
        let slot =
            path.parent().filter(|it| it.parent().is_some_and(|it| it.ends_with("pg_replslot")));
        match (major.filter(|_| path.ends_with("PG_VERSION")), slot) {
            (Some(major), _) => versions.push(format!("echo {major} > {}", quote_path(path))),
            (_, Some(slot)) => slots.push(format!("rm -r {}", quote_path(slot))),
            _ => has_others = true,
        }
    }
    let mut steps = Vec::new();
    if !versions.is_empty() {
        let text = "As the server's user, write PG_VERSION again. It holds only the major version.";
        steps.push(Step::new("write_version", text).shell(versions));
    }
    if !slots.is_empty() && subject.situation == Situation::Running {
        let text = "Drop the damaged replication slot with pg_drop_replication_slot, and create it \
                    again. Its consumer may have to be initialized again.";
        steps.push(Step::new("drop_slot", text));
    } else if !slots.is_empty() {
        let text = "Remove the damaged replication slot, and create it again once the server runs. \
                    Its consumer may have to be initialized again.";
        steps.push(Step::new("drop_slot", text).shell(slots));
    }
    let text = "The server needs the missing or damaged files. Keep a copy of the data directory, \
                and restore the cluster from a backup or a standby. Do not just remove such a file: \
                that loses a prepared transaction, or makes recovery start at the wrong place.";
    steps.extend(has_others.then(|| Step::new("restore", text)));
    steps
}

/// `None` where there is nothing to add to the advice to replace the backup or the standby.
fn explain(kind: Kind, situation: Situation) -> Option<Step> {
    let (action, text) = match (kind, situation) {
        (Kind::WrongTimeline, _) => (
            "set_timeline",
            "By default, recovery follows the newest timeline in the archive, which does not \
             continue this WAL. Set recovery_target_timeline to the value that the finding names.",
        ),
        (Kind::UnlistedFile, _) => (
            "remove_files",
            "Find out what has added files since the backup was taken, and move them out of it.",
        ),
        (Kind::LostWal | Kind::BadWal, Situation::Backup | Situation::Standby) => (
            "find_wal",
            "If a WAL archive has the missing or damaged segments, check again with --wal-dir. \
             Recovery then needs that archive too.",
        ),
        (
            Kind::LostWal | Kind::BadWal | Kind::PageAfterWal,
            Situation::Stopped | Situation::Crashed | Situation::Unrecovered,
        ) => (
            "find_wal",
            "Copy the missing or damaged WAL into pg_wal from the archive or a standby, and check \
             again. Otherwise restore from a backup. pg_resetwal is the last resort, and only for a \
             copy: it leaves the data inconsistent, so you must dump and reload afterwards.",
        ),
        (Kind::PageAfterWal, Situation::Backup) => (
            "fix_procedure",
            "A file was copied after the backup had ended. Correct the backup procedure, so that \
             it copies all files before it calls pg_backup_stop.",
        ),
        (Kind::LostLabel, _) => (
            "find_label",
            "Do not start a server on this backup without its backup_label, as that corrupts the \
             data without any error. Look for the file where the backup was made.",
        ),
        (Kind::LostTablespace, _) => (
            "find_tablespace",
            "Look for the missing tablespace. It may be on a file system that is not mounted, or in \
             a directory or an archive that was not copied. Then check again.",
        ),
        (Kind::BrokenChain, _) => (
            "find_backups",
            "Check again with the full backup and every incremental backup since. None of them may \
             have been started as a server.",
        ),
        (
            Kind::BadArchive
            | Kind::BadManifest
            | Kind::LostFile
            | Kind::WrongSize
            | Kind::AlteredFile,
            _,
        ) => {
            return None;
        }
        (_, Situation::Backup | Situation::Standby) => return None,
        (Kind::BadControl, _) => (
            "restore",
            "Restore the cluster from a backup or a standby. Do not copy pg_control from another \
             time or cluster, and do not run pg_resetwal except on a copy.",
        ),
        (Kind::LostDatabase, _) => (
            "restore",
            "If the database's directory was moved or is not mounted, put it back. Otherwise \
             restore the database from a backup, or remove what is left of it with DROP DATABASE.",
        ),
        (Kind::LostStatus, _) => (
            "restore",
            "Without the status of its transactions, the server cannot tell which rows are valid. \
             Restore the cluster from a backup or a standby. A file of zeros in its place would make \
             committed rows vanish.",
        ),
        _ => {
            ("restore", "Keep a copy of the data directory, and restore the cluster from a backup.")
        }
    };
    Some(Step::new(action, text))
}
