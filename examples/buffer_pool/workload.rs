//! What the backends do with the pool.

use std::path::Path;

use pagesum::stream::{Error, Source, SourceOptions};

use crate::pool::{Counts, Pool, Tag};

const LOOKUP_THREADS: usize = 4;
const LOOKUPS: u64 = 2000;
const LEVELS: usize = 3;
const PREFETCH_PAGES: usize = 16;

#[derive(Debug)]
#[allow(dead_code, reason = "it is printed")]
pub struct Summary {
    forks: usize,
    pages: usize,
    /// Of all the pages that were looked at. It does not depend on the pool's size, or on timing.
    digest: u64,
    counts: Counts,
}

/// Every fork of every relation in `base`. None holds a descriptor, so there may be any number.
fn open_forks(folder: &Path, direct: bool) -> Result<Vec<Source>, Box<dyn std::error::Error>> {
    let mut paths = Vec::new();
    let base = folder.join("base");
    for database in base.read_dir().map_err(|error| format!("cannot list {base:?}: {error}"))? {
        for file in database?.path().read_dir()? {
            let file = file?;
            let name = file.file_name().to_string_lossy().into_owned();
            if name.starts_with(|first: char| first.is_ascii_digit()) && !name.contains('.') {
                paths.push(file.path());
            }
        }
    }
    paths.sort();
    let options = SourceOptions::default().direct(direct).close_when_idle(true);
    Ok(paths.iter().map(|path| Source::relation(path, &options)).collect::<Result<_, _>>()?)
}

fn mix(seed: u64, page: &[u8]) -> u64 {
    let header = page[..32].iter().map(|byte| u64::from(*byte));
    header.fold(seed, |hash, byte| (hash ^ hash >> 29 ^ byte).wrapping_mul(0x9E37_79B9_7F4A_7C15))
}

/// As in an index, each page decides which one is read next.
fn look_up(pool: &Pool, backend: usize, tags: &[Tag]) -> Result<u64, Error> {
    let descend = |key| {
        (0..LEVELS).try_fold(key, |hash: u64, _| {
            let page = pool.pin(backend, tags[(hash % tags.len() as u64) as usize])?;
            Ok(mix(hash, page.bytes()))
        })
    };
    (0..LOOKUPS).try_fold(0, |digest, key| Ok(digest ^ descend(key * (backend as u64 + 1))?))
}

fn scan(pool: &Pool, backend: usize, tags: &[Tag]) -> Result<u64, Error> {
    let mut digest = 0;
    for (index, tag) in tags.iter().enumerate() {
        if index % PREFETCH_PAGES == 0 {
            pool.prefetch(backend, tags[index..].iter().take(2 * PREFETCH_PAGES).copied());
        }
        digest = mix(digest, pool.pin(backend, *tag)?.bytes());
    }
    Ok(digest)
}

pub fn run(
    folder: &Path,
    direct: bool,
    frames: usize,
) -> Result<Summary, Box<dyn std::error::Error>> {
    let pool = Pool::new(open_forks(folder, direct)?, frames, LOOKUP_THREADS + 1)?;
    let blocks =
        |(index, fork): (usize, &Source)| (0..fork.pages()).map(move |block| (index, block));
    let tags: Vec<Tag> = pool.forks.iter().enumerate().flat_map(blocks).collect();
    if tags.is_empty() {
        return Err("it has no pages".into());
    }
    let digest = std::thread::scope(|scope| {
        let (pool, tags) = (&pool, &tags);
        let work = |backend| if backend == LOOKUP_THREADS { scan } else { look_up };
        let spawn = |backend| scope.spawn(move || work(backend)(pool, backend, tags));
        let threads: Vec<_> = (0..=LOOKUP_THREADS).map(spawn).collect();
        threads.into_iter().try_fold(0, |all, thread| thread.join().unwrap().map(|one| all ^ one))
    })?;
    Ok(Summary { forks: pool.forks.len(), pages: tags.len(), digest, counts: pool.counts() })
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn a_backend_shares_and_finishes_the_read_of_one_that_is_idle() {
        let pool = Pool::new(open_forks("sample/cluster".as_ref(), false).unwrap(), 8, 2).unwrap();
        pool.prefetch(0, [(0, 1), (0, 3), (0, 9999)]);
        assert_eq!(pool.pin(1, (0, 3)).unwrap().block(), 3);
        assert_eq!((pool.counts().reads, pool.counts().shared_reads), (3, 1));
        assert!(matches!(pool.pin(1, (0, 9999)), Err(Error::PastEnd { .. })));
    }

    #[test]
    fn a_small_pool_gives_the_same_pages_and_a_large_one_reads_each_once() {
        let run = |frames| run("sample/cluster".as_ref(), false, frames).unwrap();
        let (large, small) = (run(1024), run(2 * PREFETCH_PAGES + 8));
        assert_eq!(large.counts.reads, large.pages as u64);
        assert!(small.counts.reads > large.counts.reads, "{small:?}");
        assert_eq!((small.digest, small.counts.pins), (large.digest, large.counts.pins));
    }
}
