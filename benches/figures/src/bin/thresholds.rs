//! Which values belong in `src/numeric/thresholds.rs`: each candidate, over a spread of sizes.

use pagesum::cpu::Kernel;
use pagesum::numeric::{Engine, Error, Numeric};
use pagesum_testkit::{interleave, print_table};

use pagesum_bench_figures::{over, quick, random_digits, rounds};

#[allow(dead_code)]
#[path = "../../../../src/numeric/thresholds.rs"]
mod current;

struct Sweep {
    figure: &'static str,
    candidates: &'static [usize],
    /// In limbs, of the second operand.
    sizes: &'static [usize],
    /// How many times as long the first operand is.
    ratio: usize,
    engine: fn(Kernel, usize) -> Engine,
    operation: fn(&Engine, &Numeric, &Numeric) -> Result<Numeric, Error>,
}

fn main() {
    let karatsuba = Sweep {
        figure: "numeric-karatsuba-threshold",
        candidates: &[64, 128, 192, 288, 384, 512],
        sizes: &[70, 100, 125, 150, 180, 210, 250, 300, 400, 600, 1250, 7500],
        ratio: 1,
        engine: |kernel, it| Engine::with_thresholds(kernel, it, current::RECURSIVE_DIVISION_LIMBS),
        operation: Engine::mul,
    };
    let division = Sweep {
        figure: "numeric-division-threshold",
        candidates: &[48, 96, 128, 192, 256, 384],
        sizes: &[20, 30, 40, 56, 72, 90, 125, 180, 300, 1250],
        ratio: 2,
        engine: |kernel, it| Engine::with_thresholds(kernel, current::KARATSUBA_LIMBS, it),
        operation: Engine::div,
    };
    karatsuba.print();
    division.print();
}

impl Sweep {
    /// For each C kernel, how far each candidate is behind the best one at a size, on average.
    fn print(&self) {
        let kernels = Kernel::available().filter(|kernel| kernel.name().starts_with("c-"));
        let row = |kernel: Kernel| {
            let losses =
                self.losses(kernel).into_iter().map(|loss| format!("+{:.1}%", 100.0 * loss));
            [kernel.to_string()].into_iter().chain(losses).collect()
        };
        let limbs: Vec<_> = self.candidates.iter().map(usize::to_string).collect();
        let header: Vec<_> =
            ["Kernel"].into_iter().chain(limbs.iter().map(String::as_str)).collect();
        print_table(self.figure, &header, &kernels.map(row).collect::<Vec<_>>());
    }

    fn losses(&self, kernel: Kernel) -> Vec<f64> {
        let mut rng = fastrand::Rng::with_seed(1);
        let sizes = if quick() { &self.sizes[..2] } else { self.sizes };
        let mut losses = vec![0.0; self.candidates.len()];
        for limbs in sizes {
            let pair: [Numeric; 2] = [self.ratio, 1]
                .map(|times| random_digits(&mut rng, 8 * limbs * times).parse().unwrap());
            let expected = (self.operation)(&Engine::default(), &pair[0], &pair[1]);
            let contender = |&candidate: &usize| {
                let engine = (self.engine)(kernel, candidate);
                assert!((self.operation)(&engine, &pair[0], &pair[1]) == expected);
                over(vec![&pair], move |[a, b]| (self.operation)(&engine, a, b))
            };
            let mut contenders: Vec<_> = self.candidates.iter().map(contender).collect();
            let times = interleave(rounds().div_ceil(2), &mut contenders);
            let best = times.iter().copied().fold(f64::INFINITY, f64::min);
            for (loss, time) in losses.iter_mut().zip(times) {
                *loss += (time / best - 1.0) / sizes.len() as f64;
            }
        }
        losses
    }
}
