//! The product at all short lengths and at long ones round the seams, against the method on paper.

use std::mem::MaybeUninit;

use super::*;
use crate::cpu::numeric::{MAX_PADDED_LIMBS, STEP_LIMBS};

const BASE: u64 = 100_000_000;

/// That by IFMA, or the one that takes its place here.
fn best_product() -> Product {
    product_of(Kernel::best()).unwrap_or(Kernel::best().numeric().product())
}

fn carried(columns: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let step = |carry: &mut u64, column| {
        let sum = *carry + column;
        *carry = sum / BASE;
        Some(sum % BASE)
    };
    columns.into_iter().scan(0, step).collect()
}

fn check(product: Product, limbs: &mut [MaybeUninit<u32>], a: &[u32], b: &[u32]) {
    let mut columns = vec![0; 2 * MAX_PADDED_LIMBS];
    for (row, &multiplier) in a.iter().enumerate() {
        for (column, &limb) in columns[row..].iter_mut().zip(b) {
            *column += u64::from(multiplier) * u64::from(limb);
        }
    }
    columns.truncate(limbs.len());
    let (lanes, settled) = product.write(limbs, a, b);
    let lanes = lanes.iter().map(|&lane| u64::from(lane));
    assert!(lanes.clone().all(|lane| lane < if settled { BASE } else { 2 * BASE }), "{a:?} {b:?}");
    assert_eq!(carried(lanes), carried(columns), "{a:?} {b:?}");
}

#[test]
fn a_processor_with_ifma_gets_the_row() {
    let has_ifma = crate::cpu::detect::has_all(&["avx512ifma"]);
    for kernel in Kernel::available() {
        assert_eq!(
            product_of(kernel).is_some(),
            has_ifma && kernel.name() == "c-avx512",
            "{kernel}"
        );
    }
}

#[test]
fn a_broken_product_fails_the_known_answers() {
    unsafe extern "C" fn zeros(
        limbs: *mut u32,
        count: usize,
        _: *const u32,
        _: usize,
        _: *const u32,
        _: usize,
    ) -> bool {
        // SAFETY: the contract of `ProductFunction`.
        unsafe { limbs.write_bytes(0, count) };
        true
    }
    assert!(TABLE.check_as_portable(Some(zeros)).is_none());
}

#[test]
fn the_best_product_is_exact_for_random_limbs_nines_and_powers_of_ten() {
    let product = best_product();
    let mut rng = fastrand::Rng::with_seed(1);
    let kinds: [fn(&mut fastrand::Rng) -> u32; 4] = [
        |rng| rng.u32(..BASE as u32),
        |_| BASE as u32 - 1,
        |rng| 10_u32.pow(rng.u32(..8)) - rng.u32(..2),
        |rng| BASE as u32 - 10_u32.pow(rng.u32(..=8)),
    ];
    let mut memory = [MaybeUninit::new(u32::MAX); 2 * MAX_PADDED_LIMBS];
    let lengths = || (1..=33).chain([44, 45, 46, 125, 240, 241, 255, 256]);
    for (a_len, b_len) in lengths().flat_map(|a| lengths().map(move |b| (a, b))) {
        for kind in kinds {
            let [a, b] =
                [a_len, b_len].map(|len| (0..len).map(|_| kind(&mut rng)).collect::<Vec<_>>());
            for count in [a_len + b_len, rng.usize(..=memory.len())] {
                check(product, &mut memory[..count.next_multiple_of(STEP_LIMBS)], &a, &b);
            }
        }
    }
}

#[cfg(unix)]
#[test]
fn the_best_product_touches_nothing_beyond_its_operands() {
    use crate::cpu::guard_pages::{Edge, Guarded};
    let product = best_product();
    for edge in [Edge::Start, Edge::End] {
        for len in 1..=MAX_PADDED_LIMBS {
            let factor = Guarded::read_only(&vec![87_654_321; len], edge);
            let count = (2 * len).next_multiple_of(STEP_LIMBS);
            let mut limbs = Guarded::new(&vec![MaybeUninit::new(0); count], edge);
            check(product, &mut limbs, &factor, &factor);
        }
    }
}
