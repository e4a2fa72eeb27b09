//! `backup.info`: lines of `name=value`, with Python's values.

use std::collections::BTreeMap;
use std::io;

use pagesum::cluster::parse_lsn;

use crate::catalog::BEING_WRITTEN;
use crate::problem::{corrupt, unsupported};

/// What a `backup.info` says.
#[derive(Debug)]
pub struct Info {
    /// Why Barman would not restore it.
    pub unfinished: Option<&'static str>,
    pub end_lsn: Option<u64>,
    pub parent: Option<String>,
    pub system_identifier: Option<String>,
    pub tablespaces: Vec<u32>,
}

impl Info {
    pub fn parse(bytes: &[u8]) -> io::Result<Self> {
        let text = str::from_utf8(bytes).map_err(|_| corrupt("it is not text"))?;
        let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
        let fields: Option<BTreeMap<_, _>> = lines.map(|line| line.split_once('=')).collect();
        let fields = fields.ok_or_else(|| corrupt("a line is not a name with a value"))?;
        let field = |name| fields.get(name).map(|it| it.trim()).filter(|it| *it != "None");
        let lacks = |name| corrupt(format!("it has no valid {name}"));
        let unfinished = match field("status").ok_or_else(|| lacks("status"))? {
            "DONE" => None,
            "FAILED" => Some("Barman has marked it as failed"),
            "WAITING_FOR_WALS" => Some("Barman is waiting for its WAL"),
            "EMPTY" | "STARTED" | "SYNCING" => Some(BEING_WRITTEN),
            other => return Err(unsupported(format!("its status {other} is not known"))),
        };
        let info = Self {
            unfinished,
            end_lsn: field("end_xlog").and_then(parse_lsn),
            parent: field("parent_backup_id").map(Into::into),
            system_identifier: field("systemid").map(Into::into),
            tablespaces: field("tablespaces").map(oids_in).unwrap_or_default(),
        };
        let is_tested = matches!(field("mode"), None | Some("postgres" | "rsync-concurrent"));
        let refusal = match () {
            () if unfinished.is_some() => return Ok(info),
            () if info.end_lsn.is_none() => return Err(lacks("end_xlog")),
            () if field("version").is_none() => return Err(lacks("version")),
            () if field("snapshots_info").is_some() => "consists of disk snapshots",
            () if field("encryption").is_some() => "is encrypted",
            () if !is_tested => "was taken with a method other than rsync or postgres",
            () => return Ok(info),
        };
        Err(unsupported(format!(
            "the backup {refusal}, which is not read; restore it, and check that"
        )))
    }
}

/// The numbers outside the strings of a list such as `[('space', 16384, '/srv/space')]`.
fn oids_in(list: &str) -> Vec<u32> {
    let (mut outside, mut quote, mut characters) = (String::new(), None, list.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (None, _) => outside.push(character),
            (Some(_), '\\') => _ = characters.next(),
            (Some(open), _) => quote = quote.filter(|_| character != open),
        }
    }
    outside.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
}
