//! Processes that each scan a cached file with an engine of their own, and so cannot see each other.

use std::process::Command;

use pagesum::stream::{Engine, EngineOptions, Method};
use pagesum_bench_figures::PAGE;
use pagesum_testkit::{Contender, medians, print_table, quick, time};

use crate::cached::{TOTAL_PAGES, scan};
use crate::data_file;

pub const CHILD: &str = "one-process";
const PASSES: usize = 8;

/// Its arguments are the method and the file.
pub fn child() {
    let [method, path] = [2, 3].map(|index| std::env::args().nth(index).unwrap());
    let engine = Engine::new(&EngineOptions::default().method(method.parse().unwrap())).unwrap();
    (0..PASSES).for_each(|_| scan(&engine, path.as_ref(), |_| ()));
}

pub fn auto_beside_sync() {
    let rows = [2, 8].map(|count| {
        let pages = if quick() { 4096 } else { TOTAL_PAGES } / 8;
        let files: &Vec<_> =
            &(0..count).map(|index| data_file(&index.to_string(), pages)).collect();
        let mut contenders = [Method::Auto, Method::Sync].map(|method| -> Contender {
            let start = move |file| {
                Command::new(std::env::current_exe().unwrap())
                    .args([CHILD, method.name()])
                    .arg(file)
                    .spawn()
                    .unwrap()
            };
            Box::new(move || {
                let seconds = time(|| {
                    let children: Vec<_> = files.iter().map(start).collect();
                    children
                        .into_iter()
                        .for_each(|mut child| assert!(child.wait().unwrap().success()));
                });
                (count * PASSES * pages * PAGE) as f64 / seconds / 1e9
            })
        });
        let rates = medians(15, &mut contenders);
        vec![count.to_string(), format!("{:.1}", rates[0]), format!("{:.2}", rates[0] / rates[1])]
    });
    print_table("stream-processes", &["Processes", "auto, GB/s", "auto ÷ sync"], &rows);
}
