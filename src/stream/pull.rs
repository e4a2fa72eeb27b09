//! The pull interface: requests from an iterator, and pages in their order.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::fmt;
use std::iter::Fuse;
use std::ops::Range;

use super::engine::Engine;
use super::error::Error;
use super::options::{StreamOptions, in_range};
use super::page::{Page, Request, Run};
use super::pipeline::{Patience, Pipeline, Usage, Want};
use super::source::Source;
use super::stats::Stats;
use super::window::{Claim, MIN_WINDOW_PAGES, Place, Window};
use crate::checksum::PageSize;

type Value<I> = <<I as Iterator>::Item as Request>::Value;

impl Engine {
    /// Opens a stream of the pages that `requests` names: block numbers, or pairs of a block number
    /// and a value. They may come in any order and repeat, and are taken only as the look-ahead
    /// needs them, so there may be no end to them.
    ///
    /// Opening is cheap: buffers and rings pass from one stream to the next.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or there is no memory, or no ring for
    /// [`Method::IoUring`](super::Method::IoUring).
    pub fn stream<R>(
        &self,
        source: &Source,
        requests: R,
        options: &StreamOptions,
    ) -> Result<Stream<R::IntoIter>, Error>
    where
        R: IntoIterator<Item: Request>,
    {
        let page_bytes = source.page_size().bytes();
        in_range("the bytes of memory", options.memory_bytes, page_bytes..=1 << 30)?;
        Stream::new(self, Some(source.clone()), requests.into_iter(), options)
    }

    /// Opens a stream over many sources. Each request is a source or a reference to one, a block
    /// number and a value. The look-ahead goes on from one source into the next.
    ///
    /// ```
    /// # use pagesum::stream::*;
    /// # let engine = Engine::new(&EngineOptions::default())?;
    /// # let open = || Source::reader(vec![0; 8192], 8192, &SourceOptions::default());
    /// # let forks = [("main", open()?), ("fsm", open()?)];
    /// let requests = (forks.iter())
    ///     .flat_map(|(name, fork)| (0..fork.pages()).map(move |block| (fork, block, name)));
    /// let mut stream = engine.stream_many(requests, &StreamOptions::default())?;
    /// while let Some(page) = stream.next_page()? {
    ///     println!("{}, block {}", page.value(), page.block());
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Engine::stream`].
    pub fn stream_many<R, S, T>(
        &self,
        requests: R,
        options: &StreamOptions,
    ) -> Result<Stream<R::IntoIter>, Error>
    where
        R: IntoIterator<Item = (S, u32, T)>,
        S: Borrow<Source>,
    {
        Stream::new(self, None, requests.into_iter(), options)
    }
}

/// Pages in the order in which they were asked for, from [`Engine::stream`].
///
/// Each request gets exactly one answer: its page, or an error in its place, after which the stream
/// goes on. A page is lent until the next call. The stream may be dropped at any moment, and may
/// move between threads if its requests can.
///
/// Requests are taken ahead of their answers, on the caller's thread. So the iterator must not wait
/// for anything, and its first `None` ends the requests for good. For requests that arise over
/// time, take a [`Queue`](super::Queue).
///
/// A stream borrows neither engine nor source. To keep one in a struct, box its requests:
/// `Stream<Box<dyn Iterator<Item = (u32, T)> + Send>>`.
///
/// Needs the feature `stream`.
pub struct Stream<I: Iterator<Item: Request>> {
    intake: Intake<I>,
    /// The values of the last run. It borrows them with no destructor, so that a caller may use
    /// the stream in the error arm of a `match` on it.
    outgoing: VecDeque<Value<I>>,
    failed: Option<Value<I>>,
    /// The read of the last answer, and how many pages that had.
    lent: Option<(usize, usize)>,
    /// Where they lie in that read.
    lent_bytes: Range<usize>,
    pipeline: Pipeline,
}

struct Intake<I: Iterator<Item: Request>> {
    requests: Fuse<I>,
    /// For requests that name none.
    source: Option<Source>,
    /// A request that was taken and has found no room yet.
    waiting: Option<(Option<Source>, u32, Value<I>)>,
    /// The requests in the window, in order, and their values.
    claims: VecDeque<Claim>,
    values: VecDeque<Value<I>>,
    /// Repeats take no buffer, so they need a limit of their own.
    max_claims: usize,
    /// The highest source and block so far. An ascending scan need never search for a repeat.
    highest: Option<(u64, u32)>,
}

impl<I: Iterator<Item: Request>> Intake<I> {
    /// The caller's iterator may panic, so each request is either whole in the window or untaken.
    fn refill(&mut self, window: &mut Window, limit: usize) {
        if let Some((source, block, value)) = self.waiting.take() {
            match self.claim(window, source.as_ref(), block, limit) {
                true => self.values.push_back(value),
                false => self.waiting = Some((source, block, value)),
            }
        }
        while self.waiting.is_none()
            && let Some(request) = self.requests.next()
        {
            if self.claim(window, request.wanted_source(), request.wanted_block(), limit) {
                self.values.push_back(request.into_parts().1);
            } else {
                let (source, (block, value)) =
                    (request.wanted_source().cloned(), request.into_parts());
                self.waiting = Some((source, block, value));
            }
        }
        window.try_seal(limit);
    }

    #[inline]
    fn claim(
        &mut self,
        window: &mut Window,
        source: Option<&Source>,
        block: u32,
        limit: usize,
    ) -> bool {
        let source = source.or(self.source.as_ref()).expect("the stream or the request has one");
        let key = Some((source.identity(), block));
        let claim = match key > self.highest {
            _ if self.claims.len() == self.max_claims => None,
            true => window.try_add(source, block, limit),
            false => window.try_share(source, block, limit),
        };
        let Some(claim) = claim else { return false };
        self.highest = self.highest.max(key);
        self.claims.push_back(claim);
        true
    }
}

impl<I: Iterator<Item: Request>> Stream<I> {
    fn new(
        engine: &Engine,
        source: Option<Source>,
        requests: I,
        options: &StreamOptions,
    ) -> Result<Self, Error> {
        let usage = Usage { pushed: None, lends: true, is_async: false };
        let pipeline = Pipeline::new(engine, options, usage)?;
        let page_size = source.as_ref().map_or(PageSize::DEFAULT, Source::page_size);
        let intake = Intake {
            requests: requests.fuse(),
            source,
            waiting: None,
            claims: VecDeque::new(),
            values: VecDeque::new(),
            max_claims: 2 * (options.memory_bytes / page_size.bytes()) + MIN_WINDOW_PAGES,
            highest: None,
        };
        let outgoing = VecDeque::new();
        Ok(Self { intake, outgoing, failed: None, lent: None, lent_bytes: 0..0, pipeline })
    }

    /// The next page, or `None` when every request has its answer.
    ///
    /// # Errors
    ///
    /// In place of a page that cannot be read or, under [`BadPage::Fail`](super::BadPage::Fail),
    /// is not sound.
    pub fn next_page(&mut self) -> Result<Option<Page<'_, Value<I>>>, Error> {
        Ok(self.next(1)?.and_then(|run| run.into_iter().next()))
    }

    /// As many of the next pages as are adjacent in one read, or `None` when every request has its
    /// answer.
    ///
    /// # Errors
    ///
    /// As for [`next_page`](Self::next_page). A run ends before such a page, so no other is lost.
    pub fn next_run(&mut self) -> Result<Option<Run<'_, Value<I>>>, Error> {
        self.next(usize::MAX)
    }

    /// The value of the request that the last call answered with an error.
    ///
    /// ```
    /// # fn read(mut stream: pagesum::stream::Stream<std::vec::IntoIter<(u32, String)>>) {
    /// loop {
    ///     match stream.next_run() {
    ///         Ok(Some(run)) => println!("{:?}", run.values()),
    ///         Ok(None) => break,
    ///         Err(error) => println!("{:?}: {error}", stream.take_failed_value()),
    ///     }
    /// }
    /// # }
    /// ```
    pub fn take_failed_value(&mut self) -> Option<Value<I>> {
        self.failed.take()
    }

    /// What this stream has done so far.
    pub fn stats(&self) -> Stats {
        self.pipeline.stats()
    }

    /// The bytes of the last answer once more, which must have been a run.
    #[cfg(feature = "cluster")]
    pub(crate) fn lent_bytes(&self) -> &[u8] {
        match self.lent.map(|(read, _)| &self.pipeline.window.reads[read].place) {
            Some(Place::Reached(job)) => job.bytes(self.lent_bytes.clone()),
            _ => &[],
        }
    }

    #[inline]
    fn next(&mut self, most_pages: usize) -> Result<Option<Run<'_, Value<I>>>, Error> {
        self.outgoing.clear();
        self.failed = None;
        let Self { intake, pipeline, .. } = self;
        let last_read = self.lent.take().map(|(read, pages)| {
            pipeline.window.release(read, pages);
            read
        });
        // Within one read there is nothing new to plan, unless repeats have drained the window.
        if intake.claims.len() < 2 || last_read != Some(intake.claims[0].read) {
            let limit = pipeline.window_limit();
            intake.refill(&mut pipeline.window, limit);
        }
        let Some(&Claim { read: id, page }) = intake.claims.front() else {
            pipeline.window.rest();
            return Ok(None);
        };
        if !matches!(pipeline.window.reads[id].place, Place::Reached(_)) {
            let refill = &mut |window: &mut Window, limit| intake.refill(window, limit);
            pipeline.advance(Want::Read(id), Patience::Forever, refill);
        }
        let Place::Reached(job) = &pipeline.window.reads[id].place else {
            unreachable!("with patience, a read is reached");
        };

        let in_a_row = (page..).zip(&intake.claims).take(job.deliverable(page, most_pages));
        let whole =
            in_a_row.take_while(|&(page, claim)| *claim == Claim { read: id, page }).count();
        let (pages, page_bytes) = (whole.max(1), job.transfer.page_bytes);
        intake.claims.drain(..pages);
        self.lent = Some((id, pages));
        let len = match whole {
            0 => job.answer(page).inspect_err(|_| self.failed = intake.values.pop_front())?,
            _ => pages * page_bytes,
        };
        self.outgoing.extend(intake.values.drain(..pages));
        self.outgoing.make_contiguous();
        pipeline.recent.pages_delivered += pages as u64;
        self.lent_bytes = page * page_bytes..page * page_bytes + len;
        Ok(Some(Run {
            first_block: job.first_block + page as u32,
            bytes: job.bytes(self.lent_bytes.clone()),
            verdicts: job.verdicts.get(page..page + pages),
            values: &mut self.outgoing,
        }))
    }
}

impl<I: Iterator<Item: Request>> fmt::Debug for Stream<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("looking_ahead", &self.intake.values.len())
            .finish_non_exhaustive()
    }
}
