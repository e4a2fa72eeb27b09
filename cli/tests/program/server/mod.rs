//! Real clusters, with the real server and the real pg_checksums as judges.

mod advice;
mod backups;
mod deep;
mod drop_in;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod interlock;
mod live;
mod select;
mod stopped;

use std::path::PathBuf;

use pagesum_testkit::Cluster;

const VERSIONS: [u32; 4] = [13, 15, 17, 18];
const DIGEST: &str = "SELECT sum(hashtext(t::text)) FROM (TABLE kept UNION ALL TABLE far) t";

/// A running cluster with a table `kept`, a table `far` in a tablespace, and all forks.
fn populated(major: u32, checksums: bool) -> Cluster {
    let cluster = Cluster::init(major, checksums);
    cluster.configure(&["autovacuum = off"]);
    cluster.start();
    let space = cluster.make_dir("space");
    cluster.sql(&format!("CREATE TABLESPACE space LOCATION '{}'", space.display()));
    cluster.sql(
        "CREATE TABLE kept AS SELECT n, md5(n::text) FROM generate_series(1, 20000) n;
         CREATE TABLE far TABLESPACE space AS TABLE kept;
         CREATE UNLOGGED TABLE scratch (n int PRIMARY KEY)",
    );
    cluster.sql("VACUUM FREEZE kept, far");
    cluster.sql("CHECKPOINT");
    cluster
}

fn file_of(cluster: &Cluster, table: &str) -> PathBuf {
    cluster.data_dir().join(cluster.sql(&format!("SELECT pg_relation_filepath('{table}')")))
}
