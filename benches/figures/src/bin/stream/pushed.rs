//! Random direct reads, pushed and taken as they complete, beside fio at the same depth.

use pagesum::stream::{Engine, EngineOptions, Method, Order, Source, SourceOptions, StreamOptions};
use pagesum_testkit::{Contender, ROUNDS, medians, print_table, time};

use crate::cold::fio;
use crate::{data_file, file_pages, shuffled};

/// Thousands of pages per second, with one new request for each answer.
fn read_blocks(engine: &Engine, source: &Source, blocks: &[u32], depth: usize) -> f64 {
    let seconds = time(|| {
        let mut queue =
            engine.queue(Order::Completed, &StreamOptions::default().depth(depth)).unwrap();
        for block in blocks {
            if queue.len() == depth {
                queue.wait().unwrap().1.unwrap();
            }
            queue.submit(source, *block, ());
        }
        while let Some(((), page)) = queue.wait() {
            page.unwrap();
        }
    });
    blocks.len() as f64 / seconds / 1e3
}

pub fn beside_fio() {
    let (path, blocks) = (&data_file("cold", file_pages()), shuffled(file_pages()));
    let source = &Source::file(path, &SourceOptions::default().direct(true)).unwrap();
    let rows = [(1, 8), (16, 2), (128, 1)].map(|(depth, share)| {
        let blocks = &blocks[..blocks.len() / share];
        let mut contenders: Vec<Contender> =
            vec![Box::new(|| fio(path, blocks.len(), depth, true, true))];
        for method in [Method::Auto, Method::IoUring] {
            let engine = Engine::new(&EngineOptions::default().method(method)).unwrap();
            contenders.push(Box::new(move || read_blocks(&engine, source, blocks, depth)));
        }
        let rates = medians(ROUNDS, &mut contenders);
        let ratios = rates[1..].iter().map(|rate| format!("{:.2}", rate / rates[0]));
        [depth.to_string(), format!("{:.1}", rates[0])].into_iter().chain(ratios).collect()
    });
    print_table(
        "stream-pushed",
        &["Depth", "fio, thousand pages/s", "auto ÷ fio", "io_uring ÷ fio"],
        &rows,
    );
}
