//! Seeded reports on seeded tables give the same rows and errors with the batch node as without.

use std::collections::BTreeMap;

use fastrand::Rng;
use pagesum_testkit::reports::{PRELUDE, Report, Table};

use crate::session::{BATCH_NODE, PARALLEL, Session, setting, start};

const REPORTS_PER_TABLE: u64 = 100;

fn draw_settings(rng: &mut Rng) -> String {
    let choices = [
        (4, "SET enable_hashagg = off"),
        (4, "SET enable_sort = off"),
        (3, "SET work_mem = '64kB'; SET hash_mem_multiplier = 1"),
        (3, "SET enable_partitionwise_aggregate = on"),
        (4, PARALLEL),
        // The leader then runs the parallel plan alone, which is quicker and gives the same errors.
        (1, "SET max_parallel_workers = 0"),
        (10, "RESET max_parallel_workers"),
    ];
    let drawn = choices.iter().filter(|(odds, _)| rng.u8(..*odds) == 0);
    drawn.fold("RESET ALL; SET pagesum.batch = on".into(), |all, (_, one)| format!("{all}; {one}"))
}

/// Whether the stock plan has an aggregate directly over sequential scans.
fn is_eligible(plan: &str, report: &Report) -> bool {
    let nodes = plan.lines().enumerate().filter_map(|(line, text)| match line {
        0 => Some(text),
        _ => Some(text.split_once("->  ")?.1),
    });
    let nodes: Vec<_> = nodes.map(|node| node.trim_start_matches("Parallel ")).collect();
    let may_stop_early = nodes.iter().any(|it| ["Limit", "Incremental Sort"].contains(it));
    (0..nodes.len()).any(|index| {
        let is_sorted = nodes[index].ends_with("GroupAggregate");
        let mut below = nodes[index + 1..].iter().skip_while(|it| is_sorted && **it == "Sort");
        let mut input = below.next();
        if input == Some(&"Append") {
            input = below.next();
        }
        nodes[index].ends_with("Aggregate")
            && input.is_some_and(|it| it.starts_with("Seq Scan"))
            && !(is_sorted
                && (report.has_server_filter
                    || nodes[index].starts_with("Partial") && may_stop_early))
    })
}

fn outcome(session: &mut Session, report: &Report) -> Result<Vec<String>, String> {
    let mut rows: Vec<_> = session.attempt(&report.sql)?.lines().map(str::to_owned).collect();
    if !report.is_ordered {
        rows.sort();
    }
    Ok(rows)
}

#[test]
#[ignore = "needs a server"]
fn seeded_reports_agree() {
    let (seed, reports) = (setting("PAGESUM_SEED", 1), setting("PAGESUM_REPORTS", 20_000));
    let mut rng = Rng::with_seed(seed);
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(PRELUDE);
    let mut counts = BTreeMap::<String, u64>::new();
    let mut count = |name: &str| *counts.entry(name.into()).or_default() += 1;
    for _ in 0..reports.div_ceil(REPORTS_PER_TABLE) {
        let (rows, is_wild) = ([40, 700, 1500, 2500][rng.usize(..4)], rng.u8(..4) > 0);
        let table = Table::draw(&mut rng, "t", rows, is_wild);
        session.run("RESET ALL; DROP TABLE IF EXISTS t");
        table.statements.iter().for_each(|statement| drop(session.run(statement)));
        for _ in 0..REPORTS_PER_TABLE {
            let (settings, report) = (draw_settings(&mut rng), table.report(&mut rng));
            let [(stock_plan, stock), (plan, ours)] = ["off", "on"].map(|enable| {
                session.run(&format!("{settings}; SET pagesum.enable = {enable}"));
                let plan = session.run(&format!("EXPLAIN (COSTS OFF) {}", report.sql));
                (plan, outcome(&mut session, &report))
            });
            let context = || {
                format!("{};\n{settings};\n{}\n{plan}", table.statements.join(";\n"), report.sql)
            };
            // Workers race for the first error, and a limit may or may not stop them before it.
            let has_workers = plan.contains("Gather") && settings.contains("RESET max_parallel");
            let may_differ = match (&stock, &ours) {
                (Ok(_), Ok(_)) => false,
                (Err(_), Err(error)) => has_workers && error.starts_with("22"),
                _ => has_workers && report.sql.contains("LIMIT"),
            };
            let show = |outcome| format!("{outcome:?}");
            assert!(
                ours == stock || may_differ,
                "{}\nours:  {:.900}\nstock: {:.900}",
                context(),
                show(&ours),
                show(&stock)
            );
            if is_eligible(&stock_plan, &report) {
                assert!(plan.contains(BATCH_NODE), "{}", context());
                count("batch node");
                ["Partial", "GroupAggregate", "Append"]
                    .into_iter()
                    .filter(|it| plan.contains(it))
                    .for_each(&mut count);
            }
            count(ours.as_ref().map_or_else(|error| &error[..5], |_| "rows"));
        }
    }
    println!("PAGESUM_SEED={seed}: {counts:?}");
    assert!(counts["rows"] > reports * 7 / 10 && counts["batch node"] > reports * 8 / 10);
    for name in ["22003", "22012", "Partial", "GroupAggregate", "Append"] {
        assert!(counts.contains_key(name), "{name}");
    }
}
