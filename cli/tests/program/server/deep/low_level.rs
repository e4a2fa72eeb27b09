//! A backup with `pg_backup_start`, in which a test decides when each file is copied.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pagesum_testkit::{Cluster, stdout_of};

/// Copies a file or a directory of the data directory, as it is now, over its copy in a backup.
pub fn copy(cluster: &Cluster, inner: impl AsRef<Path>, backup: &Path) {
    let mut cp = Command::new("cp");
    stdout_of(
        cp.args(["-aT", "--remove-destination"])
            .arg(cluster.data_dir().join(&inner))
            .arg(backup.join(inner)),
    );
}

/// Runs `work` between the start and the end of a backup, and then adds the label and the WAL. It
/// needs PostgreSQL 15 or later, and `wal_keep_size`.
pub fn low_level_backup(cluster: &Cluster, name: &str, work: impl FnOnce(&Path)) -> PathBuf {
    let backup = cluster.make_dir(name);
    let mut psql = cluster.command("psql");
    let mut psql = psql.arg("-XAtq").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (psql.stdin.take().unwrap(), BufReader::new(psql.stdout.take().unwrap()));
    writeln!(input, "SELECT pg_backup_start('test', true);").unwrap();
    output.read_line(&mut String::new()).unwrap();
    work(&backup);
    copy(cluster, "global/pg_control", &backup);
    writeln!(input, "SELECT labelfile FROM pg_backup_stop(false);").unwrap();
    drop(input);
    let mut label = String::new();
    output.read_to_string(&mut label).unwrap();
    assert!(psql.wait().unwrap().success() && label.starts_with("START"), "{label}");
    fs::write(backup.join("backup_label"), &label[..label.len() - 1]).unwrap();
    stdout_of(
        Command::new("chown").arg("--reference").args([&backup, &backup.join("backup_label")]),
    );
    copy(cluster, "pg_wal", &backup);
    let _ = fs::remove_file(backup.join("postmaster.pid"));
    backup
}
