//! The ports with which a server of PostgreSQL 12 may be started on a data directory.
//!
//! That version derives the key of its [shared memory](super::shmem) from the port. A port too many
//! does no harm, so this collects every port that is mentioned, without the rules of precedence.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::cluster::sys;

const DEFAULT_PORT: u16 = 5432;
/// Debian keeps each cluster's configuration in a directory below this one.
const DEBIAN_CLUSTERS: &str = "/etc/postgresql/12";
const MAX_FILES: usize = 256;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_PORTS: usize = 64;

pub(super) fn candidates(data_dir: &Path) -> impl Iterator<Item = u16> {
    let mut found = Found { ports: BTreeSet::from([DEFAULT_PORT]), files: Vec::new() };
    found.add_port(&std::env::var("PGPORT").unwrap_or_default());
    found.files.extend(["postgresql.conf", "postgresql.auto.conf"].map(|it| data_dir.join(it)));
    found.read_command_line(&read(&data_dir.join("postmaster.opts")), data_dir);
    found.files.extend(list(DEBIAN_CLUSTERS.as_ref()).map(|it| it.join("postgresql.conf")));
    for index in 0..MAX_FILES {
        let Some(path) = found.files.get(index).cloned() else { break };
        found.read_configuration(&read(&path), path.parent().unwrap_or(data_dir));
    }
    found.ports.into_iter()
}

struct Found {
    ports: BTreeSet<u16>,
    /// The configuration files, both read and still to be read.
    files: Vec<PathBuf>,
}

impl Found {
    fn add_port(&mut self, text: &str) {
        if self.ports.len() < MAX_PORTS {
            self.ports.extend(text.trim().parse::<u16>());
        }
    }

    fn add_setting(&mut self, name: &str, value: &str, directory: &Path) {
        match &*name.to_ascii_lowercase().replace('-', "_") {
            "port" => self.add_port(value),
            "config_file" | "include" | "include_if_exists" => {
                self.files.push(directory.join(value));
            }
            "include_dir" if self.files.len() < MAX_FILES => {
                self.files.extend(list(&directory.join(value)));
            }
            _ => {}
        }
    }

    /// The last start's command line, in which each argument stands in double quotes.
    fn read_command_line(&mut self, text: &str, data_dir: &Path) {
        let mut arguments = text.split('"').skip(1).step_by(2);
        while let Some(argument) = arguments.next() {
            let Some((option @ ("-p" | "-c" | "--" | "-D"), value)) = argument.split_at_checked(2)
            else {
                continue;
            };
            let value = if value.is_empty() { arguments.next().unwrap_or("") } else { value };
            match (option, value.split_once('=')) {
                ("-p", _) => self.add_port(value),
                ("-D", _) => self.files.push(Path::new(value).join("postgresql.conf")),
                (_, Some((name, value))) => self.add_setting(name, value, data_dir),
                (_, None) => {}
            }
        }
    }

    fn read_configuration(&mut self, text: &str, directory: &Path) {
        let is_separator = |it: char| it == '=' || it.is_whitespace();
        for (name, rest) in text.lines().filter_map(|line| line.trim().split_once(is_separator)) {
            let rest = rest.trim_start_matches(is_separator);
            let value = match rest.strip_prefix('\'') {
                Some(quoted) => quoted.split('\'').next(),
                None => rest.split(|it: char| it == '#' || it.is_whitespace()).next(),
            };
            self.add_setting(name, value.unwrap_or(""), directory);
        }
    }
}

/// A file that cannot be read names no port.
fn read(path: &Path) -> String {
    let mut bytes = Vec::new();
    if let Ok(file) = sys::open_regular(path, false) {
        let _ = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn list(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().flatten().take(MAX_FILES).map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_found_wherever_the_server_could_take_it_from() {
        let root = tempfile::tempdir().unwrap();
        let write = |name, text: &str| std::fs::write(root.path().join(name), text).unwrap();
        std::fs::create_dir(root.path().join("conf.d")).unwrap();
        write("postgresql.conf", "#port = 6000\n Port=6001# note\ninclude_dir 'conf.d'\n");
        write("conf.d/a.conf", "port 6002\ninclude = '../postgresql.conf'\nport = 70000");
        write("postgresql.auto.conf", "port = '6003'");
        write("else where", "port\t=\t6004");
        write(
            "postmaster.opts",
            r#"/bin/postgres "-p" "6005" "-p6006" "--port=6007" "-c" "config_file=else where""#,
        );
        let ports = Vec::from_iter(candidates(root.path()).filter(|it| (6000..6100).contains(it)));
        assert_eq!(ports, Vec::from_iter(6001..=6007));
    }
}
