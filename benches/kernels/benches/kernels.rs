//! Every workload on every kernel that runs here, as `WORKLOAD/KERNEL`.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use pagesum_bench_kernels::{Choice, workloads};

fn every_kernel(criterion: &mut Criterion) {
    for kernel in pagesum::cpu::kernels() {
        if let Err(why) = kernel.kernel() {
            eprintln!("not measured: {why}");
        }
    }
    for workload in workloads() {
        let mut group = criterion.benchmark_group(workload.name);
        group.sampling_mode(SamplingMode::Flat).throughput(match workload.unit_bytes {
            Some(bytes) => Throughput::BytesDecimal((workload.units * bytes) as u64),
            None => Throughput::Elements(workload.units as u64),
        });
        for choice in Choice::all().filter(|choice| choice.measures(workload)) {
            // Made only if a filter lets this one run.
            let mut prepared = None;
            group.bench_function(choice.to_string(), |bencher| {
                let prepared = prepared.get_or_insert_with(|| {
                    let mut prepared = (workload.prepare)(choice);
                    assert!(prepared.gives_right_answer(), "{choice}: wrong {}", workload.name);
                    prepared
                });
                bencher.iter(|| prepared.run());
            });
        }
    }
}

criterion_group! {
    name = kernels;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20)
        .nresamples(10_000)
        .noise_threshold(0.05);
    targets = every_kernel
}
criterion_main!(kernels);
