#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use pagesum::checksum::Verdict;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn nothing_allocates() {
    let mut pages = crate::random_bytes(3, 100 * 1024);
    let before = ALLOCATIONS.get();
    assert!(before > 0);
    for checksummer in crate::on_every_kernel(1024) {
        checksummer.stamp_batch(&mut pages, 0).unwrap();
        checksummer.compute_batch(&pages, 0, &mut [0; 100]).unwrap();
        checksummer.verify_batch(&pages, 0, &mut [Verdict::New; 100]).unwrap();
        checksummer.verify_scattered(&[(&pages[..1024], 1); 30], &mut [Verdict::New; 30]).unwrap();
        checksummer.stamp(&mut pages[..1024], 0).unwrap();
    }
    assert_eq!(ALLOCATIONS.get(), before);
}
