//! The pool of frames.
//!
//! Each backend has a queue for the reads that it starts. Whoever needs a page that is under a read
//! takes the answers from that queue, so a backend that prefetches and then idles holds up nobody.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use pagesum::checksum::PageSize;
use pagesum::stream::{
    Engine, Error, FrameError, FrameQueue, Order, OwnedPage, PageBuffer, Source, StreamOptions,
};

/// A fork's place in `Pool::forks`, and a block.
pub type Tag = (usize, u32);

/// The page stays in the pool for as long as this is held.
pub type Pin = Arc<OwnedPage>;

type Reads = FrameQueue<Tag, PageBuffer>;

pub struct Pool {
    pub forks: Vec<Source>,
    /// By backend. One is locked before `state`, never after.
    queues: Vec<Mutex<Reads>>,
    state: Mutex<State>,
}

enum Entry {
    Reading { backend: usize },
    Loaded(Pin),
}

#[derive(Default)]
struct State {
    pages: HashMap<Tag, Entry>,
    /// Oldest first.
    loaded: VecDeque<Tag>,
    free: Vec<PageBuffer>,
    counts: Counts,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub pins: u64,
    pub reads: u64,
    /// Pins that waited for another backend's read, in place of making their own.
    pub shared_reads: u64,
}

impl Pool {
    /// There must be more frames than the backends hold at once, pinned or under a read.
    pub fn new(forks: Vec<Source>, frames: usize, backends: usize) -> Result<Self, Error> {
        let engine = Engine::new(&Default::default())?;
        let queue = |_| engine.frame_queue(Order::Completed, &StreamOptions::default());
        let queues = (0..backends).map(queue).map(|queue| queue.map(Mutex::new));
        let free = (0..frames).map(|_| PageBuffer::new(PageSize::DEFAULT)).collect();
        let state = Mutex::new(State { free, ..State::default() });
        Ok(Self { forks, queues: queues.collect::<Result<_, _>>()?, state })
    }

    pub fn counts(&self) -> Counts {
        self.state().counts
    }

    /// Starts to read pages that will be pinned soon.
    pub fn prefetch(&self, backend: usize, tags: impl IntoIterator<Item = Tag>) {
        let mut queue = self.queues[backend].lock().unwrap();
        tags.into_iter().for_each(|tag| self.submit_if_absent(backend, &mut queue, tag));
        queue.start();
    }

    pub fn pin(&self, backend: usize, tag: Tag) -> Result<Pin, Error> {
        let mut is_shared = false;
        loop {
            let mut state = self.state();
            let reader = match state.pages.get(&tag) {
                Some(Entry::Loaded(pin)) => {
                    let pin = pin.clone();
                    state.counts.pins += 1;
                    state.counts.shared_reads += u64::from(is_shared);
                    return Ok(pin);
                }
                Some(Entry::Reading { backend }) => *backend,
                None => backend,
            };
            drop(state);
            is_shared = reader != backend;
            let mut queue = self.queues[reader].lock().unwrap();
            self.submit_if_absent(reader, &mut queue, tag);
            while self.is_read_by(reader, tag) {
                let (read, page) = queue.wait().expect("a read is in flight");
                // A page that failed is not kept, so whoever else wants it gets an error of their own.
                self.state()
                    .publish(read, page)
                    .or_else(|error| if read == tag { Err(error) } else { Ok(()) })?;
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn is_read_by(&self, reader: usize, tag: Tag) -> bool {
        matches!(self.state().pages.get(&tag), Some(Entry::Reading { backend }) if *backend == reader)
    }

    fn submit_if_absent(&self, backend: usize, queue: &mut Reads, tag: Tag) {
        let mut state = self.state();
        if !state.pages.contains_key(&tag) {
            queue.submit(&self.forks[tag.0], tag.1, state.take_frame(), tag);
            state.pages.insert(tag, Entry::Reading { backend });
            state.counts.reads += 1;
        }
    }
}

impl State {
    /// A free frame, or that of the oldest page that nobody has pinned.
    fn take_frame(&mut self) -> PageBuffer {
        self.free.pop().unwrap_or_else(|| {
            let is_unpinned =
                |tag| matches!(&self.pages[tag], Entry::Loaded(pin) if Arc::strong_count(pin) == 1);
            let oldest = self.loaded.iter().position(is_unpinned).expect("every frame is in use");
            match self.loaded.remove(oldest).and_then(|tag| self.pages.remove(&tag)) {
                Some(Entry::Loaded(pin)) => {
                    Arc::into_inner(pin).expect("it is unpinned").into_frame()
                }
                _ => unreachable!("it is loaded"),
            }
        })
    }

    fn publish(
        &mut self,
        tag: Tag,
        page: Result<OwnedPage, FrameError<PageBuffer>>,
    ) -> Result<(), Error> {
        match page {
            Ok(page) => {
                self.pages.insert(tag, Entry::Loaded(Arc::new(page)));
                self.loaded.push_back(tag);
                Ok(())
            }
            Err(FrameError { error, frame, .. }) => {
                self.pages.remove(&tag);
                self.free.extend(frame);
                Err(error)
            }
        }
    }
}
