//! Reads what a backup says about itself: the label, the tablespace map and the manifest.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::facts::{MetadataFile, MetadataFiles};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::label::{parse_label, parse_tablespace_map};
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::paths::Metadata;
use crate::cluster::storage::decoding;
use crate::cluster::storage::file_bytes::Reader;
use crate::cluster::storage::interface::Storage;

/// No `backup_label` or `tablespace_map` comes near this.
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// Each takes memory, and no backup has this many.
const MAX_MANIFESTS: usize = 8;

type Content<'a> = Result<&'a mut (dyn Read + Send), Error>;

/// Those of these kinds that lie at the top of a directory.
pub(crate) fn read_in_directory(
    reader: &Reader<'_>,
    storage: &dyn Storage,
    directory: &Path,
    kinds: &[Metadata],
    in_full: bool,
) -> MetadataFiles {
    let mut files = MetadataFiles::default();
    for (name, kind) in Metadata::NAMES.into_iter().filter(|(_, kind)| kinds.contains(kind)) {
        let path = directory.join(name);
        match reader.open(storage, &path) {
            Ok(file) => read(&mut files, kind, path, Ok(&mut file.in_order()), in_full),
            Err(error) if error.is_not_found() && storage.read_link(&path).is_none() => {}
            Err(error) => read(&mut files, kind, path, Err(error), in_full),
        }
    }
    files
}

/// A later file takes the place of one with the same path. Of two paths, the first stays.
/// A manifest that is read `in_full` has all files, and their checksums.
pub(super) fn read(
    files: &mut MetadataFiles,
    kind: Metadata,
    path: PathBuf,
    content: Content<'_>,
    in_full: bool,
) {
    let label = |text: &[u8]| {
        let error = || Error::new(ErrorKind::BadBackup, "it names no start of the WAL");
        parse_label(text).ok_or_else(error)
    };
    match kind {
        Metadata::Control => read_short(&mut files.control, path, content, ControlFile::parse),
        Metadata::Label => read_short(&mut files.label, path, content, label),
        Metadata::OldLabel => read_short(&mut files.old_label, path, content, label),
        Metadata::TablespaceMap => {
            let parse = |text: &[u8]| Ok(parse_tablespace_map(text));
            read_short(&mut files.tablespace_map, path, content, parse);
        }
        Metadata::Manifest => {
            files.manifests.retain(|earlier| earlier.path != path);
            if files.manifests.len() < MAX_MANIFESTS {
                let content = content.and_then(|content| read_manifest(content, &path, in_full));
                files.manifests.push(MetadataFile { path, content });
            }
        }
    }
}

fn read_short<T>(
    file: &mut Option<MetadataFile<T>>,
    path: PathBuf,
    content: Content<'_>,
    parse: impl Fn(&[u8]) -> Result<T, Error>,
) {
    if file.as_ref().is_none_or(|earlier| earlier.path == path) {
        let content = content.and_then(|content| {
            let mut bytes = Vec::new();
            content.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).cannot("read", &path)?;
            parse(&bytes).map_err(|error| error.with_path(&path))
        });
        *file = Some(MetadataFile { path, content });
    }
}

fn read_manifest(content: impl Read + Send, path: &Path, in_full: bool) -> Result<Manifest, Error> {
    let content = decoding::decompressed(BufReader::new(content));
    let manifest = content.and_then(|content| Manifest::parse(content, in_full));
    manifest.map_err(|cause| match Error::within(&cause) {
        Some(error) => error.clone(),
        None if cause.kind() == std::io::ErrorKind::Unsupported => decoding::error(path, cause),
        None => Error::at(ErrorKind::BadBackup, path, cause.to_string()).caused_by(cause),
    })
}
