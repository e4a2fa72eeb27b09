//! From what people give as a cluster to its data directory.
//!
//! Debian keeps a cluster's configuration in a directory of its own, and its `-D` and `PGDATA` name
//! that. The server finds the data through `data_directory` there, and so do we.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pagesum::cluster::printable;

use crate::console;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Bounds includes that lead round in a circle.
const MAX_FILES: usize = 256;

pub fn in_environment() -> Option<PathBuf> {
    std::env::var_os("PGDATA").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// The one that was given, or else `PGDATA`.
pub fn choose(given: Option<&PathBuf>) -> Result<PathBuf, String> {
    let path = given.cloned().or_else(in_environment);
    resolve(path.ok_or("give a path, or set PGDATA")?)
}

/// Any path but a directory of configuration stays as it is.
pub fn resolve(path: PathBuf) -> Result<PathBuf, String> {
    let configuration = path.join("postgresql.conf");
    if !configuration.is_file() || !holds_only_text(&path) {
        return Ok(path);
    }
    let mut reader = Reader { data_directory: None, files_left: MAX_FILES };
    reader.read(&configuration)?;
    match reader.data_directory {
        Some(found) if found.is_relative() => Err(format!(
            "{}: its data_directory, {}, depends on where the server is started; give the data \
             directory itself",
            printable(configuration),
            printable(found)
        )),
        Some(found) => {
            console::error(format!(
                "{} sets the data directory {}",
                printable(configuration),
                printable(&found)
            ));
            Ok(found)
        }
        None => Ok(path),
    }
}

/// A backup may have a copy of the configuration beside it, which must not lead to the live cluster.
fn holds_only_text(directory: &Path) -> bool {
    let is_text = |path: &Path| match path.is_dir() {
        true => {
            path.read_dir().into_iter().flatten().flatten().all(|it| is_configuration(&it.path()))
        }
        // Only the server's user may read `pg_hba.conf`.
        false if is_configuration(path) => true,
        false => !is_named_like_backup(path) && read_start(path).is_ok_and(|it| !it.contains(&0)),
    };
    fs::read_dir(directory)
        .is_ok_and(|mut entries| entries.all(|it| it.is_ok_and(|it| is_text(&it.path()))))
}

/// A failed backup leaves an empty archive, and a manifest is text.
fn is_named_like_backup(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ["backup", ".tar", ".tgz", "PG_VERSION", "tablespace_map"].iter().any(|it| name.contains(it))
}

fn is_configuration(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(".conf"))
}

fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}

struct Reader {
    /// The last setting counts.
    data_directory: Option<PathBuf>,
    files_left: usize,
}

impl Reader {
    fn read(&mut self, file: &Path) -> Result<(), String> {
        let cannot = |path: &Path, cause| format!("{}: cannot read: {cause}", printable(path));
        let endless = || cannot(file, io::Error::other("its includes have no end"));
        self.files_left = self.files_left.checked_sub(1).ok_or_else(endless)?;
        let text = read_start(file).map_err(|cause| cannot(file, cause))?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        for (name, value) in text.split(|&byte| byte == b'\n').filter_map(parse_line) {
            let value = Path::new(OsStr::from_bytes(&value));
            let included = file.parent().unwrap_or(file).join(value);
            match name.to_ascii_lowercase().as_slice() {
                b"data_directory" => self.data_directory = Some(value.to_owned()),
                b"include" => self.read(&included)?,
                b"include_if_exists" if included.exists() => self.read(&included)?,
                b"include_dir" => {
                    let entries =
                        fs::read_dir(&included).map_err(|cause| cannot(&included, cause))?;
                    let mut names: Vec<_> = entries.flatten().map(|it| it.file_name()).collect();
                    names
                        .retain(|it| it.as_bytes().ends_with(b".conf") && it.as_bytes()[0] != b'.');
                    names.sort();
                    names.iter().try_for_each(|name| self.read(&included.join(name)))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// `name [=] value [# comment]`. In quotes, a quote is doubled or follows a backslash.
fn parse_line(line: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let line = line.trim_ascii();
    let (name, rest) =
        line.split_at(line.iter().position(|&it| it == b'=' || it.is_ascii_whitespace())?);
    let rest = rest.trim_ascii_start();
    let rest = rest.strip_prefix(b"=").unwrap_or(rest).trim_ascii_start();
    let Some(mut quoted) = rest.strip_prefix(b"'") else {
        let word = rest.split(|&it| it == b'#' || it.is_ascii_whitespace()).next()?;
        return Some((name, word.to_vec()));
    };
    let mut value = Vec::new();
    loop {
        quoted = match quoted {
            [b'\'', byte @ b'\'', rest @ ..] | [b'\\', byte, rest @ ..] => {
                value.push(*byte);
                rest
            }
            [b'\'', ..] => return Some((name, value)),
            [byte, rest @ ..] => {
                value.push(*byte);
                rest
            }
            [] => return None,
        };
    }
}
