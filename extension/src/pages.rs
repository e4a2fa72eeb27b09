//! The calls behind `pagesum_verify` and `pagesum_info`.
#![allow(unsafe_code)]

use pagesum::checksum::{Checksummer, PageSize, Verdict};
use pagesum::cpu::{self, Kernel};

use crate::boundary::{Bytes, Status, guarded};

/// `PAGESUM_BATCH_PAGES`.
const BATCH_PAGES: usize = 32;

/// `PagesumVerdict`.
#[repr(C)]
struct PageVerdict {
    is_sound: bool,
    has_bad_header: bool,
    stored: u16,
    computed: u16,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_judge_pages(
    pages: Bytes,
    page_size: usize,
    first_block: u32,
    output: &mut [PageVerdict; BATCH_PAGES],
) -> Status {
    // SAFETY: the header's contract.
    let pages = unsafe { pages.get() };
    guarded(|| {
        let checksummer = Checksummer::new(PageSize::new(page_size).map_err(|_| Status::Declined)?);
        let verdicts = &mut [Verdict::New; BATCH_PAGES][..pages.len() / page_size];
        checksummer.verify_batch(pages, first_block, verdicts).map_err(|_| Status::Declined)?;
        for (output, &mut verdict) in output.iter_mut().zip(verdicts) {
            let (stored, computed) = match verdict {
                Verdict::ChecksumMismatch { stored, computed } => (stored, computed),
                _ => (0, 0),
            };
            let (is_sound, has_bad_header) = (verdict.is_sound(), verdict == Verdict::BadHeader);
            *output = PageVerdict { is_sound, has_bad_header, stored, computed };
        }
        Ok(())
    })
}

/// `PagesumKernel`.
#[repr(C)]
struct KernelRow {
    name: Bytes,
    compiler: Bytes,
    flags: Bytes,
    is_chosen: bool,
    is_available: bool,
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_describe_kernel(index: usize, output: &mut KernelRow) -> Status {
    guarded(|| {
        let info = cpu::kernels().nth(index).ok_or(Status::Declined)?;
        *output = KernelRow {
            name: info.name().into(),
            compiler: info.compiler().into(),
            flags: info.flags().into(),
            is_chosen: info.name() == Kernel::best().name(),
            is_available: info.kernel().is_ok(),
        };
        Ok(())
    })
}
