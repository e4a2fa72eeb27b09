use pagesum::checksum::{self, Check, Checksummer, Error, Verdict};

use crate::{PAGE_SIZES, on_every_kernel, random_bytes, reference};

fn set(page: &mut [u8], offset: usize, value: u16) {
    page[offset..offset + 2].copy_from_slice(&value.to_ne_bytes());
}

fn page_with_header(page_bytes: usize, fields: [u16; 4], block: u32) -> Vec<u8> {
    let mut page = random_bytes(block.into(), page_bytes);
    for (offset, value) in [10, 12, 14, 16].into_iter().zip(fields) {
        set(&mut page, offset, value);
    }
    let checksum = reference::checksum(&page, block);
    set(&mut page, 8, checksum);
    page
}

#[test]
fn the_header_is_judged_by_the_servers_rules_alone() {
    let on_32_bit_x86 = cfg!(all(target_arch = "x86", unix));
    // pd_flags, pd_lower, pd_upper, pd_special
    for (fields, expected) in [
        ([0, 24, 8192, 8192], Verdict::Valid),
        ([7, 0, 8, 8], Verdict::Valid),
        ([0, 101, 101, 8176], Verdict::Valid),
        ([8, 24, 8192, 8192], Verdict::BadHeader),
        ([0, 0, 0, 8192], Verdict::BadHeader),
        ([0, 101, 100, 8192], Verdict::BadHeader),
        ([0, 24, 8184, 8176], Verdict::BadHeader),
        ([0, 24, 100, 8200], Verdict::BadHeader),
        ([0, 24, 100, 8190], Verdict::BadHeader),
        ([0, 24, 100, 8188], if on_32_bit_x86 { Verdict::Valid } else { Verdict::BadHeader }),
    ] {
        let page = page_with_header(8192, fields, 5);
        let under = |check| Checksummer::default().with_check(check).verify(&page, 5);
        assert_eq!(checksum::verify(&page, 5), Ok(expected), "{fields:?}");
        assert_eq!(under(Check::HeaderOnly), Ok(expected), "{fields:?}");
        assert_eq!(under(Check::ChecksumOnly), Ok(Verdict::Valid), "{fields:?}");
    }
}

#[test]
fn only_an_all_zero_page_is_new() {
    for check in [Check::Full, Check::ChecksumOnly, Check::HeaderOnly] {
        let checksummer = Checksummer::default().with_check(check);
        assert_eq!(checksummer.verify(&[0; 8192], 1), Ok(Verdict::New));
        for offset in [0, 8, 1024, 8191] {
            let mut page = [0; 8192];
            page[offset] = 1;
            assert!(!checksummer.verify(&page, 1).unwrap().is_sound(), "{check:?} {offset}");
        }
    }
}

#[test]
fn a_mismatch_gives_both_checksums_and_header_only_ignores_it() {
    let mut page = page_with_header(8192, [0, 24, 8192, 8192], 9);
    page[4000] ^= 1;
    let (stored, computed) = (checksum::stored(&page).unwrap(), reference::checksum(&page, 9));
    assert_eq!(checksum::verify(&page, 9), Ok(Verdict::ChecksumMismatch { stored, computed }));
    let header_only = Checksummer::default().with_check(Check::HeaderOnly);
    assert_eq!(header_only.verify(&page, 9), Ok(Verdict::Valid));
}

#[test]
fn batches_judge_and_stamp_as_single_calls_do() {
    for (page_bytes, count) in [(PAGE_SIZES[0], 800), (PAGE_SIZES[5], 30)] {
        let (mut sound, mut mixed) = (Vec::new(), Vec::new());
        for block in 100..100 + count as u32 {
            let mut page = page_with_header(page_bytes, [0, 24, 512, page_bytes as u16], block);
            match block % 5 {
                0 => page.fill(0),
                1 => page = page_with_header(page_bytes, [9, 24, 512, 512], block),
                _ => {}
            }
            sound.extend(&page);
            page[9] ^= u8::from(block % 5 == 2);
            mixed.extend(&page);
        }
        let listed: Vec<_> = mixed.chunks(page_bytes).zip(100..).collect();
        for checksummer in on_every_kernel(page_bytes) {
            for check in [Check::Full, Check::ChecksumOnly, Check::HeaderOnly] {
                let checksummer = checksummer.with_check(check);
                let singly = listed.iter().map(|(page, block)| checksummer.verify(page, *block));
                let expected: Vec<_> = singly.map(Result::unwrap).collect();
                let (mut batch, mut scattered) =
                    (vec![Verdict::New; count], vec![Verdict::New; count]);
                checksummer.verify_batch(&mixed, 100, &mut batch).unwrap();
                checksummer.verify_scattered(&listed, &mut scattered).unwrap();
                assert!(batch == expected && scattered == batch, "{checksummer:?}");
            }

            let (mut singly, mut batch, mut scattered) =
                (mixed.clone(), mixed.clone(), mixed.clone());
            for (page, block) in singly.chunks_mut(page_bytes).zip(100..) {
                assert_eq!(checksummer.stamp(page, block).unwrap().is_none(), block % 5 == 0);
            }
            checksummer.stamp_batch(&mut batch, 100).unwrap();
            let mut listed: Vec<_> = scattered.chunks_mut(page_bytes).zip(100..).collect();
            checksummer.stamp_scattered(&mut listed).unwrap();
            assert!(singly == sound && batch == sound && scattered == sound, "{checksummer:?}");
        }
    }
}

#[test]
fn wrong_arguments_are_errors_and_nothing_is_written() {
    for length in [0, 1, 512, 8191, 8193, 24576, 65536] {
        assert!(matches!(checksum::compute(&vec![1; length], 0), Err(Error::PageSize { .. })));
        assert!(matches!(checksum::lsn(&vec![1; length]), Err(Error::PageSize { .. })));
    }
    let checksummer = Checksummer::default();
    let mut pages = vec![1; 2 * 8192];
    assert!(matches!(checksummer.verify(&pages, 0), Err(Error::Length { .. })));
    assert!(matches!(checksummer.stamp_batch(&mut pages[1..], 0), Err(Error::Length { .. })));
    let overflow = checksummer.stamp_batch(&mut pages, u32::MAX);
    assert!(matches!(overflow, Err(Error::BlockOverflow { .. })));
    let too_few = checksummer.compute_batch(&pages, 0, &mut [0]);
    assert!(matches!(too_few, Err(Error::OutputLength { .. })));
    let (whole, rest) = pages.split_at_mut(8192);
    let uneven = checksummer.stamp_scattered(&mut [(whole, 0), (&mut rest[1..], 1)]);
    assert!(matches!(uneven, Err(Error::Length { .. })));
    assert_eq!(pages, [1; 2 * 8192]);
}

#[test]
fn the_lsn_is_two_native_halves() {
    let mut page = [0; 1024];
    page[..4].copy_from_slice(&0x12u32.to_ne_bytes());
    page[4..8].copy_from_slice(&0x3456_789Au32.to_ne_bytes());
    assert_eq!(checksum::lsn(&page), Ok(0x12_3456_789A));
}
