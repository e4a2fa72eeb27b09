//! Takes one cluster or backup through the pipeline.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use super::beforehand::{self, Beforehand};
use super::full::{self, FirstPassChecks};
use super::pass::{Pass, Pipe, Source};
use super::verifier::Verifier;
use super::{archives, catalogs, running};
use crate::checksum::Check;
use crate::cluster::catalog::names::CatalogNames;
use crate::cluster::catalog::tables::Catalogs;
use crate::cluster::error::Error;
use crate::cluster::facts::{Facts, MetadataFiles};
use crate::cluster::filter::Filter;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::paths::{Level, Place};
use crate::cluster::judge::copies;
use crate::cluster::judge::metadata::ClusterMetadata;
use crate::cluster::judge::target::{Judge, Scope};
use crate::cluster::layout::interface::Selected;
use crate::cluster::layout::parts::Parts;
use crate::cluster::report::named::NamedReport;
use crate::cluster::report::target::TargetKind;
use crate::cluster::scan::live::RecheckPolicy;
use crate::cluster::scan::selection::{Selection, Signature};
use crate::cluster::sys::lock;

/// A pipe holds the target's one archive. Unlike any other part, it can be read only once.
pub(super) fn verify_target(
    verifier: &Verifier<'_>,
    parts: &Parts,
    pipe: Option<Pipe<'_>>,
) -> Result<(), Error> {
    let Verifier { options, builder, .. } = *verifier;
    parts.skipped.iter().for_each(|(path, reason)| builder.skip(path.clone(), reason));
    let end_lsn = parts.end_lsn.or(options.end_lsn);

    // A directory tells what it is in advance, so its judge can report each failure as it occurs.
    let known = Beforehand::read(verifier, parts)?;
    let control = known.control.as_ref();
    let metadata = parts.directory.as_ref().map(|_| {
        let metadata = ClusterMetadata::new(control, verifier.given_sizes(), known.is_running);
        metadata.with_files(&[&known.in_data_dir, &known.beside], end_lsn, builder)
    });
    let path = &shown_path(parts);
    let catalogs =
        catalogs::in_directory(verifier, parts, control, metadata.as_ref().and_then(|it| it.label));
    let Some(filter) = &catalogs::select(verifier, parts, catalogs.as_ref(), path) else {
        return Ok(());
    };
    let names = names_from(verifier, catalogs.as_ref(), path);
    let early_judge = metadata.zip(parts.directory.as_ref()).map(|(metadata, (_, selected))| {
        let judge =
            Judge::new(path, scope_of(selected), metadata, filter, report_with(verifier, &names));
        add_directory_targets(&judge, parts);
        judge
    });

    // The first pass reads every file once, for all checks together.
    let metadata = early_judge.as_ref().map(|judge| &judge.metadata);
    let is_full = options.deep && (parts.directory.is_none() || parts.whole_directory().is_some());
    let page_check = if control.is_some_and(|it| !it.checksums_enabled()) {
        Check::HeaderOnly
    } else {
        options.check
    };
    let pages = verifier.page_check(page_check, is_full);
    let more_checks =
        options.deep.then(|| FirstPassChecks::new(verifier, parts, metadata, &known.beside));
    let checks = FirstPassChecks::after(&pages, more_checks.as_ref());
    let root_files = catalogs
        .as_ref()
        .filter(|_| is_full && !filter.is_all())
        .map(|it| catalogs::root_files(it, filter));
    let may_be_catalog = |place: Place, name: RelationName| {
        let is_root = |files: &BTreeSet<_>| files.contains(&(place.database, name.filenode));
        let may_be_root = root_files.as_ref().map_or(parts.directory.is_none(), is_root);
        is_full && may_be_root && name.fork == Fork::Main && !name.incremental
    };
    let separate_tablespaces = &Vec::from_iter(parts.tablespaces.iter().map(|(_, oid)| *oid));
    let recheck_policy =
        known.is_running.then(|| RecheckPolicy::new(builder.meter, options.recheck_time));
    let mut signature = vec![page_check as u8, is_full.into(), parts.verifies_files.into()];
    signature.extend(more_checks.iter().flat_map(FirstPassChecks::signature));
    let selection = Selection {
        storage_verifies: is_full && parts.verifies_files,
        signature: filter
            .is_all()
            .then_some(Signature { checks: &signature, is_second_pass: false }),
        catalog: control.map(ControlFile::catalog_version),
        is_live: known.is_running,
        takes_others: is_full,
        manifest: metadata.and_then(|it| Some(it.manifest?.1)),
        may_be_catalog: &may_be_catalog,
        separate_tablespaces,
        ..Selection::new(&checks, filter)
    };
    let pass = Pass {
        sizes: metadata.map_or(verifier.given_sizes(), |it| SizeGuess::known(it.sizes)),
        page_check,
        sink: early_judge.as_ref().map(|judge| judge as _),
        recheck_policy: recheck_policy.as_ref(),
        ..Pass::new(verifier, selection)
    };
    let mut sources = Source::all_of(parts);
    sources.extend(pipe.map(|pipe| Source::Pipe(pipe, path)));
    let volumes = pass.run(sources);

    let scanned = Scanned { pass, parts, checks: more_checks.as_ref() };
    if let Some(judge) = &early_judge {
        beforehand::ensure_directories_remain(verifier, parts, &volumes, known.is_running);
        scanned.conclude(judge, &volumes, catalogs.as_ref());
        return known.ensure_unchanged(parts, judge.metadata.state);
    }
    // Archives tell only now which backups they hold.
    let backups = archives::sort_into_backups(volumes);
    verifier.has_several_targets.fetch_or(backups.len() > 1, Relaxed);
    let owner = archives::owner_of_manifest(&backups, &known.beside);
    for (index, backup) in backups.into_iter().enumerate() {
        let beside = (index == owner).then_some(&known.beside);
        scanned
            .conclude_archives(backup, beside, end_lsn, filter)
            .unwrap_or_else(|error| builder.error(error));
    }
    Ok(())
}

/// A target after its first pass.
struct Scanned<'a> {
    pass: Pass<'a>,
    parts: &'a Parts,
    checks: Option<&'a FirstPassChecks>,
}

impl Scanned<'_> {
    fn conclude_archives(
        &self,
        mut backup: Vec<Facts>,
        beside: Option<&MetadataFiles>,
        end_lsn: Option<u64>,
        filter: &Filter,
    ) -> Result<(), Error> {
        let (verifier, parts) = (self.pass.verifier, self.parts);
        self.read_again_if_misled(&mut backup);
        copies::set_aside(&mut backup);
        let control = archives::accepted_control(verifier, &backup)?;
        let files =
            Vec::from_iter(backup.iter().map(|volume| &volume.listing.metadata).chain(beside));
        let metadata = ClusterMetadata::new(control, archives::best_guess(&backup), false);
        let metadata = metadata.with_files(&files, end_lsn, verifier.builder);
        let path = archives::path_of(parts, &backup);
        let catalogs = catalogs::in_archives(verifier, parts, &backup, self.checks.is_some());
        let names = names_from(verifier, catalogs.as_ref(), path);
        let judge = Judge::new(
            path,
            archives::scope(parts, &backup),
            metadata,
            filter,
            report_with(verifier, &names),
        );
        backup.iter().for_each(|volume| judge.add_target(&volume.path, TargetKind::Archive));
        self.conclude(&judge, &backup, catalogs.as_ref());
        Ok(())
    }

    /// It is rare that an archive's first pages suggest the wrong sizes.
    fn read_again_if_misled(&self, backup: &mut [Facts]) {
        let (sizes, verifier) = (archives::best_guess(backup), self.pass.verifier);
        for volume in backup.iter_mut().filter(|volume| !volume.guess.agrees_with(sizes.sizes())) {
            let tar =
                self.parts.tar_at(&volume.path).filter(|_| !verifier.builder.meter.is_stopped());
            let again = Pass { sizes, is_quiet: volume.had_error, ..self.pass };
            tar.into_iter()
                .flat_map(|tar| again.run(vec![Source::Tar(tar)]))
                .for_each(|facts| *volume = facts);
        }
    }

    fn conclude(&self, judge: &Judge<'_>, volumes: &[Facts], catalogs: Option<&Catalogs<'_>>) {
        let links = beforehand::tablespace_links(self.parts, &judge.metadata);
        let concluded = judge.conclude(volumes, &links, &mut lock(&self.pass.verifier.matched));
        if let Some((concluded, checks)) = concluded.zip(self.checks) {
            full::check(&self.pass, self.parts, checks, judge, &concluded, volumes);
        }
        if let Some((policy, (part, _))) =
            self.pass.recheck_policy.zip(self.parts.directory.as_ref())
        {
            running::confirm_lasting(judge, policy, &*part.storage, catalogs);
        }
        judge.release_suspects();
    }
}

fn names_from<'a>(
    verifier: &'a Verifier<'a>,
    catalogs: Option<&'a Catalogs<'a>>,
    path: &'a Path,
) -> Option<CatalogNames<'a>> {
    catalogs
        .filter(|_| verifier.options.names)
        .map(|it| CatalogNames::new(it, path, verifier.builder))
}

fn report_with<'a>(
    verifier: &'a Verifier<'a>,
    names: &'a Option<CatalogNames<'_>>,
) -> NamedReport<'a> {
    NamedReport { builder: verifier.builder, names: names.as_ref().map(|names| names as _) }
}

/// What findings about the target as a whole are reported at.
fn shown_path(parts: &Parts) -> PathBuf {
    match &parts.directory {
        Some((part, selected)) if selected.files.len() == 1 => part.path.join(&selected.files[0].0),
        Some((part, selected)) if selected.position.level == Level::DataDirectory => {
            part.path.clone()
        }
        _ => parts.path.clone(),
    }
}

fn scope_of(selected: &Selected) -> Scope {
    if selected.files.is_empty() { Scope::Directory(selected.position) } else { Scope::Files }
}

fn add_directory_targets(judge: &Judge<'_>, parts: &Parts) {
    let Some((part, selected)) = &parts.directory else { return };
    match (selected.position.level, &selected.files[..]) {
        (Level::DataDirectory, _) => judge.add_target(&part.path, TargetKind::DataDirectory),
        (_, []) => judge.add_target(&part.path, TargetKind::Folder),
        (_, files) => files
            .iter()
            .for_each(|(name, _)| judge.add_target(&part.path.join(name), TargetKind::File)),
    }
}
