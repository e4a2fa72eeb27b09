//! Requests that are pushed, and the order of their answers: what all the queues have in common.
//!
//! A request enters the window if there is room, and otherwise waits in a backlog. Each has a page
//! of a read to itself, since a shared read could be older than the request.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::choice::Order;
use super::doorbell::Doorbell;
use super::engine::Engine;
use super::error::Error;
use super::job::Job;
use super::options::StreamOptions;
use super::pipeline::{Patience, Pipeline, Usage, Want};
use super::source::Source;
use super::window::{Claim, Place, Window};

/// Where a request's page is to go.
pub(super) trait Destination {
    const IS_LENT: bool;

    /// Adds itself to the read that the request has just joined.
    fn join(self, job: &mut Job);
}

pub(super) struct Push<T, D> {
    intake: Intake<T, D>,
    /// The read whose pages are being handed out, and how many have been.
    current: Option<Claim>,
    pending: usize,
    notifier: Option<Notifier>,
    pub pipeline: Pipeline,
}

struct Intake<T, D> {
    backlog: VecDeque<(u32, D, T)>,
    /// The backlog's sources, each with its number of requests in a row. A clone for each request
    /// would have threads that share a source contend for its count.
    sources: VecDeque<(Source, usize)>,
    /// For each read in the window, the values of its requests.
    values: Vec<VecDeque<T>>,
    /// The reads, oldest first, where answers come in order.
    order: Option<VecDeque<usize>>,
}

struct Notifier {
    doorbell: Arc<Doorbell>,
    waker: Waker,
    /// Whether the caller was last told that there is no answer.
    is_cleared: bool,
}

impl<T, D: Destination> Intake<T, D> {
    #[inline]
    fn admit(&mut self, window: &mut Window, claim: Claim, destination: D, value: T) {
        if claim.page == 0 {
            self.order.iter_mut().for_each(|order| order.push_back(claim.read));
            if claim.read == self.values.len() {
                self.values.push(VecDeque::new());
            }
        }
        self.values[claim.read].push_back(value);
        if let Place::Unread(job) = &mut window.reads[claim.read].place {
            destination.join(job);
        }
    }

    fn refill(&mut self, window: &mut Window, limit: usize) {
        while let Some(((block, ..), (source, count))) =
            self.backlog.front().zip(self.sources.front_mut())
            && let Some(claim) = window.try_add(source, *block, limit)
        {
            *count -= 1;
            if *count == 0 {
                self.sources.pop_front();
            }
            let (_, destination, value) = self.backlog.pop_front().expect("it was just seen");
            self.admit(window, claim, destination, value);
        }
        window.try_seal(limit);
    }
}

impl<T, D: Destination> Push<T, D> {
    pub fn new(
        engine: &Engine,
        order: Order,
        options: &StreamOptions,
        is_async: bool,
    ) -> Result<Self, Error> {
        let usage = Usage { pushed: Some(order), lends: D::IS_LENT, is_async };
        let intake = Intake {
            backlog: VecDeque::new(),
            sources: VecDeque::new(),
            values: Vec::new(),
            order: (order == Order::Submitted).then(VecDeque::new),
        };
        let pipeline = Pipeline::new(engine, options, usage)?;
        Ok(Self { intake, current: None, pending: 0, notifier: None, pipeline })
    }

    pub fn len(&self) -> usize {
        self.pending
    }

    #[inline]
    pub fn submit(&mut self, source: &Source, block: u32, destination: D, value: T) {
        self.pending += 1;
        self.release_finished_read();
        self.notify();
        let Self { intake, pipeline, .. } = self;
        if intake.backlog.is_empty()
            && let limit = pipeline.window_limit()
            && let Some(claim) = pipeline.window.try_add(source, block, limit)
        {
            return intake.admit(&mut pipeline.window, claim, destination, value);
        }
        match intake.sources.back_mut() {
            Some((last, count)) if last.identity() == source.identity() => *count += 1,
            _ => intake.sources.push_back((source.clone(), 1)),
        }
        intake.backlog.push_back((block, destination, value));
    }

    pub fn start(&mut self) {
        self.release_finished_read();
        self.advance(false, Patience::None);
    }

    #[inline]
    fn release_finished_read(&mut self) {
        let values = &self.intake.values;
        if let Some(Claim { read, page }) = self.current.take_if(|at| values[at.read].is_empty()) {
            self.pipeline.window.release(read, page);
        }
    }

    fn advance(&mut self, wants_answer: bool, patience: Patience) -> Option<usize> {
        let Self { intake, pipeline, .. } = self;
        let limit = pipeline.window_limit();
        intake.refill(&mut pipeline.window, limit);
        let want = match &intake.order {
            _ if !wants_answer => Want::Nothing,
            Some(order) => Want::Read(*order.front()?),
            None => Want::Any,
        };
        let read =
            pipeline.advance(want, patience, &mut |window, limit| intake.refill(window, limit))?;
        intake.order.iter_mut().for_each(|order| _ = order.pop_front());
        Some(read)
    }

    /// Whether there is an answer to take, within the caller's patience.
    ///
    /// Within one read nothing new is started, so that requests made meanwhile can be combined.
    #[inline]
    fn find_answer(&mut self, patience: Patience) -> bool {
        self.release_finished_read();
        if self.current.is_none() && self.pending > 0 {
            self.current = self.advance(true, patience).map(|read| Claim { read, page: 0 });
        }
        if self.pending == 0 {
            self.pipeline.window.rest();
        }
        self.current.is_some()
    }

    /// The same. If there is none, the descriptor is cleared until there may be.
    #[inline]
    pub fn has_answer(&mut self, patience: Patience) -> bool {
        while !self.find_answer(patience) {
            let Some(notifier) = &mut self.notifier else { return false };
            notifier.doorbell.clear();
            notifier.is_cleared = true;
            if self.pipeline.wake_on_return(&notifier.waker) {
                return false;
            }
        }
        self.notify();
        true
    }

    /// The same without waiting. If there is none, `waker` is woken when there may be.
    #[cfg(feature = "async")]
    pub fn has_answer_or_wakes(&mut self, waker: &Waker) -> bool {
        while !self.find_answer(Patience::None) {
            if self.pipeline.wake_on_return(waker) {
                return false;
            }
        }
        true
    }

    /// The answer that was found: the request's value, its job, and its page there.
    #[inline]
    pub fn take_answer(&mut self) -> (T, &mut Job, usize) {
        let Claim { read, page } = self.current.as_mut().expect("an answer was found");
        let value = self.intake.values[*read].pop_front().expect("a value for each page");
        let Place::Reached(job) = &mut self.pipeline.window.reads[*read].place else {
            unreachable!("the current read has been reached");
        };
        (*page, self.pending) = (*page + 1, self.pending - 1);
        self.pipeline.recent.pages_delivered += u64::from(job.delivers(*page - 1));
        (value, job, *page - 1)
    }

    #[inline]
    fn notify(&mut self) {
        if let Some(notifier) = self.notifier.as_mut().filter(|notifier| notifier.is_cleared) {
            notifier.is_cleared = false;
            notifier.doorbell.ring();
        }
    }

    pub fn descriptor(&mut self) -> Result<BorrowedFd<'_>, Error> {
        if self.notifier.is_none() {
            let doorbell = Doorbell::new(&self.pipeline.engine.descriptors);
            let doorbell = Arc::new(doorbell.map_err(|source| Error::Resources { source })?);
            self.pipeline.leave_own_ring();
            let waker = Waker::from(doorbell.clone());
            self.notifier = Some(Notifier { doorbell, waker, is_cleared: true });
            if self.pending > 0 {
                self.notify();
            }
        }
        Ok(self.notifier.as_ref().expect("it was just made").doorbell.as_fd())
    }
}

/// A time-out too long for the clock never ends, but still leaves waiting for the device to others.
pub(super) fn within(timeout: Duration) -> Patience {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    Patience::Until(Instant::now() + timeout.min(30 * YEAR))
}
