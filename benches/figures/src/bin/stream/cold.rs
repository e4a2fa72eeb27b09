//! Sparse reads from the device, beside fio, and from a fake device with a known latency.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use pagesum::stream::{Engine, Source, SourceOptions, StreamOptions};
use pagesum_bench_figures::{PAGE, Pages, hooks};
use pagesum_testkit::{Contender, medians, print_table, quick, stdout_of, time};

use crate::{AUTO, best_fixed, cells, data_file, evict, file_pages, row, shuffled};

const DEPTH: usize = 16;
const STRIDE: usize = 8;

/// Thousands of pages per second.
fn read_blocks(engine: &Engine, source: &Source, blocks: &[u32], depth: usize) -> f64 {
    let mut pages = 0;
    let seconds = time(|| {
        let options = StreamOptions::default().depth(depth);
        let mut stream = engine.stream(source, blocks.iter().copied(), &options).unwrap();
        while let Some(run) = stream.next_run().unwrap() {
            pages += run.page_count();
        }
    });
    assert_eq!(pages, blocks.len());
    pages as f64 / seconds / 1e3
}

pub fn fio(path: &Path, reads: usize, depth: usize, random: bool, direct: bool) -> f64 {
    let pattern = if random { "randread".into() } else { format!("read:{}", (STRIDE - 1) * PAGE) };
    let report = stdout_of(
        Command::new("fio")
            .args(["--name=peer", "--ioengine=io_uring", "--readonly", "--output-format=json"])
            .args([format!("--rw={pattern}"), format!("--bs={PAGE}"), format!("--iodepth={depth}")])
            .args([format!("--direct={}", u8::from(direct)), format!("--number_ios={reads}")])
            // Its advice for a stride is "sequential", which reads the gaps too.
            .arg("--fadvise_hint=random")
            .arg(format!("--filename={}", path.display())),
    );
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    report["jobs"][0]["read"]["iops"].as_f64().unwrap() / 1e3
}

/// Each cell at the full depth, then the first one read at a time.
fn settings() -> Vec<(pagesum::stream::EngineOptions, usize)> {
    let mut settings: Vec<_> = cells().into_iter().map(|(_, options)| (options, DEPTH)).collect();
    settings.push((settings[0].0.clone(), 1));
    settings
}

fn on_device(random: bool, direct: bool) -> Vec<f64> {
    let path = &data_file("cold", file_pages());
    let blocks = if random { shuffled(file_pages()) } else { (0..file_pages() as u32).collect() };
    let blocks: &Vec<_> = &blocks.into_iter().step_by(STRIDE).collect();

    let mut contenders: Vec<Contender> = Vec::new();
    for (options, depth) in settings() {
        let engine = Engine::new(&options).unwrap();
        contenders.push(Box::new(move || {
            evict(path);
            let source = Source::file(path, &SourceOptions::default().direct(direct)).unwrap();
            read_blocks(&engine, &source, blocks, depth)
        }));
    }
    contenders.push(Box::new(move || {
        evict(path);
        fio(path, blocks.len(), DEPTH, random, direct)
    }));
    medians(9, &mut contenders)
}

fn on_fake_device() -> Vec<f64> {
    let pages = if quick() { 64 } else { 4096 };
    let (bytes, latency) = (Pages::new(pages), Duration::from_millis(1));
    let blocks: &Vec<_> = &(0..pages as u32).step_by(2).collect();
    let mut contenders: Vec<_> = (settings().into_iter())
        .map(|(options, depth)| -> Contender {
            let (source, options) = hooks::slow_disk(bytes.to_vec(), latency, options);
            let engine = Engine::new(&options).unwrap();
            let blocks = &blocks[..blocks.len() * depth / DEPTH];
            Box::new(move || read_blocks(&engine, &source, blocks, depth))
        })
        .collect();
    medians(3, &mut contenders)
}

pub fn matrix() {
    let (one_at_a_time, fio) = (AUTO + 1, AUTO + 2);
    let mut columns: Vec<_> = [(false, false), (true, false), (false, true), (true, true)]
        .map(|(random, direct)| on_device(random, direct))
        .into();
    columns.push(on_fake_device());

    let works =
        ["1 in 8, buffered", "Random, buffered", "1 in 8, direct", "Random, direct", "Fake, 1 ms"];
    let names = cells()
        .into_iter()
        .map(|(name, _)| name)
        .chain(["One read at a time".into(), "fio".into()]);
    let cell = |rates: &[f64], index: usize| {
        rates.get(index).map_or("–".into(), |rate| format!("{rate:.1}"))
    };
    let rows: Vec<_> = names
        .enumerate()
        .map(|(index, name)| row(&name, &columns, |rates| cell(rates, index)))
        .collect();
    print_table("stream-cold", &[&["Thousand pages/s"][..], &works].concat(), &rows);

    let auto_over = |name, other: &dyn Fn(&[f64]) -> Option<f64>| {
        row(name, &columns, |rates| {
            other(rates).map_or("–".into(), |rate| format!("{:.2}", rates[AUTO] / rate))
        })
    };
    let rows = [
        auto_over("auto ÷ fio", &|rates| rates.get(fio).copied()),
        auto_over("auto ÷ one read at a time", &|rates| Some(rates[one_at_a_time])),
        auto_over("auto ÷ best fixed cell", &|rates| Some(best_fixed(rates))),
    ];
    print_table("stream-cold-ratios", &[&["Ratio"][..], &works].concat(), &rows);
}
