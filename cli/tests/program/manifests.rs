//! A backup that has lost something is never sound.

use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;

use pagesum::cluster::{DiscrepancyKind, VerifyOptions, verify_archive};
use serde_json::Value;

use crate::fixture::{CHECKPOINT_AT, Fixture, STATE_AT, VERSION_FOLDER, gzip, hex, sign, tar_of};
use crate::program::{pagesum, ran, run, run_on_stdin};

fn backup() -> Fixture {
    let it = Fixture::new();
    it.make_backup("0/1", "0/2");
    it
}

fn manifest_of(it: &Fixture) -> String {
    fs::read_to_string(it.path("backup_manifest")).unwrap()
}

fn discrepancies(report: &Value) -> Vec<String> {
    let line = |it: &Value| {
        let name = it["path"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{name} {}", it["kind"].as_str().unwrap())
    };
    report["discrepancies"].as_array().unwrap().iter().map(line).collect()
}

/// As a directory, as a tar, and on standard input.
#[track_caller]
fn assert_in_every_form(it: &Fixture, flags: &str, code: i32, expected: &[&str]) {
    let (command, tar) =
        (format!("verify --pages-only --json {flags}"), it.beside("x.tar", &it.tar()));
    for ran in [run(&command, it.dir()), run(&command, &tar), run_on_stdin(&command, &tar)] {
        assert_eq!(discrepancies(&ran.exits(code).json()), expected);
    }
}

#[test]
fn files_are_matched_by_name_and_size() {
    let it = backup();
    assert_in_every_form(&it, "", 0, &[]);
    fs::rename(it.path("base/5/200"), it.path("base/5/201")).unwrap();
    assert_in_every_form(&it, "", 2, &["200 lost_file", "201 unlisted_file"]);
    let lost = it.path("base/5/200").display().to_string();
    run("verify --pages-only", it.dir())
        .exits(2)
        .says(&format!("{lost}: it is lost"))
        .says("INCOMPLETE");

    let it = backup();
    it.relation("base/5/200", 3);
    assert_in_every_form(&it, "", 2, &["200 wrong_size"]);
    let report = run("verify --pages-only --json", it.path("base/5/200")).exits(2).json();
    assert_eq!(report["discrepancies"][0]["listed_bytes"], 4 * 8192);
    it.write("base/5/200", &it.page(0)[..100]);
    assert_in_every_form(&it, "", 1, &["200 wrong_size"]);
}

#[test]
fn a_narrowed_check_still_misses_what_it_was_asked_for() {
    let it = backup();
    it.remove("base/5/200");
    for flags in ["-d 5", "-f 100,200"] {
        assert_in_every_form(&it, flags, 2, &["200 lost_file"]);
    }
    for flags in ["-d 0", "-f 100"] {
        assert_in_every_form(&it, flags, 0, &[]);
    }
    for directory in ["base", "base/5"] {
        let report = run("verify --pages-only --json", it.path(directory)).exits(2).json();
        assert_eq!(report["discrepancies"][0]["path"], it.path("base/5/200").to_str().unwrap());
    }
    run("verify --pages-only", it.path("global"))
        .exits(0)
        .says("Not covered: the rest of the cluster");
}

#[test]
fn a_manifest_in_any_spelling_is_used() {
    let it = backup();
    let (text, path) = (manifest_of(&it), r#""Path": "base/5/200""#);
    it.remove("base/5/200");
    let encoded = text.replace(path, &format!(r#""Encoded-Path": "{}""#, hex(b"base/5/200")));
    let escaped = text.replace(path, "\n\"Later\": [{}],\n\"Path\":\"base\\/5/\\u003200\"");
    for bytes in [sign(&encoded).into_bytes(), sign(&escaped).into_bytes(), gzip(text.as_bytes())] {
        it.write("backup_manifest", &bytes);
        assert_in_every_form(&it, "", 2, &["200 lost_file"]);
    }
    fs::rename(it.path("backup_manifest"), it.path("backup_manifest.gz")).unwrap();
    assert_in_every_form(&it, "", 2, &["200 lost_file"]);
}

#[test]
fn an_unusable_manifest_is_no_success() {
    let it = backup();
    let text = manifest_of(&it);
    let of_other_cluster = sign(&text.replace(r#": 1,"#, r#": 2, "System-Identifier": 7,"#));
    let unusable = [
        (text[..text.len() / 2].to_owned(), "cut short"),
        (String::new(), "cut short"),
        (text.replace("base/5/200", "base/5/201"), "its own checksum is wrong"),
        (text.replace('\n', "\r\n"), "its own checksum is wrong"),
        (format!("{text}{text}"), "follows its end"),
        (sign(&text.replacen(": 1,", ": 3,", 1)), "Version that is not understood"),
        (it.manifest("0/5", "0/6"), "another backup's, which began at 0/5"),
        (of_other_cluster, "another backup's, of the cluster 7"),
    ];
    for (text, cause) in unusable {
        it.write("backup_manifest", text.as_bytes());
        assert_in_every_form(&it, "", 2, &["backup_manifest bad_manifest"]);
        run("verify --pages-only", it.dir()).says(cause).says("no manifest was used");
    }
    it.remove("backup_manifest");
    run("verify --pages-only", it.dir()).exits(0).says("missing or truncated files");
    symlink("gone", it.path("backup_manifest")).unwrap();
    run("verify --pages-only", it.dir()).exits(2);
}

#[test]
fn an_endless_manifest_is_refused_at_once() {
    let it = backup();
    fs::File::create(it.path("backup_manifest")).unwrap().set_len(1 << 40).unwrap();
    run("verify --pages-only", it.dir()).exits(2).says("not JSON");
    // Only the manifest's start is there, so to read on would be to find the archive cut off.
    for start in ["", r#"{ "Files": ["#, r#"{ "Later": ""#] {
        let filler = if start.ends_with('"') { b' ' } else { b'\n' };
        let mut text = start.as_bytes().to_vec();
        start
            .as_bytes()
            .chain(std::io::repeat(filler))
            .take(2 << 20)
            .read_to_end(&mut text)
            .unwrap();
        let tar = tar_of([("backup_manifest", &text[start.len()..])]);
        let report = verify_archive(&tar[..], "-", &VerifyOptions::default());
        assert_eq!(report.discrepancies[0].kind, DiscrepancyKind::BadManifest);
        assert!(!report.discrepancies[0].detail.contains("line 2097"), "{report:?}");
    }
}

#[test]
fn a_lost_label_hides_nothing_but_a_restored_cluster_is_its_own() {
    let it = backup();
    it.remove("base/5/200");
    fs::rename(it.path("backup_label"), it.path("backup_label.old")).unwrap();
    assert_in_every_form(&it, "", 0, &[]);
    it.remove("backup_label.old");
    assert_in_every_form(&it, "", 2, &["backup_label lost_label", "200 lost_file"]);
    // It has been shut down since, at a checkpoint after the backup's end.
    it.set_control(STATE_AT, 1);
    // Its LSN is 1/1, in either byte order.
    [CHECKPOINT_AT, CHECKPOINT_AT + 4].into_iter().for_each(|at| it.set_control(at, 1));
    assert_in_every_form(&it, "", 0, &[]);
    it.write("backup_manifest", it.manifest("F/1", "F/2").as_bytes());
    assert_in_every_form(&it, "", 2, &["backup_label lost_label"]);
    run("pg_checksums", it.dir()).exits(0);
}

#[test]
fn an_end_lsn_serves_in_place_of_a_manifest() {
    let it = backup();
    it.remove("backup_manifest");
    it.damage("base/5/100", 3);
    run("verify --pages-only --trust-replay", it.dir()).exits(2).says("give --end-lsn");
    assert_in_every_form(&it, "--trust-replay --end-lsn 0/1000", 0, &[]);
    assert_in_every_form(&it, "--trust-replay --end-lsn 0/fff", 1, &[]);
    run("verify --pages-only --trust-replay --end-lsn 0/0", it.dir())
        .exits(2)
        .says("cannot have ended");
    run("verify --pages-only --end-lsn 1000", it.dir()).exits(2).says("such as 0/");
}

#[test]
fn a_tablespace_that_lies_elsewhere_is_missed() {
    let it = Fixture::new();
    it.write("tablespace_map", format!("900 {}/live\n", it.root().display()).as_bytes());
    it.make_backup("0/1", "0/2");
    it.remove("backup_manifest");
    for flags in ["", "-d 5"] {
        run(&format!("verify --pages-only {flags}"), it.dir())
            .exits(2)
            .says("tablespace_map lists it");
    }
    let tars = [
        it.beside("b/base.tar", &it.tar()),
        it.beside("b/pg_wal.tar", &tar_of([("archive_status/", &[][..])])),
    ];
    it.beside("b/notes", b"");
    ran(pagesum("verify --pages-only").args(tars)).exits(2).says("tablespace 900 is missing");

    // The backup's copy lies beside it, and the link leads to the server's own.
    for place in ["../900", "../live"] {
        it.relation(&format!("{place}/{VERSION_FOLDER}/5/700"), 1);
    }
    symlink(it.root().join("live"), it.path("pg_tblspc/900")).unwrap();
    run("verify --pages-only", it.dir()).exits(2).says("its copy seems to be");
    fs::rename(it.root().join("900"), it.root().join("copy")).unwrap();
    run("verify --pages-only", it.dir()).exits(2).says("the server's own tablespace");
    it.remove("pg_tblspc/900");
    symlink(it.root().join("copy"), it.path("pg_tblspc/900")).unwrap();
    run("verify --pages-only", it.dir()).exits(0).says("15 pages");
}

#[test]
fn the_archive_of_an_in_place_tablespace_is_missed() {
    for has_manifest in [true, false] {
        let it = Fixture::new();
        let (far, name) = (it.page(0), format!("{VERSION_FOLDER}/5/700"));
        it.write(&format!("pg_tblspc/900/{name}"), &far);
        it.make_backup("0/1", "0/2");
        fs::remove_dir_all(it.path("pg_tblspc/900")).unwrap();
        let (manifest, directory) = (manifest_of(&it), it.root().join("backup"));
        it.remove("backup_manifest");
        let link = tar_of([("pg_tblspc/900/", &[][..])]);
        let base = it.beside("backup/base.tar", &[&link[..512], &it.tar()].concat());
        if has_manifest {
            it.beside("backup/backup_manifest", manifest.as_bytes());
        }
        for path in [&directory, &base] {
            run("verify --pages-only", path).exits(2).says("tablespace 900 is missing");
        }
        let own = it.beside("backup/900.tar", &tar_of([(&*name, &*far)]));
        run("verify --pages-only", &own).exits(0);
        run("verify --pages-only", &base).exits(0).says("in an archive of its own");
        fs::rename(own, directory.join("renamed.tar")).unwrap();
        run("verify --pages-only", &directory).exits(0).says("15 pages");
    }
}

#[test]
fn a_wildcard_is_as_the_directory() {
    let it = backup();
    it.remove("base/5/200");
    it.write("pg_xact/0000", b"");
    it.beside("tars/backup_manifest", manifest_of(&it).as_bytes());
    it.beside("tars/pg_wal.tar", &tar_of([("000000010000000000000002", &[0; 100][..])]));
    it.beside("tars/notes", b"Monday");
    fs::create_dir(it.root().join("tars/lost+found")).unwrap();
    it.beside("tars/base.tar", &it.tar());
    for directory in [it.dir(), it.root().join("tars")] {
        let all = fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path());
        let named = ran(pagesum("verify --pages-only --json").args(all)).exits(2).json();
        let whole = run("verify --pages-only --json", &directory).exits(2).json();
        assert_eq!(discrepancies(&named), ["200 lost_file"]);
        for field in ["pages", "discrepancies", "skipped", "errors", "targets"] {
            assert_eq!(named[field], whole[field]);
        }
    }
}
