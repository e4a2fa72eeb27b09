//! Archives as other tools write them, and what only looks like one.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::fixture::{Fixture, gzip, tar_of};
use crate::program::{findings, pagesum, ran, run, run_on_stdin};

fn shell(directory: &Path, line: &str) {
    ran(Command::new("bash").args(["-o", "pipefail", "-ec", line]).current_dir(directory)).exits(0);
}

#[test]
#[ignore = "needs GNU tar, bsdtar and the compressors: run ci/server-tests"]
fn every_writer_is_read() {
    let it = Fixture::with_sizes(8192, 2000);
    // It has many holes, and is longer than a block of any compressor.
    let pages = (0..1200).map(|block| if block % 40 == 1 { it.page(block) } else { vec![0; 8192] });
    it.write("base/5/300", &pages.collect::<Vec<_>>().concat());
    shell(it.root(), "fallocate --dig-holes data/base/5/300");
    let writers = [
        "tar -c data | gzip; head -c 10240 /dev/zero",
        "tar -c data | lz4 -l",
        r"printf '\x50\x2a\x4d\x18\x02\0\0\0ab'; tar -c data | lz4",
        "tar -c data | pzstd -q",
        "tar -c data | split -b 5M --filter bzip2",
        "tar -c data | split -b 5M --filter 'xz -0'",
        "rm -f list; tar -cg list data",
        "rm -f list; tar -H pax -cg list data",
        "tar -cV Monday -C data .",
        "tar -H pax -cV Monday data",
        "tar -cS data",
        "tar -cS -H pax --sparse-version 0.0 data",
        "tar -cS -H pax --sparse-version 0.1 data",
        "tar -cS -H pax --sparse-version 1.0 data | gzip",
        "tar -c -b 2048 data",
        "tar -c -b 126 -H ustar data",
        "tar -c -H v7 data",
        "bsdtar -czf - data",
    ];
    let archive = it.root().join("x");
    for (code, expected) in [(0, &[][..]), (1, &["300 1161 checksum_mismatch"])] {
        for writer in writers {
            shell(it.root(), &format!("({writer}) >x"));
            for ran in [
                run("verify --pages-only --json", &archive),
                run_on_stdin("verify --pages-only --json", &archive),
            ] {
                assert_eq!(ran.code, code, "{writer}: {ran:?}");
                let report = ran.json();
                assert_eq!(findings(&report, "damaged"), expected, "{writer}");
                assert_eq!([&report["pages"], &report["skipped_count"]], [1214, 0], "{writer}");
            }
            shell(
                it.root(),
                "truncate -s $(($(head -c -2000 x | tr -d '\\0' | wc -c) / 2 + 40)) x",
            );
            assert_ne!(run("verify --pages-only", &archive).code, 0, "{writer}, cut");
        }
        it.damage("base/5/300", 1161);
    }
    shell(
        it.root(),
        "sleep 0.1; rm -f list; tar -cg list data >x; touch data/global/*; tar -cg list data >x",
    );
    run("verify --pages-only", &archive).exits(2).says("an incremental tar");
}

#[test]
fn a_later_entry_counts() {
    let it = Fixture::new();
    it.make_backup("0/1", "0/2");
    let (table, whole) = (fs::read(it.path("base/5/200")).unwrap(), it.tar());
    let append =
        |tar: &[u8], bytes| [&tar[..tar.len() - 1024], &tar_of([("./base/5/200", bytes)])].concat();
    run("verify --pages-only", it.beside("x", &append(&whole, &[])))
        .exits(2)
        .says("it has 0 bytes");
    it.damage("base/5/200", 1);
    run("verify --pages-only", it.beside("x", &append(&it.tar(), &table)))
        .exits(0)
        .says("14 pages");
}

#[test]
fn an_incremental_file_cut_to_its_head_is_damage() {
    let it = Fixture::new();
    it.incremental("base/5/INCREMENTAL.300", 0, &[1, 2]);
    let head = &fs::read(it.path("base/5/INCREMENTAL.300")).unwrap()[..12];
    it.write("base/5/INCREMENTAL.300", head);
    let compressed = it.beside("INCREMENTAL.300.gz", &gzip(head));
    for path in [it.dir(), it.beside("x", &it.tar()), it.path("base/5/INCREMENTAL.300"), compressed]
    {
        let found = findings(&run("verify --pages-only --json", path).exits(1).json(), "damaged");
        assert_eq!(found.join("").replace(".gz", ""), "INCREMENTAL.300 0 bad_incremental");
    }
}

#[test]
fn parts_are_judged_together_unless_they_overlap() {
    let it = Fixture::new();
    it.relation("base/5/100.1", 2);
    let part = |number, name| {
        let bytes = fs::read(it.path(name)).unwrap();
        it.beside(&format!("parts/part_{number}.tar"), &tar_of([(name, &*bytes)]))
    };
    let paths = [part(1, "base/5/100.1"), part(2, "base/5/100"), part(3, "global/pg_control")];
    run("verify --pages-only", it.root().join("parts")).exits(0);
    it.beside("parts/README", b"");
    run("verify --pages-only", &paths[0]).exits(2).says("lacks global/pg_control");
    ran(pagesum("verify --pages-only").args(&paths)).exits(0).says("10 pages");
    part(4, "base/5/100");
    run("verify --pages-only", it.root().join("parts"))
        .exits(2)
        .says("not the parts of one backup");

    // Whole backups may share a directory, and one must not make up for another.
    it.beside("two/monday.tar", &it.tar());
    it.beside("two/tuesday.tar", &it.tar());
    run("verify --pages-only", it.root().join("two")).exits(0).says("32 pages");
    it.remove("base/5/100");
    it.beside("two/tuesday.tar", &it.tar());
    run("verify --pages-only", it.root().join("two"))
        .exits(1)
        .says("tuesday.tar/base/5/100: block 0");
}

#[test]
fn a_compressed_relation_file_is_checked() {
    let it = Fixture::with_sizes(8192, 131_072);
    it.relation("base/5/100.1", 40);
    let packed = || gzip(&fs::read(it.path("base/5/100.1")).unwrap());
    for name in ["100.1.gz", "100.1"] {
        run("verify --pages-only", it.beside(name, &packed())).exits(0).says("40 pages");
    }
    run("verify --pages-only", it.beside("100.1.gz", &packed()[..300])).exits(2).says("100.1.gz");
    it.damage("base/5/100.1", 39);
    let report =
        run("verify --pages-only --json", it.beside("100.1.gz", &packed())).exits(1).json();
    assert_eq!(findings(&report, "damaged"), ["100.1.gz 39 checksum_mismatch"]);
}

#[test]
fn other_formats_are_named() {
    let named = [
        ("backups/main/pg_probackup.conf", &b""[..], "", "pg_probackup"),
        ("basebackups_005/x.json", b"", "", "WAL-G"),
        ("toc.dat", b"PGDMP", "", "logical dump"),
        ("x", b"PGDMP", "x", "logical dump"),
        ("x", &gzip(b"--\n-- PostgreSQL database dump\n"), "x", "logical dump"),
        ("x", &tar_of([("toc.dat", &b"PGDMP"[..])]), "x", "logical dump"),
        ("base.tar.enc", b"Salted__12345678", "", "encrypted"),
        ("x", b"PK\x03\x04", "x", "zip"),
    ];
    for (name, bytes, given, what) in named {
        let it = Fixture::new();
        it.beside(&format!("other/{name}"), bytes);
        let path = it.root().join("other").join(given);
        let report = run("verify --pages-only --json", path).exits(2).says(what).json();
        assert_eq!(report["errors"][0]["reason"], "other_format");
    }
    // It looks like a data directory, and may hold only what changed.
    let it = Fixture::new();
    it.beside("backup.manifest", b"");
    fs::rename(it.dir(), it.root().join("pg_data")).unwrap();
    for path in [it.root(), &it.root().join("pg_data")] {
        run("verify --pages-only", path).exits(2).says("pgBackRest");
    }
}

#[test]
fn a_tar_is_read_as_the_flags_say() {
    let it = Fixture::with_sizes(8192, 131_072);
    // Long enough to be read by itself.
    it.relation("base/5/300", 200);
    for (name, bytes) in [("x.tar", it.tar()), ("x.tar.gz", gzip(&it.tar()))] {
        let path = it.beside(name, &bytes);
        for io in ["sync", "worker"] {
            let flags =
                format!("verify --pages-only --json --stats --direct --strict-placement --io {io}");
            let report = run(&flags, &path).exits(0).json();
            assert_eq!(
                (&report["io_used"], &report["pages"]),
                (&serde_json::json!([io]), &214.into())
            );
            let read = report["stats"]["pages_read"].as_u64().unwrap() * 8192;
            assert!(
                read >= bytes.len() as u64 && read < bytes.len() as u64 + (1 << 20),
                "{report}"
            );
        }
        // Where there is no ring, the report says so, and the archive is checked all the same.
        let report = run("verify --pages-only --json --io io_uring", &path).exits(0).json();
        assert!(
            report["io_used"][0] == "io_uring" || report["io_fallback"].is_string(),
            "{report}"
        );
    }
}
