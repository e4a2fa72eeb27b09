//! Sets the jobs to work on one archive.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::entries::Entries;
use super::guess::Guess;
use super::input::Input;
use super::reader::{Contents, Piece, Reader};
use crate::cluster::chunks::{READ_BYTES, ReadBuffer};
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::tally::{Tally, lock};
use crate::cluster::verify::{PageCheck, Run};
use crate::cluster::{jobs, sys};

/// One job decodes a stream while the other verifies. More would only wait.
const MAX_STREAM_JOBS: usize = 2;

/// An archive that has been read, and findings that await its `pg_control` and WAL range.
pub(super) struct Scanned {
    pub contents: Contents,
    pub tally: Tally<'static>,
    pub reached_end: bool,
}

pub(super) fn scan(run: &Run<'_>, path: &Path, input: Input<'_>, guess: Guess) -> Scanned {
    let tally = Tally::new(run.options.max_report, None);
    tally.hold_from(0);
    let jobs = if input.bytes_left().is_some() { run.jobs } else { run.jobs.min(MAX_STREAM_JOBS) };
    let reader = Reader::new(Entries::new(input), path, run.options, &tally, guess);
    // With the reader goes how it ended, once it has.
    let shared = Mutex::new((reader, None::<io::Result<()>>));
    let next = |buffer: &mut [u8]| {
        let (reader, end) = &mut *lock(&shared);
        if end.is_none() && !run.meter.is_cancelled() {
            match reader.next_piece(buffer) {
                Ok(Some(piece)) => return Some(piece),
                last => *end = Some(last.map(drop)),
            }
        }
        None
    };
    jobs::run(jobs, || {
        let mut job = Job { run, path, tally: &tally, file: None, buffer: ReadBuffer::new() };
        while let Some(piece) = next(job.buffer.bytes()) {
            job.check(&piece).unwrap_or_else(|error| tally.error(error));
        }
    });

    let (reader, end) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
    let contents = reader.into_contents();
    let reached_end = matches!(end, Some(Ok(())));
    if let Some(Err(cause)) = end.filter(|_| !run.meter.is_cancelled()) {
        tally.error(unreadable(path, &cause));
    }
    Scanned { contents, tally, reached_end }
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    match cause.kind() {
        _ if cause.raw_os_error().is_some() => Error::io("read", path, cause),
        io::ErrorKind::UnexpectedEof => {
            Error::at(ErrorKind::BadBackup, path, "the archive is cut off")
        }
        _ => Error::at(ErrorKind::BadBackup, path, format!("bad archive: {cause}")),
    }
}

struct Job<'a> {
    run: &'a Run<'a>,
    path: &'a Path,
    tally: &'a Tally<'a>,
    /// The system reads ahead per descriptor, so each job has its own.
    file: Option<File>,
    buffer: ReadBuffer,
}

impl Job<'_> {
    fn check(&mut self, piece: &Piece) -> Result<(), Error> {
        let Piece { member, sizes, first_index, len, offset } = piece;
        let pages = PageCheck::new(self.run.options, *sizes, self.tally);
        let buffer = self.buffer.bytes();
        let Some(offset) = *offset else {
            let bytes = &buffer[..*len as usize];
            return pages.check(&member.file, member.blocks_from(*first_index), bytes);
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(sys::open_regular(self.path, false).cannot("open", self.path)?),
        };
        for done in (0..*len).step_by(READ_BYTES).take_while(|_| !self.run.meter.is_cancelled()) {
            let bytes = &mut buffer[..READ_BYTES.min((len - done) as usize)];
            let index = first_index.saturating_add((done / sizes.page_bytes()) as u32);
            match file.read_exact_at(bytes, offset + done) {
                Ok(()) => pages.check(&member.file, member.blocks_from(index), bytes)?,
                Err(cause) => self.tally.error(unreadable(&member.file.path, &cause)),
            }
            self.run.meter.read(bytes.len() as u64);
        }
        if self.run.options.direct && *len > 0 {
            sys::drop_cache(file, offset, *len);
        }
        Ok(())
    }
}
