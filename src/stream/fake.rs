//! A seeded device and ring that misbehave on purpose, under the real reading code.
//! For this repository's tests and benchmarks; no part of the stable interface.
#![allow(missing_docs)]

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use super::job::Job;
use super::memory::Memory;
use super::options::EngineOptions;
use super::reader::ReadAt;
use super::ring::{Ring, RingFactory, Wait};
use super::source::Source;
use super::source_options::SourceOptions;
use super::sys;

#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub seed: u64,
    /// The share of reads that are short, or fail with EINTR or EAGAIN.
    pub hiccup_percent: u64,
    /// Bytes that give EIO.
    pub bad_sectors: Vec<Range<usize>>,
    /// Bytes that are wrong in their first three reads, as if those had overlapped a write.
    pub torn_bytes: Vec<usize>,
    /// Bytes that are always wrong, and take a new value at every third read.
    pub changing_bytes: Vec<usize>,
    pub latency: Duration,
    /// Up to this much more latency, which reorders completions.
    pub jitter: Duration,
    /// Demands the alignment of direct I/O.
    pub direct: bool,
    pub refuse_advice: bool,
    /// Cannot say whether a read would wait.
    pub hide_misses: bool,
    pub refuse_ring: bool,
    /// Breaks each ring at its n-th call with a read in it.
    pub ring_breaks_at: Option<u64>,
    /// The reads in a ring that breaks never complete.
    pub ring_loses_reads: bool,
}

#[derive(Debug)]
pub struct Disk {
    bytes: Vec<u8>,
    faults: Faults,
    draws: AtomicU64,
    advised: Mutex<HashMap<u64, Instant>>,
    /// How often each torn or changing byte has been read.
    byte_reads: Mutex<HashMap<usize, usize>>,
    in_flight: AtomicUsize,
    pub max_in_flight: AtomicUsize,
    /// Reads that had been announced, and the most that were announced at one time.
    pub advised_reads: AtomicUsize,
    pub max_advised: AtomicUsize,
    pub refuse_ring: AtomicBool,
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
            refuse_ring: faults.refuse_ring.into(),
            advised_reads: 0.into(),
            max_advised: 0.into(),
            bytes,
            faults,
            advised: Mutex::default(),
            byte_reads: Mutex::default(),
            in_flight: 0.into(),
            max_in_flight: 0.into(),
            cached_bytes: 0.into(),
            worker_gate: RwLock::default(),
            workers_at_gate: 0.into(),
        })
    }

    pub fn source(self: &Arc<Self>, options: SourceOptions) -> Source {
        let options = options.direct(self.faults.direct);
        Source::reader(self.clone(), self.bytes.len() as u64, &options).unwrap()
    }

    /// Gives an engine rings that read from this disk, and a machine that is otherwise idle.
    pub fn attach(self: &Arc<Self>, options: EngineOptions) -> EngineOptions {
        EngineOptions { rings: Arc::new(self.clone()), machine: || None, ..options }
    }

    /// A number below `bound`, by SplitMix64.
    fn draw(&self, bound: u64) -> u64 {
        let mut x = self.draws.fetch_add(0x9E37_79B9_7F4A_7C15, SeqCst);
        x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (x ^ x >> 31) % bound
    }

    fn is_cached(&self, offset: u64) -> bool {
        offset < self.cached_bytes.load(SeqCst)
            || (self.faults.latency + self.faults.jitter).is_zero()
    }

    fn due(&self, offset: u64) -> Instant {
        if self.is_cached(offset) {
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
        let Faults { torn_bytes, changing_bytes, .. } = &self.faults;
        for &at in torn_bytes.iter().chain(changing_bytes).filter(|at| (offset..end).contains(at)) {
            let mut byte_reads = self.byte_reads.lock().unwrap();
            let version = *byte_reads.entry(at).and_modify(|reads| *reads += 1).or_default() / 3;
            buffer[at - offset] ^= match changing_bytes.contains(&at) {
                true => 1 + (version % 255) as u8,
                false => u8::from(version == 0),
            };
        }
        Ok(end - offset)
    }
}

impl ReadAt for Disk {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if std::thread::current().name().is_some_and(|name| name.starts_with("pagesum-io")) {
            self.workers_at_gate.fetch_add(1, SeqCst);
            drop(self.worker_gate.read());
            self.workers_at_gate.fetch_sub(1, SeqCst);
        }
        self.begin_read();
        let advised = self.advised.lock().unwrap().remove(&offset);
        self.advised_reads.fetch_add(advised.is_some().into(), SeqCst);
        sleep_until(advised.unwrap_or_else(|| self.due(offset)));
        self.in_flight.fetch_sub(1, SeqCst);
        self.transfer(buffer, offset as usize)
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.is_cached(offset) {
            _ if self.faults.hide_misses => Err(io::ErrorKind::Unsupported.into()),
            true => self.transfer(buffer, offset as usize),
            false => Err(io::ErrorKind::WouldBlock.into()),
        }
    }

    fn advise(&self, offset: u64, _: usize) -> bool {
        if !self.faults.refuse_advice {
            let mut advised = self.advised.lock().unwrap();
            advised.insert(offset, self.due(offset));
            self.max_advised.fetch_max(advised.len(), SeqCst);
        }
        !self.faults.refuse_advice
    }

    fn alignment(&self) -> usize {
        if self.faults.direct { 512 } else { 1 }
    }
}

impl RingFactory for Arc<Disk> {
    fn open(&self, capacity: usize) -> io::Result<Box<dyn Ring>> {
        if self.refuse_ring.load(SeqCst) {
            return Err(io::Error::from_raw_os_error(libc::EPERM));
        }
        Ok(Box::new(FakeRing { disk: self.clone(), capacity, calls: 0, pending: Vec::new() }))
    }

    fn reads_any_source(&self) -> bool {
        true
    }
}

struct FakeRing {
    disk: Arc<Disk>,
    capacity: usize,
    calls: u64,
    pending: Vec<(Instant, Box<Job>)>,
}

impl Ring for FakeRing {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn push(&mut self, job: Box<Job>) {
        assert!(self.pending.len() < self.capacity);
        self.disk.begin_read();
        self.pending.push((self.disk.due(job.transfer.offset), job));
    }

    fn exchange(&mut self, wait: Option<Wait<'_>>, done: &mut Vec<Box<Job>>) -> io::Result<()> {
        self.calls += u64::from(!self.pending.is_empty());
        if self.disk.faults.ring_breaks_at == Some(self.calls) {
            let cause = || io::Error::from_raw_os_error(libc::EBADF);
            for (_, mut job) in self.pending.drain(..) {
                self.disk.in_flight.fetch_sub(1, SeqCst);
                job.is_past_ring = true;
                if self.disk.faults.ring_loses_reads {
                    // Without its release, a buffer is as lost to the stream as a leaked one.
                    job.transfer.memory = Memory::None;
                    job.fail(cause());
                }
                done.push(job);
            }
            return Err(cause());
        }
        if let Some(Wait { timeout, doorbell }) = wait {
            let first = self.pending.iter().map(|(due, _)| *due).min();
            let first = first.map(|due| due.saturating_duration_since(Instant::now()));
            let timeout = first.into_iter().chain(timeout).min();
            assert!(timeout.is_some() || doorbell.is_some(), "nothing to wait for");
            sys::wait_readable([doorbell.map(AsFd::as_fd)], timeout)?;
            doorbell.into_iter().for_each(|doorbell| doorbell.clear());
        }
        let now = Instant::now();
        for (_, mut job) in self.pending.extract_if(.., |(due, _)| *due <= now) {
            // Only the first frame: a short read, which a ring may give too.
            let result = job.for_ring(|_, at, into| self.disk.transfer(&mut into[0], at as usize));
            self.disk.in_flight.fetch_sub(1, SeqCst);
            job.complete_from_ring(result);
            done.push(job);
        }
        Ok(())
    }
}

impl Drop for FakeRing {
    fn drop(&mut self) {
        self.disk.in_flight.fetch_sub(self.pending.len(), SeqCst);
    }
}
