//! An engine's rings, and the one record of why there are none.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::descriptors::{Descriptors, Purpose, Reservation};
use super::error::{Error, share};
use super::ring::{Ring, RingFactory};
use super::ring_thread::RingThread;

/// How long after a failure no ring is asked for. The cause may pass, as a lack of descriptors does.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// One thread submits and reaps for this many cores' backends.
const CORES_PER_THREAD: usize = 8;

#[derive(Debug)]
pub(super) struct KernelRings;

impl RingFactory for KernelRings {
    #[cfg(has_io_uring)]
    fn open(&self, capacity: usize) -> io::Result<Box<dyn Ring>> {
        Ok(Box::new(super::uring::Uring::new(capacity)?))
    }

    #[cfg(not(has_io_uring))]
    fn open(&self, _: usize) -> io::Result<Box<dyn Ring>> {
        let why = match std::env::consts::OS {
            "linux" => format!("the io-uring crate does not support {}", std::env::consts::ARCH),
            _ => "only Linux has it".to_owned(),
        };
        Err(io::Error::new(io::ErrorKind::Unsupported, why))
    }
}

/// Tries io_uring here and now.
///
/// Needs the feature `stream`.
///
/// # Errors
///
/// [`Error::IoUringUnavailable`], with the reason.
pub fn io_uring_support() -> Result<(), Error> {
    try_ring(&KernelRings).map_err(|source| Error::IoUringUnavailable { source })
}

/// On a thread of its own, since closing a ring interrupts the thread that opened it.
fn try_ring(factory: &dyn RingFactory) -> io::Result<()> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || factory.open(1).map(drop));
        thread?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// A ring that a backend drives itself.
pub(super) struct OwnRing {
    pub ring: Box<dyn Ring>,
    _reservation: Reservation,
}

type Failure = Mutex<Option<(Instant, io::Error)>>;

pub(super) struct Rings {
    factory: Arc<dyn RingFactory>,
    descriptors: Arc<Descriptors>,
    threads: Vec<RingThread>,
    spare: Mutex<Vec<OwnRing>>,
    most_spare: usize,
    /// The last failure, unless a ring has been opened since.
    failure: Arc<Failure>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn note(failure: &Failure, cause: Option<&mut io::Error>) {
    *lock(failure) = cause.map(|cause| (Instant::now(), share(cause)));
}

impl Rings {
    pub fn new(factory: Arc<dyn RingFactory>, descriptors: Arc<Descriptors>, cores: usize) -> Self {
        let threads =
            (0..cores.div_ceil(CORES_PER_THREAD)).map(|_| RingThread::default()).collect();
        let (spare, failure) = Default::default();
        Self { factory, descriptors, threads, spare, most_spare: 2 * cores, failure }
    }

    pub fn read_any_source(&self) -> bool {
        self.factory.reads_any_source()
    }

    pub fn note_break(&self, mut cause: io::Error) {
        note(&self.failure, Some(&mut cause));
    }

    /// Lets the threads end in their own time.
    pub fn detach(&self) {
        self.threads.iter().for_each(|thread| drop(thread.stop()));
    }

    /// Whether a ring can be had now, whatever happened before.
    pub fn check(&self) -> io::Result<()> {
        let mut result = match self.threads.iter().any(RingThread::is_running) {
            true => Ok(()),
            false => self
                .descriptors
                .reserve(Purpose::Essential)
                .and_then(|_room| try_ring(&*self.factory)),
        };
        note(&self.failure, result.as_mut().err());
        result
    }

    /// A ring for one stream. `None` if such rings have taken their share of the descriptors.
    pub fn own(&self, depth: usize) -> io::Result<Option<OwnRing>> {
        let mut spare = lock(&self.spare);
        if let Some(index) = spare.iter().rposition(|own| own.ring.capacity() >= depth) {
            return Ok(Some(spare.remove(index)));
        }
        // One that is too small makes way.
        drop((spare.pop(), spare));
        let Ok(_reservation) = self.descriptors.reserve(Purpose::OwnRing) else {
            return Ok(None);
        };
        let mut ring = self.factory.open(depth);
        note(&self.failure, ring.as_mut().err());
        Ok(Some(OwnRing { ring: ring?, _reservation }))
    }

    /// Keeps an empty ring for a later stream.
    pub fn recycle(&self, ring: OwnRing) {
        let mut spare = lock(&self.spare);
        if spare.len() < self.most_spare {
            spare.push(ring);
        }
    }

    /// The running ring thread that serves the calling thread.
    pub fn thread(&self) -> io::Result<&RingThread> {
        static CALLERS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static CALLER: usize = CALLERS.fetch_add(1, Relaxed));
        let thread = &self.threads[CALLER.with(|caller| caller % self.threads.len())];
        if thread.is_running() {
            return Ok(thread);
        }
        let recent = (lock(&self.failure).as_mut())
            .filter(|(at, _)| at.elapsed() < RETRY_INTERVAL)
            .map(|(_, cause)| share(cause));
        let started = recent.map_or_else(|| self.start(thread), Err);
        let any_other = |cause| self.threads.iter().find(|other| other.is_running()).ok_or(cause);
        started.map(|()| thread).or_else(any_other)
    }

    fn start(&self, thread: &RingThread) -> io::Result<()> {
        let failure = self.failure.clone();
        let on_break = move |mut cause: io::Error| note(&failure, Some(&mut cause));
        let mut started = thread.start(&self.factory, &self.descriptors, on_break);
        note(&self.failure, started.as_mut().err());
        started
    }
}
