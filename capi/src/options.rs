//! The structs that can grow, and their meaning in the Rust interface.

use std::ffi::c_int;
use std::time::Duration;

use pagesum::checksum::PageSize;
use pagesum::stream::{
    BadPage, EngineOptions, Method, Placement, SourceOptions, Stats, StreamOptions,
};

use crate::boundary::Growable;
use crate::checksum::check_of;
use crate::status::*;

pub const PAGESUM_METHOD_AUTO: u32 = 0;
pub const PAGESUM_METHOD_SYNC: u32 = 1;
pub const PAGESUM_METHOD_WORKER: u32 = 2;
pub const PAGESUM_METHOD_IO_URING: u32 = 3;

pub const PAGESUM_PLACEMENT_AUTO: u32 = 0;
pub const PAGESUM_PLACEMENT_BACKEND: u32 = 1;
pub const PAGESUM_PLACEMENT_WORKER: u32 = 2;
pub const PAGESUM_PLACEMENT_POOL: u32 = 3;

pub const PAGESUM_BAD_PAGE_FAIL: u32 = 0;
pub const PAGESUM_BAD_PAGE_REPORT: u32 = 1;
pub const PAGESUM_BAD_PAGE_ZERO: u32 = 2;

pub const PAGESUM_RECHECK_NEVER: u32 = 4294967295;

/// Applies a setting, unless it was left 0.
fn set<O>(options: O, value: u32, setter: fn(O, usize) -> O) -> O {
    if value == 0 { options } else { setter(options, value as usize) }
}

#[derive(Default)]
#[repr(C)]
pub struct pagesum_engine_options {
    size: u32,
    method: u32,
    placement: u32,
    min_workers: u32,
    max_workers: u32,
    queue_size: u32,
    cores: u32,
    strict: u32,
    descriptors: u32,
}

impl pagesum_engine_options {
    pub fn to_rust(&self) -> Result<EngineOptions, c_int> {
        let method = match self.method {
            PAGESUM_METHOD_AUTO => Method::Auto,
            PAGESUM_METHOD_SYNC => Method::Sync,
            PAGESUM_METHOD_WORKER => Method::Worker,
            PAGESUM_METHOD_IO_URING => Method::IoUring,
            _ => return Err(PAGESUM_ERROR_OPTION),
        };
        let placement = match self.placement {
            PAGESUM_PLACEMENT_AUTO => Placement::Auto,
            PAGESUM_PLACEMENT_BACKEND => Placement::Backend,
            PAGESUM_PLACEMENT_WORKER => Placement::Worker,
            PAGESUM_PLACEMENT_POOL => Placement::Pool,
            _ => return Err(PAGESUM_ERROR_OPTION),
        };
        let min = self.min_workers.max(1) as usize;
        let max = if self.max_workers == 0 { min.max(32) } else { self.max_workers as usize };
        let options =
            EngineOptions::default().method(method).placement(placement).workers(min, max);
        let options = set(options, self.queue_size, EngineOptions::queue_size);
        let options =
            set(options.strict(self.strict != 0), self.descriptors, EngineOptions::descriptors);
        Ok(set(options, self.cores, EngineOptions::cores))
    }
}

#[derive(Default)]
#[repr(C)]
pub struct pagesum_source_options {
    size: u32,
    page_size: u32,
    direct: u32,
    pub relation: u32,
    first_block: u32,
    segment_pages: u32,
    close_when_idle: u32,
    read_once: u32,
}

impl pagesum_source_options {
    pub fn to_rust(&self) -> Result<SourceOptions, c_int> {
        let page_size = match self.page_size {
            0 => PageSize::DEFAULT,
            bytes => PageSize::new(bytes as usize).or(Err(PAGESUM_ERROR_PAGE_SIZE))?,
        };
        let options = SourceOptions::default().page_size(page_size).direct(self.direct != 0);
        let options =
            options.first_block(self.first_block).close_when_idle(self.close_when_idle != 0);
        let options = options.read_once(self.read_once != 0);
        Ok(set(options, self.segment_pages, |options, pages| options.segment_pages(pages as u32)))
    }
}

#[derive(Default)]
#[repr(C)]
pub struct pagesum_stream_options {
    size: u32,
    check: u32,
    bad_page: u32,
    depth: u32,
    combine_bytes: u32,
    memory_bytes: u32,
    recheck_ms: u32,
}

impl pagesum_stream_options {
    pub fn to_rust(&self) -> Result<StreamOptions, c_int> {
        let bad_page = match self.bad_page {
            PAGESUM_BAD_PAGE_FAIL => BadPage::Fail,
            PAGESUM_BAD_PAGE_REPORT => BadPage::Report,
            PAGESUM_BAD_PAGE_ZERO => BadPage::Zero,
            _ => return Err(PAGESUM_ERROR_OPTION),
        };
        let options = StreamOptions::default().verify(check_of(self.check)?).on_bad_page(bad_page);
        let options = match self.recheck_ms {
            0 => options,
            PAGESUM_RECHECK_NEVER => options.recheck_time(Duration::ZERO),
            milliseconds => options.recheck_time(Duration::from_millis(milliseconds.into())),
        };
        let options = set(options, self.depth, StreamOptions::depth);
        let options = set(options, self.combine_bytes, StreamOptions::combine_bytes);
        Ok(set(options, self.memory_bytes, StreamOptions::memory_bytes))
    }
}

#[derive(Default)]
#[repr(C)]
pub struct pagesum_stats {
    size: u32,
    max_depth: u32,
    reads_sync: u64,
    reads_worker: u64,
    reads_io_uring: u64,
    pages_read: u64,
    pages_verified_in_backend: u64,
    pages_verified_in_worker: u64,
    pages_verified_in_pool: u64,
    io_wait_ns: u64,
    verify_ns: u64,
    overflows: u64,
}

impl From<Stats> for pagesum_stats {
    fn from(stats: Stats) -> Self {
        let (backend, worker, pool) =
            (stats.verified_in_backend, stats.verified_in_worker, stats.verified_in_pool);
        Self {
            size: size_of::<Self>() as u32,
            max_depth: stats.max_depth as u32,
            reads_sync: stats.reads_sync,
            reads_worker: stats.reads_worker,
            reads_io_uring: stats.reads_io_uring,
            pages_read: stats.pages_read,
            pages_verified_in_backend: backend.pages,
            pages_verified_in_worker: worker.pages,
            pages_verified_in_pool: pool.pages,
            io_wait_ns: stats.io_wait.as_nanos() as u64,
            verify_ns: (backend.time + worker.time + pool.time).as_nanos() as u64,
            overflows: stats.overflows,
        }
    }
}

// SAFETY: only `u32`s, the size first.
unsafe impl Growable for pagesum_engine_options {}
// SAFETY: only `u32`s, the size first.
unsafe impl Growable for pagesum_source_options {}
// SAFETY: only `u32`s, the size first.
unsafe impl Growable for pagesum_stream_options {}
// SAFETY: two `u32`s, the size first, and then only `u64`s.
unsafe impl Growable for pagesum_stats {}
