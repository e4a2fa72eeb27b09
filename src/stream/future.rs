//! The push interface as futures and a `Stream`, for any runtime.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::buffer::PageBuffer;
use super::choice::Order;
use super::engine::Engine;
use super::error::Error;
use super::frame::{Frame, FrameError, InFrame, OwnedPage, take_page};
use super::options::StreamOptions;
use super::push::Push;
use super::source::Source;
use super::stats::Stats;

impl Engine {
    /// Opens a queue whose answers are awaited.
    ///
    /// Needs the feature `async`.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or the engine is strictly [`Method::Sync`](super::Method::Sync).
    pub fn async_queue<T, F: Frame>(
        &self,
        order: Order,
        options: &StreamOptions,
    ) -> Result<AsyncQueue<T, F>, Error> {
        let push = Push::new(self, order, options, true)?;
        if push.pipeline.always_blocks() {
            return Err(Error::options(
                "strictly by method sync, a runtime's thread would wait for the disk",
            ));
        }
        Ok(AsyncQueue(push, None))
    }

    /// Reads and verifies one page. The future borrows nothing, begins when it is first polled,
    /// and may be dropped at any moment.
    ///
    /// ```
    /// # use pagesum::stream::*;
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// # let engine = Engine::new(&EngineOptions::default())?;
    /// # let table = Source::reader(vec![0; 10 * 8192], 10 * 8192, &SourceOptions::default())?;
    /// let page = engine.read(&table, 7, &StreamOptions::default()).await?;
    /// assert_eq!(page.bytes().len(), 8192);
    /// # Ok::<(), Error>(()) }).unwrap();
    /// ```
    ///
    /// Needs the feature `async`.
    ///
    /// # Errors
    ///
    /// As for [`Engine::async_queue`], or in place of a page that cannot be read or is not sound.
    pub fn read(
        &self,
        source: &Source,
        block: u32,
        options: &StreamOptions,
    ) -> impl Future<Output = Result<OwnedPage, Error>> + Send + use<> {
        let read = self.read_into(source, block, PageBuffer::new(source.page_size()), options);
        async move { read.await.map_err(|failed| failed.error) }
    }

    /// The same, into a frame of the caller's. If the future is dropped, so is the frame, once no
    /// read is using it; that may be later, and on another thread.
    ///
    /// Needs the feature `async`.
    ///
    /// # Errors
    ///
    /// As for [`Engine::read`].
    pub fn read_into<F: Frame>(
        &self,
        source: &Source,
        block: u32,
        frame: F,
        options: &StreamOptions,
    ) -> impl Future<Output = Result<OwnedPage<F>, FrameError<F>>> + Send + use<F> {
        let (engine, source, options) = (self.clone(), source.clone(), *options);
        async move {
            let mut queue = match engine.async_queue(Order::Submitted, &options) {
                Ok(queue) => queue,
                Err(error) => return Err(FrameError { error, frame: Some(frame) }),
            };
            queue.submit(&source, block, frame, ());
            queue.next().await.expect("a request has an answer").1
        }
    }
}

/// A [`FrameQueue`](super::FrameQueue) whose answers are awaited, from [`Engine::async_queue`]. It
/// is a `futures_core::Stream`, which ends whenever every request has had its answer, and goes on
/// when more are submitted.
///
/// The task that polls it copies and verifies cached pages. All waiting for the device is done by
/// the engine's threads. Dropping it waits for nothing: a frame under a read is dropped afterwards.
///
/// Needs the feature `async`.
pub struct AsyncQueue<T, F = PageBuffer>(
    Push<T, InFrame<F>>,
    /// Of a task that was told to wait, for which a new request may have an answer at once.
    Option<Waker>,
);

// Nothing in it is ever pinned.
impl<T, F> Unpin for AsyncQueue<T, F> {}

impl<T, F: Frame> AsyncQueue<T, F> {
    /// Asks for a page, to be read into `frame`. There is no limit to the requests: those beyond
    /// the depth wait their turn.
    pub fn submit(&mut self, source: &Source, block: u32, frame: F, value: T) {
        self.0.submit(source, block, InFrame(frame), value);
        self.1.take().into_iter().for_each(Waker::wake);
    }

    /// Begins the reads that were submitted, which otherwise happens when the queue is polled.
    pub fn start(&mut self) {
        self.0.start();
    }

    /// The next answer, or `None` if every request has had its answer. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<(T, Result<OwnedPage<F>, FrameError<F>>)> {
        poll_fn(|context| futures_core::Stream::poll_next(Pin::new(&mut *self), context)).await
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

impl<T, F: Frame> futures_core::Stream for AsyncQueue<T, F> {
    type Item = (T, Result<OwnedPage<F>, FrameError<F>>);

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.is_empty() {
            return Poll::Ready(None);
        }
        if !self.0.has_answer_or_wakes(context.waker()) {
            self.1 = Some(context.waker().clone());
            return Poll::Pending;
        }
        self.1 = None;
        let (value, job, page) = self.0.take_answer();
        Poll::Ready(Some((value, take_page(job, page))))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

impl<T, F: Frame> fmt::Debug for AsyncQueue<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncQueue").field("len", &self.len()).finish_non_exhaustive()
    }
}
