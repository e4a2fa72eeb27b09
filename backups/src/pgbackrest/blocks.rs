//! Puts a file together from the blocks that several backups hold.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::block_map::{self, Run};
use super::encoding::Encoding;
use super::manifest::{Blocks, File};
use crate::decode::read_at_most;
use crate::problem::corrupt;
use crate::store::Store;

/// Super blocks that lie close together are read at once, up to this many bytes.
const SPAN_BYTES: u64 = 1 << 20;
const MAX_GAP_BYTES: u64 = 64 << 10;
const SPANS_AHEAD: usize = 16;
/// For a map, and for a super block before and after decoding.
const MAX_PIECE_BYTES: u64 = 64 << 20;
/// For all that the reader of one file holds.
const MAX_HELD_BYTES: usize = 512 << 20;

/// Gives the stored file of a backup and a bundle.
pub type Locate = Box<dyn Fn(u64, u64) -> Option<PathBuf> + Send>;

/// Bytes of a stored file that are read at once.
struct Span {
    path: PathBuf,
    range: Range<u64>,
}

/// What is held of one backup.
#[derive(Default)]
struct Held {
    span: (Range<u64>, Vec<u8>),
    /// The last super block, after decoding.
    super_block: (Range<u64>, Vec<u8>),
    runs_left: usize,
}

pub struct BlockReader {
    store: Arc<Store>,
    encoding: Encoding,
    block_bytes: u64,
    runs: std::vec::IntoIter<Run>,
    /// In the order in which they are needed.
    spans: VecDeque<Span>,
    prefetched: usize,
    held: BTreeMap<u64, Held>,
    /// The backup whose super block is being given out, and the bytes that are left of it.
    present: (u64, Range<usize>),
}

/// What is read first: all stored bytes if they are few, and otherwise the map at their end.
pub fn first_range(file: &File, shape: Blocks) -> Range<u64> {
    let Range { start, end } = file.stored;
    if end - start <= SPAN_BYTES { start..end } else { end - u64::from(shape.map_bytes)..end }
}

fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn too_large() -> io::Error {
    io::Error::other("its blocks are too large to put together")
}

fn read_span(store: &Store, Span { path, range }: &Span) -> io::Result<Vec<u8>> {
    let name = pagesum::cluster::printable(path);
    let len =
        store.stamp(path).map_err(|it| io::Error::new(it.kind(), format!("{name}: {it}")))?.len;
    if len < range.end {
        return Err(corrupt(format!("{name} is cut off")));
    }
    read_at_most(store.read(path, range.clone())?, MAX_PIECE_BYTES)?.ok_or_else(too_large)
}

impl BlockReader {
    pub fn open(
        store: &Arc<Store>,
        encoding: &Encoding,
        (file, shape): (&File, Blocks),
        locate: &Locate,
    ) -> io::Result<Self> {
        let invalid = || corrupt("its map of blocks is not valid");
        let path = locate(file.holder.into(), file.bundle).ok_or_else(invalid)?;
        let first = Span { path, range: first_range(file, shape) };
        let bytes = read_span(store, &first)?;
        let map =
            bytes.get(bytes.len().wrapping_sub(shape.map_bytes as usize)..).ok_or_else(invalid)?;
        let only_encrypted = Encoding { compression: None, ..encoding.clone() };
        let map = read_at_most(
            only_encrypted.decode(Box::new(Cursor::new(map.to_vec())), true),
            MAX_PIECE_BYTES,
        )?;
        let runs = map.and_then(|it| block_map::parse(&it, shape)).ok_or_else(invalid)?;
        let blocks = runs.iter().map(|run| run.blocks.end - run.blocks.start).sum::<u64>();
        if blocks != file.len.div_ceil(shape.block_bytes.into()) {
            return Err(invalid());
        }

        let mut held = BTreeMap::from([(
            file.holder.into(),
            Held { span: (first.range, bytes), ..Held::default() },
        )]);
        let (mut spans, mut latest) = (VecDeque::<Span>::new(), BTreeMap::<u64, usize>::new());
        for Run { holder, bundle, stored, .. } in &runs {
            let own = held.entry(*holder).or_default();
            own.runs_left += 1;
            let is_near = |span: &&mut Span| {
                let Range { start, end } = span.range;
                (start..=end.saturating_add(MAX_GAP_BYTES)).contains(&stored.start)
                    && (stored.end <= end || stored.end - start <= SPAN_BYTES)
            };
            match latest.get(holder).and_then(|&index| spans.get_mut(index)).filter(is_near) {
                Some(span) => span.range.end = span.range.end.max(stored.end),
                None if !latest.contains_key(holder) && contains(&own.span.0, stored) => {}
                None => {
                    latest.insert(*holder, spans.len());
                    spans.push_back(Span {
                        path: locate(*holder, *bundle).ok_or_else(invalid)?,
                        range: stored.clone(),
                    });
                }
            }
        }
        let (store, encoding, block_bytes) =
            (Arc::clone(store), encoding.clone(), shape.block_bytes.into());
        Ok(Self {
            store,
            encoding,
            block_bytes,
            runs: runs.into_iter(),
            spans,
            prefetched: 0,
            held,
            present: (u64::MAX, 0..0),
        })
    }

    fn begin(&mut self, Run { holder, stored, blocks, .. }: Run) -> io::Result<()> {
        if self.held.get(&self.present.0).is_some_and(|it| it.runs_left == 0) {
            self.held.remove(&self.present.0);
        }
        for Span { path, range } in self.spans.iter().take(SPANS_AHEAD).skip(self.prefetched) {
            self.store.prefetch_range(path, range.clone());
        }
        self.prefetched = self.spans.len().min(SPANS_AHEAD);

        let invalid = || corrupt("its map of blocks does not fit them");
        let held = self.held.get_mut(&holder).ok_or_else(invalid)?;
        held.runs_left -= 1;
        let is_new_span = !contains(&held.span.0, &stored);
        if is_new_span {
            let span = self
                .spans
                .pop_front()
                .filter(|it| contains(&it.range, &stored))
                .ok_or_else(invalid)?;
            held.span = (span.range.clone(), read_span(&self.store, &span)?);
            self.prefetched -= 1;
        }
        if held.super_block.0 != stored {
            let [start, end] =
                [stored.start, stored.end].map(|it| (it - held.span.0.start) as usize);
            let bytes = held.span.1.get(start..end).ok_or_else(invalid)?.to_vec();
            let decoded = read_at_most(
                self.encoding.decode(Box::new(Cursor::new(bytes)), true),
                MAX_PIECE_BYTES,
            )?;
            held.super_block = (stored, decoded.ok_or_else(too_large)?);
        }
        let len = held.super_block.1.len() as u64;
        let [start, end] = [blocks.start, blocks.end]
            .map(|it| it.saturating_mul(self.block_bytes).min(len) as usize);
        self.present = (holder, start..end);
        let held_bytes =
            || self.held.values().map(|it| it.span.1.len() + it.super_block.1.len()).sum::<usize>();
        if is_new_span && held_bytes() > MAX_HELD_BYTES { Err(too_large()) } else { Ok(()) }
    }
}

impl Read for BlockReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.present.1.is_empty() {
            let Some(run) = self.runs.next() else { return Ok(0) };
            self.begin(run)?;
        }
        let (holder, rest) = &mut self.present;
        let count = (&self.held[holder].super_block.1[rest.clone()]).read(buffer)?;
        rest.start += count;
        Ok(count)
    }
}
