//! `auto` beside the best fixed cell, on scenarios that are drawn from a seed.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use pagesum::stream::{Engine, Source, SourceOptions, StreamOptions};
use pagesum_bench_figures::PAGE;
use pagesum_testkit::{Contender, medians, print_table, quick, time};

use crate::cached::real_work;
use crate::{AUTO, cells, data_file, evict};

/// The cells that are not strict.
const FIXED_CELLS: usize = 7;
const FILE_PAGES: usize = 16384;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Cached,
    HalfCached,
    Cold,
    Direct,
}

struct Scenario {
    one_in: usize,
    is_shuffled: bool,
    state: State,
    work_per_page: usize,
    /// Each backend's file and blocks.
    scans: Vec<(PathBuf, Vec<u32>)>,
}

impl Scenario {
    fn draw(rng: &mut fastrand::Rng) -> Self {
        let states = [State::Cached, State::HalfCached, State::Cold, State::Direct];
        let (one_in, is_shuffled) = (rng.choice([1, 1, 2, 8]).unwrap(), rng.u8(..3) == 0);
        let (state, backends) = (rng.choice(states).unwrap(), rng.choice([1, 1, 2, 4]).unwrap());
        // Single reads from the device are slow, so fewer of them fill the time.
        let is_slow = state != State::Cached && (one_in > 1 || is_shuffled);
        let most = if quick() {
            256
        } else if is_slow {
            4096 / backends
        } else {
            FILE_PAGES
        };
        let scan = |index: usize| {
            let mut blocks =
                Vec::from_iter((0..FILE_PAGES as u32).filter(|_| rng.usize(..one_in) == 0));
            if is_shuffled {
                rng.shuffle(&mut blocks);
            }
            blocks.truncate(most);
            (data_file(&index.to_string(), FILE_PAGES), blocks)
        };
        let scans = (0..backends).map(scan).collect();
        Self { one_in, is_shuffled, state, work_per_page: rng.choice([0, 1, 8]).unwrap(), scans }
    }

    fn describe(&self) -> String {
        let Self { one_in, is_shuffled, state, work_per_page, scans } = self;
        let order = if *is_shuffled { "shuffled" } else { "in order" };
        format!("1 in {one_in}, {order}, {state:?}, work {work_per_page}, {} backends", scans.len())
    }

    fn prepare(&self, path: &Path) {
        let (file, mut buffer) = (File::open(path).unwrap(), vec![0; 1 << 20]);
        let cached = match self.state {
            State::Cached => 0..FILE_PAGES * PAGE,
            State::HalfCached => FILE_PAGES * PAGE / 2..FILE_PAGES * PAGE,
            State::Cold | State::Direct => 0..0,
        };
        if self.state != State::Cached {
            evict(path);
        }
        for offset in cached.step_by(buffer.len()) {
            file.read_exact_at(&mut buffer, offset as u64).unwrap();
        }
    }

    fn scan(&self, engine: &Engine, path: &Path, blocks: &[u32]) {
        let options = SourceOptions::default().direct(self.state == State::Direct);
        let source = Source::file(path, &options).unwrap();
        let mut stream = engine.stream(&source, blocks, &StreamOptions::default()).unwrap();
        let mut pages = 0;
        while let Some(run) = stream.next_run().unwrap() {
            pages += run.page_count();
            (0..self.work_per_page).for_each(|_| run.bytes().chunks(PAGE).for_each(real_work));
        }
        assert_eq!(pages, blocks.len());
    }

    fn seconds(&self, rounds: usize, chosen: &[usize]) -> Vec<f64> {
        let contender = |&cell: &usize| -> Contender {
            let engine = Engine::new(&cells()[cell].1).unwrap();
            Box::new(move || {
                self.scans.iter().for_each(|(path, _)| self.prepare(path));
                time(|| {
                    std::thread::scope(|scope| {
                        for (path, blocks) in &self.scans {
                            scope.spawn(|| self.scan(&engine, path, blocks));
                        }
                    })
                })
            })
        };
        medians(rounds, &mut Vec::from_iter(chosen.iter().map(contender)))
    }

    /// The best of several noisy times is too good, so the winner is timed anew beside `auto`.
    fn row(&self) -> Vec<String> {
        let times = self.seconds(2, &Vec::from_iter(0..FIXED_CELLS));
        let best = (0..FIXED_CELLS).min_by(|&a, &b| times[a].total_cmp(&times[b])).unwrap();
        let times = self.seconds(9, &[best, AUTO]);
        vec![self.describe(), cells()[best].0.clone(), format!("{:.2}", times[0] / times[1])]
    }
}

pub fn auto_beside_best() {
    let seed = std::env::var("PAGESUM_SEED").map_or(4, |seed| seed.parse().unwrap());
    let (mut rng, count) = (fastrand::Rng::with_seed(seed), if quick() { 2 } else { 16 });
    let rows = Vec::from_iter((0..count).map(|_| Scenario::draw(&mut rng).row()));
    print_table("stream-scenarios", &["Scenario", "Best fixed cell", "auto ÷ that"], &rows);
}
