//! What to do next about each relation that is damaged.

use std::collections::BTreeMap;

use pagesum::cluster::{ClusterState, Damage, DiscrepancyKind, Fork, RelationKind, Report};

const MAX_RELATIONS: usize = 20;
const MAX_RANGES: usize = 8;

/// A database, a relation, its owner, and what it is.
type Relation<'a> = (Option<&'a str>, &'a str, Option<&'a str>, RelationKind);

pub fn next_steps(report: &Report) -> Vec<String> {
    let mut relations: BTreeMap<Relation<'_>, Vec<&Damage>> = BTreeMap::new();
    for damage in &report.damaged {
        let names = &damage.names;
        if let Some((name, kind)) = names.relation.as_deref().zip(names.kind) {
            let key = (names.database.as_deref(), name, names.owner.as_deref(), kind);
            relations.entry(key).or_default().push(damage);
        }
    }
    let mut lines = Vec::new();
    for (&relation, damaged) in relations.iter().take(MAX_RELATIONS) {
        let place = relation.0.map_or("In any database".into(), |name| format!("In {name}"));
        lines.extend(steps(relation, damaged).into_iter().map(|step| format!("  {place}: {step}")));
    }
    if relations.len() > MAX_RELATIONS {
        lines.push(format!("  ... and {} more relations", relations.len() - MAX_RELATIONS));
    }
    if !lines.is_empty()
        && (report.damaged.len() as u64) < report.damaged_pages + report.damaged_files
    {
        lines.push("  There is more damage than is listed: raise --max-report.".into());
    }
    let has = |kind| report.discrepancies.iter().any(|it| it.kind == kind);
    let is_backup = report.targets.iter().any(|it| it.state == ClusterState::Backup);
    if has(DiscrepancyKind::LostWal) {
        lines.push("  If the missing WAL lies in an archive, check again with --wal-dir.".into());
    }
    if is_backup && report.deep && report.discrepancy_count > 0 {
        lines.push("  Do not rely on this backup as it is. Take a new one.".into());
    }
    if !lines.is_empty() {
        lines.insert(0, "What to do next:".into());
    }
    lines
}

fn steps((_, name, owner, kind): Relation<'_>, damaged: &[&Damage]) -> Vec<String> {
    let has = |fork| damaged.iter().any(|it| it.fork == fork);
    let main: Vec<_> = damaged.iter().copied().filter(|it| it.fork == Fork::Main).collect();
    let lost = || match row_ranges(&main) {
        Some(ranges) => format!("the rows of {name} where {ranges}"),
        None => format!("all rows of {name}"),
    };
    let mut steps = Vec::new();
    match kind {
        RelationKind::Index => return vec![format!("REINDEX INDEX {name}; mends the index.")],
        _ if main.is_empty() => {}
        RelationKind::MaterializedView => {
            return vec![format!("REFRESH MATERIALIZED VIEW {name}; mends it.")];
        }
        RelationKind::Sequence => {
            steps.push(format!("the sequence {name} has lost its value. Make it anew."))
        }
        RelationKind::Toast => steps.push(format!(
            "long values of {} are lost: {}. Restore them from a backup.",
            owner.unwrap_or("its table"),
            lost()
        )),
        _ => steps.push(format!("{} are lost. Restore them from a backup.", lost())),
    }
    if has(Fork::FreeSpaceMap) || has(Fork::VisibilityMap) {
        // VACUUM takes a table's TOAST relation with it.
        let table = owner.unwrap_or(name);
        steps.push(format!("VACUUM (DISABLE_PAGE_SKIPPING) {table}; mends the maps of {name}."));
    }
    if has(Fork::Init) {
        steps.push(format!("VACUUM FULL {}; makes the init fork anew.", owner.unwrap_or(name)));
    }
    steps
}

/// A condition on `ctid`. `None` if a whole file is gone.
fn row_ranges(damaged: &[&Damage]) -> Option<String> {
    let range = |it: &&Damage| {
        let start = u64::from(it.relation_block);
        (it.blocks > 0 || start > 0).then(|| start..start + u64::from(it.blocks.max(1)))
    };
    let mut ranges: Vec<_> = damaged.iter().map(range).collect::<Option<_>>()?;
    ranges.sort_unstable_by_key(|it| it.start);
    ranges.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
        touches
    });
    let condition = |it: &std::ops::Range<u64>| {
        format!("ctid >= '({},0)' AND ctid < '({},0)'", it.start, it.end)
    };
    let mut conditions: Vec<_> = ranges.iter().take(MAX_RANGES).map(condition).collect();
    conditions.extend(
        (ranges.len() > MAX_RANGES)
            .then(|| format!("... ({} more ranges)", ranges.len() - MAX_RANGES)),
    );
    Some(conditions.join(" OR "))
}
