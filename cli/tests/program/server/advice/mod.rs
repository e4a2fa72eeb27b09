//! The advice is followed to the letter on a real server.

mod generated;
mod obstacles;
mod rescue;
mod situations;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use pagesum_testkit::{Cluster, bin_dir, stdout_of};
use serde_json::Value;

use crate::program::{PROGRAM, Ran, run};

/// A cluster that is not yet started.
fn new_cluster(major: u32, encoding: &str) -> Cluster {
    let options = ["--data-checksums", "--wal-segsize=1", "-E", encoding];
    let cluster = Cluster::init_with(bin_dir(major), options);
    cluster.configure(&["autovacuum = off"]);
    cluster
}

/// Runs a command line as the server's user. Its output goes to a file, since a server that it
/// starts would keep a pipe open.
fn shell(cluster: &Cluster, line: &str, database: &[u8], input: &[u8]) -> Ran {
    let files = tempfile::tempdir().unwrap();
    let [stdin, stdout, stderr] = ["in", "out", "err"].map(|name| files.path().join(name));
    fs::write(&stdin, input).unwrap();
    let (mut command, program) = match line.starts_with("pagesum ") {
        true => (Command::new("/bin/bash"), PROGRAM.into()),
        false => (cluster.command("/bin/bash"), cluster.command("psql").get_program().to_owned()),
    };
    let path = format!("{}:/usr/bin:/bin", Path::new(&program).parent().unwrap().display());
    command.args(["-c", line]).env("PATH", path).env("PGDATABASE", OsStr::from_bytes(database));
    command.stdin(File::open(stdin).unwrap());
    command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
    let code = command.status().unwrap().code().unwrap();
    let text = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).trim_end().to_owned();
    Ran { code, out: text(stdout), err: text(stderr) }
}

#[track_caller]
fn psql(cluster: &Cluster, database: &[u8], sql: impl AsRef<[u8]>) -> String {
    shell(cluster, "psql -XAtq -vON_ERROR_STOP=1", database, sql.as_ref()).exits(0).out
}

fn steps(report: &Value) -> &[Value] {
    report["advice"].as_array().unwrap()
}

fn actions(report: &Value) -> Vec<&str> {
    steps(report).iter().map(|it| it["action"].as_str().unwrap()).collect()
}

fn resize(file: &Path, len: u64) {
    File::options().write(true).open(file).unwrap().set_len(len).unwrap();
}

fn started_copy(cluster: &Cluster) -> Cluster {
    let copy = cluster.sibling(|data| {
        stdout_of(Command::new("cp").arg("-a").arg(cluster.data_dir()).arg(data));
        let _ = fs::remove_file(data.join("postmaster.pid"));
    });
    copy.start();
    copy
}

/// Checks the cluster, runs every command of the advice, and returns each action with its output.
/// A step that may fail must still be valid SQL.
fn follow_advice(cluster: &Cluster, flags: &str) -> Vec<(String, Ran)> {
    follow_advice_with(cluster, flags, |_| {})
}

/// Calls `before` with the action of each step, before it runs that step.
fn follow_advice_with(cluster: &Cluster, flags: &str, before: impl Fn(&str)) -> Vec<(String, Ran)> {
    let verify =
        |format| run(&format!("verify --recheck-ms 1 {flags} {format}"), cluster.data_dir());
    let (text, report) = (verify("").exits(1).out, verify("--json").exits(1).json());
    let (mut results, mut copy) = (Vec::new(), None);
    for step in steps(&report) {
        before(step["action"].as_str().unwrap());
        let server = match step["on_copy"] == true {
            true => &*copy.get_or_insert_with(|| started_copy(cluster)),
            false => cluster,
        };
        let mut commands: Vec<_> = (step["shell"].as_array().unwrap().iter())
            .map(|line| (line.as_str().unwrap().to_owned(), String::new()))
            .collect();
        if let Some(connect) = step["connect"].as_str() {
            let script = step["statements"].as_array().unwrap().iter().map(|it| {
                let end = if it["gexec"] == true { r" \gexec" } else { ";" };
                format!("{}{end}\n", it["sql"].as_str().unwrap())
            });
            assert!(text.contains(connect), "{connect} is not in {text}");
            commands.push((format!("{connect} -XAtq -vVERBOSITY=verbose"), script.collect()));
        }
        for (line, script) in commands {
            assert!(script.lines().all(|it| text.contains(it)), "{script} is not in {text}");
            let ran = shell(server, &line, b"postgres", script.as_bytes());
            // The class XX is for damage, and a server with a damaged catalog may refuse to connect.
            let is_expected =
                |error: &str| step["may_fail"] == true && error.contains("ERROR:  XX");
            let mut errors = ran.err.lines().filter(|it| it.contains("ERROR:"));
            let is_good = errors.all(is_expected) && (ran.code == 0 || step["may_fail"] == true);
            assert!(is_good, "{line}\n{script}\n{}\n{}\nin\n{text}", ran.out, ran.err);
            results.push((step["action"].as_str().unwrap().to_owned(), ran));
        }
    }
    results
}
