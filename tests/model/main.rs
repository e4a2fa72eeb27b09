//! The stream's hand-written synchronisation, compiled against loom and run in every interleaving
//! with up to three preemptions. loom fails a model in which a thread can wait for ever.
#![cfg(not(pagesum_lean))]

mod sync {
    pub use loom::sync::{Arc, Condvar, Mutex, MutexGuard};
    pub use loom::thread;
}

#[allow(dead_code)]
#[path = "../../src/stream/handoff.rs"]
mod handoff;
#[allow(dead_code)]
#[path = "../../src/stream/workers.rs"]
mod workers;

mod model {
    use std::time::Duration;

    use super::handoff::Handoff;
    use super::sync::{Arc, thread};
    use super::workers::{Limits, Task, Workers};

    /// A number, and how often it was worked on.
    type Jobs = Handoff<(usize, usize)>;

    fn check(model: impl Fn() + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(model);
    }

    /// With the number of workers that are of use.
    struct Serve(Arc<Jobs>, usize);

    impl Task for Serve {
        fn cores(&self) -> Option<usize> {
            Some(self.1)
        }

        fn is_abandoned(&self) -> bool {
            false
        }

        fn run(self) -> Duration {
            self.0.help(|_| true, |job| job.1 += 1);
            Duration::ZERO
        }
    }

    fn workers(min: usize, max: usize, queue_size: usize) -> Workers<Serve> {
        Workers::new(Limits { min, max, queue_size, idle_timeout: Duration::MAX })
    }

    /// What a backend does: take the job back, or wait for whoever has it.
    fn finish_in_order(handoff: &Jobs, count: usize) {
        let mut home = Vec::new();
        for number in 0..count {
            loop {
                handoff.collect(&mut home);
                if home.iter().any(|job| job.0 == number) {
                    break;
                }
                match handoff.take(|job| job.0 == number) {
                    Some(job) => home.push((job.0, job.1 + 1)),
                    None => _ = handoff.wait(None),
                }
            }
        }
        home.sort();
        assert_eq!(home, (0..count).map(|number| (number, 1)).collect::<Vec<_>>());
    }

    #[test]
    fn each_job_is_done_once_whoever_gets_it() {
        check(|| {
            let handoff = Arc::new(Jobs::new());
            let helpers = [0, 1].map(|number| {
                handoff.offer((number, 0));
                let handoff = handoff.clone();
                thread::spawn(move || Serve(handoff, 1).run())
            });
            finish_in_order(&handoff, 2);
            helpers.into_iter().for_each(|helper| _ = helper.join().unwrap());
        });
    }

    #[test]
    fn an_accepted_item_is_served_with_no_further_prompt() {
        for min in [0, 1] {
            check(move || {
                let (workers, handoff) = (workers(min, 2, 2), Arc::new(Jobs::new()));
                workers.start_minimum().unwrap();
                for number in 0..2 {
                    handoff.offer((number, 0));
                    if workers.try_submit(Serve(handoff.clone(), number + 1)) {
                        handoff.wait(None);
                        handoff.collect(&mut Vec::new());
                    } else {
                        assert!(handoff.take(|job| job.0 == number).is_some());
                    }
                }
                assert!(workers.alive().1 <= 2);
            });
        }
    }

    #[test]
    fn two_backends_share_a_queue_that_overflows() {
        check(|| {
            let workers = Arc::new(workers(0, 1, 1));
            let backend = |workers: Arc<Workers<_>>| {
                let handoff = Arc::new(Jobs::new());
                handoff.offer((0, 0));
                workers.try_submit(Serve(handoff.clone(), 1));
                finish_in_order(&handoff, 1);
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
    fn a_backend_that_waits_elsewhere_is_woken_for_each_job() {
        struct Notify(loom::sync::Notify);
        impl std::task::Wake for Notify {
            fn wake(self: std::sync::Arc<Self>) {
                self.0.notify();
            }
        }
        check(|| {
            let (workers, handoff) = (workers(0, 1, 1), Arc::new(Jobs::new()));
            let notify = std::sync::Arc::new(Notify(loom::sync::Notify::new()));
            let (waker, mut home) = (notify.clone().into(), Vec::new());
            for number in 0..2 {
                handoff.offer((number, 0));
                workers.submit(Serve(handoff.clone(), 1)).unwrap();
            }
            while home.len() < 2 {
                if handoff.wake_on_return(&waker) {
                    notify.0.wait();
                }
                handoff.collect(&mut home);
            }
        });
    }

    #[test]
    fn a_backend_can_leave_at_any_moment() {
        check(|| {
            let (workers, handoff) = (workers(0, 2, 2), Arc::new(Jobs::new()));
            for number in 0..2 {
                handoff.offer((number, 0));
                workers.try_submit(Serve(handoff.clone(), 2));
            }
            handoff.clear();
            drop(workers);
            assert_eq!(Arc::strong_count(&handoff), 1);
        });
    }
}
