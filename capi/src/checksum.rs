//! The checksum calls. Each `unsafe` block rests on the header: the caller's pointers are NULL or
//! as long as it says, and outputs overlap no input.

use std::ffi::{c_int, c_void};

use pagesum::checksum::{self, Check, Checksummer, PageSize, Verdict};

use crate::boundary::{input, output};
use crate::status::*;

pub const PAGESUM_PAGE_UNCHECKED: u8 = 0;
pub const PAGESUM_PAGE_VALID: u8 = 1;
pub const PAGESUM_PAGE_NEW: u8 = 2;
pub const PAGESUM_PAGE_CHECKSUM_MISMATCH: u8 = 3;
pub const PAGESUM_PAGE_BAD_HEADER: u8 = 4;

pub const PAGESUM_CHECK_FULL: u32 = 0;
pub const PAGESUM_CHECK_CHECKSUM_ONLY: u32 = 1;
pub const PAGESUM_CHECK_HEADER_ONLY: u32 = 2;
pub const PAGESUM_CHECK_NONE: u32 = 3;

const PAGE_BYTES: usize = PageSize::DEFAULT.bytes();

pub fn verdict_code(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Valid => PAGESUM_PAGE_VALID,
        Verdict::New => PAGESUM_PAGE_NEW,
        Verdict::ChecksumMismatch { .. } => PAGESUM_PAGE_CHECKSUM_MISMATCH,
        _ => PAGESUM_PAGE_BAD_HEADER,
    }
}

pub fn check_of(code: u32) -> Result<Option<Check>, c_int> {
    match code {
        PAGESUM_CHECK_FULL => Ok(Some(Check::Full)),
        PAGESUM_CHECK_CHECKSUM_ONLY => Ok(Some(Check::ChecksumOnly)),
        PAGESUM_CHECK_HEADER_ONLY => Ok(Some(Check::HeaderOnly)),
        PAGESUM_CHECK_NONE => Ok(None),
        _ => Err(PAGESUM_ERROR_OPTION),
    }
}

pub fn check_blocks(first_block: u32, count: u64) -> Result<(), c_int> {
    if count <= (1 << 32) - u64::from(first_block) { Ok(()) } else { Err(PAGESUM_ERROR_OVERFLOW) }
}

/// Checks a batch's numbers before any pointer is trusted, and gives its length in bytes.
fn batch(page_size: usize, count: usize, first_block: u32) -> Result<(Checksummer, usize), c_int> {
    let checked_size = PageSize::new(page_size).or(Err(PAGESUM_ERROR_PAGE_SIZE))?;
    check_blocks(first_block, count as u64)?;
    Ok((
        Checksummer::new(checked_size),
        count.checked_mul(page_size).ok_or(PAGESUM_ERROR_OVERFLOW)?,
    ))
}

/// The arguments were checked, so the library has nothing left to refuse.
fn checked<T>(result: Result<T, checksum::Error>) -> Result<T, c_int> {
    result.or(Err(PAGESUM_ERROR_INTERNAL))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_checksum_page(page: *const c_void, block: u32) -> u16 {
    let checksum = code_of(|| {
        // SAFETY: the header's contract.
        let page = unsafe { input(page, PAGE_BYTES) }?;
        checked(checksum::compute(page, block)).map(c_int::from)
    });
    u16::try_from(checksum).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_checksum_pages(
    pages: *const c_void,
    page_size: usize,
    count: usize,
    first_block: u32,
    out: *mut u16,
) -> c_int {
    code_of(|| {
        let (checksummer, bytes) = batch(page_size, count, first_block)?;
        // SAFETY: the header's contract.
        let (pages, out) = unsafe { (input(pages, bytes)?, output(out, count)?) };
        checked(checksummer.compute_batch(pages, first_block, out)).map(|()| PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_verify_page(page: *const c_void, block: u32) -> c_int {
    code_of(|| {
        // SAFETY: the header's contract.
        let page = unsafe { input(page, PAGE_BYTES) }?;
        checked(checksum::verify(page, block)).map(|verdict| verdict_code(verdict).into())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_verify_pages(
    pages: *const c_void,
    page_size: usize,
    count: usize,
    first_block: u32,
    check: u32,
    verdicts: *mut u8,
) -> c_int {
    const STEP: usize = 384;
    code_of(|| {
        let (checksummer, bytes) = batch(page_size, count, first_block)?;
        let checksummer = checksummer.with_check(check_of(check)?.ok_or(PAGESUM_ERROR_OPTION)?);
        // SAFETY: the header's contract.
        let (pages, codes) = unsafe { (input(pages, bytes)?, output(verdicts, count)?) };
        for (step, (pages, codes)) in
            pages.chunks(STEP * page_size).zip(codes.chunks_mut(STEP)).enumerate()
        {
            let verdicts = &mut [Verdict::BadHeader; STEP][..codes.len()];
            checked(checksummer.verify_batch(pages, first_block + (step * STEP) as u32, verdicts))?;
            codes
                .iter_mut()
                .zip(verdicts)
                .for_each(|(code, verdict)| *code = verdict_code(*verdict));
        }
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_stamp_page(page: *mut c_void, block: u32) -> c_int {
    // SAFETY: the same contract.
    unsafe { pagesum_stamp_pages(page, PAGE_BYTES, 1, block) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_stamp_pages(
    pages: *mut c_void,
    page_size: usize,
    count: usize,
    first_block: u32,
) -> c_int {
    code_of(|| {
        let (checksummer, bytes) = batch(page_size, count, first_block)?;
        // SAFETY: the header's contract.
        let pages = unsafe { output(pages.cast(), bytes) }?;
        checked(checksummer.stamp_batch(pages, first_block)).map(|()| PAGESUM_OK)
    })
}
