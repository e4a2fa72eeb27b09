//! TPC-H's tables and queries, which both come from the `tpchgen` crate.

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::process::Stdio;

use pagesum_testkit::Cluster;
use tpchgen::generators::*;
use tpchgen::q_and_a::queries;

/// The specification's values for validation, by query.
const PARAMETERS: [&str; 22] = [
    "90",
    "15,BRASS,EUROPE",
    "BUILDING,1995-03-15",
    "1993-07-01",
    "ASIA,1994-01-01",
    "1994-01-01,0.06,24",
    "FRANCE,GERMANY",
    "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY,0.0001",
    "MAIL,SHIP,1994-01-01",
    "special,requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    "Brand#23,MED BOX",
    "300",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "forest,1994-01-01,CANADA",
    "SAUDI ARABIA",
    "13,31,23,29,30,18,17",
];

pub fn query(number: usize) -> String {
    let template = queries::query(number as i32).expect("a query of TPC-H");
    let parameters: Vec<_> = PARAMETERS[number - 1].split(',').collect();
    // From the last, or `:1` would match in `:10`.
    let filled = parameters.iter().enumerate().rev();
    filled.fold(template.replace(" day (3)", " day").replace(":s", ""), |text, (index, value)| {
        text.replace(&format!(":{}", index + 1), value)
    })
}

/// Each column is `name type`, where `money` stands for `numeric(15,2)`.
fn copy(cluster: &Cluster, table: &str, columns: &str, rows: impl Iterator<Item = impl Display>) {
    cluster.sql(&format!("CREATE TABLE {table} ({})", columns.replace("money", "numeric(15,2)")));
    let mut psql = cluster.command("psql");
    psql.args(["-Xqc", &format!("COPY {table} FROM STDIN (DELIMITER '|')")]);
    let mut psql = psql.stdin(Stdio::piped()).spawn().expect("psql");
    let mut input = BufWriter::new(psql.stdin.take().expect("a pipe"));
    for row in rows {
        let row = row.to_string();
        writeln!(input, "{}", row.strip_suffix('|').unwrap_or(&row)).expect("psql reads");
    }
    drop(input);
    assert!(psql.wait().expect("psql").success());
}

pub fn load(cluster: &Cluster, scale: f64) {
    let region = "r_regionkey int PRIMARY KEY, r_name char(25), r_comment text";
    copy(cluster, "region", region, RegionGenerator::default().iter());
    let nation = "n_nationkey int PRIMARY KEY, n_name char(25), n_regionkey int, n_comment text";
    copy(cluster, "nation", nation, NationGenerator::default().iter());
    let part = "p_partkey int PRIMARY KEY, p_name text, p_mfgr char(25), p_brand char(10),
        p_type text, p_size int, p_container char(10), p_retailprice money, p_comment text";
    copy(cluster, "part", part, PartGenerator::new(scale, 1, 1).iter());
    let supplier = "s_suppkey int PRIMARY KEY, s_name char(25), s_address text, s_nationkey int,
        s_phone char(15), s_acctbal money, s_comment text";
    copy(cluster, "supplier", supplier, SupplierGenerator::new(scale, 1, 1).iter());
    let partsupp = "ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost money,
        ps_comment text, PRIMARY KEY (ps_partkey, ps_suppkey)";
    copy(cluster, "partsupp", partsupp, PartSuppGenerator::new(scale, 1, 1).iter());
    let customer = "c_custkey int PRIMARY KEY, c_name text, c_address text, c_nationkey int,
        c_phone char(15), c_acctbal money, c_mktsegment char(10), c_comment text";
    copy(cluster, "customer", customer, CustomerGenerator::new(scale, 1, 1).iter());
    let orders = "o_orderkey int PRIMARY KEY, o_custkey int, o_orderstatus char(1),
        o_totalprice money, o_orderdate date, o_orderpriority char(15), o_clerk char(15),
        o_shippriority int, o_comment text";
    copy(cluster, "orders", orders, OrderGenerator::new(scale, 1, 1).iter());
    let lineitem = "l_orderkey int, l_partkey int, l_suppkey int, l_linenumber int,
        l_quantity money, l_extendedprice money, l_discount money, l_tax money,
        l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date,
        l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10), l_comment text";
    copy(cluster, "lineitem", lineitem, LineItemGenerator::new(scale, 1, 1).iter());
    cluster.sql(
        "ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);
         CREATE INDEX ON lineitem (l_partkey, l_suppkey); CREATE INDEX ON orders (o_custkey)",
    );
}
