//! A server and `enable` keep each other out, also without `postmaster.pid`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use pagesum::cluster::{ErrorKind, Observer, Phase, SwitchOptions, SyncMethod, enable};
use pagesum_testkit::Cluster;

use super::faults::{is_on, resume, stopped, traced};
use crate::program::{ran, run};

/// Stops a run at its first write, and removes its `postmaster.pid` as Debian's scripts do.
fn paused_without_pid_file(cluster: &Cluster, arguments: &str, data: &Path) -> (Child, String) {
    let log = cluster.root().join("trace");
    let _ = fs::remove_file(&log);
    let paused =
        stopped(&log, "-e trace=pwrite64 -e inject=pwrite64:signal=STOP:when=1", arguments, data);
    fs::remove_file(data.join("postmaster.pid")).unwrap();
    paused
}

/// Whether both a postmaster and a single-user server are refused because of the shared memory.
fn is_kept_out(cluster: &Cluster) -> bool {
    const REFUSAL: &str = "pre-existing shared memory block";
    let earlier = cluster.log().len();
    let has_started = cluster.try_start().status.success();
    let single =
        ran(cluster.command("postgres").args(["--single", "postgres"]).stdin(Stdio::null()));
    !has_started && cluster.log()[earlier..].contains(REFUSAL) && single.err.contains(REFUSAL)
}

/// How many of the system's segments a process has created.
fn segments_of(pid: &str) -> usize {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    table.lines().filter(|line| line.split_whitespace().nth(4) == Some(pid)).count()
}

/// The process of a thread, since strace reports the thread that it has stopped.
fn process_of(thread: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("Tgid:")).unwrap().trim().into()
}

/// Version 12 derives its key from the port, which must not be that of another test's server.
fn cluster_on_port(major: u32, port: u16) -> Cluster {
    let cluster = Cluster::init(major, false);
    cluster.configure(&[&format!("port = {port}")]);
    cluster
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn no_version_starts_during_a_run_and_each_starts_after_a_kill() {
    for major in 12..=18 {
        let cluster = cluster_on_port(major, 6543);
        let link = cluster.root().join("link");
        std::os::unix::fs::symlink(cluster.data_dir(), &link).unwrap();
        let (child, pid) = paused_without_pid_file(&cluster, "enable -j1", &link);
        let (is_refused, second) = (is_kept_out(&cluster), run("enable", cluster.data_dir()));
        let first = process_of(&pid);
        resume(child, &pid, "KILL");
        assert!(is_refused, "{major}: {}", cluster.log());
        second.exits(2).says("another pagesum");
        assert!(segments_of(&first) > 0 && !is_on(&link));

        cluster.start();
        cluster.stop();
        run("enable --no-sync", &link).exits(0);
        assert_eq!(segments_of(&first), 0);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn every_command_that_writes_keeps_a_server_out_and_leaves_nothing() {
    let cluster = Cluster::init(18, false);
    let data = cluster.data_dir();
    // Those that disable are stopped after their only write, and so succeed.
    for (arguments, code) in [("pg_checksums -e", 1), ("disable", 0), ("pg_checksums -d", 0)] {
        if code == 0 {
            run("enable --no-sync", &data).exits(0);
        }
        let (child, pid) = paused_without_pid_file(&cluster, arguments, &data);
        let (is_refused, process) = (is_kept_out(&cluster), process_of(&pid));
        resume(child, &pid, "").exits(code);
        assert!(is_refused, "{arguments}: {}", cluster.log());
        assert!(segments_of(&process) == 0 && !is_on(&data));
    }

    // A kill before the header is written leaves a segment that only its size marks as ours.
    let log = cluster.root().join("trace");
    let kill = "-e trace=shmat -e inject=shmat:signal=KILL";
    assert_eq!(ran(traced(&log, kill, "enable").arg(&data)).code, -1);
    let killed = fs::read_to_string(&log).unwrap().split(' ').next().unwrap().to_owned();
    assert_eq!(segments_of(&killed), 1);
    run("enable --no-sync", &data).exits(0);
    assert_eq!(segments_of(&killed), 0);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_server_without_its_pid_file_and_its_orphans_are_found() {
    for major in [12, 18] {
        let cluster = cluster_on_port(major, 6544);
        let (data, control) = (cluster.data_dir(), cluster.data_dir().join("global/pg_control"));
        let shut_down = fs::read(&control).unwrap();
        cluster.start();
        let pid_file = fs::read_to_string(data.join("postmaster.pid")).unwrap();
        let postmaster = pid_file.lines().next().unwrap();
        let query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'";
        let orphan = ran(cluster.command("psql").args(["-XAtp6544", "-c", query])).out;
        let signal = |line: String| ran(Command::new("sh").args(["-c", &line])).exits(0);

        // The postmaster shuts down if it sees that the file is gone.
        signal(format!("kill -STOP {postmaster} {orphan}"));
        fs::remove_file(data.join("postmaster.pid")).unwrap();
        let mut refusals = vec![run("enable", &data)];
        // This is how a server that is still starting looks.
        fs::write(&control, &shut_down).unwrap();
        refusals.extend([run("enable", &data), run("enable --dry-run", &data)]);
        signal(format!("kill -KILL {postmaster}"));
        refusals.push(run("enable", &data));
        // Without its segment, as in another IPC namespace, the process itself is found.
        let id = pid_file.lines().nth(6).unwrap().split_whitespace().nth(1).unwrap();
        signal(format!("ipcrm -m {id}"));
        let without_segment = run("enable", &data);
        signal(format!("kill -KILL {orphan}"));
        without_segment.exits(2).says("running without postmaster.pid");
        for refusal in refusals {
            refusal.exits(2).says("shared memory segment");
        }
        assert!(!is_on(&data) && !data.join("postmaster.pid").exists());
    }
}

/// Another program's segment, which is removed on drop.
struct Foreign(libc::c_int);

#[allow(unsafe_code)]
impl Foreign {
    /// At the cluster's key plus `step`.
    fn new(cluster: &Cluster, step: libc::key_t, bytes: usize, mode: libc::c_int) -> Self {
        let key = cluster.data_dir().metadata().unwrap().ino() as libc::key_t + step;
        // SAFETY: the call takes only integers.
        let id = unsafe { libc::shmget(key, bytes, libc::IPC_CREAT | libc::IPC_EXCL | mode) };
        assert!(id >= 0, "{}", std::io::Error::last_os_error());
        Self(id)
    }

    fn exists(&self) -> bool {
        let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
        table.lines().any(|line| line.split_whitespace().nth(1) == Some(&self.0.to_string()))
    }
}

#[allow(unsafe_code)]
impl Drop for Foreign {
    fn drop(&mut self) {
        // SAFETY: this command takes no struct.
        unsafe { libc::shmctl(self.0, libc::IPC_RMID, std::ptr::null_mut()) };
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn another_programs_segment_at_the_key_is_passed_over_and_kept() {
    let cluster = Cluster::init(18, false);
    let foreign = [Foreign::new(&cluster, 0, 8, 0o666), Foreign::new(&cluster, 1, 4096, 0o600)];
    let (child, pid) = paused_without_pid_file(&cluster, "enable -j1", &cluster.data_dir());
    let is_refused = is_kept_out(&cluster);
    resume(child, &pid, "").exits(2).says("taken away");
    assert!(is_refused, "{}", cluster.log());
    assert!(foreign.iter().all(Foreign::exists));
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_killed_runs_segment_is_removed_although_an_earlier_key_has_become_free() {
    let cluster = Cluster::init(18, false);
    let foreign = Foreign::new(&cluster, 0, 4096, 0o666);
    let (child, pid) = paused_without_pid_file(&cluster, "enable -j1", &cluster.data_dir());
    let killed = process_of(&pid);
    resume(child, &pid, "KILL");
    drop(foreign);
    assert_eq!(segments_of(&killed), 1);
    run("enable --no-sync", cluster.data_dir()).exits(0);
    assert_eq!(segments_of(&killed), 0);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_key_that_becomes_free_during_the_run_is_claimed() {
    struct Watcher(Cluster, Mutex<Option<Foreign>>, Mutex<bool>);
    impl Observer for Watcher {
        fn advance(&self, _: u64) {
            self.1.lock().unwrap().take();
        }

        fn phase(&self, phase: Phase) {
            if phase == Phase::UpdatingControl {
                fs::remove_file(self.0.data_dir().join("postmaster.pid")).unwrap();
                *self.2.lock().unwrap() = is_kept_out(&self.0);
            }
        }
    }
    let cluster = Cluster::init(18, false);
    let (data, foreign) = (cluster.data_dir(), Foreign::new(&cluster, 0, 4096, 0o666));
    let watcher = Arc::new(Watcher(cluster, Some(foreign).into(), false.into()));
    let options = SwitchOptions::default().sync(SyncMethod::None).observer(watcher.clone());
    assert_eq!(enable(data, &options).unwrap_err().kind(), ErrorKind::InUse);
    assert!(*watcher.2.lock().unwrap(), "{}", watcher.0.log());
}
