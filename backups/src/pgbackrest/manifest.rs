//! `backup.manifest`: the files and directories of one backup, and where each file is stored.

use std::io::{self, Read};
use std::ops::Range;

use pagesum::cluster::parse_lsn;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::encoding::{COMPRESSIONS, Encoding};
use super::info::{self, Line};
use crate::problem::{corrupt, unsupported};

const MAX_ENTRIES: usize = 1 << 24;
const MAX_NAME_BYTES: usize = 4096;
const MAX_LABELS: usize = 1 << 16;
/// pgBackRest's largest is 4 MiB.
const MAX_BLOCK_BYTES: u64 = 64 << 20;
const BLOCK_UNIT: u64 = 8192;
const SHORTEST_BLOCK_CHECKSUM: u8 = 6;

/// Such as `20270101-033958F`, or `20270101-033958F_20270102-034000I` for one that builds on it.
pub fn is_label(name: &str) -> bool {
    let is_time = |part: &str, kinds: &[u8]| match part.as_bytes() {
        [time @ .., kind] if time.len() == 15 && kinds.contains(kind) => time
            .iter()
            .enumerate()
            .all(|(at, byte)| if at == 8 { *byte == b'-' } else { byte.is_ascii_digit() }),
        _ => false,
    };
    name.split_once('_')
        .map_or(is_time(name, b"F"), |(full, own)| is_time(full, b"F") && is_time(own, b"DI"))
}

#[derive(Default)]
pub struct Manifest {
    pub label: String,
    pub end_lsn: Option<u64>,
    /// The backups that hold its files, among them itself. Block maps refer to them by their index.
    pub labels: Vec<String>,
    pub encoding: Encoding,
    /// Whether the files in bundles are in the raw form.
    pub has_raw_bundles: bool,
    /// Sorted by name, as are the directories.
    pub files: Vec<File>,
    pub directories: Vec<Box<[u8]>>,
}

pub struct File {
    /// It begins with `pg_data/` or `pg_tblspc/`.
    pub name: Box<[u8]>,
    pub len: u64,
    pub checksum: [u8; 20],
    /// The index of the backup that stores it.
    pub holder: u32,
    /// 0 if it is a file of its own.
    pub bundle: u64,
    /// Where it lies in its stored file.
    pub stored: Range<u64>,
    pub blocks: Option<Blocks>,
}

/// A file that is stored as blocks. Its stored bytes are the new blocks, and then a map of all of them.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub block_bytes: u32,
    pub checksum_bytes: u8,
    pub map_bytes: u32,
}

/// An unknown key could change how the file is to be read, so each known one is listed.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    bi: u64,
    bic: Option<u8>,
    bim: u32,
    bni: u64,
    bno: u64,
    checksum: Option<String>,
    reference: Option<String>,
    repo_size: Option<u64>,
    size: Option<u64>,
    checksum_page: IgnoredAny,
    checksum_page_error: IgnoredAny,
    group: IgnoredAny,
    master: IgnoredAny,
    mode: IgnoredAny,
    rck: IgnoredAny,
    szo: IgnoredAny,
    timestamp: IgnoredAny,
    user: IgnoredAny,
}

/// No such name can lead out of its backup's directory.
fn checked_name(name: &[u8]) -> io::Result<Box<[u8]>> {
    let mut parts = name.split(|&byte| byte == b'/');
    let is_valid = matches!(parts.next(), Some(b"pg_data" | b"pg_tblspc"))
        && parts.all(|part| !matches!(part, b"" | b"." | b"..") && !part.contains(&0))
        && name.len() <= MAX_NAME_BYTES;
    let refuse = || {
        corrupt(format!(
            "it names {:.200}, which is not in a backup",
            name.escape_ascii().to_string()
        ))
    };
    is_valid.then(|| name.into()).ok_or_else(refuse)
}

impl Manifest {
    pub fn parse(input: impl Read) -> io::Result<Self> {
        let mut manifest = Self::default();
        info::read(input, |line| manifest.add(&line))?;
        let own = manifest.label.clone();
        manifest.index_of(&own)?;
        manifest.files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        manifest.directories.sort_unstable();
        Ok(manifest)
    }

    fn add(&mut self, line: &Line<'_>) -> io::Result<()> {
        if self.files.len() + self.directories.len() >= MAX_ENTRIES {
            return Err(unsupported(format!("it has more than {MAX_ENTRIES} files")));
        }
        match (line.section, line.key) {
            (b"backup", b"backup-label") => self.label = line.value()?,
            (b"backup", b"backup-lsn-stop") => self.end_lsn = parse_lsn(&line.value::<String>()?),
            (b"backup", b"backup-bundle-raw") => self.has_raw_bundles = line.value()?,
            (b"backup", b"backup-reference") => {
                line.value::<String>()?
                    .split(',')
                    .try_for_each(|it| self.index_of(it).map(drop))?;
            }
            // Old versions have only this key, and the next one follows it.
            (b"backup:option", b"option-compress") => {
                self.encoding.compression = line.value::<bool>()?.then_some("gz");
            }
            (b"backup:option", b"option-compress-type") => {
                let name: String = line.value()?;
                self.encoding.compression = COMPRESSIONS.into_iter().find(|it| *it == name);
                if self.encoding.compression.is_none() && name != "none" {
                    return Err(unsupported(format!("its compression {name:.40} is not known")));
                }
            }
            (b"cipher", b"cipher-pass") => {
                let passphrase =
                    line.value::<String>().map_err(|_| corrupt("its passphrase is not text"))?;
                self.encoding.passphrase = Some(passphrase.into());
            }
            (b"target:path", name) => self.directories.push(checked_name(name)?),
            (b"target:file", name) => {
                let file = self.file(checked_name(name)?, line.value()?)?;
                self.files.push(file);
            }
            _ => {}
        }
        Ok(())
    }

    fn index_of(&mut self, label: &str) -> io::Result<u32> {
        if let Some(index) = self.labels.iter().position(|it| it == label) {
            return Ok(index as u32);
        }
        if !is_label(label) || self.labels.len() == MAX_LABELS {
            return Err(corrupt(format!(
                "it refers to {label:.100}, which is not a backup's label"
            )));
        }
        self.labels.push(label.into());
        Ok(self.labels.len() as u32 - 1)
    }

    fn file(&mut self, name: Box<[u8]>, entry: Entry) -> io::Result<File> {
        let invalid = || corrupt(format!("its entry for {} is not valid", name.escape_ascii()));
        let (len, mut checksum) = (entry.size.ok_or_else(invalid)?, [0; 20]);
        if len > 0 {
            hex::decode_to_slice(entry.checksum.unwrap_or_default(), &mut checksum)
                .map_err(|_| invalid())?;
        }
        let stored_len = entry.repo_size.unwrap_or(len);
        let stored = entry.bno..entry.bno.checked_add(stored_len).ok_or_else(invalid)?;
        let is_mapped = entry.bim > 0;
        if is_mapped
            && (!(1..=MAX_BLOCK_BYTES / BLOCK_UNIT).contains(&entry.bi)
                || u64::from(entry.bim) > stored_len)
        {
            return Err(invalid());
        }
        let blocks = is_mapped.then(|| Blocks {
            block_bytes: (entry.bi * BLOCK_UNIT) as u32,
            checksum_bytes: entry.bic.unwrap_or(SHORTEST_BLOCK_CHECKSUM),
            map_bytes: entry.bim,
        });
        let holder = self.index_of(&entry.reference.unwrap_or_else(|| self.label.clone()))?;
        Ok(File { name, len, checksum, holder, bundle: entry.bni, stored, blocks })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_its_backup() {
        let parts = ["pg_data", "pg_tblspc", "..", ".", "", "base", "a\0b"];
        for (first, second, third) in
            (0..343).map(|it| (parts[it % 7], parts[it / 7 % 7], parts[it / 49]))
        {
            let is_plain = |part: &str| part.starts_with("pg_") || part == "base";
            let is_inside = first.starts_with("pg_") && is_plain(second) && is_plain(third);
            let name = [first, second, third].join("/");
            assert_eq!(checked_name(name.as_bytes()).is_ok(), is_inside, "{name}");
        }
        assert!(Manifest::default().index_of("../20270101-033958F").is_err());
    }
}
