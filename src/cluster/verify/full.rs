//! The part of a full check that follows the first pass. It reads what the judge asks for: the WAL,
//! and if questions remain, one second pass for all of them together.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::pass::{Pass, Source};
use super::verifier::Verifier;
use super::wal_files::WalFiles;
use crate::cluster::check::contract::Check;
use crate::cluster::check::digests::DigestCheck;
use crate::cluster::check::keep::KeepCheck;
use crate::cluster::check::other_files::OtherFileCheck;
use crate::cluster::check::read_all::ReadAll;
use crate::cluster::check::references::ReferenceCheck;
use crate::cluster::check::wal::WalCheck;
use crate::cluster::facts::{Facts, MetadataFiles};
use crate::cluster::format::checkpoint::Checkpoint;
use crate::cluster::format::digest::ManifestChecksum;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::format::sizes::Sizes;
use crate::cluster::format::slru::Gap;
use crate::cluster::format::timeline::History;
use crate::cluster::format::wal::event::Interest;
use crate::cluster::judge::chain::Link;
use crate::cluster::judge::conclusion::Concluded;
use crate::cluster::judge::metadata::ClusterMetadata;
use crate::cluster::judge::recovery::Recovery;
use crate::cluster::judge::replay::Replay;
use crate::cluster::judge::server_files::ServerFiles;
use crate::cluster::judge::settlement::{self, Questions};
use crate::cluster::judge::target::Judge;
use crate::cluster::judge::transactions::Transactions;
use crate::cluster::judge::wal::{EndOfWal, WalJudge};
use crate::cluster::judge::{checksums, databases, startup, status_logs};
use crate::cluster::layout::parts::Parts;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::scan::selection::{Selection, Signature};
use crate::cluster::sys::lock;

/// The checks that run beside that of the pages.
pub(super) struct FirstPassChecks {
    digests: DigestCheck,
    other_files: OtherFileCheck,
    read_all: Option<ReadAll>,
    /// For what cannot be found again in an archive without another pass.
    in_passing: Option<(KeepCheck, WalCheck)>,
}

impl FirstPassChecks {
    /// `metadata` is there for a directory. An archive's own manifest comes last in it.
    pub fn new(
        verifier: &Verifier<'_>,
        parts: &Parts,
        metadata: Option<&ClusterMetadata<'_>>,
        beside: &MetadataFiles,
    ) -> Self {
        let is_pipe = parts.directory.is_none() && parts.tars.is_empty();
        let manifest = match metadata {
            Some(metadata) => metadata.manifest.map(|(_, manifest)| manifest),
            None => beside.manifests.iter().find_map(|it| it.content.as_ref().ok()),
        };
        let algorithms = match (manifest, verifier.options.manifest_checksum) {
            (Some(manifest), _) => manifest.algorithms.iter().copied().collect(),
            _ if metadata.is_some() => Vec::new(),
            (None, Some(given)) => vec![given],
            (None, None) if is_pipe => ManifestChecksum::ALL.into(),
            (None, None) => vec![ManifestChecksum::Crc32c],
        };
        let interest = if is_pipe { Interest::All } else { Interest::Nothing };
        Self {
            digests: DigestCheck(algorithms),
            other_files: OtherFileCheck::new(manifest.is_some() || metadata.is_none()),
            read_all: parts.verifies_files.then_some(ReadAll),
            in_passing: (is_pipe || !parts.tars.is_empty())
                .then(|| (KeepCheck::new(), WalCheck::new(interest, 0))),
        }
    }

    /// What they ask of a file, as bytes.
    pub fn signature(&self) -> impl Iterator<Item = u8> {
        let algorithms = self.digests.0.iter().map(|&algorithm| algorithm as u8);
        [self.other_files.notes_all.into()].into_iter().chain(algorithms)
    }

    /// The check of the pages comes first, because it learns an archive's page size.
    pub fn after<'a>(pages: &'a dyn Check, more: Option<&'a Self>) -> Vec<&'a dyn Check> {
        let mut checks = vec![pages];
        if let Some(more) = more {
            checks.extend([&more.digests as &dyn Check, &more.other_files]);
            checks.extend(more.read_all.iter().map(|it| it as &dyn Check));
            checks.extend(more.in_passing.iter().flat_map(|(keep, wal)| [keep as &dyn Check, wal]));
        }
        checks
    }
}

/// What a walk through the WAL has told.
#[derive(Default)]
struct Recovered {
    replay: Replay,
    checkpoint: Option<Checkpoint>,
    end_of_wal: Option<EndOfWal>,
    /// What it takes to repeat the walk: its history, and the newest page.
    route: Option<(History, u64)>,
}

pub(super) fn check(
    first_pass: &Pass<'_>,
    parts: &Parts,
    checks: &FirstPassChecks,
    judge: &Judge<'_>,
    concluded: &Concluded<'_>,
    volumes: &[Facts],
) {
    let (verifier, metadata) = (first_pass.verifier, &judge.metadata);
    let files = &ServerFiles::new(volumes, metadata.manifest.map(|(_, manifest)| manifest));
    let mut second_pass = SecondPass::new(first_pass, parts, checks, judge, volumes);
    judge.builder.leave_out([NotCovered::PageStructure]);
    let compare_checksums = || {
        if !parts.verifies_files || metadata.manifest.is_some() {
            checksums::compare(judge, concluded, files);
        }
    };
    let Some(control) = judge.control_for_full_check(verifier.options.requires_deep) else {
        second_pass.run();
        return compare_checksums();
    };

    let mut recovery =
        Recovery::of(metadata, control, files, WalFiles::has_archive(verifier, parts));
    if let Some(recovery) = recovery.as_mut().filter(|_| verifier.options.any_timeline) {
        recovery.target_timeline = None;
    }
    let wal =
        recovery.as_ref().map(|it| WalFiles::list(verifier, parts, volumes, files, it, judge.path));
    let mut recovered = wal.as_ref().map_or_else(Recovered::default, |wal| {
        recover(
            &WalJudge { judge, concluded, files, recovery: wal.recovery, listing: &wal.listing },
            wal,
        )
    });
    if judge.builder.meter.is_stopped() {
        return;
    }
    judge.builder.leave_out((!recovered.replay.is_whole).then_some(NotCovered::Wal));

    // Only the WAL has the checkpoint that a label names.
    let checkpoint =
        recovered.checkpoint.or(metadata.label.is_none().then(|| control.checkpoint_copy()));
    let transactions = Transactions::new(judge, control, checkpoint, files, &recovered.replay);
    let has_empty_directories =
        parts.whole_directory().is_none_or(|it| it.storage.has_empty_directories());
    startup::check(judge, control, files, has_empty_directories);
    databases::check(judge, concluded, control, transactions, recovered.end_of_wal);
    if !judge.is_running() {
        let gaps =
            checkpoint.map(|it| status_logs::check(judge, control, it, files, &recovered.replay));
        second_pass.gaps = gaps.unwrap_or_default();
        second_pass.questions = settlement::questions(judge, concluded, transactions);
        second_pass.wal_start = recovery.as_ref().map_or(0, |recovery| recovery.start);
    }

    let referred_to = second_pass.run();
    let repeated =
        second_pass.questions.blocks.as_ref().zip(wal.as_ref()).zip(recovered.route.take());
    let detailed = repeated.map(|((interest, wal), (history, newest_page))| {
        Replay::new(wal.recovery, &wal.walk(history, interest, newest_page), newest_page)
    });
    if judge.builder.meter.is_stopped() {
        return;
    }
    compare_checksums();
    status_logs::report_gaps(judge, &second_pass.gaps, referred_to.as_deref());
    if !judge.is_running() {
        let replay = detailed.as_ref().unwrap_or(&recovered.replay);
        settlement::settle(judge, concluded, Transactions { replay, ..transactions });
    }
    let has_company = verifier.has_several_targets.load(Relaxed);
    lock(&verifier.links).extend(Link::of(judge, concluded, has_company));
}

/// Follows the WAL as a server would, and reports what it lacks.
fn recover(judge: &WalJudge<'_>, wal: &WalFiles<'_>) -> Recovered {
    let Some(timelines) = judge.timelines() else { return Recovered::default() };
    let newest_page = judge.newest_page();
    let walk = |history: &History| wal.walk(history.clone(), &Interest::Nothing, newest_page);
    let history = timelines.preferred(wal.recovery);
    let (mut history, mut walked) = (history, walk(history));
    // Where a backup's end is not known in advance, only this shows that it lies after a fork.
    if !walked.is_whole() && history.timeline() != timelines.own.timeline() {
        let on_own = walk(&timelines.own);
        if WalJudge::has_passed_fork(&on_own, history) {
            (history, walked) = (&timelines.own, on_own);
        }
    }
    if !judge.judge.builder.meter.is_stopped() {
        judge.report(&walked, &timelines);
        let point = walked.recovery_point().map(|point| (judge.judge.path.to_owned(), point));
        judge.judge.builder.lock().recovery_points.extend(point);
    }
    Recovered {
        replay: Replay::new(wal.recovery, &walked, newest_page),
        checkpoint: judge.checkpoint(&walked),
        end_of_wal: judge.end_of_wal(&walked, newest_page),
        route: Some((history.clone(), newest_page)),
    }
}

/// Reads the volumes again that can answer a question. A sound target usually raises none.
struct SecondPass<'a> {
    first_pass: &'a Pass<'a>,
    parts: &'a Parts,
    volumes: &'a [Facts],
    sizes: Sizes,
    /// Those of a manifest that came last in its archive, and that were not computed.
    algorithms: Vec<ManifestChecksum>,
    gaps: Vec<Gap>,
    questions: Questions,
    wal_start: u64,
}

impl<'a> SecondPass<'a> {
    fn new(
        first_pass: &'a Pass<'a>,
        parts: &'a Parts,
        checks: &FirstPassChecks,
        judge: &Judge<'_>,
        volumes: &'a [Facts],
    ) -> Self {
        let listed = judge.metadata.manifest.iter().flat_map(|(_, manifest)| &manifest.algorithms);
        let algorithms = listed.copied().filter(|it| !checks.digests.0.contains(it)).collect();
        let (sizes, gaps, questions) = (judge.metadata.sizes, Vec::new(), Questions::default());
        Self { first_pass, parts, volumes, sizes, algorithms, gaps, questions, wal_start: 0 }
    }

    fn is_needed(&self, volume: &Facts) -> bool {
        let has = |path: &Vec<u8>| volume.contents.other(path).is_some();
        (!self.algorithms.is_empty() || !self.gaps.is_empty()) && !volume.is_wal_archive()
            || self.questions.blocks.is_some() && !volume.contents.wal.is_empty()
            || self.questions.xact_files.iter().any(has)
    }

    /// Leaves what it learns in the facts. Gives the gaps that rows refer to, unless it is a pipe.
    fn run(&self) -> Option<Vec<Gap>> {
        let needed = Vec::from_iter(self.volumes.iter().filter(|volume| self.is_needed(volume)));
        let paths = BTreeSet::from_iter(needed.iter().map(|volume| &*volume.path));
        let mut sources = Source::all_of(self.parts);
        if sources.is_empty() {
            return None;
        }
        sources.retain(|source| paths.contains(source.path()));
        let references = ReferenceCheck::new(self.sizes, &self.gaps);
        let digests = DigestCheck(self.algorithms.clone());
        let xact_files = OtherFileCheck::keeping(self.questions.xact_files.clone());
        let wal =
            self.questions.blocks.clone().map(|interest| WalCheck::new(interest, self.wal_start));
        let mut checks: Vec<&dyn Check> = vec![&references, &digests, &xact_files];
        checks.extend(wal.iter().map(|wal| wal as &dyn Check));
        let mut described = Vec::from_iter(self.algorithms.iter().map(|&it| it as u8));
        described.extend(wal.iter().flat_map(WalCheck::signature));
        // No summary has the references of rows, or all of a long file.
        let fits_summaries = self.gaps.is_empty() && self.questions.xact_files.is_empty();
        let signature = self.first_pass.selection.signature.filter(|_| fits_summaries);
        let signature = signature.map(|_| Signature { checks: &described, is_second_pass: true });
        let selection = Selection { checks: &checks, signature, ..self.first_pass.selection };
        let pass = Pass {
            selection,
            sizes: SizeGuess::known(self.sizes),
            sink: None,
            is_quiet: true,
            ..*self.first_pass
        };
        for again in (!sources.is_empty()).then(|| pass.run(sources)).into_iter().flatten() {
            let Some(first) = needed.iter().find(|volume| volume.path == again.path) else {
                continue;
            };
            let errors = again.unreported.into_iter().filter(|_| !first.had_error);
            errors.for_each(|error| pass.verifier.builder.error(error));
            let _ = first.second_pass.set(again.contents);
        }
        Some(references.into_found())
    }
}
