//! Reads what a backup says about itself: the label, the tablespace map and the manifest.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::facts::{MetadataFile, MetadataFiles};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::label::{parse_label, parse_tablespace_map};
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::paths::Metadata;
use crate::cluster::storage::file_bytes::{FileBytes, Reader};

/// No `backup_label` or `tablespace_map` comes near this.
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// Each takes memory, and no backup has this many.
const MAX_MANIFESTS: usize = 8;

type Content<'a> = Result<&'a mut (dyn Read + Send), Error>;

/// Those of these kinds that lie at the top of a directory on disk.
pub(crate) fn read_in_directory(
    reader: &Reader<'_>,
    directory: &Path,
    kinds: &[Metadata],
    in_full: bool,
) -> MetadataFiles {
    let mut records = MetadataFiles::default();
    for (name, kind) in Metadata::NAMES.into_iter().filter(|(_, kind)| kinds.contains(kind)) {
        let path = directory.join(name);
        match FileBytes::open(reader, &path) {
            Ok(file) => read(&mut records, kind, path, Ok(&mut file.without_jumps()), in_full),
            Err(error) if error.is_not_found() && !path.is_symlink() => {}
            Err(error) => read(&mut records, kind, path, Err(error), in_full),
        }
    }
    records
}

/// A later file takes the place of one with the same path. Of two paths, the first stays.
/// A manifest that is read `in_full` has all files, and their checksums.
pub(super) fn read(
    records: &mut MetadataFiles,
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
        Metadata::Control => read_short(&mut records.control, path, content, ControlFile::parse),
        Metadata::Label => read_short(&mut records.label, path, content, label),
        Metadata::OldLabel => read_short(&mut records.old_label, path, content, label),
        Metadata::TablespaceMap => {
            let parse = |text: &[u8]| Ok(parse_tablespace_map(text));
            read_short(&mut records.tablespace_map, path, content, parse);
        }
        Metadata::Manifest => {
            records.manifests.retain(|earlier| earlier.path != path);
            if records.manifests.len() < MAX_MANIFESTS {
                let content = content.and_then(|content| read_manifest(content, &path, in_full));
                records.manifests.push(MetadataFile { path, content });
            }
        }
    }
}

fn read_short<T>(
    record: &mut Option<MetadataFile<T>>,
    path: PathBuf,
    content: Content<'_>,
    parse: impl Fn(&[u8]) -> Result<T, Error>,
) {
    if record.as_ref().is_none_or(|earlier| earlier.path == path) {
        let content = content.and_then(|content| {
            let mut bytes = Vec::new();
            content.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).cannot("read", &path)?;
            parse(&bytes).map_err(|error| error.with_path(&path))
        });
        *record = Some(MetadataFile { path, content });
    }
}

fn read_manifest(content: impl Read + Send, path: &Path, in_full: bool) -> Result<Manifest, Error> {
    parse_manifest(BufReader::new(content), in_full).map_err(|cause| match Error::within(&cause) {
        Some(error) => error.clone(),
        None => Error::at(ErrorKind::BadBackup, path, cause.to_string()).caused_by(cause),
    })
}

#[cfg(feature = "archive")]
fn parse_manifest(content: impl io::BufRead + Send, in_full: bool) -> io::Result<Manifest> {
    use crate::cluster::storage::compression::{Decoder, Peekable, is_compressed};
    let mut content = Peekable::new(content);
    match is_compressed(content.peek(8)?) {
        true => Manifest::parse(Decoder::new(content), in_full),
        false => Manifest::parse(content, in_full),
    }
}

#[cfg(not(feature = "archive"))]
fn parse_manifest(content: impl Read, in_full: bool) -> io::Result<Manifest> {
    Manifest::parse(content, in_full)
}
