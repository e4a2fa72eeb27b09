//! The wire format beside a value at a time, and sums and additions beside only moving the bytes.

use std::hint::black_box;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use pagesum::column::{Bitmap, Column, Fields, Output};
use pagesum::numeric::{Accumulator, Numeric, Rounding, Typmod};
use pagesum_testkit::{Contender, ROUNDS, factor, figure, medians, over, print_table, quick};

use crate::batch::{ROWS, SHORT, Shape, WITH_NULLS};
use crate::beside_arrow;

pub fn typmod() -> Typmod {
    Typmod::new(38, 2).unwrap()
}

pub struct Data {
    pub values: Vec<i128>,
    validity: Option<Vec<u8>>,
}

impl Data {
    pub fn new(shape: Shape, batches: usize) -> Self {
        let array = shape.array(1, 2);
        Self {
            values: array.as_primitive::<Decimal128Type>().values().repeat(batches),
            validity: array.nulls().map(|nulls| nulls.validity()[..ROWS / 8].repeat(batches)),
        }
    }

    fn bitmap(&self) -> Option<Bitmap<'_>> {
        self.validity.as_deref().map(|bits| Bitmap::new(bits, 0))
    }

    fn column(&self) -> Column<'_> {
        let column = Column::new(&self.values, typmod()).unwrap();
        self.bitmap().map_or(column, |bitmap| column.with_validity(bitmap).unwrap())
    }

    pub fn sum(&self) -> Option<Numeric> {
        let mut total = Accumulator::new();
        total.add_column(self.column());
        total.sum().unwrap()
    }
}

/// Nanoseconds for a row: the peer's, then ours.
fn race(rows: usize, mut contenders: [Contender<'_>; 2]) -> Vec<f64> {
    medians(ROUNDS, &mut contenders).iter().map(|time| time / rows as f64).collect()
}

fn from_wire(shape: Shape) -> Vec<f64> {
    let (data, mut offsets, mut bytes) = (Data::new(shape, 1), Vec::<i32>::new(), Vec::new());
    data.column().to_wire(&mut offsets, &mut bytes).unwrap();
    let fields = Fields::new(&offsets, &bytes);
    let fields = data.bitmap().map_or(fields, |bitmap| fields.with_validity(bitmap).unwrap());
    let (mut singly, mut together, mut validity) = (vec![0; ROWS], vec![0; ROWS], [0; ROWS / 8]);
    let one_at_a_time = over(vec![&offsets], |offsets| {
        for (value, ends) in singly.iter_mut().zip(offsets.windows(2)) {
            if let field @ [_, ..] = &bytes[ends[0] as usize..ends[1] as usize] {
                *value = Numeric::from_wire(field)
                    .unwrap()
                    .to_scaled_i128(2, Rounding::default())
                    .unwrap();
            }
        }
    });
    let as_column = over(vec![fields], |&fields| {
        Output::new(&mut together, typmod())?.with_validity(&mut validity).from_wire(fields)
    });
    let times = race(ROWS, [one_at_a_time, as_column]);
    assert!(singly == together);
    times
}

/// The widest loads that the processor has, with nothing to wait for.
fn load(values: &[i128]) -> i128 {
    #[inline(always)]
    fn fold(values: &[i128]) -> i128 {
        let mut any = [0_u64; 32];
        for chunk in values.as_chunks::<16>().0 {
            for (pair, &value) in any.as_chunks_mut().0.iter_mut().zip(chunk) {
                let [low, high] = pair;
                (*low, *high) = (*low | value as u64, *high | (value >> 64) as u64);
            }
        }
        any.iter().fold(0, |all, &word| all | i128::from(word))
    }
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        fn on_avx512(values: &[i128]) -> i128 {
            fold(values)
        }
        #[target_feature(enable = "avx2")]
        fn on_avx2(values: &[i128]) -> i128 {
            fold(values)
        }
        if is_x86_feature_detected!("avx512f") {
            // SAFETY: the processor has it.
            return unsafe { on_avx512(values) };
        } else if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has it.
            return unsafe { on_avx2(values) };
        }
    }
    fold(values)
}

fn sum_from_memory(shape: Shape) -> Vec<f64> {
    let data = Data::new(shape, if quick() { 8 } else { (1 << 30) / (16 * ROWS) });
    let loading = over(vec![&data], |data| load(black_box(&data.values)));
    race(data.values.len(), [loading, over(vec![&data], |data| data.sum())])
}

/// Beside a sum that is neither checked nor carried.
fn add(shape: Shape) -> Vec<f64> {
    let moving = over(vec![[1, 1].map(|batches| Data::new(shape, batches))], |[a, b]| {
        a.values.iter().zip(&b.values).map(|(a, b)| a ^ b).collect::<Vec<_>>()
    });
    let [_, ours] = beside_arrow::contenders("add", shape);
    race(ROWS, [moving, ours])
}

pub fn measure() {
    let row = |work: &str, peer: &str, measure: fn(Shape) -> Vec<f64>| {
        let times = [SHORT, WITH_NULLS].map(measure);
        let ratios = times.iter().map(|pair| factor(pair[0] / pair[1]));
        let start = [work.to_owned(), peer.to_owned(), figure(times[0][0]), figure(times[0][1])];
        start.into_iter().chain(ratios).collect()
    };
    print_table(
        "column-limits",
        &["Work", "Against", "That, ns", "pagesum, ns", SHORT.name, WITH_NULLS.name],
        &[
            row("Wire to column", "`Numeric::from_wire` and `to_scaled_i128`", from_wire),
            row("Sum of 1 GiB", "Only loading the bytes", sum_from_memory),
            row("add", "Only loading two arrays and storing one", add),
        ],
    );
}
