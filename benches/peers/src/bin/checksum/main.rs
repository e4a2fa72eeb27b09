//! Every kernel beside PostgreSQL's loop and beside only loading the bytes, on one core.

mod peer;

use std::cell::RefCell;
use std::hint::black_box;

use pagesum::checksum::{self, Checksummer};
use pagesum::cpu::{Family, Kernel};
use pagesum_bench_figures::{PAGE, Pages};
use pagesum_testkit::{Contender, medians, print_table, quick, time};

use peer::Peer;

#[derive(Clone, Copy)]
enum Code {
    Peer(Peer),
    Ours(Checksummer),
    Load(Peer),
}

impl Code {
    fn run(self, pages: &mut [u8], out: &mut [u16], passes: usize) {
        match (self, out) {
            (Self::Ours(ours), [out]) => {
                (0..passes).for_each(|_| *out = ours.compute(black_box(pages), 0).unwrap());
            }
            (Self::Ours(ours), out) => {
                (0..passes).for_each(|_| ours.compute_batch(black_box(pages), 0, out).unwrap());
            }
            (Self::Peer(peer), [out]) => {
                (0..passes).for_each(|_| *out = peer.checksum(black_box(pages), 0))
            }
            (Self::Peer(peer), out) => (0..passes).for_each(|_| {
                for (block, page) in pages.chunks_exact_mut(PAGE).enumerate() {
                    out[block] = peer.checksum(page, block as u32);
                }
            }),
            (Self::Load(peer), _) => (0..passes).for_each(|_| _ = black_box(peer.load(pages))),
        }
    }
}

/// GB/s of each code on `count` pages.
fn measure(codes: &[(String, Code)], count: usize, rounds: usize) -> Vec<f64> {
    let pages = RefCell::new(Pages::new(count));
    let stored: Vec<_> =
        pages.borrow().chunks(PAGE).map(|page| checksum::stored(page).unwrap()).collect();
    let passes = (8192 / count).max(1);
    let mut contenders: Vec<_> = (codes.iter())
        .map(|&(_, code)| -> Contender {
            let (pages, stored) = (&pages, &stored);
            Box::new(move || {
                let mut out = vec![0; count];
                let seconds = time(|| code.run(&mut pages.borrow_mut(), &mut out, passes));
                assert!(matches!(code, Code::Load(_)) || out == *stored);
                (passes * count * PAGE) as f64 / seconds / 1e9
            })
        })
        .collect();
    medians(rounds, &mut contenders)
}

fn main() {
    let peers = Peer::all();
    let mut codes: Vec<_> =
        peers.iter().map(|peer| (peer.name.to_owned(), Code::Peer(*peer))).collect();
    let ours = |kernel| Code::Ours(Checksummer::default().with_kernel(kernel));
    codes.extend(Kernel::available().map(|kernel| (format!("pagesum {kernel}"), ours(kernel))));
    let loads = codes.len();
    codes.extend(peers.iter().map(|peer| ("Only loading the bytes".into(), Code::Load(*peer))));

    let far_pages = if quick() { 64 } else { 65536 };
    let columns = [(1, 101), (32, 101), (far_pages, 21)].map(|(pages, rounds)| {
        // The limit is whichever build loads fastest.
        let mut rates = measure(&codes, pages, rounds);
        rates[loads] = rates[loads..].iter().copied().fold(0.0, f64::max);
        rates
    });
    codes.truncate(loads + 1);
    let rows: Vec<Vec<_>> = (codes.iter().enumerate())
        .map(|(index, (name, _))| {
            [name.clone()]
                .into_iter()
                .chain(columns.iter().map(|rates| format!("{:.1}", rates[index])))
                .collect()
        })
        .collect();
    let works = ["One page in cache", "32 pages in cache", "512 MiB from DRAM"];
    print_table("checksum", &[&["GB/s"][..], &works].concat(), &rows);

    let index_of = |family| {
        peers.len()
            + Kernel::available().position(|kernel| kernel.info().family() == family).unwrap()
    };
    let (c, rust) = (index_of(Family::C), index_of(Family::Rust));
    let best_peer = |rates: &[f64]| rates[..peers.len()].iter().copied().fold(0.0, f64::max);
    let [page, batch, far] = &columns;
    let row_of = |name: &str| codes.iter().position(|code| code.0 == name);
    let mut ratios = vec![
        ("One page ÷ PostgreSQL's stock build", page[c] / page[0]),
        ("One page ÷ its best build", page[c] / best_peer(page)),
        ("Batch in cache ÷ its best build", batch[c] / best_peer(batch)),
        ("Batch from DRAM ÷ only loading", far[c] / far[codes.len() - 1]),
        (
            "Rust ÷ C, the worst of the three",
            columns.iter().map(|r| r[rust] / r[c]).fold(9.0, f64::min),
        ),
    ];
    if let (Some(ours), Some(theirs)) = (row_of("pagesum c-avx2"), row_of("PostgreSQL, AVX2")) {
        ratios.insert(2, ("One page, both held to AVX2", page[ours] / page[theirs]));
        ratios.insert(1, ("One page ÷ its AVX2 build", page[c] / page[theirs]));
        ratios.insert(4, ("Batch in cache ÷ its AVX2 build", batch[c] / batch[theirs]));
    }
    let rows: Vec<_> =
        ratios.iter().map(|(what, ratio)| vec![(*what).into(), format!("{ratio:.2}")]).collect();
    print_table("checksum-ratios", &["Ratio", "Measured"], &rows);
}
