//! The stream as its consumer sees it: requests in, pages out.

use std::collections::VecDeque;
use std::fmt;
use std::iter::Fuse;

use super::pipeline::Pipeline;
use super::window::{Claim, Place};
use super::{BadPage, Engine, Error, Page, Request, Run, Source, Stats, StreamOptions};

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
        Ok(Stream {
            pipeline: Pipeline::new(self, source, options)?,
            requests: requests.into_iter().fuse(),
            waiting: None,
            values: VecDeque::new(),
            outgoing: VecDeque::new(),
            failed: None,
            lent: None,
            fail_on_bad_page: options.bad_page == BadPage::Fail,
        })
    }
}

/// Pages in the order in which they were asked for, from [`Engine::stream`].
///
/// Each request gets exactly one answer: its page, or an error in its place, after which the stream
/// goes on. A page is lent until the next call. The stream may be dropped at any moment, and may
/// move between threads if its requests can.
///
/// Requests are taken ahead of their answers, on the caller's thread. So the iterator must not wait
/// for an earlier page, and its first `None` ends the requests for good.
///
/// A stream borrows neither engine nor source. To keep one in a struct, box its requests:
/// `Stream<Box<dyn Iterator<Item = (u32, T)> + Send>>`.
///
/// Needs the feature `stream`.
pub struct Stream<I: Iterator<Item: Request>> {
    pipeline: Pipeline,
    requests: Fuse<I>,
    /// A request that was taken and has found no room yet.
    waiting: Option<(u32, Value<I>)>,
    /// One for each claim in the window.
    values: VecDeque<Value<I>>,
    /// The values of the last run. It borrows them with no destructor, so that a caller may use
    /// the stream in the error arm of a `match` on it.
    outgoing: VecDeque<Value<I>>,
    failed: Option<Value<I>>,
    /// The read of the last answer, and how many pages that had.
    lent: Option<(usize, usize)>,
    fail_on_bad_page: bool,
}

impl<I: Iterator<Item: Request>> Stream<I> {
    /// The next page, or `None` when every request has its answer.
    ///
    /// # Errors
    ///
    /// In place of a page that cannot be read or, under [`BadPage::Fail`], is not sound.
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

    #[inline]
    fn next(&mut self, most_pages: usize) -> Result<Option<Run<'_, Value<I>>>, Error> {
        self.outgoing.clear();
        self.failed = None;
        let window = &mut self.pipeline.window;
        let last_read = self.lent.take().map(|(read, pages)| {
            window.release(read, pages);
            read
        });
        // Within one read there is nothing new to plan, unless repeats have drained the window.
        if window.claims.len() < 2 || last_read != Some(window.claims[0].read) {
            self.look_ahead();
        }
        let Some(&Claim { read: id, page }) = self.pipeline.window.claims.front() else {
            return Ok(None);
        };
        self.pipeline.reach(id);

        let Pipeline { window, recent, .. } = &mut self.pipeline;
        let read = &window.reads[id];
        let first_block = read.first_block + page as u32;
        let Place::Here(job) = &read.place else { unreachable!("a read that was reached is here") };

        let readable = job.next_failure(page).unwrap_or(read.pages) - page;
        let deliverable = (page..).zip(&window.claims).take(readable.min(most_pages));
        let pages = deliverable
            .take_while(|&(page, claim)| {
                let is_bad = job.verdicts.get(page).is_some_and(|verdict| !verdict.is_sound());
                *claim == Claim { read: id, page } && !(is_bad && self.fail_on_bad_page)
            })
            .count();
        let answered = pages.max(1);
        window.claims.drain(..answered);
        self.lent = Some((id, answered));
        if pages == 0 {
            self.failed = self.values.pop_front();
            let bad_page = || Error::BadPage { block: first_block, verdict: job.verdicts[page] };
            return Err(job.error(page, first_block).unwrap_or_else(bad_page));
        }
        self.outgoing.extend(self.values.drain(..pages));
        self.outgoing.make_contiguous();
        recent.pages_delivered += pages as u64;
        Ok(Some(Run {
            first_block,
            bytes: &job.buffer[page * job.page_bytes()..][..pages * job.page_bytes()],
            verdicts: job.verdicts.get(page..page + pages),
            values: &mut self.outgoing,
        }))
    }

    /// The caller's iterator may panic, so each request is either whole in the window or untaken.
    fn look_ahead(&mut self) {
        let (window, limit) = (&mut self.pipeline.window, self.pipeline.plan.window);
        while let Some((block, value)) =
            self.waiting.take().or_else(|| self.requests.next().map(Request::into_parts))
        {
            if !window.try_request(block, limit) {
                self.waiting = Some((block, value));
                break;
            }
            self.values.push_back(value);
        }
        window.try_seal(limit);
    }
}

impl<I: Iterator<Item: Request>> fmt::Debug for Stream<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("looking_ahead", &self.values.len()).finish_non_exhaustive()
    }
}
