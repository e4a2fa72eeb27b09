//! What a user's test might do. `ci/cross miri` runs it, and expects only the plain Rust kernel.

use pagesum::checksum::{Check, Checksummer, PageSize, Verdict};
use pagesum::numeric::{Accumulator, Numeric};

fn main() {
    let checksummer =
        Checksummer::new(PageSize::new(1024).unwrap()).with_check(Check::ChecksumOnly);
    // At an odd address.
    let pages = &mut [0x5A; 1 + 2 * 1024][1..];
    checksummer.stamp_batch(pages, 7).unwrap();
    assert_eq!(checksummer.verify(&pages[1024..], 8), Ok(Verdict::Valid));

    let nines: Numeric = "9".repeat(120).parse().unwrap();
    let square = &nines * &nines;
    assert_eq!(square.to_string(), format!("{}8{}1", "9".repeat(119), "0".repeat(119)));
    let mut sum = Accumulator::new();
    sum.add_wire(&square.to_wire()).unwrap();
    assert_eq!(sum.sum().unwrap().unwrap() / &nines, nines);

    pagesum::cpu::Kernel::available().for_each(|kernel| println!("{kernel}"));
    assert_eq!(pagesum::cpu::build_warnings(), [""; 0]);
}
