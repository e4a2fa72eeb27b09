//! An application of the library, which `ci/package` and `benches/linking` build outside the
//! checkout. It needs only the checksum. With `--speed` it prints a batch's GB/s.

use std::time::Instant;

use pagesum::checksum::{Checksummer, Verdict};

fn main() {
    let checksummer = Checksummer::default().with_check(pagesum::checksum::Check::ChecksumOnly);
    let mut memory = vec![0x5A; 33 * 8192];
    let start = memory.as_ptr().align_offset(64);
    let pages = &mut memory[start..][..32 * 8192];
    checksummer.stamp_batch(pages, 7).unwrap();
    assert_eq!(checksummer.verify(&pages[8192..][..8192], 8), Ok(Verdict::Valid));
    assert_ne!(checksummer.verify(&pages[8192..][..8192], 9), Ok(Verdict::Valid));

    #[cfg(feature = "second")]
    {
        assert_eq!(
            second::checksum::compute(&pages[..8192], 7).ok(),
            checksummer.compute(&pages[..8192], 7).ok()
        );
        assert_eq!(second::cpu::Kernel::best().name(), checksummer.kernel().name());
    }

    if std::env::args().any(|argument| argument == "--speed") {
        let (mut checksums, start) = ([0; 32], Instant::now());
        for _ in 0..10_000 {
            checksummer.compute_batch(std::hint::black_box(pages), 7, &mut checksums).unwrap();
        }
        println!("{}", 10_000.0 * pages.len() as f64 / start.elapsed().as_secs_f64() / 1e9);
        assert_eq!(pagesum::checksum::stored(&pages[..8192]), Ok(checksums[0]));
    } else {
        println!("{}", checksummer.kernel());
    }
}
