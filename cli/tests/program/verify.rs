//! `pagesum verify` on data directories, and the small commands.

use std::fs;
use std::os::unix::fs::symlink;

use crate::fixture::{Fixture, STATE_AT, VERSION_FOLDER, flip, overwrite, sample, snapshot};
use crate::program::{findings, pagesum, ran, run};

#[test]
fn the_sample_is_sound_with_every_kernel() {
    let sample = sample();
    let info = ran(&mut pagesum("info --json")).exits(0).json();
    let kernels = info["kernels"].as_array().unwrap().iter().filter(|it| it["available"] == true);
    let names: Vec<_> = kernels.map(|it| it["name"].as_str().unwrap()).collect();
    assert!(names.contains(&info["kernel"].as_str().unwrap()));
    for name in names {
        let report = run(&format!("verify --pages-only --json --kernel {name}"), sample.path())
            .exits(0)
            .json();
        assert!(report["kernel"] == name && report["pages"].as_u64() > Some(40), "{report}");
    }
    run("verify --pages-only --kernel none", sample.path()).exits(2).says("rust-portable");
    let plain = ran(pagesum("verify --pages-only").env("PGDATA", sample.path()))
        .exits(0)
        .says("all pages are sound");
    assert_eq!(plain.err, "", "no progress bar in a pipe");
}

#[test]
fn every_kind_of_damage_is_named_in_every_setting() {
    let it = Fixture::new();
    it.relation("base/5/100.1", 3);
    it.damage("base/5/100.1", 2);
    overwrite(&it.path("base/5/200"), 8192 + 14, &[0, 0]);
    it.write("base/5/300_vm", &[it.page(0), vec![0; 8192], vec![7; 100]].concat());
    it.relation("base/5/400", 7);
    it.relation("base/5/400.2", 1);
    it.relation("base/5/500", 9);
    it.write("base/5/200.1", b"");
    let expected = [
        "100.1 2 checksum_mismatch",
        "200 1 bad_header",
        "300_vm 2 partial_page",
        "400 7 short_segment",
        "400.1 0 missing_segment",
        "500 8 long_segment",
    ];
    let settings = [
        "",
        "-j1",
        "--io sync --placement pool",
        "--io worker --placement worker --io-workers 2 --depth 3",
    ];
    for setting in settings {
        let report =
            run(&format!("verify --pages-only --json {setting}"), it.dir()).exits(1).json();
        assert_eq!(findings(&report, "damaged"), expected);
        let counts =
            ["pages", "new_pages", "damaged_pages", "damaged_files"].map(|key| &report[key]);
        assert_eq!(counts, [36, 1, 3, 3]);
        assert_eq!(report["damaged"][0]["relation_block"], 10);
        assert_eq!(report["damaged"][2]["fork"], "vm");
    }
    let tar = run("verify --pages-only --json", it.beside("x", &it.tar())).exits(1).json();
    assert_eq!(findings(&tar, "damaged"), expected);
    run("verify --pages-only", it.dir()).exits(1).says("pg_filenode_relation(1663, 100)");
    run("verify --pages-only --io sync --placement worker", it.dir()).exits(2).says("backend");
    let report =
        run("verify --pages-only --json --stats --io worker --placement pool", it.dir()).json();
    assert!(report["io"] == "worker" && report["stats"]["pages_read"] == 36, "{report}");
    for (io, place) in [("sync", "pool"), ("worker", "worker"), ("worker", "backend")] {
        let command = format!(
            "verify --pages-only --json -j2 --strict-placement --io {io} --placement {place}"
        );
        let report = run(&command, it.dir()).json();
        assert_eq!(report["io_used"], serde_json::json!([io]));
        assert_eq!(report["placement_used"], serde_json::json!([place]));
    }
}

#[test]
fn the_list_is_capped_and_the_count_exact_across_chunks() {
    let it = Fixture::with_sizes(8192, 131_072);
    it.write("base/5/300", &it.page(u32::MAX - 1).repeat(4500));
    let report = run("verify --pages-only --json --max-report 3 -j2", it.dir()).exits(1).json();
    assert_eq!((&report["pages"], &report["damaged_pages"]), (&4514.into(), &4500.into()));
    assert_eq!(findings(&report, "damaged").len(), 3);
    run("verify --pages-only --max-report 0", it.dir()).exits(1).says("4,500 pages");
}

#[test]
fn strays_are_skipped_and_tablespaces_checked() {
    let it = Fixture::new();
    for stray in ["ext.map", "pg_internal.init.4711", "pgsql_tmp/1", "100.bak"] {
        it.write(&format!("base/5/{stray}"), &[1; 9000]);
    }
    it.relation(&format!("../space/{VERSION_FOLDER}/5/t3_700"), 2);
    it.write("../space/PG_17_202406281/5/700", &[1; 8192]);
    symlink(it.root().join("space"), it.path("pg_tblspc/900")).unwrap();
    let report = run("verify --pages-only --json", it.dir()).exits(0).json();
    assert_eq!([&report["pages"], &report["skipped_count"]], [16, 3]);
    fs::remove_dir_all(it.root().join("space").join(VERSION_FOLDER)).unwrap();
    run("verify --pages-only", it.dir()).exits(2).says("is it mounted?");
}

#[test]
fn parts_of_a_cluster_take_its_sizes_and_copies_take_flags() {
    let it = Fixture::with_sizes(4096, 8);
    it.relation("base/5/100.1", 3);
    for (part, pages) in [("base", 15), ("base/5", 15), ("global", 2), ("base/5/100.1", 3)] {
        assert_eq!(
            run("verify --pages-only --json", it.path(part)).exits(0).json()["pages"],
            pages
        );
    }
    let copy = it.beside("copy/100.1", &fs::read(it.path("base/5/100.1")).unwrap());
    run("verify --pages-only", &copy).exits(1);
    run("verify --pages-only --page-size 4k --segment-pages 8", &copy).exits(0);
    run("verify --pages-only --page-size 8k", it.dir()).exits(2).says("pg_control says");
}

#[test]
fn filters_choose_and_an_empty_choice_is_no_success() {
    let it = Fixture::new();
    it.damage("base/5/200", 0);
    assert_eq!(
        run("verify --pages-only --json --filenode 100,1262", it.dir()).exits(0).json()["pages"],
        10
    );
    assert_eq!(
        run("verify --pages-only --json --database 0", it.dir()).exits(0).json()["pages"],
        2
    );
    run("verify --pages-only --database 5", it.dir()).exits(1);
    run("verify --pages-only --database 5 --filenode 1262", it.dir())
        .exits(2)
        .says("no relation file");
}

#[test]
fn what_cannot_be_checked_is_no_success() {
    ran(&mut pagesum("verify --pages-only")).exits(2).says("PGDATA");
    run("verify --pages-only", tempfile::tempdir().unwrap().path())
        .exits(2)
        .says("give a data directory");
    let it = Fixture::without_checksums();
    run("verify --pages-only", it.path("nothing")).exits(2).says("No such file");
    run("verify --pages-only", it.dir()).exits(2).says("--headers-only");
    run("verify --pages-only", it.path("base/5/100")).exits(2).says("--headers-only");
    run("verify --pages-only --headers-only", it.dir()).exits(0).says("no checksum was tested");
    flip(&it.path("global/pg_control"), 100, 1);
    run("verify --pages-only --headers-only", it.dir()).exits(2).says("CRC");
    run("verify --pages-only --headers-only --page-size 8k", it.dir()).exits(2).says("14 pages");
    it.write("global/pg_control", b"");
    run("verify --pages-only", it.dir()).exits(2).says("cut short");
    fs::remove_file(it.path("global/pg_control")).unwrap();
    run("verify --pages-only", it.dir()).exits(2).says("pg_control");
}

#[test]
fn a_pid_file_does_not_make_a_crashed_cluster_live() {
    let it = Fixture::new();
    it.set_control(STATE_AT, 6);
    it.write("postmaster.pid", b"2147483000\n");
    it.damage("base/5/100", 1);
    run("verify --pages-only", it.dir()).exits(1).says("recovery may yet rewrite");
    run("verify --pages-only --live --recheck-ms 5", it.dir())
        .exits(1)
        .says("The server is running");
}

#[test]
fn bench_only_reads_and_names_a_setting() {
    let it = Fixture::new();
    let before = snapshot(it.root());
    let result = run("bench --json --rounds 1 --trial-ms 5000", it.dir()).exits(0).json();
    assert_eq!(result["results"].as_array().unwrap().len(), 16);
    assert!(result["best"]["bytes_per_second"].as_f64() > Some(0.0), "{result}");
    run("bench --rounds 1 --trial-ms 5000", it.dir()).exits(0).says("Bottleneck: ").says("█");
    assert_eq!(snapshot(it.root()), before);
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        run("completions", shell).exits(0).says("max-rate");
    }
    ran(&mut pagesum("man")).exits(0).says(".TH pagesum 1").says(r"\-\-on\-damage");
    ran(&mut pagesum("man")).says(".SH EXAMPLES").says(r".B pagesum verify \-D /srv/db base/5");
    run("verify", "--help").exits(0).says("pagesum verify -D /srv/db base/5");
}
