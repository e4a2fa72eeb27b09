use fastrand::Rng;

use super::*;

const PAGES: u32 = 120;

#[derive(Debug, PartialEq)]
enum Answer {
    Page(Vec<u8>, Option<Verdict>),
    Bad(Verdict),
    Changing,
    Unreadable,
    PastEnd,
}

/// Runs, jumps, near repeats and long repeats, some past the end of the file.
fn random_blocks(rng: &mut Rng) -> Vec<u32> {
    let mut blocks = Vec::new();
    while blocks.len() < 150 {
        let start = rng.u32(..PAGES + 3);
        match rng.u8(..8) {
            0..=1 => blocks.extend(start..start + rng.u32(..40)),
            2 => blocks.extend(std::iter::repeat_n(start, rng.usize(..40))),
            3 => blocks.extend_from_within(blocks.len().saturating_sub(rng.usize(..9))..),
            4 => blocks.push(u32::MAX - 1),
            _ => blocks.push(start),
        }
    }
    blocks
}

/// Each with its block, and the index of its request.
type Answers = Vec<(u32, usize, Answer)>;

fn failure(error: Error, index: usize) -> (u32, usize, Answer) {
    let answer = match &error {
        Error::BadPage { verdict, .. } => Answer::Bad(*verdict),
        Error::Changing { .. } => Answer::Changing,
        Error::PastEnd { .. } => Answer::PastEnd,
        Error::Read { source, .. } if source.raw_os_error() == Some(libc::EIO) => {
            Answer::Unreadable
        }
        _ => panic!("{error}"),
    };
    (error.block().unwrap(), index, answer)
}

fn pulled(rig: &Rig, blocks: &[u32], options: StreamOptions, rng: &mut Rng) -> (Answers, Stats) {
    let mut stream = rig.stream(blocks.iter().copied().zip(0usize..), options);
    let mut answers = Vec::new();
    loop {
        let pages = match rng.bool() {
            true => stream.next_run().map(|run| run.map(Vec::from_iter)),
            false => stream.next_page().map(|page| page.map(|page| vec![page])),
        };
        match pages {
            Ok(None) => return (answers, stream.stats()),
            Ok(Some(pages)) => answers.extend(pages.iter().map(|page| {
                (page.block(), *page.value(), Answer::Page(page.bytes().into(), page.verdict()))
            })),
            Err(error) => answers.push(failure(error, stream.take_failed_value().unwrap())),
        }
    }
}

/// Mixes all the calls of either kind of queue.
macro_rules! pushed {
    ($queue:expr, $source:expr, $blocks:ident, $rng:ident, $error:expr $(, $frame:expr)?) => {{
        let (mut queue, mut answers) = ($queue.unwrap(), Answers::new());
        let (mut requests, polls) = ($blocks.iter().zip(0usize..), $rng.u8(..3) == 0);
        while answers.len() < $blocks.len() {
            let count = $rng.usize(..4).pow(3) * usize::from($rng.u8(..4) == 0);
            for (block, index) in requests.by_ref().take(count) {
                queue.submit($source, *block, $($frame,)? index);
            }
            let answer = match $rng.u8(..6) {
                0 => queue.poll(),
                1 => queue.wait_timeout(Duration::from_micros(30)),
                2 => {
                    queue.start();
                    None
                }
                3 if polls && !queue.is_empty() => {
                    assert!(sys::wait_readable([queue.descriptor().ok()], Some(LONG)).unwrap()[0]);
                    queue.poll()
                }
                _ => queue.wait(),
            };
            answers.extend(answer.map(|(index, page)| match page {
                Ok(page) => (page.block(), index, Answer::Page(page.bytes().into(), page.verdict())),
                Err(error) => failure($error(error), index),
            }));
        }
        assert!(queue.is_empty());
        (answers, queue.stats())
    }};
}

fn run_seed(seed: u64, method: Method, placement: Placement) {
    let mut rng = Rng::with_seed(seed);
    let mut bytes = sound_pages(PAGES);
    for _ in 0..4 {
        bytes[rng.usize(..PAGES as usize) * PAGE..][..PAGE].fill(0);
        bytes[rng.usize(..PAGES as usize * PAGE)] ^= 0x10;
    }
    bytes.truncate(bytes.len() - rng.usize(..2) * rng.usize(..PAGE));
    let bad_pages = [rng.usize(..100), rng.usize(..100)];
    let strict = rng.u8(..4) == 0;
    let (verify, depth) = (rng.u8(..6) > 0, rng.usize(1..20));
    // A high byte of the page's flags, so that no checksum can match by chance.
    let mut flag_bytes = |pages: std::ops::Range<usize>| {
        let flags = |page| page * PAGE + 10 + usize::from(cfg!(target_endian = "little"));
        rng.choose_multiple(pages.map(flags), if verify { 3 } else { 0 })
    };
    let (mut torn_bytes, changing_bytes) = (flag_bytes(0..60), flag_bytes(60..100));
    let page_at = |at: usize| &bytes[at / PAGE * PAGE..][..PAGE];
    torn_bytes
        .retain(|&at| checksummer().verify(page_at(at), (at / PAGE) as u32).unwrap().is_sound());
    let faults = Faults {
        seed,
        torn_bytes,
        changing_bytes: changing_bytes.clone(),
        hiccup_percent: rng.u64(..2) * 30,
        bad_sectors: bad_pages.map(|page| page * PAGE + 512..(page + 1) * PAGE).into(),
        jitter: Duration::from_micros(rng.u64(..2) * 150),
        direct: rng.bool(),
        refuse_advice: rng.u8(..4) == 0,
        hide_misses: rng.u8(..4) == 0,
        refuse_ring: method == Method::Auto && rng.u8(..3) == 0,
        ring_breaks_at: (!strict && rng.u8(..4) == 0).then(|| rng.u64(1..30)),
        ..Faults::default()
    };
    let engine = cell(method, placement)
        .strict(strict)
        .queue_size(rng.usize(1..20))
        .workers(rng.usize(..2), rng.usize(1..6));
    let policy = rng.choice([BadPage::Fail, BadPage::Report, BadPage::Zero]).unwrap();
    let options = (StreamOptions::default().on_bad_page(policy).depth(depth))
        .verify(verify.then(Default::default))
        .recheck_time(Duration::from_micros(rng.u64(1..1500)))
        .combine_bytes(rng.usize(1..20 * PAGE))
        .memory_bytes(PAGE * rng.choice([1, 2, 3, 7, 50, 1000]).unwrap());

    let expect = |block: u32| {
        let Some(page) = bytes.chunks_exact(PAGE).nth(block as usize) else {
            return Answer::PastEnd;
        };
        let verdict = verify.then(|| checksummer().verify(page, block).unwrap());
        match (verdict.filter(|verdict| !verdict.is_sound()), policy) {
            _ if bad_pages.contains(&(block as usize)) => Answer::Unreadable,
            _ if changing_bytes.iter().any(|at| at / PAGE == block as usize) => Answer::Changing,
            (Some(verdict), BadPage::Fail) => Answer::Bad(verdict),
            (Some(_), BadPage::Zero) => Answer::Page(vec![0; PAGE], verdict),
            _ => Answer::Page(page.to_vec(), verdict),
        }
    };

    let blocks = random_blocks(&mut rng);
    let rig = Rig::new(bytes.clone(), faults, engine);
    let order = rng.choice([Order::Submitted, Order::Completed]).unwrap();
    let (mut answers, stats) = match seed % 4 {
        0 | 1 => pulled(&rig, &blocks, options, &mut rng),
        2 => pushed!(rig.engine.queue(order, &options), &rig.source, blocks, rng, |error| error),
        _ => pushed!(
            rig.engine.frame_queue(order, &options),
            &rig.source,
            blocks,
            rng,
            |failed: FrameError<_>| failed.error,
            frame()
        ),
    };
    if seed % 4 >= 2 && order == Order::Completed {
        answers.sort_by_key(|(_, index, _)| *index);
    }

    assert_eq!(answers.len(), blocks.len());
    for (index, (block, answer)) in blocks.iter().copied().zip(answers).enumerate() {
        assert_eq!(answer, (block, index, expect(block)));
    }
    assert!(stats.max_depth <= depth + 1, "the depth, and one retry");
    assert!(rig.disk.max_in_flight.load(SeqCst) <= depth + 1);
}

#[test]
fn every_request_gets_its_own_answer_on_every_way_in() {
    let seeds = std::env::var("PAGESUM_TEST_SEEDS").map_or(80, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        std::thread::scope(|scope| {
            for (method, placement) in cells() {
                // A panic prints the thread's name.
                let thread =
                    std::thread::Builder::new().name(format!("seed {seed}, {method}/{placement}"));
                thread.spawn_scoped(scope, move || run_seed(seed, method, placement)).unwrap();
            }
        });
    }
}

#[test]
fn a_file_that_shrinks_under_a_stream_ends_in_errors_and_never_in_stale_pages() {
    for (method, placement) in cells() {
        let rig = Rig::new(sound_pages(400), slow(50), cell(method, placement));
        let options = StreamOptions::default().memory_bytes(32 * PAGE).combine_bytes(4 * PAGE);
        let mut stream = rig.stream(0..400, options);
        (0..100).for_each(|block| expect_valid(&mut stream, block));
        rig.disk.len_bytes.store(202 * PAGE + 100, SeqCst);
        (100..202).for_each(|block| expect_valid(&mut stream, block));
        for expected in 202..400 {
            assert!(
                matches!(stream.next_page(), Err(Error::PastEnd { block }) if block == expected)
            );
        }
        assert!(stream.next_page().unwrap().is_none());
    }
}

#[test]
fn a_device_that_only_ever_interrupts_is_an_error_and_no_hang() {
    struct Interrupting;
    impl ReadAt for Interrupting {
        fn read_at(&self, _: &mut [u8], _: u64) -> std::io::Result<usize> {
            Err(std::io::ErrorKind::Interrupted.into())
        }
    }
    let source = Source::reader(Interrupting, 8192, &SourceOptions::default()).unwrap();
    let engine = Engine::new(&cell(Method::Sync, Placement::Backend)).unwrap();
    let mut stream = engine.stream(&source, [0], &StreamOptions::default()).unwrap();
    assert!(matches!(stream.next_page(), Err(Error::Read { block: 0, .. })));
}

#[test]
fn a_stalled_worker_holds_up_only_the_read_that_it_has_begun() {
    let engine = cell(Method::Worker, Placement::Worker).workers(1, 1).queue_size(4);
    let rig = Rig::new(sound_pages(200), Faults { direct: true, ..slow(100) }, engine);
    let gate = rig.disk.worker_gate.write().unwrap();
    let mut victim = rig.engine.queue(Order::Submitted, &StreamOptions::default()).unwrap();
    victim.submit(&rig.source, 0, ());
    victim.start();
    wait_until("the worker stalls", || rig.disk.workers_at_gate.load(SeqCst) == 1);

    let stats = rig.scan((0..200).step_by(2), StreamOptions::default());
    assert_eq!((stats.reads_sync, stats.reads_worker), (100, 0));
    assert!(stats.overflows > 0 && rig.engine.stats().max_workers == 1);
    let mut unordered = rig.engine.queue(Order::Completed, &StreamOptions::default()).unwrap();
    (0..8).for_each(|index| unordered.submit(&rig.source, 2 * index, ()));
    (0..8).for_each(|_| _ = unordered.wait().unwrap().1.unwrap());
    assert!(victim.poll().is_none());
    drop(gate);
    victim.wait().unwrap().1.unwrap();
}

#[test]
fn refused_io_uring_is_an_error_by_name_and_a_fallback_under_auto() {
    let faults = Faults { refuse_ring: true, direct: true, ..slow(200) };
    let disk = Disk::new(Vec::new(), faults.clone());
    let error = Engine::new(&disk.attach(cell(Method::IoUring, Placement::Auto))).unwrap_err();
    assert!(error.to_string().contains("seccomp"), "{error}");

    let rig = Rig::new(sound_pages(200), faults, cell(Method::Auto, Placement::Auto));
    assert!(matches!(rig.engine.fallback_reason(), Some(Error::IoUringUnavailable { .. })));
    let read_some = || {
        let mut queue = rig.engine.queue(Order::Completed, &StreamOptions::default()).unwrap();
        (0..20).for_each(|index| queue.submit(&rig.source, 2 * index, ()));
        (0..20).for_each(|_| _ = queue.wait_timeout(LONG).unwrap().1.unwrap());
        (queue.stats().reads_worker, queue.stats().reads_io_uring)
    };
    assert_eq!(read_some(), (20, 0));
    rig.disk.refuse_ring.store(false, SeqCst);
    assert!(rig.engine.fallback_reason().is_none());
    assert_eq!(read_some(), (0, 20));
}
