//! The samples that the README uses. A 64-bit little-endian server wrote them.
#![cfg(all(target_endian = "little", target_pointer_width = "64"))]

use std::fs::{self, File};
use std::process::Command;

use pagesum_testkit::{Cluster, stdout_of};

use crate::program::run;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sample");

#[test]
fn the_backup_is_sound_and_the_summary_opens_with_that() {
    let ran = run("verify", format!("{SAMPLES}/backup.tar.xz")).exits(0);
    let verdict = ran.out.lines().next().unwrap();
    assert_eq!(verdict, "SOUND: no damage was found in the backup.");
    assert!(fs::read_to_string(format!("{SAMPLES}/../README.md")).unwrap().contains(verdict));
}

#[test]
fn the_cluster_has_sound_pages_but_could_not_start() {
    run("verify --pages-only", format!("{SAMPLES}/cluster")).exits(0);
    run("verify", format!("{SAMPLES}/cluster")).exits(1).says("pg_wal").says("What to do about");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn the_backup_restores() {
    let other = Cluster::init(18, true);
    let restored = other.sibling(|data| {
        stdout_of(other.as_owner(Command::new("mkdir").arg("-m700").arg(data)));
        let mut tar = Command::new("tar");
        tar.arg("-xJC").arg(data).stdin(File::open(format!("{SAMPLES}/backup.tar.xz")).unwrap());
        stdout_of(other.as_owner(&mut tar));
        stdout_of(other.command("pg_verifybackup").arg(data));
    });
    restored.start();
    assert_eq!(restored.sql("SELECT count(*) FROM numbers WHERE digest = md5(n::text)"), "3000");
}
