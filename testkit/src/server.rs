//! A real PostgreSQL cluster in a temporary folder, reachable only through a socket there.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The server refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

/// The directory into which `ci/install` puts its tools.
pub fn tools_dir() -> PathBuf {
    std::env::var_os("PAGESUM_TOOLS").unwrap_or("/var/tmp/pagesum-tools".into()).into()
}

/// The programs of one PostgreSQL version, where `ci/install postgres` puts them.
pub fn bin_dir(major: u32) -> PathBuf {
    let bin = tools_dir().join(format!("pg{major}/bin"));
    assert!(
        bin.join("initdb").exists(),
        "PostgreSQL {major} is not in {bin:?}: run `ci/install postgres`"
    );
    bin
}

/// Runs a command that must succeed, and returns what it printed.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A cluster that is stopped and removed on drop.
pub struct Cluster {
    root: tempfile::TempDir,
    bin: PathBuf,
    owner: Option<u32>,
}

impl Cluster {
    /// Runs `initdb`. The superuser is `postgres`, and the server does not sync.
    pub fn init(major: u32, checksums: bool) -> Self {
        let option = checksums.then_some("--data-checksums");
        Self::init_with(bin_dir(major), option.or((major >= 18).then_some("--no-data-checksums")))
    }

    /// As [`init`](Self::init), with the programs in `bin` and these options for `initdb`.
    pub fn init_with<'a>(bin: PathBuf, options: impl IntoIterator<Item = &'a str>) -> Self {
        let cluster = Self::empty(bin);
        let mut initdb = cluster.command("initdb");
        initdb.args(["--no-sync", "--auth=trust", "--username=postgres", "--locale=C", "-EUTF8"]);
        stdout_of(initdb.args(options));
        cluster.listen_in_root();
        cluster
    }

    /// Another cluster of this version, whose data directory `fill` makes at the path that it is given.
    pub fn sibling(&self, fill: impl FnOnce(&Path)) -> Self {
        let cluster = Self::empty(self.bin.clone());
        fill(&cluster.data_dir());
        cluster.listen_in_root();
        cluster
    }

    fn empty(bin: PathBuf) -> Self {
        let root = tempfile::Builder::new().prefix("pagesum-").tempdir().expect("temporary folder");
        let is_root = root.path().metadata().expect("temporary folder").uid() == 0;
        let cluster = Self { root, bin, owner: is_root.then_some(NOBODY) };
        cluster.give_to_owner(cluster.root());
        cluster
    }

    fn listen_in_root(&self) {
        let socket = format!("unix_socket_directories = '{}'", self.root().display());
        self.configure(&["listen_addresses = ''", "fsync = off", &socket]);
    }

    /// The folder that holds the data directory, the socket and the log.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// The data directory.
    pub fn data_dir(&self) -> PathBuf {
        self.root().join("data")
    }

    /// Makes an empty folder that the server may write to, as for a tablespace or a backup.
    pub fn make_dir(&self, name: &str) -> PathBuf {
        let path = self.root().join(name);
        fs::create_dir(&path).expect("new folder");
        self.give_to_owner(&path);
        path
    }

    /// Appends lines to `postgresql.conf`.
    pub fn configure(&self, lines: &[&str]) {
        let path = self.data_dir().join("postgresql.conf");
        let old = fs::read_to_string(&path).expect("postgresql.conf");
        fs::write(path, format!("{old}\n{}\n", lines.join("\n"))).expect("postgresql.conf");
    }

    /// One of this version's programs, aimed at this cluster and run as its owner.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.env_clear().current_dir(self.root());
        command.env("PATH", "/usr/bin:/bin").env("LC_ALL", "C");
        command.env("PGDATA", self.data_dir()).env("PGHOST", self.root());
        command.env("PGUSER", "postgres").env("PGDATABASE", "postgres");
        self.as_owner(&mut command);
        command
    }

    /// Has a command run as the server's user.
    pub fn as_owner<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if let Some(owner) = self.owner {
            command.uid(owner).gid(owner);
        }
        command
    }

    /// Tries to start the server, and returns what `pg_ctl` said.
    pub fn try_start(&self) -> Output {
        let mut pg_ctl = self.command("pg_ctl");
        pg_ctl.args(["start", "--wait", "--log=server.log"]).output().expect("pg_ctl")
    }

    /// Starts the server.
    pub fn start(&self) {
        assert!(self.try_start().status.success(), "no start:\n{}", self.log());
    }

    /// Shuts the server down cleanly.
    pub fn stop(&self) {
        stdout_of(self.command("pg_ctl").args(["stop", "--wait", "--mode=fast"]));
    }

    /// Stops the server as a crash would.
    pub fn crash(&self) {
        stdout_of(self.command("pg_ctl").args(["stop", "--wait", "--mode=immediate"]));
    }

    /// The server's log so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.root().join("server.log")).unwrap_or_default()
    }

    /// Runs SQL that must succeed, and returns its rows unaligned, without the last newline.
    pub fn sql(&self, sql: &str) -> String {
        let rows = stdout_of(self.command("psql").args(["-XAtq", "-vON_ERROR_STOP=1", "-c", sql]));
        rows.trim_end().to_owned()
    }

    /// A libpq connection string.
    pub fn connection_string(&self) -> String {
        format!("host={} user=postgres dbname=postgres", self.root().display())
    }

    fn give_to_owner(&self, path: &Path) {
        chown(path, self.owner, self.owner).expect("chown");
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // It fails where no server runs, which is as good.
        let _ = self.command("pg_ctl").args(["stop", "--wait", "--mode=immediate"]).output();
    }
}
