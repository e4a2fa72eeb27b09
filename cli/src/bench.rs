//! `pagesum bench`: times `verify` on the user's files in every setting.
//!
//! It evicts nothing from the cache, since a server may need it. So buffered trials, after a
//! warm-up, show the speed from memory, and direct trials that of the device.

use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use pagesum::checksum::{Check, Checksummer, PageSize};
use pagesum::cluster::{self, ErrorKind, Observer, Report, VerifyOptions};
use pagesum::cpu::Kernel;
use pagesum::stream::{EngineOptions, Method, Placement};
use serde_json::{Value, json};

use crate::args::BenchArgs;
use crate::console::{self, Exit, size};
use crate::data_dir;
use crate::progress::Progress;
use crate::{signals, summary, verify};

const BAR_WIDTH: f64 = 30.0;
/// Differences below this are noise, and no reason to leave the default.
const NOISE: f64 = 0.05;
/// Below this, opening files takes more time than reading them.
const SMALL_BYTES: u64 = 64 << 20;

/// Ends a trial at a number of bytes or a time.
struct Limit {
    bytes: u64,
    done: AtomicU64,
    deadline: Instant,
}

impl Observer for Limit {
    fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Ordering::Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.done.load(Ordering::Relaxed) >= self.bytes
            || Instant::now() >= self.deadline
            || signals::is_interrupted()
    }
}

struct Cell {
    method: Method,
    placement: Placement,
    direct: bool,
    /// Bytes per second in each trial, or why there was none.
    rates: Result<Vec<f64>, String>,
}

impl Cell {
    fn all() -> Vec<Self> {
        let pairs = Method::ALL.iter().flat_map(|&m| Placement::ALL.iter().map(move |&p| (m, p)));
        let pairs = pairs.filter(|&(method, placement)| {
            method.allows(placement) && (method == Method::Auto) == (placement == Placement::Auto)
        });
        let cells = |direct| {
            let cell =
                move |(method, placement)| Self { method, placement, direct, rates: Ok(vec![]) };
            pairs.clone().map(cell)
        };
        cells(false).chain(cells(true)).collect()
    }

    fn rate(&self) -> Option<f64> {
        let mut rates = self.rates.clone().ok()?;
        rates.sort_by(f64::total_cmp);
        rates.get(rates.len() / 2).copied()
    }

    fn flags(&self) -> String {
        let direct = if self.direct { " --direct" } else { "" };
        format!("--io {} --placement {}{direct}", self.method, self.placement)
    }

    fn to_json(&self) -> Value {
        json!({
            "io": self.method.name(),
            "placement": self.placement.name(),
            "direct": self.direct,
            "bytes_per_second": self.rate(),
            "error": self.rates.as_ref().err(),
        })
    }
}

fn trial(
    path: &Path,
    options: VerifyOptions,
    bytes: u64,
    time: Duration,
) -> Result<(Report, f64), cluster::Error> {
    let began = Instant::now();
    let limit = Limit { bytes, done: 0.into(), deadline: began + time };
    let report = cluster::verify([path], &options.observer(Arc::new(limit)))?;
    let rate = report.bytes as f64 / began.elapsed().as_secs_f64();
    match report.errors.iter().find(|error| error.kind() != ErrorKind::Cancelled) {
        Some(error) => Err(error.clone()),
        None => Ok((report, rate)),
    }
}

pub fn run(args: &BenchArgs) -> Result<Exit, String> {
    let path = data_dir::choose(args.path.as_ref().or(args.pgdata.as_ref()))?;
    let time = Duration::from_millis(args.trial_ms.get().into());
    // The warm-up must fill the cache.
    let options = verify::basic_options(&args.common, &args.sizes).read_once(false);
    let mut options = options.recheck_time(Duration::ZERO);
    signals::catch();
    let warm_up =
        |options: &VerifyOptions| trial(&path, options.clone(), args.size.get(), time * 20);
    let mut warmed = warm_up(&options);
    let headers_only = warmed.as_ref().is_err_and(|error| error.kind() == ErrorKind::ChecksumsOff);
    if headers_only {
        options = options.check(Check::HeaderOnly);
        warmed = warm_up(&options);
    }
    let (sample, _) = warmed.map_err(|error| summary::with_advice(&error))?;
    if sample.stats.is_none() || sample.bytes == 0 {
        return Err(
            "there are no pages in relation files to read; archives have no settings".into()
        );
    }

    let progress = Progress::start(args.common.no_progress);
    let mut cells = Cell::all();
    let (count, rounds) = (cells.len(), args.rounds.get());
    for step in (0..count.saturating_mul(rounds)).take_while(|_| !signals::is_interrupted()) {
        progress.set_steps(step as u64, count.saturating_mul(rounds) as u64);
        let cell = &mut cells[step % count];
        let Ok(rates) = &mut cell.rates else { continue };
        let engine = EngineOptions::default().method(cell.method).placement(cell.placement);
        match trial(&path, options.clone().engine(engine).direct(cell.direct), sample.bytes, time) {
            Ok((_, rate)) => rates.push(rate),
            Err(error) => cell.rates = Err(error.message().into()),
        }
    }
    progress.clear();
    if signals::is_interrupted() {
        return Err("interrupted before the end".into());
    }
    let mut notes = Vec::new();
    notes.extend(headers_only.then_some("Checksums are off, so only page headers were tested."));
    notes.extend((sample.bytes < SMALL_BYTES).then_some("So little data gives rough figures."));
    let is_damaged = sample.damaged_pages + sample.damaged_files > 0;
    notes.extend(is_damaged.then_some("Damage was seen: run `pagesum verify`."));
    Ok(report(args, &cells, &sample, &notes))
}

/// The fastest setting, unless the default is as good.
fn best(cells: &[Cell], direct: bool) -> Option<(&Cell, f64)> {
    let rated = cells.iter().filter(|cell| cell.direct == direct);
    let rated = rated.filter_map(|cell| Some((cell, cell.rate()?)));
    let score = |&(cell, rate): &(&Cell, f64)| {
        if cell.method == Method::Auto { rate * (1.0 + NOISE) } else { rate }
    };
    rated.max_by(|a, b| score(a).total_cmp(&score(b)))
}

/// Bytes per second on one core, with the pages in its cache.
fn kernel_rate(kernel: Kernel) -> f64 {
    let checksummer = Checksummer::new(PageSize::DEFAULT).with_kernel(kernel);
    let mut sums = [0; 32];
    let pages = vec![1; sums.len() * PageSize::DEFAULT.bytes()];
    let (began, mut bytes) = (Instant::now(), 0);
    while began.elapsed() < Duration::from_millis(50) {
        checksummer.compute_batch(black_box(&pages), 0, &mut sums).expect("whole pages");
        bytes += black_box(&sums).len() * PageSize::DEFAULT.bytes();
    }
    bytes as f64 / began.elapsed().as_secs_f64()
}

fn report(args: &BenchArgs, cells: &[Cell], sample: &Report, notes: &[&str]) -> Exit {
    let kernel = args.common.kernel();
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(sample.jobs);
    let ceiling = kernel_rate(kernel) * cores as f64;
    let (cached, device) = (best(cells, false), best(cells, true));
    let cached_rate = cached.map_or(0.0, |(_, rate)| rate);
    let cached_limit = match () {
        () if cached_rate > ceiling / 2.0 => "checksum",
        () if sample.bytes / sample.files.max(1) < 128 << 10 => "opening files",
        () => "copying from the cache",
    };
    let is_device_slower = device.is_some_and(|(_, rate)| rate < cached_rate * (1.0 - NOISE));
    let limit = if is_device_slower { "device" } else { cached_limit };
    if args.common.json {
        let result = json!({
            "bytes": sample.bytes,
            "jobs": sample.jobs,
            "kernel": kernel.name(),
            "kernel_bytes_per_second": ceiling,
            "results": cells.iter().map(Cell::to_json).collect::<Value>(),
            "best": cached.map(|(cell, _)| cell.to_json()),
            "best_direct": device.map(|(cell, _)| cell.to_json()),
            "bottleneck": limit,
            "bottleneck_cached": cached_limit,
            "notes": notes,
        });
        return console::print_json(&result, Exit::Success);
    }

    let per_second = |rate: f64| format!("{}/s", size(rate as u64));
    let jobs = console::count(sample.jobs as u64, "job");
    let mut lines = vec![format!("Up to {} per trial, {jobs}, {kernel}.", size(sample.bytes))];
    for (direct, title) in [(false, "From the cache"), (true, "From the device (--direct)")] {
        let group = || cells.iter().filter(|cell| cell.direct == direct);
        let top = group().filter_map(Cell::rate).fold(1.0, f64::max);
        lines.push(format!("\n{title}\n  {:<9} placement", "io"));
        for cell in group() {
            let bar = |rate: f64| "█".repeat((rate / top * BAR_WIDTH).ceil() as usize);
            let result = match cell.rate() {
                Some(rate) => format!("{:>13} {}", per_second(rate), bar(rate)),
                None => cell.rates.clone().err().unwrap_or_default(),
            };
            lines.push(format!(
                "  {:<9} {:<9} {result}",
                cell.method.name(),
                cell.placement.name()
            ));
        }
    }
    lines.push(format!("\nThe checksum alone would allow {}.", per_second(ceiling)));
    lines.push(format!("Bottleneck: {limit}; for cached data, {cached_limit}."));
    for (cell, rate) in cached.into_iter().chain(device) {
        let default = if cell.method == Method::Auto { ", the default" } else { "" };
        lines.push(format!("Best: {} ({}{default})", cell.flags(), per_second(rate)));
    }
    lines.extend(notes.iter().map(|&note| note.into()));
    console::print_lines(&lines, Exit::Success)
}
