//! A read outside the pages, or any write to them, is a segmentation fault here.

#[path = "../../src/cpu/guard_pages.rs"]
mod memory;

use memory::{Edge, Guarded};

use crate::{PAGE_SIZES, assert_matches_reference, random_bytes};

#[test]
fn no_kernel_strays_at_either_end_or_writes() {
    for page_bytes in PAGE_SIZES {
        for count in 1..=8 {
            for edge in [Edge::Start, Edge::End] {
                let pages = Guarded::read_only(&random_bytes(2, count * page_bytes), edge);
                assert_matches_reference(&pages, page_bytes, 0, &format!("at the {edge:?}"));
            }
        }
    }
}
