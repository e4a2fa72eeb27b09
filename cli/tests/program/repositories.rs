//! The sample repositories of pgBackRest, and unattended runs. `ci/repositories` has the real tools.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::program::{Ran, pagesum, ran, run};

const FULL: &str = "20270101-033958F";
const LAST: &str = "20270101-033958F_20270101-034004I";
const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../backups/tests/samples");

struct Sample(TempDir);

impl Sample {
    fn unpack(name: &str) -> Self {
        let root = TempDir::new().unwrap();
        tar::Archive::new(File::open(format!("{TESTS}/{name}.tar")).unwrap())
            .unpack(&root)
            .unwrap();
        Self(root)
    }

    fn new() -> Self {
        Self::unpack("block-incremental")
    }

    fn path(&self, inner: &str) -> PathBuf {
        self.0.path().join(inner)
    }

    fn stored(&self, label: &str, inner: &str) -> PathBuf {
        self.path(&format!("repo/backup/main/{label}/{inner}"))
    }

    fn segment(&self, number: u8) -> PathBuf {
        let all = self.path("repo/archive/main/18-1/0000000100000000").read_dir().unwrap();
        let start = format!("0000000100000000000000{number:02X}-");
        let mut all = all.map(Result::unwrap);
        all.find(|it| it.file_name().to_str().unwrap().starts_with(&start)).unwrap().path()
    }

    fn verify(&self, flags: &str) -> Ran {
        ran(pagesum(&format!("verify {flags} repo")).current_dir(&self.0))
    }
}

fn of_backups(report: &Value, field: &str) -> Vec<Value> {
    report["servers"][0]["backups"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

/// Flips a bit, and keeps the size and the time, as bit rot does. Doing it again undoes it.
fn rot(path: &Path, at: usize) {
    let (mut bytes, time) = (fs::read(path).unwrap(), path.metadata().unwrap().modified().unwrap());
    bytes[at] ^= 4;
    fs::write(path, bytes).unwrap();
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn every_backup_gets_a_verdict_and_a_range() {
    let it = Sample::new();
    let report = it.verify("--json").exits(0).json();
    assert_eq!(of_backups(&report, "pages"), [2512, 2512, 2447, 2504]);
    assert_eq!(of_backups(&report, "kind"), ["full", "differential", "incremental", "incremental"]);
    assert!(of_backups(&report, "ranges").iter().all(|it| it[0]["end_lsn"] == "0/1800000"));
    assert_eq!(of_backups(&it.verify("--json --backup latest").exits(0).json(), "label"), [LAST]);
    assert_eq!(
        of_backups(&run("verify --json", it.stored(FULL, "")).exits(0).json(), "label"),
        [FULL]
    );
    run("verify", it.path("repo/backup/main")).exits(0).says("4 sound");
    it.verify("--backup monday").exits(2).says("no backup has the label monday");
}

#[test]
fn a_passphrase_comes_from_a_variable_or_a_file() {
    let it = Sample::unpack("encrypted");
    let with = |passphrase| {
        ran(pagesum("verify --backup latest")
            .arg(it.path("repo"))
            .env("PGBACKREST_REPO2_CIPHER_PASS", passphrase))
    };
    with("example").exits(0);
    assert!(!with("hunter2").exits(2).says("passphrase is wrong").err.contains("hunter2"));
    it.verify("").exits(2).says("--passphrase-file");
    fs::write(it.path("secret"), "\u{FEFF}example\r\n").unwrap();
    it.verify("--backup latest --passphrase-file secret").exits(0);
}

#[test]
fn a_shared_file_damages_every_backup_that_needs_it() {
    let it = Sample::new();
    rot(&it.stored(FULL, "bundle/1"), 500_000);
    let report = it.verify("--json").exits(1).json();
    assert_eq!(of_backups(&report, "verdict"), ["damaged"; 4]);
    it.verify("--backup latest").exits(1).says(&format!("bad since backup {FULL}."));
    rot(&it.stored(FULL, "bundle/1"), 500_000);
    fs::remove_file(it.stored(LAST, "bundle/1")).unwrap();
    let report = it.verify("--json").exits(1).json();
    assert_eq!(of_backups(&report, "verdict"), ["sound", "sound", "sound", "damaged"]);
}

#[test]
fn a_hole_is_damage_unless_retention_could_have_made_it() {
    let it = Sample::new();
    fs::remove_file(it.segment(0x11)).unwrap();
    let report = it.verify("--json").exits(0).json();
    assert_eq!(of_backups(&report, "ranges")[0][0]["limit"], "hole");
    assert_eq!(report["servers"][0]["problems"], serde_json::json!([]));
    // The newest backup ends in segment 16.
    let after = it.segment(0x17);
    fs::rename(&after, after.to_str().unwrap().replace("17-", "18-")).unwrap();
    it.verify("").exits(1).says("cuts the newest backup off");
    fs::remove_file(it.segment(0x14)).unwrap();
    assert_eq!(
        of_backups(&it.verify("--json").json(), "verdict"),
        ["sound", "sound", "damaged", "sound"]
    );
    fs::remove_dir_all(it.path("repo/archive/main/18-1")).unwrap();
    assert_eq!(of_backups(&it.verify("--json").exits(2).json(), "verdict"), ["incomplete"; 4]);
}

#[test]
fn a_segment_counts_only_if_pgbackrest_would_give_it() {
    let it = Sample::new();
    it.verify("--state state").exits(0);
    let needed = it.segment(0x16);
    let (directory, name) =
        (needed.parent().unwrap(), needed.file_name().unwrap().to_str().unwrap());
    let twin = directory.join(format!("{}{}{}", &name[..25], "0".repeat(40), &name[65..]));
    fs::copy(&needed, &twin).unwrap();
    it.verify("--state state --backup latest").exits(1).says("two checksums");
    fs::remove_file(&twin).unwrap();
    for wrong in
        [directory.with_file_name(name), directory.join(format!("{}{}", &name[..24], &name[65..]))]
    {
        fs::rename(&needed, &wrong).unwrap();
        it.verify("--state state --backup latest").exits(1);
        fs::rename(&wrong, &needed).unwrap();
        it.verify("--state state --backup latest").exits(0);
    }
    it.verify("--wal-dir repo").exits(2).says("for plain backups");
}

#[test]
fn a_state_does_not_hide_a_change_to_a_file_of_an_earlier_backup() {
    let it = Sample::new();
    it.verify("--state state").exits(0);
    fs::remove_file(it.stored(LAST, "backup.manifest")).unwrap();
    for _ in 0..2 {
        it.verify("--state state").exits(0).says("uses the other copy");
    }
    File::options().write(true).open(it.stored(FULL, "bundle/1")).unwrap().set_len(9).unwrap();
    let report = it.verify("--json --state state").exits(1).json();
    assert_eq!(of_backups(&report, "verdict"), ["damaged"; 4]);
}

#[test]
fn a_backup_that_is_being_written_raises_no_alarm() {
    let it = Sample::new();
    fs::create_dir_all(it.stored("20270102-000000F", "pg_data")).unwrap();
    it.verify("").exits(0).says("4 sound, 1 skipped");
    it.verify("--backup latest").exits(0).says(LAST);
}

#[test]
fn bit_rot_is_found_when_the_state_expires_and_stays_until_it_is_checked_again() {
    let it = Sample::new();
    let first = it.verify("--json --state state").exits(0).json();
    rot(&it.stored(FULL, "bundle/1"), 500_000);
    let second = it.verify("--json --state state").exits(0).json();
    assert_eq!(first["round"]["oldest_check"], second["round"]["oldest_check"]);
    it.verify("--state state --recheck-after 0s").exits(1);
    it.verify("--state state").exits(1);
    rot(&it.stored(FULL, "bundle/1"), 500_000);
    it.verify("--state state --for 0s").exits(1).says("not yet checked again");
    it.verify("--state state --headers-only").exits(1).says("not yet checked again");
    it.verify("--state state").exits(0);
}

#[test]
fn bit_rot_that_one_backup_shows_is_not_hidden_by_the_state_of_the_others() {
    // Each backup stores its own version of this table, and the later ones reuse blocks of the first.
    let blocks = Some(("pg_data/base/5/16385.pgbi", 30_000));
    let bundle = Some(("bundle/1", 500_000));
    for (finder, place) in
        [(FULL, bundle), (LAST, bundle), (FULL, blocks), (LAST, blocks), (FULL, None)]
    {
        let it = Sample::new();
        it.verify("--state state").exits(0);
        match place {
            Some((file, offset)) => rot(&it.stored(FULL, file), offset),
            None => rot(&it.segment(0x16), 100),
        }
        it.verify(&format!("--state state --backup {finder} --recheck-after 0s")).exits(1);
        let [with_state, without] = ["--state state", ""]
            .map(|flags| it.verify(&format!("--json {flags}")).exits(1).json());
        assert_eq!(of_backups(&with_state, "verdict"), of_backups(&without, "verdict"), "{finder}");
        assert_eq!(of_backups(&without, "verdict")[3], "damaged");
    }
}

#[test]
fn an_unfinished_round_is_not_sound_and_a_killed_one_goes_on() {
    let it = Sample::new();
    it.verify("--state state --for 0s --prometheus metrics").exits(2).says("round is not finished");
    let metrics = || fs::read_to_string(it.path("metrics")).unwrap();
    assert!(
        metrics().contains("outcome=\"incomplete\"} 1") && !metrics().contains("last_complete")
    );

    let mut slow = pagesum("verify --state state --max-rate 2M repo");
    let mut slow = slow.current_dir(&it.0).stdout(Stdio::null()).spawn().unwrap();
    let began = Instant::now();
    while it.path("state").metadata().unwrap().len() < 2000 {
        assert!(began.elapsed() < Duration::from_secs(120) && slow.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    it.verify("--state state").exits(2).says("another run");
    slow.kill().unwrap();
    slow.wait().unwrap();
    let killed_at = std::time::SystemTime::now();
    std::thread::sleep(Duration::from_secs(1));
    let report = it.verify("--json --state state --prometheus metrics").exits(0).json();
    assert!(
        humantime::parse_rfc3339(report["round"]["oldest_check"].as_str().unwrap()).unwrap()
            <= killed_at
    );
    assert!(metrics().contains("outcome=\"sound\"} 1") && metrics().contains("last_complete"));
    assert!(metrics().contains("path=\"") && metrics().contains("} 1798774805\n"), "{}", metrics());
}

#[test]
fn a_state_that_cannot_be_trusted_is_refused_and_left_alone() {
    let (it, other) = (Sample::new(), Sample::new());
    it.verify("--state state --backup latest").exits(0);
    let state = fs::read(it.path("state")).unwrap();
    let refused: [(&[u8], _); 4] = [
        (&state, "another cluster"),
        (&state[..state.len() - 1], "corrupt"),
        (b"pagesum state 2\n", "later release"),
        (b"my notes", "not a state file"),
    ];
    for (bytes, why) in refused {
        fs::write(other.path("state"), bytes).unwrap();
        other.verify("--state state --prometheus metrics").exits(2).says(why);
        assert_eq!(fs::read(other.path("state")).unwrap(), bytes);
        assert!(
            fs::read_to_string(other.path("metrics"))
                .unwrap()
                .contains("outcome=\"incomplete\"} 1")
        );
    }
}
