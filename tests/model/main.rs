//! The stream's hand-written synchronisation, compiled against loom and run in every interleaving
//! with up to three preemptions. loom fails a model in which a thread can wait for ever.
#![cfg(not(pagesum_lean))]

mod sync {
    pub use loom::sync::{Arc, Condvar, Mutex, MutexGuard};
    pub use loom::thread;
}

#[path = "../../src/stream/tray.rs"]
mod tray;
#[path = "../../src/stream/workers.rs"]
mod workers;

mod model {
    use std::time::Duration;

    use super::sync::{Arc, thread};
    use super::tray::Tray;
    use super::workers::{Limits, Workers};

    /// A number, and how often it was worked on.
    type Jobs = Tray<(usize, usize)>;

    fn check(model: impl Fn() + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(model);
    }

    fn serve(tray: Arc<Jobs>) -> Duration {
        tray.help(|_| true, |job| job.1 += 1);
        Duration::ZERO
    }

    fn workers(min: usize, max: usize, queue_size: usize) -> Workers<Arc<Jobs>> {
        Workers::new(Limits { min, max, queue_size, idle_timeout: Duration::MAX }, serve)
    }

    /// What a backend does: take the job back, or wait for whoever has it.
    fn finish_in_order(tray: &Jobs, count: usize) {
        let mut home = Vec::new();
        for number in 0..count {
            loop {
                tray.collect(&mut home);
                if home.iter().any(|job| job.0 == number) {
                    break;
                }
                match tray.take(|job| job.0 == number) {
                    Some(job) => home.push((job.0, job.1 + 1)),
                    None => tray.wait(),
                }
            }
        }
        home.sort();
        assert_eq!(home, (0..count).map(|number| (number, 1)).collect::<Vec<_>>());
    }

    #[test]
    fn each_job_is_done_once_whoever_gets_it() {
        check(|| {
            let tray = Arc::new(Jobs::new());
            let helpers = [0, 1].map(|number| {
                tray.offer((number, 0));
                let tray = tray.clone();
                thread::spawn(move || serve(tray))
            });
            finish_in_order(&tray, 2);
            helpers.into_iter().for_each(|helper| _ = helper.join().unwrap());
        });
    }

    #[test]
    fn an_accepted_item_is_served_with_no_further_prompt() {
        for min in [0, 1] {
            check(move || {
                let (workers, tray) = (workers(min, 2, 2), Arc::new(Jobs::new()));
                workers.start_minimum().unwrap();
                for number in 0..2 {
                    tray.offer((number, 0));
                    if workers.try_submit(tray.clone(), number + 1) {
                        tray.wait();
                        tray.collect(&mut Vec::new());
                    } else {
                        assert!(tray.take(|job| job.0 == number).is_some());
                    }
                }
                assert!(workers.census().1 <= 2);
            });
        }
    }

    #[test]
    fn two_backends_share_a_queue_that_overflows() {
        check(|| {
            let workers = Arc::new(workers(0, 1, 1));
            let backend = |workers: Arc<Workers<_>>| {
                let tray = Arc::new(Jobs::new());
                tray.offer((0, 0));
                workers.try_submit(tray.clone(), 1);
                finish_in_order(&tray, 1);
            };
            let other = thread::spawn({
                let workers = workers.clone();
                move || backend(workers)
            });
            backend(workers);
            other.join().unwrap();
        });
    }

    #[test]
    fn a_backend_can_leave_at_any_moment() {
        check(|| {
            let (workers, tray) = (workers(0, 2, 2), Arc::new(Jobs::new()));
            for number in 0..2 {
                tray.offer((number, 0));
                workers.try_submit(tray.clone(), 2);
            }
            tray.clear();
            drop(workers);
            assert_eq!(Arc::strong_count(&tray), 1);
        });
    }
}
