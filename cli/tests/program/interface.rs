//! The flags and JSON fields that scripts rely on. These lists only ever grow.

use serde_json::Value;

use crate::fixture::Fixture;
use crate::program::{pagesum, ran, run};

const ROUNDS: &str = "ranges round problems earlier_findings";
const COMMON_FLAGS: &str = "-j --jobs --kernel --json --no-progress -h --help";
const SWITCH_FLAGS: &str = "-D --pgdata --json-lines -n --dry-run --sync-method -N --no-sync";
const REPORT: &str = "outcome files pages bytes new_pages damaged_pages damaged_files damaged \
    replay_pages replay undecided_pages undecided rewritten_pages changed_files skipped_count \
    skipped error_count errors targets seconds jobs kernel discrepancy_count discrepancies \
    pagesum_version started_at";

#[track_caller]
fn assert_same<'a>(found: impl Iterator<Item = &'a str>, expected: &[&str]) {
    let mut found: Vec<_> = found.collect();
    let mut expected: Vec<_> = expected.iter().flat_map(|it| it.split_whitespace()).collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
}

#[track_caller]
pub fn assert_fields(object: &Value, expected: &[&str]) {
    assert_same(object.as_object().unwrap().keys().map(String::as_str), expected);
}

#[test]
fn every_flag_stays() {
    let verify = "--max-report -f --filenode -d --database --headers-only --checksums-only \
        --page-size --segment-pages --trust-replay --live --recheck-ms --max-rate --direct --buffered --io \
        --placement --strict-placement --io-workers --depth --stats -D --pgdata --json-lines \
        --end-lsn -t --table --pages-only --deep --wal-dir --manifest-checksums --backup \
        --passphrase-file --endpoint-url --state --for --recheck-after --prometheus";
    let commands: [(&str, &[&str]); 7] = [
        ("", &["-h --help -V --version"]),
        ("verify", &[COMMON_FLAGS, verify]),
        ("enable", &[COMMON_FLAGS, SWITCH_FLAGS, "--on-damage --max-report"]),
        ("disable", &[COMMON_FLAGS, SWITCH_FLAGS]),
        (
            "bench",
            &[COMMON_FLAGS, "-D --pgdata --size --trial-ms --rounds --page-size --segment-pages"],
        ),
        ("audit", &["--symbol --against --require --json -h --help"]),
        ("info", &["--json -h --help"]),
    ];
    for (command, flags) in commands {
        let help = run(command, "-h").exits(0).out;
        let words = help.lines().map(|line| line.split([' ', ',']).filter(|it| !it.is_empty()));
        assert_same(words.flat_map(|line| line.take_while(|it| it.starts_with('-'))), flags);
    }
}

#[test]
fn every_value_of_a_flag_stays() {
    let choices = [
        ("verify --io", "auto, sync, worker, io_uring"),
        ("verify --placement", "auto, backend, worker, pool"),
        ("verify --manifest-checksums", "CRC32C, SHA224, SHA256, SHA384, SHA512"),
        ("enable --sync-method", "fsync, syncfs"),
        ("enable --on-damage", "refuse, skip, stamp"),
    ];
    for (flag, values) in choices {
        run(flag, "?").exits(2).says(values);
    }
}

#[test]
fn every_field_of_verify_stays() {
    let it = Fixture::new();
    it.make_backup("0/1", "0/2");
    it.damage("base/5/100", 1);
    it.write("base/5/stray", b"");
    it.write("base/5/300/x", b"");
    let report = run("verify --pages-only --json --stats", it.dir()).exits(1).json();
    let own = "check io io_used io_fallback placement strict_placement placement_used direct stats";
    assert_fields(
        &report,
        &[REPORT, own, "not_covered deep replayed warning_count warnings advice", ROUNDS],
    );
    let names = "database_name relation owner relation_kind";
    let finding = &format!(
        "path block relation_block blocks kind detail fork filenode database tablespace \
        stored_checksum computed_checksum lsn {names}"
    );
    let target = "path kind state is_standby version page_size segment_pages wal_start wal_end \
        system_identifier manifest";
    let step =
        "target action text shell connect database database_name statements on_copy may_fail";
    let stats = "reads reads_by_method reads_cold reads_direct read_sizes pages_read retries max_depth \
        io_wait_seconds copy_seconds verified overflows taken_back max_workers";
    for (pointer, fields) in [
        ("/damaged/0", &**finding),
        ("/warnings/0", "path kind detail"),
        ("/skipped/0", "path reason"),
        ("/errors/0", "path kind reason message"),
        ("/discrepancies/0", &format!("path kind detail listed_bytes found_bytes {names}")),
        ("/targets/0", target),
        ("/advice/0", step),
        ("/stats", stats),
        ("/stats/reads_by_method", "sync worker io_uring"),
        ("/stats/verified", "backend worker pool"),
        ("/stats/verified/pool", "pages seconds"),
    ] {
        assert_fields(report.pointer(pointer).unwrap(), &[fields]);
    }
    for (flag, check) in
        [("", "full"), ("--headers-only", "headers_only"), ("--checksums-only", "checksums_only")]
    {
        assert_eq!(
            run(&format!("verify --pages-only --json {flag}"), it.dir()).json()["check"],
            check
        );
    }
}

#[test]
fn every_field_of_the_other_commands_stays() {
    let it = Fixture::new();
    let bench = run("bench --json --rounds 1 --trial-ms 5000", it.dir()).exits(0).json();
    assert_fields(
        &bench,
        &[
            "bytes jobs kernel kernel_bytes_per_second results",
            "best best_direct bottleneck bottleneck_cached notes",
        ],
    );
    assert_fields(&bench["results"][0], &["io placement direct bytes_per_second error"]);

    for command in ["disable --json", "enable --json"] {
        let report = run(command, it.dir()).exits(0).json();
        assert_fields(&report, &[REPORT, "files_written pages_written"]);
    }
    let failure = run("enable --json", it.path("nothing")).exits(2).json();
    assert_fields(&failure, &["outcome errors"]);
    assert_eq!(failure["outcome"], "failed");

    let info = ran(&mut pagesum("info --json")).exits(0).json();
    assert_fields(
        &info,
        &["version architecture cpu_features kernel kernels io_uring build_warnings"],
    );
    assert_fields(&info["io_uring"], &["available reason"]);
    assert_fields(
        &info["kernels"][0],
        &["name family instruction_set available reason compiler flags"],
    );
}

#[test]
fn every_name_in_a_field_stays() {
    use pagesum::cluster::{ClusterState, ErrorKind, Fork, Outcome, SwitchOutcome, TargetKind};
    use pagesum::cluster::{DiscrepancyKind, ErrorReason, NotCovered};
    macro_rules! assert_names {
        ($kind:ident: $($variant:ident)* => $names:literal) => {
            assert_eq!([$($kind::$variant.name()),*].join(" "), $names)
        };
    }
    assert_names!(Outcome: Sound Damaged Incomplete NeedsReplay
        => "sound damaged incomplete needs_replay");
    assert_names!(SwitchOutcome: Changed AlreadySet DryRun Refused
        => "changed already_set dry_run refused");
    assert_names!(TargetKind: DataDirectory Folder File Archive
        => "data_directory folder file archive");
    assert_names!(ClusterState: Stopped Running Crashed Backup Unknown
        => "stopped running crashed backup unknown");
    assert_names!(Fork: Main FreeSpaceMap VisibilityMap Init => "main fsm vm init");
    assert_names!(ErrorKind: Io Options NothingToCheck Layout BadControlFile
        => "io options nothing_to_check layout bad_control_file");
    assert_names!(ErrorKind: Unsupported ChecksumsOff InUse BadBackup Cancelled
        => "unsupported checksums_off in_use bad_backup cancelled");
    assert_names!(ErrorReason: WrongCrc UnknownVersion ReadOnlyVersion OtherMachine
        => "wrong_crc unknown_version read_only_version other_machine");
    assert_names!(ErrorReason: OtherFormat UnknownEnd OutOfResources
        => "other_format unknown_end out_of_resources");
    assert_names!(DiscrepancyKind: LostFile UnlistedFile WrongSize LostTablespace LostLabel BadManifest
        => "lost_file unlisted_file wrong_size lost_tablespace lost_label bad_manifest");
    assert_names!(DiscrepancyKind: LostDirectory BadServerFile PageAfterWal WrongTimeline
        => "lost_directory bad_server_file page_after_wal wrong_timeline");
    assert_names!(ErrorReason: NeedsMoreWal EarlierBackupNotGiven WalGap
        => "needs_more_wal earlier_backup_not_given wal_gap");
    assert_names!(NotCovered: Checksums Headers OtherRelations LostFiles LostWrites Wal OtherFiles
        => "checksums headers other_relations lost_files lost_writes wal other_files");
}
