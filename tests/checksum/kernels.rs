use crate::{PAGE_SIZES, assert_matches_reference, random_bytes};

#[test]
fn random_batches_of_every_size_and_count() {
    for page_bytes in PAGE_SIZES {
        for count in (0..=9).chain([23, 24, 25, 50]) {
            let seed = (page_bytes + count) as u64;
            let first_block = fastrand::Rng::with_seed(seed).u32(..u32::MAX - 50);
            let pages = random_bytes(seed, count * page_bytes);
            assert_matches_reference(&pages, page_bytes, first_block, &format!("seed {seed}"));
        }
    }
}

#[test]
fn every_alignment() {
    let bytes = random_bytes(1, 5 * 1024 + 64);
    for offset in 0..64 {
        assert_matches_reference(
            &bytes[offset..][..5 * 1024],
            1024,
            3,
            &format!("offset {offset}"),
        );
    }
}

#[test]
fn extreme_bytes_and_block_numbers() {
    for byte in [0x00, 0x80, 0xFF] {
        for first_block in [0, 65534, 1 << 31, u32::MAX - 4] {
            assert_matches_reference(&[byte; 5 * 8192], 8192, first_block, &format!("byte {byte}"));
        }
    }
}
