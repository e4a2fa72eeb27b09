//! From the paths on the command line of `verify` to the paths to check.
//!
//! The server's log names a relation by a path such as `base/5/1259`. That is relative to the data
//! directory, and stands for all segments of the relation, since the block may lie in any of them.

use std::path::{Path, PathBuf};

use crate::data_dir;

const RELATION_DIRECTORIES: [&str; 3] = ["base", "global", "pg_tblspc"];

/// `pgdata` is checked as a whole, unless one of the paths lies in it.
pub fn to_verify(pgdata: Option<&PathBuf>, given: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
    if given.is_empty() {
        return Ok(vec![data_dir::choose(pgdata)?]);
    }
    let pgdata = pgdata.cloned().map(data_dir::resolve).transpose()?;
    let mut paths = Vec::new();
    for path in given {
        let is_from_log = RELATION_DIRECTORIES.iter().any(|it| path.starts_with(it));
        let data_dir = match &pgdata {
            _ if !is_from_log => None,
            Some(pgdata) => Some(pgdata.clone()),
            None if path.symlink_metadata().is_ok() => None,
            None => data_dir::in_environment().map(data_dir::resolve).transpose()?,
        };
        match data_dir {
            Some(data_dir) => paths.extend(with_segments(data_dir.join(path))),
            None => paths.push(data_dir::resolve(path.clone())?),
        }
    }
    if let Some(pgdata) = pgdata.filter(|dir| !paths.iter().any(|path| path.starts_with(dir))) {
        paths.insert(0, pgdata);
    }
    Ok(paths)
}

fn with_segments(first: PathBuf) -> Vec<PathBuf> {
    let is_later_segment = |path: &Path| {
        path.file_stem() == first.file_name()
            && path
                .extension()
                .and_then(|it| it.to_str())
                .is_some_and(|it| it.parse::<u32>().is_ok())
    };
    let beside = first.parent().and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten();
    let mut paths: Vec<_> = beside.map(|it| it.path()).filter(|it| is_later_segment(it)).collect();
    paths.sort();
    paths.insert(0, first);
    paths
}
