//! What to do about the findings, as steps that a person or a program can follow in order.
//!
//! [`evidence`] sums up the findings by relation while the check runs. Each finding belongs to a
//! [`subject`], which is one cluster or backup, and what can be done depends on the state of that.
//! Only a primary can be repaired in place: see [`repair`]. Steps that save data always come before
//! steps that restart the server or discard pages.

mod connections;
mod discrepancies;
mod evidence;
mod repair;
mod rescue;
mod sql;
mod step;
mod subject;
mod table;

use std::time::SystemTime;

use pagesum::cluster::Report;

pub use evidence::Evidence;
use evidence::Relation;
pub use sql::identify;
use step::Step;
pub use step::{Plan, as_json, as_text, quote_path};
use subject::{Situation, Subject};
use table::Table;

/// One plan for each cluster or backup that has a finding. A later check of one needs `flags`.
pub fn plans(report: &Report, evidence: &Evidence, flags: &[String]) -> Vec<Plan> {
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs());
    let subjects = subject::of_report(report);
    let plan = |(index, subject): (usize, &Subject)| {
        let is_its = |path| subject::nearest(&subjects, path) == Some(index);
        let relations: Vec<_> = evidence.relations().filter(|it| is_its(&it.path)).collect();
        let others: Vec<_> = evidence.discrepancies().filter(|it| is_its(&it.path)).collect();
        if relations.is_empty() && others.is_empty() {
            return None;
        }
        let mut steps = Vec::from_iter(first_step(subject));
        steps.extend(discrepancies::steps(subject, &others));
        let archive = format!("pagesum-damaged-{now}-{}-{}.tar", std::process::id(), index + 1);
        let context = repair::Context { is_complete: evidence.is_complete(), flags, archive };
        steps.extend(relation_steps(subject, &relations, &context));
        let is_lost = !relations.is_empty() || !others.iter().all(|it| discrepancies::has_cure(it));
        steps.extend(last_step(subject).filter(|_| is_lost));
        if subjects.len() > 1 && steps.iter().any(Step::has_commands) {
            let text = "This report covers several targets. Point PGHOST and PGPORT at the server \
                        of this one before you run the commands below.";
            steps.insert(0, Step::new("choose_server", text));
        }
        Some(Plan { target: subject.root.clone(), steps })
    };
    subjects.iter().enumerate().filter_map(plan).collect()
}

fn first_step(subject: &Subject) -> Option<Step> {
    let text = match subject.situation {
        Situation::Running => {
            "Do not restart the server yet. It may still have good copies of the damaged data in \
             memory, and a restart discards them."
        }
        Situation::Standby => {
            "Do not promote this standby. Check the primary with pagesum verify, and leave the \
             standby as it is until you know that the primary is sound."
        }
        Situation::Crashed | Situation::Unrecovered => {
            "Copy the data directory and its tablespaces before you start the server, because \
             crash recovery changes them."
        }
        Situation::Stopped | Situation::Backup | Situation::Unknown => return None,
    };
    Some(Step::new("preserve", text))
}

fn relation_steps(
    subject: &Subject,
    relations: &[&Relation],
    context: &repair::Context<'_>,
) -> Vec<Step> {
    let (tables, unnamed) = table::group(relations);
    let mut steps = Vec::new();
    if subject.situation.is_repairable() {
        steps = repair::steps(subject, &tables, context);
    } else {
        steps.extend(tables.iter().filter_map(Table::loss).map(|it| Step::new("assess", it)));
    }
    steps.extend(naming_steps(subject, &unnamed));
    steps
}

fn naming_steps(subject: &Subject, unnamed: &[&Relation]) -> Vec<Step> {
    let (temporary, unnamed): (Vec<&Relation>, _) = unnamed.iter().partition(|it| it.is_temporary);
    let mut steps = Vec::new();
    for relations in unnamed.chunk_by(|a, b| a.database == b.database) {
        let text = match subject.situation {
            Situation::Running => {
                "The catalogs on disk do not name some of the damaged files. Ask the server for \
                 their relations, or run CHECKPOINT and check again to get the repair steps."
            }
            _ => {
                "The catalogs on disk do not name some of the damaged files. A server that has \
                 these files can tell their relations."
            }
        };
        let statements = relations.iter().map(|it| identify(it.tablespace, it.filenode).into());
        steps.push(Step::new("identify", text).sql(relations[0], statements));
    }
    let text = "Some of the damaged files belong to temporary tables. The server removes them when \
                their session ends, or when it next starts.";
    steps.extend((!temporary.is_empty()).then(|| Step::new("ignore", text)));
    steps
}

fn last_step(subject: &Subject) -> Option<Step> {
    Some(match subject.situation {
        Situation::Standby => Step::new(
            "rebuild_standby",
            "A standby cannot be repaired in place. If the primary is sound, make the standby again \
             with pg_basebackup. If the primary is damaged in other places, first copy the rows \
             that it has lost from this standby.",
        ),
        Situation::Backup => Step::new(
            "replace_backup",
            "Do not rely on this backup. Check the cluster that it was taken from, which may have \
             the same damage, and take a new backup. If this is the only copy of the data, keep \
             it: restore it to another directory, start and stop a server there, and check that \
             directory to get the repair steps.",
        ),
        Situation::Unrecovered => Step::new(
            "recover",
            "The WAL was not checked, so crash recovery may yet rewrite the damaged pages. Start \
             the server, stop it cleanly, and check again to get the repair steps. If recovery \
             fails at an invalid page, restore from a backup. Failing that, start the server once \
             with zero_damaged_pages and ignore_invalid_pages on, which skips the changes to such \
             pages.",
        ),
        Situation::Unknown => Step::new(
            "restore",
            "Check the data directory that the files belong to, or restore them from a backup.",
        ),
        Situation::Running | Situation::Stopped | Situation::Crashed => return None,
    })
}
