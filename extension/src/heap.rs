//! Rust's allocator inside a backend.
//!
//! Rust aborts when an allocation fails, and an abort restarts every backend. So none fails: when
//! `malloc` has nothing, a reserve serves, the operation runs to its end, and the call then reports
//! the shortage.
//!
//! Memory comes from `malloc`, and from one of the server's contexts only within [`in_context`].
//! The library keeps tables for the life of the process, and those must never lie in a context.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::ptr::null_mut;

use crate::host::{self, Context};
use crate::reserve::{self, Reserve};

/// All three sources align to this.
const BASE_ALIGNMENT: usize = 8;

/// Stands just before each block that we hand out.
#[repr(C)]
struct Header {
    source: Source,
    /// From the start of the source's block to ours.
    offset: u32,
}

#[derive(Clone, Copy)]
#[repr(u32)]
enum Source {
    Malloc,
    Context,
    Reserve,
}

struct Heap {
    context: Cell<Context>,
    outside_contexts: Cell<usize>,
    bytes_outside_contexts: Cell<usize>,
    ran_short: Cell<bool>,
    reserve_memory: Cell<*mut u8>,
    reserve: RefCell<Reserve>,
}

// SAFETY: a backend has one thread, we start none, and no signal handler calls us.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap {
    context: Cell::new(null_mut()),
    outside_contexts: Cell::new(0),
    bytes_outside_contexts: Cell::new(0),
    ran_short: Cell::new(false),
    reserve_memory: Cell::new(null_mut()),
    reserve: RefCell::new(Reserve::EMPTY),
};

/// With room for the header, and to align what follows it.
fn padded(layout: Layout) -> Option<Layout> {
    let padding = layout.align().max(size_of::<Header>());
    Layout::from_size_align(layout.size() + padding, BASE_ALIGNMENT).ok()
}

/// With our header, and an estimate for that of `malloc`.
fn cost(layout: Layout) -> usize {
    layout.size() + 24
}

impl Heap {
    #[cold]
    fn take_from_reserve(&self, size: usize) -> Option<*mut u8> {
        self.ran_short.set(true);
        let memory = Some(self.reserve_memory.get()).filter(|memory| !memory.is_null())?;
        Some(memory.wrapping_add(self.reserve.borrow_mut().take(size)?))
    }
}

// SAFETY: each block is aligned within a larger one of its own, and goes back to that one's source.
// A context outlives its blocks, by the contract of `in_context`.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(padded) = padded(layout) else { return null_mut() };
        let context = self.context.get();
        let (mut base, mut source) = if context.is_null() {
            // SAFETY: the size is not zero.
            (unsafe { System.alloc(padded) }, Source::Malloc)
        } else {
            // SAFETY: the contract of `in_context`.
            (unsafe { host::pagesum_host_allocate(context, padded.size()) }, Source::Context)
        };
        if base.is_null() {
            let Some(reserved) = self.take_from_reserve(padded.size()) else { return null_mut() };
            (base, source) = (reserved, Source::Reserve);
        }
        if !matches!(source, Source::Context) {
            self.outside_contexts.set(self.outside_contexts.get() + 1);
            self.bytes_outside_contexts.update(|bytes| bytes + cost(layout));
        }
        let offset =
            (base.addr() + size_of::<Header>()).next_multiple_of(layout.align()) - base.addr();
        // SAFETY: the offset is a multiple of eight, at least a header and at most the padding.
        unsafe {
            let block = base.add(offset);
            block.cast::<Header>().sub(1).write(Header { source, offset: offset as u32 });
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` gave this block for this layout, and wrote the header.
        unsafe {
            let Header { source, offset } = block.cast::<Header>().sub(1).read();
            let base = block.sub(offset as usize);
            match source {
                Source::Context => return host::pagesum_host_free(base),
                Source::Malloc => System.dealloc(base, padded(layout).unwrap_unchecked()),
                Source::Reserve => {
                    let offset = base.addr() - self.reserve_memory.get().addr();
                    self.reserve.borrow_mut().give_back(offset);
                }
            }
        }
        self.outside_contexts.set(self.outside_contexts.get() - 1);
        self.bytes_outside_contexts.update(|bytes| bytes - cost(layout));
    }
}

/// Takes the reserve at the first call. It is only address space until memory runs out.
#[inline]
pub fn has_reserve() -> bool {
    if HEAP.reserve_memory.get().is_null() {
        const LAYOUT: Layout = Layout::new::<[u64; reserve::BYTES / 8]>();
        // SAFETY: the size is not zero.
        HEAP.reserve_memory.set(unsafe { System.alloc(LAYOUT) });
    }
    !HEAP.reserve_memory.get().is_null()
}

/// Whether the reserve has had to serve. The work must then end, and free what it holds.
#[inline]
pub fn ran_short() -> bool {
    HEAP.ran_short.get()
}

pub fn forget_shortage() {
    HEAP.ran_short.set(false);
}

/// How many blocks are in use that no context would free.
#[inline]
pub fn blocks_outside_contexts() -> usize {
    HEAP.outside_contexts.get()
}

/// The memory that those blocks take.
#[inline]
pub fn bytes_outside_contexts() -> usize {
    HEAP.bytes_outside_contexts.get()
}

/// Runs `work` with its allocations in `context`.
///
/// # Safety
///
/// The context is valid, and nothing allocated here is used or dropped after it has been reset. So
/// `work` must not fill a static. Each allocation is under a gigabyte.
pub unsafe fn in_context<R>(context: Context, work: impl FnOnce() -> R) -> R {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            HEAP.context.set(null_mut());
        }
    }
    HEAP.context.set(context);
    let _leave = Leave;
    work()
}
