//! A server with the extension, and sessions that run one query both ways.

use std::time::Duration;

use pagesum_testkit::{Cluster, stdout_of};
use postgres::{Client, NoTls, SimpleQueryMessage};

/// A number from the environment.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

pub const BATCH_NODE: &str = "Custom Scan (PagesumBatch)";

/// Not yet started. Plans of any size are replaced, and only the tests of the batch node turn it on.
pub fn new_cluster(settings: &[&str]) -> Cluster {
    let bin = std::env::var_os("PAGESUM_EXTENSION_BIN").expect("run ci/extension-tests");
    let cluster = Cluster::init_with(bin.into(), Some("--data-checksums"));
    cluster.configure(&["session_preload_libraries = pagesum", "jit = off", "autovacuum = off"]);
    cluster.configure(&["pagesum.min_rows = 0", "pagesum.batch = off"]);
    cluster.configure(settings);
    cluster
}

/// `ci/extension-valgrind` names a program to start in place of the server.
pub fn start(settings: &[&str]) -> Cluster {
    let cluster = new_cluster(settings);
    match std::env::var("PAGESUM_POSTMASTER") {
        Ok(wrapper) => {
            let arguments = ["start", "--wait", "--log=server.log", "-p", &wrapper];
            stdout_of(cluster.command("pg_ctl").args(arguments));
        }
        Err(_) => cluster.start(),
    }
    cluster.sql("CREATE EXTENSION pagesum");
    cluster
}

/// A started standby with the settings of its primary.
pub fn standby_of(primary: &Cluster) -> Cluster {
    let standby = primary.sibling(|directory| {
        let options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--pgdata"];
        stdout_of(primary.command("pg_basebackup").args(options).arg(directory));
    });
    standby.start();
    standby
}

/// Waits until a server has replayed all that the primary has written. It may be the primary.
pub fn catch_up(server: &Cluster, primary: &Cluster) {
    let end = primary.sql("SELECT pg_current_wal_flush_lsn()");
    wait_for(server, &format!("NOT pg_is_in_recovery() OR pg_last_wal_replay_lsn() >= '{end}'"));
}

#[track_caller]
fn wait_for(server: &Cluster, condition: &str) {
    let mut session = Session::open(server);
    for _ in 0..6000 {
        if session.run(&format!("SELECT {condition}")) == "t" {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("never true: {condition}\n{}", server.log());
}

/// Runs `blocker` in a transaction, and starts the queries. When all of them wait for a lock, it
/// calls `meanwhile` and commits. Returns the outcomes of the queries.
pub fn while_blocked(
    server: &Cluster,
    blocker: &str,
    queries: Vec<(Session, String)>,
    meanwhile: impl FnOnce(),
) -> Vec<Result<String, String>> {
    let mut holder = Session::open(server);
    holder.run(&format!("BEGIN; {blocker}"));
    let spawn = |(mut session, query): (Session, String)| {
        std::thread::spawn(move || session.attempt(&query))
    };
    let running: Vec<_> = queries.into_iter().map(spawn).collect();
    wait_for(server, &format!("count(*) = {} FROM pg_locks WHERE NOT granted", running.len()));
    meanwhile();
    holder.run("COMMIT");
    running.into_iter().map(|it| it.join().unwrap()).collect()
}

/// A function that waits while another transaction has run [`CLOSE_GATE`].
pub const GATE: &str = "
    CREATE FUNCTION gate() RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END'";
pub const CLOSE_GATE: &str = "SELECT pg_advisory_xact_lock(1)";

pub const PARALLEL: &str = "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
                            SET min_parallel_table_scan_size = 0";

/// 20,000 sales, with nulls and mixed scales in `x`.
pub const SALES: &str = "
    CREATE TABLE sales AS
    SELECT n AS id, n % 7 AS shop, n % 1000 AS item, (n * 7919 % 100003 / 100.0)::numeric(15,2) AS p,
           (n % 11 / 100.0)::numeric(15,2) AS d,
           CASE WHEN n % 13 > 0 THEN round(n * 104729::bigint % 999983 / 7.0 - 5000, n % 5) END AS x
    FROM generate_series(1, 20000) n;
    ANALYZE sales";

pub struct Session(pub Client);

impl Session {
    pub fn open(cluster: &Cluster) -> Self {
        Self(Client::connect(&cluster.connection_string(), NoTls).unwrap())
    }

    /// The rows as text, or all that a client sees of the error.
    pub fn attempt(&mut self, sql: &str) -> Result<String, String> {
        let messages = self.0.simple_query(sql).map_err(|error| {
            let error = error.as_db_error().unwrap_or_else(|| panic!("{sql}: {error:?}"));
            let (code, message) = (error.code().code(), error.message());
            format!("{code} {message} {:?} {:?} {:?}", error.detail(), error.hint(), error.where_())
        })?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                let fields = (0..row.len()).map(|index| row.get(index).unwrap_or("NULL"));
                Some(fields.collect::<Vec<_>>().join("|"))
            }
            _ => None,
        });
        Ok(rows.collect::<Vec<_>>().join("\n"))
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) -> String {
        self.attempt(sql).unwrap_or_else(|error| panic!("{sql:.600}: {error}"))
    }

    /// The SQLSTATE of a statement that must fail.
    #[track_caller]
    pub fn refusal(&mut self, sql: &str) -> String {
        self.attempt(sql).expect_err(sql)[..5].to_owned()
    }

    #[track_caller]
    pub fn plan(&mut self, query: &str) -> String {
        self.run(&format!("EXPLAIN (VERBOSE, COSTS OFF) {query}"))
    }

    /// Demands the same outcome with the extension off and on, and gives it.
    #[track_caller]
    pub fn both_ways(&mut self, sql: &str) -> Result<String, String> {
        self.run("SET pagesum.enable = off");
        let stock = self.attempt(sql);
        self.run("SET pagesum.enable = on");
        let ours = self.attempt(sql);
        assert!(ours == stock, "{sql}\nours:  {:.600}\nstock: {:.600}", show(&ours), show(&stock));
        ours
    }

    /// Demands the same rows, from a plan that has all of `parts`.
    #[track_caller]
    pub fn agrees(&mut self, query: &str, parts: &[&str]) {
        assert!(!self.both_ways(query).unwrap().is_empty(), "{query}");
        let plan = self.plan(query);
        for part in parts {
            assert!(plan.contains(part), "no `{part}` in:\n{plan}");
        }
    }

    /// A size in KiB from the backend's `/proc/PID/status`.
    pub fn memory(&mut self, field: &str) -> u64 {
        let status = self.run("SELECT pg_read_file('/proc/self/status')");
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap()
    }
}

fn show(outcome: &Result<String, String>) -> &str {
    outcome.as_ref().unwrap_or_else(|error| error)
}
