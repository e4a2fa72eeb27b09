//! The stand-in and the real pg_checksums, side by side.

use std::fs;
use std::process::Command;

use pagesum_testkit::Cluster;

use super::{VERSIONS, file_of, populated};
use crate::fixture::{flip, overwrite};
use crate::program::{PROGRAM, Ran, ran};

/// Jobs finish in any order, progress depends on time, and getopt names the program's path.
fn settled(ran: Ran) -> (i32, String, Vec<String>) {
    let is_interim = |line: &&str| line.ends_with("computed") && !line.contains("100%");
    let lines = ran.err.lines().filter(|line| !is_interim(line));
    let mut lines: Vec<_> = lines.map(|it| it.rsplit("/bin/").next().unwrap().to_owned()).collect();
    lines.sort();
    lines.dedup();
    (ran.code, ran.out, lines)
}

/// Runs both on the same data, and leaves what the real one made of it.
fn compare(cluster: &Cluster, arguments: &str) {
    let (root, data) = (cluster.root(), cluster.data_dir());
    let control = fs::read(data.join("global/pg_control")).unwrap();
    let mut ours = Command::new(root.join("pg_checksums"));
    let ours = ran(ours.args(arguments.split_whitespace()).env("PGDATA", &data).current_dir(root));
    overwrite(&data.join("global/pg_control"), 0, &control);
    let theirs = ran(cluster.command("pg_checksums").args(arguments.split_whitespace()));
    assert_eq!(settled(ours), settled(theirs), "pg_checksums {arguments}");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn says_what_pg_checksums_says() {
    for major in VERSIONS {
        let cluster = populated(major, true);
        std::os::unix::fs::symlink(PROGRAM, cluster.root().join("pg_checksums")).unwrap();
        let table = file_of(&cluster, "far");
        let compare_all = |list: &str| list.split('|').for_each(|it| compare(&cluster, it));
        compare_all("data");
        cluster.stop();
        compare_all("|-c -D data|data/ -v|--pgdata=data -f 1259|-f1|-P|-e|-dNv|data|-d|-eNv");
        if major == 18 {
            compare_all(
                "data more|-D data data|-x|--bogus|-f|--filenode|-f x|-f -1|-f 99999999999|\
                 -f 01259|-e -f 1|--sync-method=x|nowhere|--check=1|data --help|--dis|\
                 --enable --sync-method=syncfs -P",
            );
        }
        flip(&table, 9000, 1);
        flip(&table, 90_000, 0x80);
        compare_all("data/|-v");
        if major == 18 {
            overwrite(&table, table.metadata().unwrap().len(), b"tail");
            compare_all("data");
            flip(&cluster.data_dir().join("global/pg_control"), 100, 1);
            compare_all("data");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn writes_what_pg_checksums_writes() {
    let cluster = Cluster::init(18, false);
    ran(Command::new("cp").args(["-a", "data", "twin"]).current_dir(cluster.root())).exits(0);
    let theirs = ran(cluster.command("pg_checksums").arg("-eN")).exits(0);
    assert_eq!(crate::program::run("pg_checksums -eN", cluster.root().join("twin")), theirs);
    let mut diff = Command::new("diff");
    ran(diff.args(["-r", "-x", "pg_control", "data", "twin"]).current_dir(cluster.root())).exits(0);
}
