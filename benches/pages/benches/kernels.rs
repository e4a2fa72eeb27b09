//! Criterion's view of both sets of kernels, for comparisons with a saved baseline.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use pagesum::checksum::{Checksummer, Verdict, stored};
use pagesum::cpu::Kernel;
use pagesum::numeric::Numeric;
use pagesum_bench_pages::{PAGE, Pages, Peer};

fn one_page(criterion: &mut Criterion) {
    let mut page = Pages::new(1);
    let expected = stored(&page).unwrap();
    let mut group = criterion.benchmark_group("page");
    group.throughput(Throughput::Bytes(PAGE as u64));
    for peer in Peer::all() {
        group.bench_function(peer.name, |b| {
            b.iter(|| assert_eq!(peer.checksum(&mut page, 0), expected))
        });
    }
    for kernel in Kernel::available() {
        let ours = Checksummer::default().with_kernel(kernel);
        group.bench_function(kernel.name(), |b| {
            b.iter(|| assert_eq!(ours.compute(&page, 0), Ok(expected)))
        });
    }
}

fn batches(criterion: &mut Criterion) {
    for (name, count) in [("batch", 32), ("dram", 32768)] {
        let (pages, mut verdicts) = (Pages::new(count), vec![Verdict::New; count]);
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(pages.len() as u64)).sample_size(20);
        for kernel in Kernel::available() {
            let ours = Checksummer::default().with_kernel(kernel);
            group.bench_function(kernel.name(), |b| {
                b.iter(|| ours.verify_batch(&pages, 0, &mut verdicts).unwrap());
                assert!(verdicts.iter().all(|verdict| *verdict == Verdict::Valid));
            });
        }
    }
}

fn numeric(criterion: &mut Criterion) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut group = criterion.benchmark_group("numeric");
    for digits in [18, 100, 1000, 10_000] {
        let [a, b] = [(); 2].map(|()| -> Numeric {
            (0..digits).map(|_| rng.char('1'..='9')).collect::<String>().parse().unwrap()
        });
        let product = &a * &b;
        assert_eq!(&product / &b, a);
        group
            .bench_function(BenchmarkId::new("mul", digits), |run| run.iter(|| black_box(&a) * &b));
        group.bench_function(BenchmarkId::new("div", digits), |run| {
            run.iter(|| black_box(&product) / &b)
        });
    }
}

criterion_group!(kernels, one_page, batches, numeric);
criterion_main!(kernels);
