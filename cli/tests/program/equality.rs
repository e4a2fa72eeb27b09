//! One cluster gives one report: as a directory, as a tar, and as that tar in parts.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use fastrand::Rng;
use pagesum::cluster::{self, Outcome, Report, VerifyOptions};

use crate::fixture::{Fixture, VERSION_FOLDER, gzip, overwrite, tar_of};
use crate::program::words;

struct Made {
    fixture: Fixture,
    relations: Vec<String>,
    page_bytes: usize,
    is_backup: bool,
}

fn make_cluster(random: &mut Rng) -> Made {
    // Some segments are long enough to be shared among jobs.
    let (page_bytes, segment_pages) =
        [(8192, 8), (8192, 8), (1024, 9), (4096, 12), (32768, 48)][random.usize(..5)];
    let fixture = Fixture::with_sizes(page_bytes, segment_pages);
    let (far, is_backup) = (format!("pg_tblspc/900/{VERSION_FOLDER}/5"), random.bool());
    let mut relations = vec!["base/5/100".to_owned(), "base/5/200".into(), "global/1262".into()];
    for filenode in 1000..1000 + random.u32(1..6) {
        let directory = ["base/5", "base/6", "global", &far][random.usize(..4)];
        let fork = ["", "", "_vm", "_fsm"][random.usize(..4)];
        let last = random.u32(..if segment_pages < 20 { 4 } else { 2 });
        for segment in 0..=last {
            let suffix = if segment == 0 { String::new() } else { format!(".{segment}") };
            let is_incremental = is_backup && random.u8(..6) == 0;
            let prefix = if is_incremental { "INCREMENTAL." } else { "" };
            let name = format!("{directory}/{prefix}{filenode}{fork}{suffix}");
            if is_incremental {
                let blocks: Vec<_> = (0..segment_pages).filter(|_| random.u8(..3) == 0).collect();
                fixture.incremental(&name, segment * segment_pages, &blocks);
            } else {
                let pages =
                    if segment < last { segment_pages } else { random.u32(..segment_pages) };
                fixture.relation(&name, pages);
            }
            relations.push(name);
        }
    }
    if is_backup {
        // The pages' LSN lies within the one range, and before the other.
        fixture.make_backup(["0/1", "0/1001"][random.usize(..2)], "0/2000");
    }
    Made { fixture, relations, page_bytes, is_backup }
}

/// Returns whether a check notices it. A loss without a manifest may leave a gap, or no trace.
fn add_fault(made: &Made, random: &mut Rng) -> Option<bool> {
    let Made { fixture, page_bytes, is_backup, .. } = made;
    // `base/5/100` stays, so that there is a database.
    let name = &made.relations[random.usize(1..made.relations.len())];
    let (path, page_bytes) = (fixture.path(name), *page_bytes as u64);
    let Ok(len) = path.metadata().map(|it| it.len()) else { return Some(false) };
    let page = random.u64(..(len / page_bytes).max(1));
    let has_page = len >= page_bytes && !name.contains("INCREMENTAL.");
    let resize = |len| fs::File::options().write(true).open(&path).unwrap().set_len(len).unwrap();
    match random.u8(..12) {
        0 | 1 if has_page => {
            overwrite(&path, page * page_bytes + 500, &random.u64(..).to_ne_bytes())
        }
        2 if has_page => overwrite(&path, page * page_bytes + 14, &[0, 0]),
        3 => resize(len + random.u64(1..page_bytes)),
        4 if len > 0 => {
            resize(page * page_bytes);
            return is_backup.then_some(true);
        }
        5 | 6 => {
            fixture.remove(name);
            return is_backup.then_some(true);
        }
        7 => {
            fixture.relation(&format!("base/5/{}", random.u32(5000..6000)), 1);
            return Some(*is_backup);
        }
        8 if *is_backup => overwrite(&fixture.path("backup_manifest"), random.u64(..200), b"~"),
        9 if *is_backup => drop(fs::remove_file(fixture.path("backup_label"))),
        10 => {
            // A copy elsewhere makes up for nothing.
            fixture.write(&format!("old/{name}"), &fs::read(&path).unwrap());
            if random.bool() {
                fixture.write(&format!("old/{name}"), b"shorter");
                return Some(false);
            }
            fixture.remove(name);
            return is_backup.then_some(true);
        }
        _ => {
            let other_version = "pg_tblspc/900/PG_17_202406281/5/7";
            let strays =
                ["base/5/ext.map", "orioledb_data/5/1", "base/x", "pg_xact/0000", other_version];
            let stray = strays[random.usize(..strays.len())];
            fs::create_dir_all(fixture.path(&format!("pg_tblspc/900/{VERSION_FOLDER}"))).unwrap();
            fixture.write(stray, &[1; 9000]);
            return Some(false);
        }
    }
    Some(true)
}

/// Every file, and every directory with a slash at its end.
fn entries(directory: &Path, prefix: &str) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            found.append(&mut entries(&entry.path(), &format!("{name}/")));
            found.insert(format!("{name}/"), Vec::new());
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

/// All of a report that does not tell where the cluster was stored.
fn essence(report: &Report) -> Vec<String> {
    let inner = |path: &Path| {
        let text = path.to_str().unwrap();
        let rest = text.rsplit_once(".tar").or_else(|| text.rsplit_once("/data")).unwrap().1;
        rest.trim_start_matches("/srv/pg").to_owned()
    };
    let findings = [("damaged", &report.damaged), ("replay", &report.replay)];
    let mut lines = Vec::new();
    for (class, it) in
        findings.iter().flat_map(|(class, list)| list.iter().map(move |it| (class, it)))
    {
        let mut it = it.clone();
        it.path = inner(&it.path).into();
        lines.push(format!("{class} {it:?}"));
    }
    lines
        .extend(report.discrepancies.iter().map(|it| format!("{} {}", inner(&it.path), it.detail)));
    lines.extend(report.skipped.iter().map(|it| format!("{} {}", inner(&it.path), it.reason)));
    lines.extend(report.errors.iter().map(|it| format!("{:?} {}", it.kind(), it.message())));
    lines.sort();
    let Report { files, pages, bytes, new_pages, damaged_pages, damaged_files, .. } = report;
    let (target, outcome) = (&report.targets[0], report.outcome());
    lines.push(format!(
        "{outcome:?} {files} {pages} {bytes} {new_pages} {damaged_pages} {damaged_files}"
    ));
    lines.push(format!("{:?} {:?} {:?}", target.state, target.wal_range, report.not_covered));
    lines
}

#[test]
fn a_directory_its_tar_and_that_in_parts_get_one_report() {
    let is_emulated = words().len() > 1;
    let usual = if is_emulated { 8 } else { 150 };
    let seeds = std::env::var("PAGESUM_TEST_SEEDS").map_or(usual, |it| it.parse().unwrap());
    let mut outcomes = Vec::new();
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let made = make_cluster(&mut random);
        let faults: Vec<_> =
            (0..random.usize(..4)).map(|_| add_fault(&made, &mut random)).collect();
        let fixture = &made.fixture;

        let prefix = ["", "", "./", "srv/pg/"][random.usize(..4)];
        let all = entries(&fixture.dir(), prefix);
        let mut all: Vec<_> = all.iter().map(|(name, bytes)| (&**name, &**bytes)).collect();
        random.shuffle(&mut all);
        let whole = fixture.beside("whole.tar", &tar_of(all.iter().copied()));
        let mut parts = vec![Vec::new(); random.usize(2..6)];
        for entry in all {
            let part = random.usize(..parts.len());
            parts[part].push(entry);
        }
        for (number, part) in parts.into_iter().filter(|part| !part.is_empty()).enumerate() {
            let tar = tar_of(part);
            let bytes = if tar.len() < 1 << 20 && random.bool() { gzip(&tar) } else { tar };
            fixture.beside(&format!("parts/data/part_{number}.tar"), &bytes);
        }

        let databases = if random.u8(..5) == 0 { vec![5] } else { Vec::new() };
        let mut check = |path: &Path| {
            let options = VerifyOptions::default().databases(databases.clone());
            let jobs = NonZeroUsize::new(random.usize(1..4)).unwrap();
            cluster::verify([path], &options.jobs(jobs)).unwrap()
        };
        let report = check(&fixture.dir());
        assert_eq!(essence(&check(&whole)), essence(&report), "seed {seed}, one tar");
        let in_parts = check(&fixture.root().join("parts/data"));
        assert_eq!(essence(&in_parts), essence(&report), "seed {seed}, in parts");
        // Of several faults, one may undo another.
        let expected =
            if faults.len() > 1 { None } else { *faults.first().unwrap_or(&Some(false)) };
        if let Some(must_be_noticed) = expected.filter(|_| databases.is_empty()) {
            assert_eq!(
                report.outcome() != Outcome::Sound,
                must_be_noticed,
                "seed {seed}: {report:?}"
            );
        }
        outcomes.push(report.outcome());
    }
    let all = [Outcome::Sound, Outcome::Damaged, Outcome::Incomplete, Outcome::NeedsReplay];
    assert!(seeds < 150 || all.iter().all(|it| outcomes.contains(it)), "{outcomes:?}");
}
