//! The push interface: requests are submitted as they arise, and answers taken when they are wanted.

use std::fmt;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use super::choice::Order;
use super::engine::Engine;
use super::error::Error;
use super::frame::{Frame, FrameError, InFrame, OwnedPage, take_page};
use super::job::Job;
use super::options::StreamOptions;
use super::page::Page;
use super::pipeline::Patience;
use super::push::{Destination, Push, within};
use super::source::Source;
use super::stats::Stats;

impl Engine {
    /// Opens a queue that lends its pages.
    ///
    /// # Errors
    ///
    /// As for [`Engine::stream`].
    pub fn queue<T>(&self, order: Order, options: &StreamOptions) -> Result<Queue<T>, Error> {
        Push::new(self, order, options, false).map(Queue)
    }

    /// Opens a queue that reads into the caller's frames, and so has no buffer of its own.
    ///
    /// # Errors
    ///
    /// As for [`Engine::stream`].
    pub fn frame_queue<T, F: Frame>(
        &self,
        order: Order,
        options: &StreamOptions,
    ) -> Result<FrameQueue<T, F>, Error> {
        Push::new(self, order, options, false).map(FrameQueue)
    }
}

/// Requests for pages of any sources, submitted as they arise, from [`Engine::queue`].
///
/// Each request gets exactly one answer: its value, with its page or an error in its place. An
/// answer never waits for a later request, and its page is read after it was submitted. A page is
/// lent until the next call; [`Page::to_owned_page`] keeps one.
///
/// Submitting makes no system call. Reads begin in the calls that look for an answer, or in
/// [`start`](Self::start), so that adjacent requests become one read.
///
/// ```
/// # use pagesum::stream::*;
/// # let engine = Engine::new(&EngineOptions::default())?;
/// # let table = Source::reader(vec![0; 10 * 8192], 10 * 8192, &SourceOptions::default())?;
/// let mut queue = engine.queue(Order::Completed, &StreamOptions::default())?;
/// queue.submit(&table, 7, "root");
/// while let Some((name, page)) = queue.wait() {
///     println!("{name} has {} bytes", page?.bytes().len());
///     if name == "root" {
///         queue.submit(&table, 2, "leaf");
///     }
/// }
/// assert_eq!(queue.stats().pages_delivered, 2);
/// # Ok::<(), Error>(())
/// ```
///
/// Needs the feature `stream`.
pub struct Queue<T>(Push<T, Lent>);

type Filled<F> = Result<OwnedPage<F>, FrameError<F>>;

struct Lent;

impl Destination for Lent {
    const IS_LENT: bool = true;

    fn join(self, _: &mut Job) {}
}

/// A [`Queue`] whose pages are read and verified in the caller's [`Frame`]s, from
/// [`Engine::frame_queue`].
///
/// Dropping it waits for the reads that have begun, and drops every frame that it has.
///
/// ```
/// # use pagesum::stream::*;
/// # let engine = Engine::new(&EngineOptions::default())?;
/// # let table = Source::reader(vec![0; 10 * 8192], 10 * 8192, &SourceOptions::default())?;
/// let mut queue = engine.frame_queue(Order::Submitted, &StreamOptions::default())?;
/// queue.submit(&table, 7, PageBuffer::new(table.page_size()), ());
/// let ((), page) = queue.wait().unwrap();
/// let frame: PageBuffer = page.map_err(|failed| failed.error)?.into_frame();
/// # Ok::<(), Error>(())
/// ```
///
/// Needs the feature `stream`.
pub struct FrameQueue<T, F: Frame>(Push<T, InFrame<F>>);

impl<T> Queue<T> {
    /// Asks for a page. There is no limit to the requests: those beyond the depth wait their turn.
    pub fn submit(&mut self, source: &Source, block: u32, value: T) {
        self.0.submit(source, block, Lent, value);
    }

    #[inline]
    fn next(&mut self, patience: Patience) -> Option<(T, Result<Page<'_, ()>, Error>)> {
        let (value, job, page) = self.0.has_answer(patience).then(|| self.0.take_answer())?;
        let (job, start) = (&*job, page * job.transfer.page_bytes);
        let page = job.answer(page).map(|len| Page {
            block: job.first_block + page as u32,
            bytes: job.bytes(start..start + len),
            verdict: job.verdicts.get(page).copied(),
            value: (),
        });
        Some((value, page))
    }
}

impl<T, F: Frame> FrameQueue<T, F> {
    /// Asks for a page, to be read into `frame`. There is no limit to the requests: those beyond
    /// the depth wait their turn.
    pub fn submit(&mut self, source: &Source, block: u32, frame: F, value: T) {
        self.0.submit(source, block, InFrame(frame), value);
    }

    #[inline]
    fn next(&mut self, patience: Patience) -> Option<(T, Filled<F>)> {
        let (value, job, page) = self.0.has_answer(patience).then(|| self.0.take_answer())?;
        Some((value, take_page(job, page)))
    }
}

impl<T, F: Frame> Drop for FrameQueue<T, F> {
    fn drop(&mut self) {
        self.0.pipeline.wait_for_other_threads();
    }
}

macro_rules! common_methods {
    ($queue:ident<T $(, $frame:ident)?>, $answer:ty) => {
        impl<T $(, $frame: Frame)?> $queue<T $(, $frame)?> {
            /// The next answer, however long that takes. `None` if every request has had its answer.
            pub fn wait(&mut self) -> Option<(T, $answer)> {
                self.next(Patience::Forever)
            }

            /// The next answer, unless that takes longer than `timeout`, or there is no request.
            pub fn wait_timeout(&mut self, timeout: Duration) -> Option<(T, $answer)> {
                self.next(within(timeout))
            }

            /// The next answer, if there is one now. It copies and verifies cached pages, but never
            /// waits for the device, except under a strict [`Method::Sync`](super::Method::Sync).
            pub fn poll(&mut self) -> Option<(T, $answer)> {
                self.next(Patience::None)
            }

            /// Begins the reads that were submitted, as far as the depth allows, and waits for none.
            pub fn start(&mut self) {
                self.0.start();
            }

            /// A descriptor for `poll` or `epoll`, which is readable whenever [`poll`](Self::poll)
            /// may have something to do. Call that until it gives `None`, which clears the
            /// descriptor. It is the same each time, and only the queue may read or close it.
            /// Ask for it before the first request: under [`Method::IoUring`](super::Method::IoUring),
            /// the first call waits for the reads in flight.
            ///
            /// # Errors
            ///
            /// If the system or the engine's budget has no descriptor left.
            pub fn descriptor(&mut self) -> Result<BorrowedFd<'_>, Error> {
                self.0.descriptor()
            }

            /// The requests that have not had their answer.
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// Whether every request has had its answer.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// What this queue has done so far.
            pub fn stats(&self) -> Stats {
                self.0.pipeline.stats()
            }
        }

        impl<T $(, $frame: Frame)?> fmt::Debug for $queue<T $(, $frame)?> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($queue)).field("len", &self.len()).finish_non_exhaustive()
            }
        }
    };
}

common_methods!(Queue<T>, Result<Page<'_, ()>, Error>);
common_methods!(FrameQueue<T, F>, Result<OwnedPage<F>, FrameError<F>>);
