//! What each job does.

use std::borrow::Borrow;
use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::{iter, thread};

use super::classifier::Classifier;
use super::file::FileInProgress;
use super::in_order::{self, Buffer};
use super::live::{RecheckPolicy, Suspects};
use super::queue::{Batch, EXTENT_BYTES, Located, MIN_STRETCH_BYTES, Stretch, Task, WorkQueue};
use crate::cluster::check::contract::Extent;
use crate::cluster::error::Error;
use crate::cluster::report::builder::ReportBuilder;
use crate::cluster::storage::file_bytes::Reader;
use crate::cluster::storage::interface::Content;
use crate::cluster::storage::location::Opened;
use crate::cluster::sys;
use crate::stream::{self, Run, Source};

/// A job holds a file, perhaps a ring, and now and then a second file.
const DESCRIPTORS_PER_JOB: usize = 4;
const MAX_JOBS: usize = 1024;

/// The jobs asked for, or one per core, as far as the limit on open files allows.
pub(crate) fn count_jobs(asked: Option<NonZeroUsize>) -> usize {
    let jobs = asked.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    jobs.min(sys::spare_descriptors() / DESCRIPTORS_PER_JOB).clamp(1, MAX_JOBS)
}

pub(crate) struct Driver<'a> {
    pub reader: &'a Reader<'a>,
    pub builder: &'a ReportBuilder<'a>,
    pub jobs: usize,
    /// There if a server is running.
    pub recheck_policy: Option<&'a RecheckPolicy<'a>>,
}

/// A file as one job has it open. The stream holds one reference for each page that it is to read,
/// which is why they are not atomic.
#[derive(Clone)]
struct Open<'a>(Rc<OpenFile<'a>>);

struct OpenFile<'a> {
    file: Arc<FileInProgress<'a>>,
    source: Source,
    /// Counts the job's open files.
    _token: Rc<()>,
}

type SequentialFile<'a> = (Arc<FileInProgress<'a>>, Content);

impl Borrow<Source> for Open<'_> {
    fn borrow(&self) -> &Source {
        &self.0.source
    }
}

impl<'a> Driver<'a> {
    /// Returns when all volumes have been read, or the run was stopped.
    pub(crate) fn scan(&self, classifiers: &mut [Classifier<'a>]) {
        let queue = WorkQueue::new(classifiers);
        let job = || {
            let mut buffer = Buffer::default();
            while !self.reader.meter.is_stopped() {
                match queue.wait_for_task() {
                    Some(Task::InOrder(classifier, _pending)) => {
                        in_order::read_volume(&queue, classifier, &mut buffer)
                    }
                    Some(Task::Located) => {
                        let mut batch = Batch::default();
                        self.read_located(&queue, &mut batch, &mut buffer);
                        while !batch.files.is_empty() && !self.reader.meter.is_stopped() {
                            self.read_located(&queue, &mut batch, &mut buffer);
                        }
                    }
                    // The two jobs share one stream, and keep two cores busy.
                    Some(Task::Help(helper)) => self.reader.engine.reserving_core(helper),
                    None => break,
                }
            }
        };
        // Jobs pull their work, so a thread that the system refuses only costs time.
        thread::scope(|scope| {
            let spawn =
                |_| thread::Builder::new().name("pagesum-job".into()).spawn_scoped(scope, job);
            (1..self.jobs).map_while(|number| spawn(number).ok()).for_each(drop);
            job();
        });
    }

    /// Reads through one stream, for as long as there is work and descriptors are left.
    fn read_located<'b>(
        &self,
        queue: &'b WorkQueue<'b, 'a>,
        batch: &mut Batch<'b, 'a>,
        buffer: &mut Buffer,
    ) {
        let sequential = Cell::new(None);
        self.read_through_stream(queue, batch, &sequential);
        if let Some((file, content)) = sequential.take() {
            // This file may take long, and other jobs may have nothing left to do.
            queue.give_back(batch);
            in_order::read_file(&file, content, self.reader, buffer)
                .unwrap_or_else(|it| file.fail(it));
        }
    }

    /// It ends early at a file that can only be read in order, which it leaves in `sequential`.
    fn read_through_stream<'b>(
        &self,
        queue: &'b WorkQueue<'b, 'a>,
        batch: &mut Batch<'b, 'a>,
        sequential: &Cell<Option<SequentialFile<'a>>>,
    ) {
        let Reader { engine, meter, .. } = self.reader;
        let (token, most_open) = (Rc::new(()), sys::spare_descriptors() / 2 / self.jobs);
        let stretches = iter::from_fn(|| {
            let may_open = Rc::strong_count(&token) <= most_open.max(1) && !meter.is_stopped();
            let work = may_open.then(|| queue.next_located(batch))??;
            let opened = self.open(queue, work, batch.files.is_empty(), &token);
            opened.map_err(|file| sequential.set(Some(file))).ok()
        });
        let mut stretches = stretches.fuse().flatten().peekable();
        if stretches.peek().is_none() {
            return;
        }
        let requests = stretches.flat_map(|(open, blocks)| {
            blocks.map(move |block| (open.clone(), block, open.clone()))
        });
        let mut stream = match engine.stream_many(requests, &self.reader.stream) {
            Ok(stream) => stream,
            Err(error) => return self.builder.halt_with(Error::of_stream("".as_ref(), error)),
        };

        let mut doubtful: Option<(Open<'a>, Suspects)> = None;
        let recheck = |doubtful: Option<(Open<'a>, Suspects)>| {
            if let Some(((Open(open), suspects), recheck_policy)) =
                doubtful.zip(self.recheck_policy)
            {
                suspects.recheck(&open.file, &open.source, self.reader, recheck_policy);
            }
        };
        while !meter.is_stopped() {
            match stream.next_run() {
                Ok(Some(run)) => {
                    let open = &run.values()[0];
                    recheck(doubtful.take_if(|(earlier, _)| !Rc::ptr_eq(&earlier.0, &open.0)));
                    self.deliver(&run, &mut doubtful);
                    meter.read(run.bytes().len() as u64);
                }
                Ok(None) => break,
                Err(error) => {
                    if let Some(open) = stream.take_failed_value() {
                        self.fail(&open.0.file, error);
                    }
                }
            }
        }
        recheck(doubtful);
    }

    /// The source and the blocks of a piece of work. `None` if there is nothing to read in it.
    fn open(
        &self,
        queue: &WorkQueue<'_, 'a>,
        work: Located<'a>,
        is_last_of_batch: bool,
        token: &Rc<()>,
    ) -> Result<Option<(Open<'a>, Range<u32>)>, SequentialFile<'a>> {
        let (file, bytes) = match work {
            Located::File(file) => (file, None),
            Located::Stretch(Stretch { file, bytes }) => (file, Some(bytes)),
        };
        let Some(location) =
            file.location.get().filter(|_| !file.has_failed() && !file.is_recalled())
        else {
            return Ok(None);
        };
        let needs = file.needs();
        let options = self.reader.source.page_size(needs.page_size);
        let source = match location.open(&options.first_block(needs.first_block.unwrap_or(0))) {
            Ok(Opened::Source(source)) => source,
            Ok(Opened::Sequential(content)) => return Err((file, content)),
            Err(error) if self.recheck_policy.is_some() && error.is_not_found() => {
                file.note_change();
                return Ok(None);
            }
            Err(error) => {
                let len = location.len().inspect(|&len| file.set_len(len));
                // An empty file has nothing to keep from us.
                if len != Some(0) {
                    file.fail(error);
                }
                return Ok(None);
            }
        };
        let bytes = bytes.unwrap_or_else(|| {
            let len = source.len_bytes();
            file.set_len(len);
            // A batch of large files would keep one job busy after the others have ended.
            let own = if is_last_of_batch || len < MIN_STRETCH_BYTES { EXTENT_BYTES } else { 0 };
            let is_all_ours = own > 0 && !file.may_be_shared();
            if len <= own || is_all_ours || !file.may_be_handed_over() || !file.wants_more() {
                return 0..len;
            }
            queue.post_stretch(Stretch { file: Arc::clone(&file), bytes: own..len });
            0..own
        });
        // The length may have changed what it needs.
        let is_in_pages = needs.first_block.and(file.needs().first_block).is_some();
        let source = if is_in_pages { source } else { source.plain_bytes() };
        // The judge tells a partial page from the length.
        let page_bytes = needs.page_size.bytes() as u64;
        let end = if is_in_pages { bytes.end } else { bytes.end + page_bytes - 1 };
        let block_at = |offset| u32::try_from(offset / page_bytes).unwrap_or(u32::MAX);
        let blocks = block_at(bytes.start)..block_at(end);
        Ok((!blocks.is_empty() && file.wants_more())
            .then(|| (Open(Rc::new(OpenFile { file, source, _token: Rc::clone(token) })), blocks)))
    }

    /// A running server's failing pages are held back, to be read again.
    fn deliver(&self, run: &Run<'_, Open<'a>>, doubtful: &mut Option<(Open<'a>, Suspects)>) {
        let open = &run.values()[0];
        let offset = u64::from(run.first_block()) * open.0.source.page_size().bytes() as u64;
        let (bytes, verdicts) = (run.bytes(), run.verdicts());
        let extent = Extent { offset, bytes, verdicts, keeps_changing: false };
        match verdicts.filter(|_| self.recheck_policy.is_some()) {
            Some(verdicts) if !verdicts.iter().all(|verdict| verdict.is_sound()) => {
                let (_, suspects) =
                    doubtful.get_or_insert_with(|| (open.clone(), Suspects::default()));
                suspects.sort_out(&open.0.file, run.first_block(), extent, verdicts);
            }
            _ => open.0.file.deliver(extent),
        }
    }

    fn fail(&self, file: &FileInProgress<'a>, error: stream::Error) {
        match error {
            stream::Error::PastEnd { .. } if self.recheck_policy.is_some() => file.note_change(),
            // A bad sector costs only its own page.
            stream::Error::Read { .. } => file.skip_part(Error::of_stream(&file.path, error)),
            _ => file.fail(Error::of_stream(&file.path, error)),
        }
    }
}
