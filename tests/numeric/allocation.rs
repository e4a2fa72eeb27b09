//! What must not allocate.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::io::Write;

use pagesum::numeric::{Accumulator, Error, Numeric, Rounding, VarianceAccumulator};

use crate::case::expand;
use crate::{generate, number, seeded};

thread_local!(static ALLOCATED_BYTES: Cell<usize> = const { Cell::new(0) });

struct Measuring;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED_BYTES.with(|bytes| bytes.set(bytes.get().wrapping_add(layout.size())));
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

/// The result, and the bytes that were allocated for it.
pub fn measured<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = ALLOCATED_BYTES.get();
    let result = black_box(work());
    (result, ALLOCATED_BYTES.get().wrapping_sub(before))
}

#[test]
fn up_to_76_digits_nothing_allocates() {
    assert!(measured(|| number("{7*80}")).1 > 0);
    let mut rng = seeded();
    for _ in 0..3000 {
        let [a_text, b_text] = [(); 2].map(|()| {
            let len = rng.usize(1..=76);
            expand(&format!("{}e-{}", generate::integer(&mut rng, len), rng.usize(..40)))
        });
        let (a, b) = (number(&a_text), number(&b_text));
        let (wire, disk) = (a.to_wire(), a.to_disk());
        let operations: [&dyn Fn() -> Result<Numeric, Error>; 14] = [
            &|| a_text.parse(),
            &|| Numeric::from_wire(&wire),
            &|| Numeric::from_disk(&disk),
            &|| a.try_add(&b),
            &|| a.try_sub(&b),
            &|| a.try_mul(&b),
            &|| a.try_div(&b),
            &|| a.try_rem(&b),
            &|| a.div_trunc(&b),
            &|| a.sqrt(),
            &|| a.round(3),
            &|| a.to_f64().map(Numeric::from_f64),
            &|| Ok(a.to_integer::<i128>(Rounding::Floor).unwrap_or_default().into()),
            &|| {
                Ok(Numeric::from(
                    write!(&mut [0; 120][..], "{a}").map(|()| u8::from(a < b)).unwrap(),
                ))
            },
        ];
        for (index, operation) in operations.into_iter().enumerate() {
            let (result, bytes) = measured(operation);
            let digits = result.unwrap().abs().to_string().replace('.', "");
            let fits = digits.trim_start_matches('0').len() <= 76;
            assert!(bytes == 0 || !fits, "operation {index} on {a} and {b}");
        }
    }
}

#[test]
fn rows_do_not_allocate() {
    let rows = ["1.5", "-{r1*18}e-4", "{r2*250}.{r3*250}", "NaN"].map(|row| number(row).to_wire());
    let (mut sums, mut squares) = (Accumulator::new(), VarianceAccumulator::new());
    let mut add_all = || {
        for row in &rows {
            sums.add_wire(row).and(squares.add_wire(row)).unwrap();
        }
    };
    add_all();
    assert_eq!(measured(add_all).1, 0);
}

#[test]
fn input_past_the_limits_is_refused_without_allocating() {
    for shorthand in [
        "1e999999999",
        "1e-999999999",
        "1e{9*10000000}",
        "{7*10000000}",
        "0.{7*10000000}",
        "{7_*5000000}7",
        "0x{f*10000000}",
        "0b{1*10000000}",
    ] {
        let text = expand(shorthand);
        assert_eq!(measured(|| text.parse::<Numeric>()), (Err(Error::Overflow), 0), "{shorthand}");
    }
    let bytes = vec![1; 10_000_000];
    assert_eq!(measured(|| Numeric::from_wire(&bytes)), (Err(Error::InvalidSign), 0));
    assert_eq!(measured(|| Numeric::from_disk(&bytes)), (Err(Error::InvalidDiskValue), 0));
}
