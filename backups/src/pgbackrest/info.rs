//! The form that all of pgBackRest's records have, and its two info files.
//!
//! A record has sections of lines `key=JSON`. Its checksum is the SHA-1 of all of it, written as one
//! JSON object.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use sha1::{Digest, Sha1};

use super::manifest::is_label;
use crate::problem::{corrupt, unsupported};

const MAX_LINE_BYTES: u64 = 4 << 20;
const FORMAT: &[u8] = b"5";

pub struct Line<'a> {
    pub section: &'a [u8],
    pub key: &'a [u8],
    value: &'a [u8],
}

impl Line<'_> {
    pub fn value<T: DeserializeOwned>(&self) -> io::Result<T> {
        let refuse =
            |cause| unsupported(format!("it has an entry that is not understood ({cause})"));
        serde_json::from_slice(self.value).map_err(refuse)
    }
}

/// A key may have equals signs of its own, so the value is the longest end of the line that is JSON.
fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut signs = (0..line.len()).filter(|&at| line[at] == b'=').take(64).peekable();
    let is_json = |at: usize| serde_json::from_slice::<IgnoredAny>(&line[at + 1..]).is_ok();
    let at = std::iter::from_fn(|| Some((signs.next()?, signs.peek().is_none())))
        .find(|&(at, is_last)| is_last || is_json(at))?;
    Some((&line[..at.0], &line[at.0 + 1..]))
}

fn hash_string(hash: &mut Sha1, text: &[u8]) {
    let mut quoted = vec![b'"'];
    for &byte in text {
        match b"\"\\\n\r\t\x08\x0c".iter().position(|&it| it == byte) {
            Some(index) => quoted.extend([b'\\', b"\"\\nrtbf"[index]]),
            None => quoted.push(byte),
        }
    }
    hash.update(quoted);
    hash.update(b"\"");
}

/// Gives `visit` each entry. Its first error counts only if the checksum then proves to be right.
pub fn read(input: impl Read, mut visit: impl FnMut(Line<'_>) -> io::Result<()>) -> io::Result<()> {
    let (mut input, mut hash) = (BufReader::with_capacity(64 << 10, input), Sha1::new());
    let (mut line, mut section, mut hashed_section) = (Vec::new(), Vec::new(), None);
    let (mut stated, mut format, mut outcome) = (None, None, Ok(()));
    loop {
        line.clear();
        match (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64 {
            0 => break,
            MAX_LINE_BYTES => return Err(corrupt("it has a line of more than 4 MiB")),
            _ => {}
        }
        let (key, value) = match line.strip_suffix(b"\n").unwrap_or(&line) {
            [] => continue,
            [b'[', name @ .., b']'] => {
                section = name.into();
                continue;
            }
            entry => split(entry).ok_or_else(|| corrupt("a line is not a key with a value"))?,
        };
        match (&section[..], key) {
            (b"backrest", b"backrest-checksum") => {
                stated = Some(value.to_vec());
                continue;
            }
            (b"backrest", b"backrest-format") => format = Some(value.to_vec()),
            _ => {}
        }
        if hashed_section.as_ref() == Some(&section) {
            hash.update(b",");
        } else {
            hash.update(if hashed_section.is_some() { &b"},"[..] } else { b"{" });
            hash_string(&mut hash, &section);
            hash.update(b":{");
            hashed_section = Some(section.clone());
        }
        hash_string(&mut hash, key);
        hash.update(b":");
        hash.update(value);
        outcome = outcome.and_then(|()| visit(Line { section: &section, key, value }));
    }
    let computed = format!("\"{}\"", hex::encode(hash.chain_update(b"}}").finalize()));
    match format {
        Some(other) if other != FORMAT && other.iter().all(u8::is_ascii_digit) => Err(unsupported(
            format!("it has format {} of pgBackRest, and only 5 is read", other.escape_ascii()),
        )),
        _ if stated.is_none() => Err(corrupt("it is cut off")),
        _ if stated.as_deref() != Some(computed.as_bytes()) => {
            Err(corrupt("its checksum is wrong"))
        }
        None => Err(unsupported("it does not tell its format")),
        Some(_) => outcome,
    }
}

/// `backup.info` or `archive.info`.
#[derive(Default)]
pub struct StanzaInfo {
    pub backups: BTreeMap<String, ListedBackup>,
    pub clusters: BTreeMap<u32, Cluster>,
    pub passphrase: Option<String>,
}

#[derive(Deserialize)]
pub struct ListedBackup {
    #[serde(rename = "backup-prior")]
    pub prior: Option<String>,
    #[serde(rename = "db-id")]
    pub cluster: u32,
}

#[derive(Deserialize)]
pub struct Cluster {
    #[serde(rename = "db-system-id", alias = "db-id")]
    pub system_identifier: u64,
    #[serde(rename = "db-version")]
    pub version: String,
}

impl StanzaInfo {
    pub fn parse(input: impl Read) -> io::Result<Self> {
        let mut info = Self::default();
        read(input, |line| {
            let (key, invalid) =
                (String::from_utf8_lossy(line.key), || corrupt("it has an invalid name"));
            match line.section {
                b"backup:current" if is_label(&key) => {
                    drop(info.backups.insert(key.into(), line.value()?))
                }
                b"backup:current" => return Err(invalid()),
                b"db:history" => {
                    // The version is a part of a directory's name.
                    let cluster: Cluster = line.value()?;
                    let is_number =
                        cluster.version.bytes().all(|it| it.is_ascii_digit() || it == b'.');
                    info.clusters.insert(
                        key.parse().ok().filter(|_| is_number).ok_or_else(invalid)?,
                        cluster,
                    );
                }
                b"cipher" if key == "cipher-pass" => {
                    info.passphrase = Some(line.value().map_err(|_| invalid())?)
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(info)
    }
}
