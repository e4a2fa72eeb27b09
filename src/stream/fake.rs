//! A seeded device and ring that misbehave on purpose, under the real reading code.
//! For this repository's tests and benchmarks; no part of the stable interface.
#![allow(missing_docs)]

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use super::device::Device;
use super::job::Job;
use super::ring::{Completion, Ring, RingFactory};
use super::{EngineOptions, Source, SourceOptions};

#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub seed: u64,
    /// The share of reads that are short, or fail with EINTR or EAGAIN.
    pub hiccup_percent: u64,
    /// Bytes that give EIO.
    pub bad_sectors: Vec<Range<usize>>,
    pub latency: Duration,
    /// Up to this much more latency, which reorders completions.
    pub jitter: Duration,
    /// Demands the alignment of direct I/O.
    pub direct: bool,
    pub ignore_advice: bool,
    pub refuse_ring: bool,
    /// Breaks each ring at its n-th call.
    pub ring_breaks_at: Option<u64>,
}

#[derive(Debug)]
pub struct Disk {
    bytes: Vec<u8>,
    faults: Faults,
    draws: AtomicU64,
    advised: Mutex<HashMap<u64, Instant>>,
    in_flight: AtomicUsize,
    pub max_in_flight: AtomicUsize,
    /// Lower it to shrink the file.
    pub len_bytes: AtomicUsize,
    /// Reads below this offset have no latency.
    pub cached_bytes: AtomicU64,
    /// While it is locked for writing, I/O threads stall inside their reads.
    pub worker_gate: RwLock<()>,
    pub workers_at_gate: AtomicUsize,
}

fn sleep_until(due: Instant) {
    std::thread::sleep(due.saturating_duration_since(Instant::now()));
}

impl Disk {
    pub fn new(bytes: Vec<u8>, faults: Faults) -> Arc<Self> {
        Arc::new(Self {
            len_bytes: bytes.len().into(),
            draws: faults.seed.into(),
            bytes,
            faults,
            advised: Mutex::default(),
            in_flight: 0.into(),
            max_in_flight: 0.into(),
            cached_bytes: 0.into(),
            worker_gate: RwLock::default(),
            workers_at_gate: 0.into(),
        })
    }

    pub fn source(self: &Arc<Self>, options: SourceOptions) -> Source {
        let options = options.direct(self.faults.direct);
        Source::on_device(self.clone(), self.bytes.len() as u64, &options)
    }

    /// Gives an engine rings that read from this disk.
    pub fn attach(self: &Arc<Self>, options: EngineOptions) -> EngineOptions {
        EngineOptions { rings: Arc::new(self.clone()), ..options }
    }

    /// A number below `bound`, by SplitMix64.
    fn draw(&self, bound: u64) -> u64 {
        let mut x = self.draws.fetch_add(0x9E37_79B9_7F4A_7C15, SeqCst);
        x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (x ^ x >> 31) % bound
    }

    fn due(&self, offset: u64) -> Instant {
        if offset < self.cached_bytes.load(SeqCst) {
            return Instant::now();
        }
        let jitter = Duration::from_nanos(self.draw(self.faults.jitter.as_nanos() as u64 + 1));
        Instant::now() + self.faults.latency + jitter
    }

    fn begin_read(&self) {
        self.max_in_flight.fetch_max(self.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
    }

    fn transfer(&self, buffer: &mut [u8], offset: usize) -> io::Result<usize> {
        let fail = |code| Err(io::Error::from_raw_os_error(code));
        let sector = self.alignment();
        if !(offset | buffer.len() | buffer.as_ptr().addr()).is_multiple_of(sector) {
            return fail(libc::EINVAL);
        }
        let mut end = (offset + buffer.len()).min(self.len_bytes.load(SeqCst));
        if end <= offset {
            return Ok(0);
        }
        if self.draw(100) < self.faults.hiccup_percent {
            match self.draw(4) {
                0 => return fail(libc::EINTR),
                1 => return fail(libc::EAGAIN),
                _ => end = end.min(offset + sector + self.draw(buffer.len() as u64) as usize),
            }
        }
        if self.faults.bad_sectors.iter().any(|bad| bad.start < end && offset < bad.end) {
            // A failed read leaves anything in the buffer.
            buffer.fill(0);
            return fail(libc::EIO);
        }
        buffer[..end - offset].copy_from_slice(&self.bytes[offset..end]);
        Ok(end - offset)
    }
}

impl Device for Disk {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if std::thread::current().name().is_some_and(|name| name.starts_with("pagesum-io")) {
            self.workers_at_gate.fetch_add(1, SeqCst);
            drop(self.worker_gate.read());
            self.workers_at_gate.fetch_sub(1, SeqCst);
        }
        self.begin_read();
        let advised = self.advised.lock().unwrap().remove(&offset);
        sleep_until(advised.unwrap_or_else(|| self.due(offset)));
        self.in_flight.fetch_sub(1, SeqCst);
        self.transfer(buffer, offset as usize)
    }

    fn advise(&self, offset: u64, _: usize) {
        if !self.faults.ignore_advice {
            self.advised.lock().unwrap().insert(offset, self.due(offset));
        }
    }

    fn alignment(&self) -> usize {
        if self.faults.direct { 512 } else { 1 }
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

impl RingFactory for Arc<Disk> {
    fn open(&self, capacity: usize) -> io::Result<Box<dyn Ring>> {
        if self.faults.refuse_ring {
            return Err(io::Error::from_raw_os_error(libc::EPERM));
        }
        Ok(Box::new(FakeRing { disk: self.clone(), capacity, calls: 0, pending: Vec::new() }))
    }
}

struct FakeRing {
    disk: Arc<Disk>,
    capacity: usize,
    calls: u64,
    pending: Vec<(Instant, Box<Job>)>,
}

fn offset_of(job: &Job) -> u64 {
    job.location.as_ref().expect("an unread job has a place").offset
}

impl Ring for FakeRing {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn push(&mut self, job: Box<Job>) {
        assert!(self.pending.len() < self.capacity);
        self.disk.begin_read();
        self.pending.push((self.disk.due(offset_of(&job)), job));
    }

    fn exchange(&mut self, wait: bool, completions: &mut Vec<Completion>) -> io::Result<()> {
        self.calls += 1;
        if self.disk.faults.ring_breaks_at == Some(self.calls) {
            return Err(io::Error::from_raw_os_error(libc::EBADF));
        }
        if wait {
            sleep_until(
                self.pending.iter().map(|(due, _)| *due).min().expect("a read to wait for"),
            );
        }
        let now = Instant::now();
        for (_, mut job) in self.pending.extract_if(.., |(due, _)| *due <= now) {
            let offset = offset_of(&job) as usize;
            let result = self.disk.transfer(&mut job.buffer, offset);
            self.disk.in_flight.fetch_sub(1, SeqCst);
            completions.push((job, result));
        }
        Ok(())
    }
}

impl Drop for FakeRing {
    fn drop(&mut self) {
        self.disk.in_flight.fetch_sub(self.pending.len(), SeqCst);
    }
}
