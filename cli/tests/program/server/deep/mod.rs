//! Names and the full check, with the server, pg_verifybackup and pg_waldump as judges.

mod churn;
mod files;
mod layouts;
mod low_level;
mod names;
mod recovery;
mod relations;
mod startup;
mod wal;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pagesum_testkit::{Cluster, stdout_of};
use serde_json::Value;

use super::backups::QUICKLY;
use crate::program::run;

/// The layouts change in 15, 16 and 18. The campaign under churn has every version.
const VERSIONS: [u32; 3] = [13, 15, 18];

const KEEP_WAL: &str = "wal_keep_size = 1GB";

fn segments(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory.join("pg_wal")).unwrap().map(|it| it.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|it| it.file_name().unwrap().len() == 24).collect();
    paths.sort();
    paths
}

fn restores(cluster: &Cluster, directory: &Path, query: &str) -> bool {
    let copy = copy_of(cluster, directory);
    copy.try_start().status.success()
        && copy.command("psql").args(["-Xc", query]).output().unwrap().status.success()
}

fn started(major: u32, settings: &[&str]) -> Cluster {
    let cluster = Cluster::init_with(
        pagesum_testkit::bin_dir(major),
        ["--data-checksums", "--wal-segsize=1"],
    );
    cluster.configure(&["autovacuum = off"]);
    cluster.configure(settings);
    cluster.start();
    cluster
}

/// The kinds of all that is damage in a report, sorted, and each once.
fn kinds(report: &Value) -> String {
    let all = ["damaged", "discrepancies"].iter().flat_map(|list| report[list].as_array().unwrap());
    let kinds: std::collections::BTreeSet<_> = all.map(|it| it["kind"].as_str().unwrap()).collect();
    Vec::from_iter(kinds).join(" ")
}

#[track_caller]
fn assert_finds(path: &Path, expected: &str) -> Value {
    let report = run("verify --json", path).exits(i32::from(!expected.is_empty())).json();
    assert_eq!(kinds(&report), expected, "{report:#}");
    report
}

/// Changes a file or takes it away for the time of `test`.
fn with_changed(path: &Path, change: impl FnOnce(&mut Vec<u8>) -> bool, test: impl FnOnce()) {
    let original = fs::read(path).unwrap();
    let (mut changed, aside) = (original.clone(), tempfile::tempdir().unwrap());
    if change(&mut changed) {
        fs::write(path, changed).unwrap();
        test();
        fs::write(path, original).unwrap();
    } else {
        fs::rename(path, aside.path().join("file")).unwrap();
        test();
        fs::rename(aside.path().join("file"), path).unwrap();
    }
}

fn flipping(at: usize) -> impl FnOnce(&mut Vec<u8>) -> bool {
    move |bytes| {
        bytes[at] ^= 1;
        true
    }
}

fn cutting(len: usize) -> impl FnOnce(&mut Vec<u8>) -> bool {
    move |bytes| {
        bytes.truncate(len);
        true
    }
}

fn losing(_: &mut Vec<u8>) -> bool {
    false
}

/// A tar with its WAL and manifest, of a backup that was under way while `work` ran.
fn piped_backup(cluster: &Cluster, name: &str, arguments: &str, work: impl FnOnce()) -> PathBuf {
    let mut command = cluster.command("pg_basebackup");
    command.args(QUICKLY).args(["-Ft", "-D-", "-Xfetch"]).args(arguments.split_whitespace());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let (path, mut pipe) = (cluster.root().join(name), child.stdout.take().unwrap());
    let mut file = File::create(&path).unwrap();
    // The server waits at the full pipe.
    io::copy(&mut (&mut pipe).take(512), &mut file).unwrap();
    work();
    io::copy(&mut pipe, &mut file).unwrap();
    assert!(child.wait().unwrap().success());
    path
}

fn unpack(cluster: &Cluster, tar: &Path, name: &str) -> PathBuf {
    let directory = cluster.make_dir(name);
    // 13 and 14 leave the end of such a tar short, which is all that tar may complain of.
    cluster
        .as_owner(Command::new("tar").arg("-xf").arg(tar).arg("-C").arg(&directory))
        .output()
        .unwrap();
    assert!(directory.join("global/pg_control").exists());
    directory
}

fn pack(directory: &Path, name: &str) -> PathBuf {
    let tar = directory.with_file_name(name);
    stdout_of(Command::new("tar").arg("-cf").arg(&tar).arg("-C").arg(directory).arg("."));
    tar
}

/// Not yet started.
fn copy_of(cluster: &Cluster, directory: &Path) -> Cluster {
    cluster.sibling(|data| {
        stdout_of(Command::new("cp").arg("-a").arg(directory).arg(data));
        stdout_of(Command::new("chmod").arg("700").arg(data));
    })
}

fn path_in(directory: &Path, cluster: &Cluster, relation: &str) -> PathBuf {
    directory.join(cluster.sql(&format!("SELECT pg_relation_filepath('{relation}')")))
}
