//! Which values belong in `src/numeric/thresholds.rs`: each candidate, over a spread of sizes.

use pagesum::cpu::Kernel;
use pagesum::numeric::{Engine, Error, Numeric};
use pagesum_bench_figures::{hooks, random_digits};
use pagesum_testkit::{medians, over, print_table, quick};

#[allow(dead_code)]
#[path = "../../../../src/numeric/thresholds.rs"]
mod current;

/// In the order of `hooks::engine_with_thresholds`.
const CURRENT: [usize; 3] = [
    current::FFT_TERMS_PER_POINT,
    current::VECTOR_DIVISION_LIMBS,
    current::RECURSIVE_DIVISION_LIMBS,
];

struct Sweep {
    figure: &'static str,
    /// Its place in `CURRENT`.
    threshold: usize,
    candidates: &'static [usize],
    /// In limbs, of the second operand.
    sizes: &'static [usize],
    /// How many times as long the first operand is.
    ratio: usize,
    operation: fn(&Engine, &Numeric, &Numeric) -> Result<Numeric, Error>,
}

const SWEEPS: [Sweep; 3] = [
    Sweep {
        figure: "numeric-fft-threshold",
        threshold: 0,
        candidates: &[48, 64, 80, 96, 128, 160],
        // With IFMA, `c-avx512` heeds this threshold only for the last two.
        sizes: &[64, 90, 110, 125, 150, 180, 210, 250, 300, 380],
        ratio: 1,
        operation: Engine::mul,
    },
    Sweep {
        figure: "numeric-division-threshold",
        threshold: 1,
        candidates: &[32, 40, 48, 60, 72, 96],
        sizes: &[36, 44, 54, 66, 84, 108, 132, 170],
        ratio: 2,
        operation: Engine::div,
    },
    Sweep {
        figure: "numeric-halving-threshold",
        threshold: 2,
        candidates: &[256, 384, 512, 640, 790],
        sizes: &[280, 350, 450, 560, 700, 1250, 7500],
        ratio: 2,
        operation: Engine::div,
    },
];

fn main() {
    SWEEPS.iter().for_each(Sweep::print);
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
        let limbs = self.candidates.iter().map(usize::to_string);
        let header: Vec<_> = ["Kernel".to_owned()].into_iter().chain(limbs).collect();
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
                let mut thresholds = CURRENT;
                thresholds[self.threshold] = candidate;
                let engine = hooks::engine_with_thresholds(kernel, thresholds);
                assert!((self.operation)(&engine, &pair[0], &pair[1]) == expected);
                over(vec![&pair], move |[a, b]| (self.operation)(&engine, a, b))
            };
            let mut contenders: Vec<_> = self.candidates.iter().map(contender).collect();
            let times = medians(7, &mut contenders);
            let best = times.iter().copied().fold(f64::INFINITY, f64::min);
            for (loss, time) in losses.iter_mut().zip(times) {
                *loss += (time / best - 1.0) / sizes.len() as f64;
            }
        }
        losses
    }
}
