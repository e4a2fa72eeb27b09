//! The deep checks, once the pages of a target have been judged.
//!
//! [`files`] matches a backup with its manifest, and [`wal`] follows the records that it needs.
//! [`relations`] looks for what the catalogs and the visibility maps say must be there. A backup is
//! as of no one moment, so what seems wrong in it is held until [`replay`] has asked the WAL.
//! Last, [`chain`] links the backups of one run.

pub(crate) mod chain;
mod files;
mod relations;
mod replay;
pub(crate) mod wal;

use super::case::Case;
use super::conclusion::Concluded;
use crate::cluster::catalog::tables::Catalogs;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::Facts;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;

pub(crate) struct Evidence<'a> {
    /// The volumes that have the files which are not relations.
    pub others: &'a [&'a Facts],
    /// `None` without a `pg_control`.
    pub catalogs: Option<&'a Catalogs<'a>>,
    pub wal: &'a mut dyn wal::Segments,
}

pub(crate) fn conclude(case: &Case<'_>, concluded: &Concluded<'_>, evidence: Evidence<'_>) {
    use NotCovered::*;

    let (metadata, builder) = (&case.metadata, case.builder);
    let leave = |left: &[NotCovered]| builder.lock().not_covered.extend(left);
    let leave_out =
        |detail: &str| builder.warn(WarningKind::LeftOut, case.path.into(), detail.into());
    // An archive may have lost its `pg_control`.
    let is_whole =
        case.is_whole() || evidence.others.iter().any(|it| it.listing.has_data_directory);
    leave(&[PageStructure]);
    if !files::compare(case, concluded, evidence.others, is_whole) {
        leave(&[OtherFiles]);
    }
    let has_layout = |it: &&Catalogs<'_>| (13..=18).contains(&it.control.major_version());
    let Some(catalogs) = evidence.catalogs.filter(|it| is_whole && has_layout(it)) else {
        match metadata.control.map(|it| it.major_version()) {
            Some(major @ (..13 | 19..)) if builder.requires_deep => {
                let message =
                    format!("the deep checks are for PostgreSQL 13 to 18, and this is {major}");
                builder.error(Error::at(ErrorKind::Unsupported, case.path, message));
            }
            _ => leave_out(
                "the WAL and the catalogs were left out, as they need a whole cluster with its pg_control",
            ),
        }
        return leave(&[LostFiles, LostWrites, Wal]);
    };

    let needed = wal::Needed::of(metadata, catalogs.control);
    let has_wal = needed.as_ref().is_some_and(|needed| wal::check(case, needed, evidence.wal));
    let is_unsettled = matches!(metadata.state, ClusterState::Running | ClusterState::Crashed);
    let mut lacks = Vec::new();
    if is_unsettled {
        relations::check_maps(case, catalogs);
        leave_out(match metadata.state {
            ClusterState::Running => {
                "a server is running, so the WAL, lost relations and the visibility maps were left out"
            }
            _ => {
                "the cluster needs recovery, so the WAL after its checkpoint, lost relations and the visibility maps were left out"
            }
        });
    }
    if is_unsettled || !relations::check(case, concluded, catalogs, &mut lacks) {
        leave(&[LostFiles, LostWrites]);
    } else {
        leave(&[UnvouchedPages]);
    }
    if is_unsettled || !has_wal {
        leave(&[Wal]);
    }
    replay::settle(case, concluded, needed.as_ref().filter(|_| has_wal), evidence.wal, lacks);
}
