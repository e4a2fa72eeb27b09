//! Lets the statements into a database that accepts no connections, such as template0.
//!
//! The findings do not tell which databases those are, so the server is asked. A database that was
//! opened carries a setting as a mark, so that exactly those are closed again.

use std::collections::BTreeSet;

use super::step::Step;

const MARK: &str = "pagesum.was_closed";

/// Opens the databases before the first statement that needs them, and closes them at the end.
pub fn allow_during(steps: Vec<Step>) -> Vec<Step> {
    let databases: BTreeSet<_> = steps.iter().filter_map(Step::other_database).collect();
    let oids = Vec::from_iter(databases.iter().map(u32::to_string)).join(", ");
    let (mut all, mut is_open, mut is_copy_open) = (Vec::new(), false, false);
    for step in steps {
        // Before a restart, damaged catalogs may have kept the statement from running.
        is_open &= step.action() != "start";
        let is_done = if step.is_on_copy() { &mut is_copy_open } else { &mut is_open };
        if step.other_database().is_some() && !std::mem::replace(is_done, true) {
            all.push(if step.is_on_copy() { open(&oids).on_copy() } else { open(&oids) });
        }
        all.push(step);
    }
    all.extend((!databases.is_empty()).then(|| close(&oids)));
    all
}

fn open(oids: &str) -> Step {
    let text = "If a damaged database does not accept connections, as template0 does not, allow \
                them for now.";
    let work = format!(
        "DO $$ DECLARE db name; BEGIN
  FOR db IN SELECT datname FROM pg_database WHERE oid IN ({oids}) AND NOT datallowconn LOOP
    EXECUTE format('ALTER DATABASE %1$I ALLOW_CONNECTIONS true; ALTER DATABASE %1$I SET {MARK} = on', db);
  END LOOP;
END $$"
    );
    Step::new("allow_connections", text).sql_in_any_database(work).may_fail()
}

fn close(oids: &str) -> Step {
    let text = "Refuse connections again where they were refused before. In a template, first drop \
                the schema pagesum_rescue if it is there, as new databases would inherit it.";
    let work = format!(
        "DO $$ DECLARE db name; BEGIN
  FOR db IN SELECT datname FROM pg_database d JOIN pg_db_role_setting ON setdatabase = d.oid
    WHERE d.oid IN ({oids}) AND '{MARK}=on' = ANY (setconfig) LOOP
    EXECUTE format('ALTER DATABASE %1$I ALLOW_CONNECTIONS false; ALTER DATABASE %1$I RESET {MARK}', db);
  END LOOP;
END $$"
    );
    Step::new("refuse_connections", text).sql_in_any_database(work).may_fail()
}
