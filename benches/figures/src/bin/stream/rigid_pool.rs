//! The design that collapses: a fixed number of workers read and verify everything that fits the
//! queue, and a backend can only wait for them.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::sync::{Arc, Mutex};

use pagesum::checksum::{Checksummer, Verdict};
use pagesum_bench_figures::{PAGE, Pages};

use crate::cached::READ_PAGES;

const READS_IN_FLIGHT: usize = 16;

struct Read {
    file: Arc<File>,
    block: usize,
    buffer: Pages,
    done: SyncSender<Pages>,
}

impl Read {
    fn run(mut self) {
        self.file.read_exact_at(&mut self.buffer, (self.block * PAGE) as u64).unwrap();
        let mut verdicts = [Verdict::New; READ_PAGES];
        Checksummer::default()
            .verify_batch(&self.buffer, self.block as u32, &mut verdicts)
            .unwrap();
        assert_eq!(verdicts, [Verdict::Valid; READ_PAGES]);
        self.done.send(self.buffer).unwrap();
    }
}

pub struct RigidPool {
    queue: SyncSender<Read>,
    /// Kept from scan to scan, so that page faults are not what is measured.
    spare_buffers: Mutex<Vec<Pages>>,
}

impl RigidPool {
    pub fn new(workers: usize, queue_size: usize) -> Self {
        let (queue, reads) = sync_channel::<Read>(queue_size);
        let reads = Arc::new(Mutex::new(reads));
        for _ in 0..workers {
            let reads = reads.clone();
            let next = move || reads.lock().unwrap().recv().ok();
            std::thread::spawn(|| std::iter::from_fn(next).for_each(Read::run));
        }
        Self { queue, spare_buffers: Mutex::default() }
    }

    pub fn scan(&self, path: &Path, pages: usize) {
        let file = Arc::new(File::open(path).unwrap());
        let mut in_flight: VecDeque<Receiver<Pages>> = VecDeque::new();
        for block in (0..pages).step_by(READ_PAGES) {
            let buffer = if in_flight.len() == READS_IN_FLIGHT {
                in_flight.pop_front().unwrap().recv().ok()
            } else {
                self.spare_buffers.lock().unwrap().pop()
            };
            let (done, result) = sync_channel(1);
            let buffer = buffer.unwrap_or_else(|| Pages::new(READ_PAGES));
            let read = Read { file: file.clone(), block, buffer, done };
            if let Err(TrySendError::Full(overflow)) = self.queue.try_send(read) {
                overflow.run();
            }
            in_flight.push_back(result);
        }
        let buffers: Vec<_> = in_flight.iter().map(|result| result.recv().unwrap()).collect();
        self.spare_buffers.lock().unwrap().extend(buffers);
    }
}
