//! The async interface, on tokio.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

use pagesum::stream::ReadAt;
use tokio::runtime::{Builder, Runtime};

use super::*;

fn runtimes() -> [Runtime; 2] {
    [Builder::new_current_thread(), Builder::new_multi_thread()]
        .map(|mut builder| builder.worker_threads(3).enable_time().build().unwrap())
}

pub fn many_tasks_get_their_pages(method: Method) {
    let mut bytes = sound_pages(64);
    bytes[9 * PAGE + 99] ^= 1;
    let (bytes, (_folder, path)) = (Arc::new(bytes.clone()), scratch_file(&bytes));
    for (runtime, engine) in runtimes().iter().cycle().zip(engines(method).chain(engines(method))) {
        let task = |task: u32| {
            let options = SourceOptions::default().direct(task < 4).close_when_idle(task % 3 == 1);
            let (engine, bytes) = (engine.clone(), bytes.clone());
            let source = Source::file(&path, &options).unwrap();
            runtime.spawn(async move {
                for block in (task..66).step_by(3) {
                    match (block, engine.read(&source, block, &StreamOptions::default()).await) {
                        (9, Err(Error::BadPage { .. })) | (64.., Err(Error::PastEnd { .. })) => {}
                        (0..9 | 10..64, Ok(page)) => {
                            assert!(page.bytes() == &bytes[block as usize * PAGE..][..PAGE]);
                        }
                        (_, answer) => panic!("block {block}: {answer:?}"),
                    }
                }
                let mut queue =
                    engine.async_queue(Order::Submitted, &StreamOptions::default()).unwrap();
                (10..64).for_each(|block| {
                    queue.submit(&source, block, PageBuffer::new(source.page_size()), block)
                });
                for block in 10..64 {
                    let next = poll_fn(|context| {
                        futures_core::Stream::poll_next(Pin::new(&mut queue), context)
                    });
                    let (value, page) = next.await.unwrap();
                    assert_eq!((value, page.unwrap().verdict()), (block, Some(Verdict::Valid)));
                }
                assert!(queue.next().await.is_none());
            })
        };
        let tasks: Vec<_> = (0..8).map(task).collect();
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    }
}

#[test]
fn many_tasks_get_their_pages_without_a_ring() {
    [Method::Auto, Method::Sync, Method::Worker].into_iter().for_each(many_tasks_get_their_pages);
}

/// Says when a read begins, and ends it when told to.
struct Stalled(mpsc::Sender<()>, Mutex<mpsc::Receiver<()>>);

impl ReadAt for Stalled {
    fn read_at(&self, buffer: &mut [u8], _: u64) -> std::io::Result<usize> {
        self.0.send(()).unwrap();
        self.1.lock().unwrap().recv_timeout(LONG).unwrap();
        buffer.fill(0);
        Ok(buffer.len())
    }
}

fn stalled() -> (Source, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((begins, begun), (release, released)) = (mpsc::channel(), mpsc::channel());
    let reader = Stalled(begins, released.into());
    (Source::reader(reader, 0, &SourceOptions::default()).unwrap(), begun, release)
}

#[test]
fn a_runtime_goes_on_while_the_device_stalls() {
    for (runtime, method) in runtimes().into_iter().zip([Method::Auto, Method::Sync]) {
        let engine = Engine::new(&EngineOptions::default().method(method)).unwrap();
        let (source, _begun, release) = stalled();
        runtime.block_on(async {
            let mut read = pin!(engine.read(&source, 0, &StreamOptions::default()));
            assert!(tokio::time::timeout(Duration::from_millis(5), &mut read).await.is_err());
            release.send(()).unwrap();
            assert_eq!(read.await.unwrap().verdict(), Some(Verdict::New));
        });
    }
}

#[test]
fn a_dropped_future_leaves_its_frame_to_the_read_even_if_that_holds_the_engine() {
    struct Frame(Vec<u8>, #[expect(dead_code)] Engine, #[expect(dead_code)] mpsc::Sender<()>);
    impl AsMut<[u8]> for Frame {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }
    let ((source, begun, release), (alive, dropped)) = (stalled(), mpsc::channel());
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let frame = Frame(vec![1; PAGE], engine.clone(), alive);
    let mut read = Box::pin(engine.read_into(&source, 0, frame, &StreamOptions::default()));
    assert!(read.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    begun.recv_timeout(LONG).unwrap();
    drop((read, engine, source));
    assert_eq!(dropped.try_recv(), Err(mpsc::TryRecvError::Empty));
    release.send(()).unwrap();
    assert_eq!(dropped.recv_timeout(LONG), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn dropping_the_last_future_waits_for_no_read_and_a_new_request_wakes_the_task() {
    struct Woken(mpsc::Sender<()>);
    impl std::task::Wake for Woken {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }
    let ((source, begun, release), (wake, woken)) = (stalled(), mpsc::channel());
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let mut queue = engine.async_queue(Order::Completed, &StreamOptions::default()).unwrap();
    queue.submit(&source, 0, vec![0; PAGE], ());
    let waker = Arc::new(Woken(wake)).into();
    assert!(pin!(queue.next()).poll(&mut Context::from_waker(&waker)).is_pending());
    begun.recv_timeout(LONG).unwrap();
    queue.submit(&source, 2, vec![0; PAGE], ());
    assert_eq!(woken.try_recv(), Ok(()));
    drop((engine, source, queue));
    // Had the drop waited, the reader would have given up and be gone.
    release.send(()).unwrap();
}

#[test]
fn a_strict_sync_engine_is_refused() {
    let engine = Engine::new(&EngineOptions::default().method(Method::Sync).strict(true)).unwrap();
    let error = engine.async_queue::<(), PageBuffer>(Order::Completed, &StreamOptions::default());
    assert!(error.unwrap_err().to_string().contains("would wait for the disk"));
}
