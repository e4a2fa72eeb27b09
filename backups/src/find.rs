//! Recognizes a repository, one server's part of it, or one backup in it.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pagesum::cluster::printable;

use crate::catalog::{Catalog, Tool};
use crate::options::Options;
use crate::store::{Names, Store, is_s3};
use crate::{barman, pgbackrest, plain};

/// A directory with more entries than this is not searched for servers or backups.
const MAX_ENTRIES: usize = 10_000;

/// A repository, or the part of one that a path names.
pub struct Repository {
    pub(crate) servers: Vec<Server>,
}

pub(crate) struct Server {
    pub name: String,
    pub tool: Tool,
    pub path: PathBuf,
    pub catalog: Box<dyn Catalog>,
    /// The one backup that the path names.
    pub only: Option<String>,
}

pub(crate) struct Finder<'a> {
    pub store: &'a Arc<Store>,
    pub options: &'a Options,
}

fn has(names: &Names, name: &str) -> bool {
    names.contains_key(OsStr::new(name))
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

fn directories(names: &Names) -> impl Iterator<Item = &OsStr> {
    names.iter().filter(|(_, is_directory)| **is_directory).map(|(name, _)| name.as_os_str())
}

impl Finder<'_> {
    pub fn find(&self, given: &Path) -> io::Result<Option<Repository>> {
        // The names of the directories above matter, and `latest` is a link to a backup.
        let is_indirect = !is_s3(given)
            && (given.is_relative() || given.file_name().is_none() || given.is_symlink());
        let path = &if is_indirect { self.store.canonical(given) } else { given.to_owned() };
        let names = self.store.names(path)?;
        if names.len() > MAX_ENTRIES
            || ["global", "PG_VERSION", "backup_label"].iter().any(|it| has(&names, it))
        {
            return Ok(None);
        }
        let mut servers = self.in_pgbackrest(path, &names)?;
        if servers.is_empty() {
            servers = self.in_barman(path, &names)?;
        }
        if servers.is_empty() && self.holds_plain_backups(path, &names) {
            let (store, wal_dir) = (Arc::clone(self.store), self.options.wal_dir.clone());
            let catalog = Box::new(plain::Directory { store, path: given.into(), wal_dir });
            let name = printable(name_of(path));
            servers.push(Server {
                name,
                tool: Tool::PgBaseBackup,
                path: given.into(),
                catalog,
                only: None,
            });
        }
        Ok((!servers.is_empty()).then_some(Repository { servers }))
    }

    fn stanza(&self, root: &Path, name: &OsStr) -> Server {
        let catalog = pgbackrest::Stanza::new(self.store, root, name, &self.options.passphrases);
        let (path, catalog) = (root.join("backup").join(name), Box::new(catalog));
        Server { name: printable(name), tool: Tool::PgBackRest, path, catalog, only: None }
    }

    /// A stanza has a directory under `backup`, and one under `archive`.
    fn in_pgbackrest(&self, path: &Path, names: &Names) -> io::Result<Vec<Server>> {
        let is_kind = |path: &Path| matches!(name_of(path).to_str(), Some("backup" | "archive"));
        let above = Vec::from_iter(path.ancestors().take(4));
        let has_backups =
            |names: &Names| names.keys().any(|it| it.to_str().is_some_and(pgbackrest::is_label));
        let is_stanza = |names: &Names| {
            ["backup.info.copy", "archive.info.copy", "archive.info", "backup.history"]
                .iter()
                .any(|it| has(names, it))
                || has_backups(names)
        };
        match above[..] {
            [_, stanza, kind, root] if name_of(kind) == "backup" => {
                if let Some(label) = name_of(path).to_str().filter(|it| pgbackrest::is_label(it)) {
                    return Ok(vec![Server {
                        only: Some(label.into()),
                        ..self.stanza(root, name_of(stanza))
                    }]);
                }
            }
            _ => {}
        }
        let root = match above[..] {
            [_, kind, root, ..] if is_kind(kind) && is_stanza(names) => {
                return Ok(vec![self.stanza(root, name_of(path))]);
            }
            _ if has(names, "backup") || has(names, "archive") => path,
            [_, root, ..] if is_kind(path) => root,
            _ => return Ok(Vec::new()),
        };
        let mut stanzas = std::collections::BTreeSet::new();
        for kind in ["backup", "archive"].map(|kind| root.join(kind)) {
            for name in directories(&self.store.names(&kind).unwrap_or_default()).take(MAX_ENTRIES)
            {
                // A stanza that cannot be listed must not be passed over.
                let names = self.store.names(&kind.join(name));
                if names.map_or(!stanzas.is_empty(), |names| is_stanza(&names)) {
                    stanzas.insert(name.to_owned());
                }
            }
        }
        let is_repository = !stanzas.is_empty();
        let all =
            if is_repository { self.store.names(&root.join("backup"))? } else { Names::new() };
        stanzas.extend(directories(&all).filter(|it| *it != "lost+found").map(OsStr::to_owned));
        Ok(stanzas.iter().map(|name| self.stanza(root, name)).collect())
    }

    fn barman_server(&self, path: &Path) -> Server {
        let (store, wal_dir) = (Arc::clone(self.store), self.options.wal_dir.clone());
        let catalog = Box::new(barman::Server { store, path: path.into(), wal_dir });
        Server {
            name: printable(name_of(path)),
            tool: Tool::Barman,
            path: path.into(),
            catalog,
            only: None,
        }
    }

    fn in_barman(&self, path: &Path, names: &Names) -> io::Result<Vec<Server>> {
        let is_server = |path: &Path| barman::is_server(self.store, path, &self.store.names(path)?);
        let id = name_of(path).to_str().filter(|it| barman::is_backup_id(it));
        match (&Vec::from_iter(path.ancestors().take(3))[..], id) {
            ([_, base, server], Some(id)) if name_of(base) == "base" && is_server(server)? => {
                return Ok(vec![Server { only: Some(id.into()), ..self.barman_server(server) }]);
            }
            ([_, server, ..], _)
                if name_of(path) == "base" && is_server(server).unwrap_or(false) =>
            {
                return Ok(vec![self.barman_server(server)]);
            }
            _ if barman::is_server(self.store, path, names)? => {
                return Ok(vec![self.barman_server(path)]);
            }
            _ => {}
        }
        let children = directories(names)
            .filter(|it| *it != "lost+found" && !it.as_encoded_bytes().starts_with(b"."));
        let tested =
            Vec::from_iter(children.map(|it| path.join(it)).map(|it| (is_server(&it).ok(), it)));
        let is_home = tested.iter().any(|(is_server, _)| *is_server == Some(true));
        // A directory that cannot be listed may be a server's, and must not be passed over.
        let servers = tested.iter().filter(|(is_server, _)| is_home && *is_server != Some(false));
        Ok(servers.map(|(_, path)| self.barman_server(path)).collect())
    }

    fn holds_plain_backups(&self, path: &Path, names: &Names) -> bool {
        let mut inner =
            directories(names).filter_map(|name| self.store.names(&path.join(name)).ok());
        !plain::is_backup(names) && inner.any(|names| plain::is_backup(&names))
    }
}
