//! Checks one chunk of a file on disk.

use std::os::unix::fs::FileExt;

use super::Run;
use super::live::{Live, Suspect};
use super::pages::PageCheck;
use crate::cluster::backup::Head;
use crate::cluster::chunks::{Chunk, READ_BYTES};
use crate::cluster::damage::Damage;
use crate::cluster::error::{Context, Error};
use crate::cluster::names::RelationFile;
use crate::cluster::{segments, sys};
use crate::stream::{self, BadPage, Engine, Source, SourceOptions, StreamOptions};

pub(super) struct Scan<'a> {
    pub run: &'a Run<'a>,
    pub pages: PageCheck<'a>,
    /// Not for a file given alone, whose neighbours may have been left behind on purpose.
    pub checks_gaps: bool,
    pub knows_segment_size: bool,
    engine: &'a Engine,
    stream: StreamOptions,
    live: Option<Live<'a>>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(
        run: &'a Run<'a>,
        engine: &'a Engine,
        pages: PageCheck<'a>,
        is_live: bool,
    ) -> Self {
        let options = run.options;
        let stream = options.stream.verify(Some(options.check)).kernel(options.kernel);
        let stream = stream.on_bad_page(BadPage::Report);
        let live = is_live.then(|| Live::new(run, pages));
        Self { run, pages, checks_gaps: true, knows_segment_size: true, engine, stream, live }
    }

    pub(super) fn is_live(&self) -> bool {
        self.live.is_some()
    }

    pub(super) fn check(&self, chunk: &Chunk) {
        let (file, tally) = (chunk.file(), self.pages.tally);
        let read = match file.name.incremental {
            true => self.check_incremental(chunk),
            false => self.check_pages(chunk),
        };
        match read {
            Err(error) if self.is_live() && error.is_not_found() => self.changed(chunk),
            // Once is enough for a file whose chunks all fail, but a change must not hide an error.
            Err(error) if self.is_live() || chunk.mark_file() => tally.error(error),
            _ => {}
        }
        if chunk.finish() {
            self.check_length(file);
            tally.report().files += 1;
            self.run.meter.observer.file_done(&file.path);
        }
    }

    fn changed(&self, chunk: &Chunk) {
        self.pages.tally.report().changed_files += u64::from(chunk.mark_file());
    }

    fn check_length(&self, file: &RelationFile) {
        let faults = |file: &RelationFile| -> Vec<Damage> {
            let sizes = self.pages.sizes;
            let mut faults = Vec::from_iter(segments::partial_page(file, sizes));
            if self.knows_segment_size {
                faults.extend(segments::long_segment(file, sizes));
            }
            if self.checks_gaps {
                faults.extend(segments::gap_on_disk(file, sizes));
            }
            faults
        };
        let faults = match &self.live {
            Some(live) => live.lasting_faults(file, faults),
            None => faults(file),
        };
        faults.into_iter().for_each(|damage| self.pages.tally.damage(damage));
    }

    fn check_pages(&self, chunk: &Chunk) -> Result<(), Error> {
        let (file, sizes, tally) = (chunk.file(), self.pages.sizes, self.pages.tally);
        let block_at = |offset| (offset / sizes.page_bytes()) as u32;
        let blocks = block_at(chunk.bytes.start)..block_at(chunk.bytes.end);
        if blocks.is_empty() {
            return Ok(());
        }
        let failure = |error: stream::Error| Error::of_stream(&file.path, &error);
        let options = SourceOptions::default().page_size(sizes.page_size);
        let options = options.direct(self.run.options.direct).first_block(file.first_block(sizes)?);
        let source = Source::file(&file.path, &options).map_err(failure)?;
        let mut stream = self.engine.stream(&source, blocks, &self.stream).map_err(failure)?;

        let mut suspects = Vec::new();
        while !self.run.meter.is_cancelled() {
            match stream.next_run() {
                Ok(None) => break,
                Ok(Some(run)) => {
                    let (bytes, verdicts) = (run.bytes(), run.verdicts().expect("a check was set"));
                    let blocks = run.first_block()..u32::MAX;
                    self.pages.count(file, blocks, bytes, verdicts, |damage, page| {
                        match self.live {
                            Some(_) => suspects.push(Suspect::new(damage, page)),
                            None => tally.damage(damage),
                        }
                    });
                    self.run.meter.read(bytes.len() as u64);
                }
                Err(stream::Error::PastEnd { .. }) if self.is_live() => {
                    self.changed(chunk);
                    break;
                }
                Err(error @ stream::Error::Read { .. }) => tally.error(failure(error)),
                Err(error) => return Err(failure(error)),
            }
        }
        drop(stream);
        match &self.live {
            Some(live) if !suspects.is_empty() => {
                let open = |blocks: Vec<u32>| self.engine.stream(&source, blocks, &self.stream);
                live.recheck(chunk, suspects, open).map_err(failure)
            }
            _ => Ok(()),
        }
    }

    fn check_incremental(&self, chunk: &Chunk) -> Result<(), Error> {
        let (file, sizes) = (chunk.file(), self.pages.sizes);
        let path = &file.path;
        let mut handle = sys::open_regular(path, false).cannot("open", path)?;
        let header = match Head::read(&mut handle, file.len).cannot("read", path)? {
            Ok(head) => head.read_blocks(&mut handle, sizes.page_size, sizes.segment_pages),
            Err(flaw) => Ok(Err(flaw)),
        };
        let header = match header.cannot("read", path)? {
            Ok(header) => header,
            Err(flaw) => {
                if chunk.is_first() {
                    self.pages.bad_incremental(file, flaw);
                }
                return Ok(());
            }
        };
        let start = header.header_bytes.clamp(chunk.bytes.start, chunk.bytes.end);
        self.run.meter.read(start - chunk.bytes.start);
        let mut buffer = vec![0; READ_BYTES.min((chunk.bytes.end - start) as usize)];
        for offset in (start..chunk.bytes.end).step_by(READ_BYTES) {
            if self.run.meter.is_cancelled() {
                break;
            }
            let bytes = &mut buffer[..READ_BYTES.min((chunk.bytes.end - offset) as usize)];
            handle.read_exact_at(bytes, offset).cannot("read", path)?;
            let index = (offset - header.header_bytes) / sizes.page_bytes();
            self.pages.check(file, header.blocks[index as usize..].iter().copied(), bytes)?;
            self.run.meter.read(bytes.len() as u64);
        }
        if self.run.options.direct {
            sys::drop_cache(&handle, 0, chunk.bytes.end);
        }
        Ok(())
    }
}
