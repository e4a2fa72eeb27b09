//! Backups: archives in every form, whole and broken.

use std::fs;
use std::io::Write;

use pagesum::cluster::{Outcome, VerifyOptions, verify_archive};

use crate::fixture::{Fixture, VERSION_FOLDER, flip, gzip, overwrite};
use crate::program::{findings, run, run_on_stdin};

/// Plain, gzip, lz4 and zstd.
fn forms(tar: &[u8]) -> [Vec<u8>; 4] {
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(tar).unwrap();
    [tar.to_vec(), gzip(tar), lz4.finish().unwrap(), zstd::encode_all(tar, 1).unwrap()]
}

fn outcome(archive: &[u8]) -> Outcome {
    verify_archive(archive, "-", &VerifyOptions::default()).outcome()
}

#[test]
fn any_sizes_are_worked_out_in_one_pass() {
    for (page_bytes, segment_pages) in [(8192, 8), (1024, 100), (32768, 9)] {
        let it = Fixture::with_sizes(page_bytes, segment_pages);
        it.relation("base/5/100", segment_pages);
        it.relation("base/5/100.1", 3);
        it.damage("base/5/100.1", 0);
        for form in forms(&it.tar()) {
            // Content tells an archive, even under a relation's name.
            let path = it.beside("12345", &form);
            for ran in [
                run("verify --pages-only --json", &path),
                run_on_stdin("verify --pages-only --json", &path),
            ] {
                let report = ran.exits(1).json();
                assert_eq!(findings(&report, "damaged"), ["100.1 0 checksum_mismatch"]);
                assert_eq!(report["pages"], segment_pages + 9);
            }
        }
    }
}

#[test]
fn a_wrong_guess_is_never_a_verdict() {
    let it = Fixture::with_sizes(4096, 8);
    it.write("base/1/1", &[0; 8192]);
    let path = it.beside("x.tar", &it.tar());
    assert_eq!(run("verify --pages-only --json", &path).exits(0).json()["pages"], 16);
    run_on_stdin("verify --pages-only", &path).exits(2).says("give both sizes");
    run_on_stdin("verify --pages-only --page-size 4k --segment-pages 8", &path).exits(0);

    let path = it.beside("x.tar", &Fixture::without_checksums().tar());
    run_on_stdin("verify --pages-only", &path).exits(2).says("--headers-only");
    run_on_stdin("verify --pages-only --headers-only", &path).exits(0);
}

#[test]
fn no_cut_passes_but_joined_frames_do() {
    let it = Fixture::with_sizes(1024, 8);
    let tar = it.tar();
    let (first, second) = tar.split_at(5000);
    for ((whole, first), second) in forms(&tar).iter().zip(forms(first)).zip(forms(second)) {
        assert_eq!(outcome(whole), Outcome::Sound);
        assert_eq!(outcome(&[first, second].concat()), Outcome::Sound);
        let step = if whole.len() == tar.len() { 512 } else { 7 };
        for len in (0..whole.len()).step_by(step).chain(whole.len() - 16..whole.len()) {
            assert_eq!(outcome(&whole[..len]), Outcome::Incomplete, "{len} of {}", whole.len());
        }
        run("verify --pages-only", it.beside("cut", &whole[..whole.len() - 1]))
            .exits(2)
            .says("cut off");
    }
}

#[test]
fn a_broken_header_never_passes() {
    let tar = Fixture::with_sizes(1024, 8).tar();
    let headers = (0..tar.len()).step_by(512).filter(|&at| tar[at + 257..].starts_with(b"ustar"));
    for at in headers {
        let (mut flipped, mut zeroed) = (tar.clone(), tar.clone());
        flipped[at + 3] ^= 1;
        zeroed[at..at + 1024].fill(0);
        assert_eq!([outcome(&flipped), outcome(&zeroed)], [Outcome::Incomplete; 2]);
    }
}

#[test]
fn mutations_never_panic() {
    let it = Fixture::with_sizes(1024, 8);
    it.incremental("base/5/INCREMENTAL.300", 0, &[1, 2]);
    it.make_backup("0/0", "0/2000");
    let forms = forms(&it.tar());
    for seed in 0..400 {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = forms[random.usize(..4)].clone();
        for _ in 0..random.usize(1..20) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        let report = verify_archive(&bytes[..], "-", &VerifyOptions::default());
        assert!(report.outcome() != Outcome::Sound || report.pages == 16);
    }
}

#[test]
fn an_absurd_size_is_refused_before_its_data() {
    use std::io::Read;
    use tar::EntryType::{GNULongName, Regular};
    let claims =
        [("base/5/1", Regular, 1 << 37), ("x", Regular, 1 << 60), ("x", GNULongName, 1 << 30)];
    for (name, kind, size) in claims {
        let mut header = tar::Header::new_gnu();
        header.set_path(name).unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        let endless = header.as_bytes().chain(std::io::repeat(0));
        let report = verify_archive(endless, "-", &VerifyOptions::default());
        assert!(report.errors[0].message().contains(&format!("{size} bytes")), "{report:?}");
    }
}

#[test]
fn only_the_wal_range_excuses_a_page() {
    let cases = [("0/1000", "0/1000", 2), ("0/1001", "0/2000", 1), ("0/1", "0/FFF", 1)];
    for (start, end, code) in cases {
        let it = Fixture::new();
        it.make_backup(start, end);
        it.damage("base/5/100", 3);
        let tar = it.beside("x", &it.tar());
        for ran in [
            run("verify --pages-only --json", it.dir()),
            run_on_stdin("verify --pages-only --json", &tar),
        ] {
            let report = ran.exits(code).json();
            assert_eq!([&report["replay_pages"], &report["damaged_pages"]], [code - 1, 2 - code]);
        }
        run("verify --pages-only --trust-replay", it.dir()).exits(code % 2);
    }
    let it = Fixture::new();
    it.make_backup("0/1", "0/2000");
    it.damage("base/5/100", 3);
    fs::remove_file(it.path("backup_manifest")).unwrap();
    run("verify --pages-only --trust-replay", it.dir()).exits(2).says("no backup_manifest");
    overwrite(&it.path("base/5/100"), 3 * 8192 + 14, &[0, 0]);
    run("verify --pages-only --trust-replay", it.dir()).exits(1);
}

#[test]
fn incremental_files_have_their_own_block_numbers() {
    let it = Fixture::new();
    it.incremental("base/5/INCREMENTAL.300", 0, &[]);
    it.incremental("base/5/INCREMENTAL.300.1", 8, &[1, 5, 7]);
    it.relation("base/5/300.2", 1);
    assert_eq!(run("verify --pages-only --json", it.dir()).exits(0).json()["pages"], 18);
    it.damage("base/5/INCREMENTAL.300.1", 2);
    it.incremental("base/5/INCREMENTAL.400", 0, &[2, 1]);
    it.incremental("base/5/INCREMENTAL.500", 0, &[1]);
    flip(&it.path("base/5/INCREMENTAL.500"), 7, 0x70);
    for path in [it.dir(), it.beside("x", &it.tar())] {
        let report = run("verify --pages-only --json", path).exits(1).json();
        let found = findings(&report, "damaged").join(", ").replace("INCREMENTAL.", "");
        assert_eq!(
            found,
            "300.1 5 checksum_mismatch, 400 0 bad_incremental, 500 0 bad_incremental"
        );
        assert_eq!(report["damaged"][0]["relation_block"], 13);
    }
}

#[test]
fn a_directory_of_archives_must_be_complete() {
    let it = Fixture::new();
    let far = format!("pg_tblspc/900/{VERSION_FOLDER}/5/200");
    it.relation(&far, 4);
    it.write("tablespace_map", b"900 /somewhere\n");
    it.make_backup("0/1", "0/2");
    fs::remove_dir_all(it.path("pg_tblspc/900")).unwrap();
    run("verify --pages-only", it.dir()).exits(2).says("tablespace_map lists it");
    let base = it.beside("backup/base.tar", &it.tar());
    let directory = base.parent().unwrap();
    run("verify --pages-only", directory).exits(2).says("tablespace 900 is missing");
    run("verify --pages-only", &base).exits(0).says("in an archive of its own");

    let mut tar = tar::Builder::new(Vec::new());
    tar.append_path_with_name(it.path("base/5/200"), format!("{VERSION_FOLDER}/5/200")).unwrap();
    it.beside("backup/900.tar", &tar.into_inner().unwrap());
    assert_eq!(run("verify --pages-only --json", directory).exits(0).json()["pages"], 18);
    it.beside("backup/pg_wal.tar.gz", b"");
    run("verify --pages-only", directory).exits(2).says("cut off");
    fs::remove_file(directory.join("pg_wal.tar.gz")).and_then(|()| fs::remove_file(&base)).unwrap();
    run("verify --pages-only", directory).exits(2).says("base.tar is missing");
}

#[test]
fn an_archive_without_databases_is_incomplete() {
    let it = Fixture::new();
    fs::remove_dir_all(it.path("base")).unwrap();
    run("verify --pages-only", it.beside("x.tar", &it.tar())).exits(2).says("no database");
}

#[test]
fn a_directory_beside_archives_is_listed_as_skipped() {
    let it = Fixture::new();
    it.beside("backups/base.tar", &it.tar());
    it.beside("backups/monday/base.tar", b"");
    run("verify --pages-only", it.root().join("backups"))
        .exits(0)
        .says("monday: a directory beside archives");
}

#[test]
fn a_gap_in_a_backup_needs_the_wal_even_where_replay_is_trusted() {
    let it = Fixture::new();
    it.relation("base/5/200.1", 1);
    it.make_backup("0/1", "0/2000");
    for path in [it.dir(), it.beside("x", &it.tar())] {
        run("verify --pages-only --trust-replay", path)
            .exits(2)
            .says("the relation goes on in 200.1; without the WAL");
    }
}

#[test]
fn a_readers_own_error_is_the_source_of_the_reports() {
    struct Failing;
    impl std::io::Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other(std::fmt::Error))
        }
    }
    let tar = Fixture::new().tar();
    for good_bytes in [0, 700, tar.len() / 2] {
        let reader = std::io::Read::chain(&tar[..good_bytes], Failing);
        let report = verify_archive(reader, "-", &VerifyOptions::default());
        let cause = std::error::Error::source(&report.errors[0]);
        assert!(cause.is_some_and(|it| it.is::<std::fmt::Error>()), "{:?}", report.errors);
    }
}
