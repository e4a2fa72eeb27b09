//! The work that is measured, each with an answer from code that shares nothing with the kernels.

use std::hint::black_box;

use pagesum::checksum::{Checksummer, PageSize};
use pagesum::cpu::Kernel;
use pagesum::numeric::{Accumulator, Engine, Numeric};

use crate::reference;

const PAGE_BYTES: usize = 8192;
/// Whole groups, whether a kernel takes one, two, three or four pages at a time.
const BATCH_PAGES: usize = 12;
const FIRST_BLOCK: u32 = 7;
const FACTOR_DIGITS: usize = 1000;
/// Whole vectors at every width, so that no scalar tail hides the loop.
const ROW_DIGITS: usize = 1024;

pub struct Workload {
    pub name: &'static str,
    /// Pages, multiplications or rows in one call.
    pub units: usize,
    /// Whether a first call gave the right answer.
    pub right: bool,
    pub run: Box<dyn FnMut()>,
}

impl Workload {
    fn new<T: PartialEq>(
        name: &'static str,
        units: usize,
        expected: T,
        mut run: impl FnMut() -> T + 'static,
    ) -> Self {
        Self {
            name,
            units,
            right: run() == expected,
            run: Box::new(move || drop(black_box(run()))),
        }
    }
}

/// `None` leaves the choice of kernel to the library.
pub fn all(kernel: Option<Kernel>) -> Vec<Workload> {
    let checksummer = Checksummer::new(PageSize::new(PAGE_BYTES).unwrap());
    let checksummer = kernel.map_or(checksummer, |kernel| checksummer.with_kernel(kernel));
    vec![
        page(checksummer),
        batch(checksummer),
        multiply(kernel.map_or_else(Engine::default, Engine::new)),
        sum(kernel.map_or_else(Accumulator::new, Accumulator::with_kernel)),
    ]
}

fn noise(seed: u64) -> impl Iterator<Item = u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), next).skip(2).map(|state| (state >> 56) as u8)
}

/// Aligned, so that no cell of the matrix gains by where its buffer happens to lie.
#[repr(align(4096))]
struct Pages([u8; PAGE_BYTES * BATCH_PAGES]);

fn pages() -> (Box<Pages>, [u16; BATCH_PAGES]) {
    let mut pages = Box::new(Pages([0; _]));
    pages.0.iter_mut().zip(noise(1)).for_each(|(byte, random)| *byte = random);
    let checksums = std::array::from_fn(|index| {
        let page = &pages.0[index * PAGE_BYTES..][..PAGE_BYTES];
        reference::checksum(page, FIRST_BLOCK + index as u32)
    });
    (pages, checksums)
}

fn page(checksummer: Checksummer) -> Workload {
    let (pages, expected) = pages();
    Workload::new("page", 1, Ok(expected[0]), move || {
        checksummer.compute(black_box(&pages.0[..PAGE_BYTES]), FIRST_BLOCK)
    })
}

fn batch(checksummer: Checksummer) -> Workload {
    let (pages, expected) = pages();
    Workload::new("batch", BATCH_PAGES, expected, move || {
        let mut checksums = [0; BATCH_PAGES];
        checksummer.compute_batch(black_box(&pages.0), FIRST_BLOCK, &mut checksums).unwrap();
        checksums
    })
}

/// Least significant first.
fn digits(seed: u64, count: usize) -> Vec<u32> {
    noise(seed).map(|byte| u32::from(byte % 10)).take(count - 1).chain([7]).collect()
}

fn number(digits: &[u32]) -> Numeric {
    digits.iter().rev().map(u32::to_string).collect::<String>().parse().unwrap()
}

fn long_multiplication(a: &[u32], b: &[u32]) -> Numeric {
    let mut columns = vec![0; a.len() + b.len()];
    for (i, x) in a.iter().enumerate() {
        for (j, y) in b.iter().enumerate() {
            columns[i + j] += x * y;
        }
    }
    let mut carry = 0;
    for column in &mut columns {
        (*column, carry) = ((*column + carry) % 10, (*column + carry) / 10);
    }
    number(&columns)
}

fn multiply(engine: Engine) -> Workload {
    let (a, b) = (digits(2, FACTOR_DIGITS), digits(3, FACTOR_DIGITS));
    let expected = long_multiplication(&a, &b);
    let (a, b) = (number(&a), number(&b));
    Workload::new("multiply", 1, Ok(expected), move || engine.mul(black_box(&a), &b))
}

fn sum(mut accumulator: Accumulator) -> Workload {
    let row = digits(4, ROW_DIGITS);
    let wire = number(&row).to_wire();
    (0..3).for_each(|_| accumulator.add_wire(&wire).unwrap());
    let right = accumulator.sum() == Ok(Some(long_multiplication(&row, &[3])));
    let run = move || accumulator.add_wire(black_box(&wire)).unwrap();
    Workload { name: "sum", units: 1, right, run: Box::new(run) }
}
