//! The push interface behind an opaque handle.

use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::time::Duration;

use pagesum::stream::{Engine, FrameError, FrameQueue, Order, Queue, Source};

use crate::boundary::{Out, OutHandle, free, new_handle, read_growable, required, write_growable};
use crate::options::*;
use crate::status::*;
use crate::stream::pagesum_page;

pub const PAGESUM_QUEUE_AS_COMPLETED: u32 = 1;
pub const PAGESUM_QUEUE_FRAMES: u32 = 2;

type pagesum_engine = Engine;
type pagesum_source = Source;

struct pagesum_queue {
    queue: Either,
    answer: Option<pagesum_page>,
}

enum Either {
    Lending(Queue<u64>),
    Framed(FrameQueue<u64, Frame>),
}

/// The same call on either kind.
macro_rules! on_either {
    ($either:expr, $queue:ident => $call:expr) => {
        match $either {
            Either::Lending($queue) => $call,
            Either::Framed($queue) => $call,
        }
    };
}

macro_rules! next_within {
    ($queue:ident, $milliseconds:expr) => {
        match u64::try_from($milliseconds) {
            Err(_) => $queue.wait(),
            Ok(0) => $queue.poll(),
            Ok(milliseconds) => $queue.wait_timeout(Duration::from_millis(milliseconds)),
        }
    };
}

struct Frame(NonNull<[u8]>);

// SAFETY: by the header's contract, a frame is ours alone from its request to its answer.
unsafe impl Send for Frame {}

impl AsMut<[u8]> for Frame {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and it has the size of a page.
        unsafe { self.0.as_mut() }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_queue_open(
    engine: Option<&pagesum_engine>,
    flags: u32,
    options: *const pagesum_stream_options,
    out: OutHandle<pagesum_queue>,
) -> c_int {
    remembering(|| {
        new_handle(out, || {
            // SAFETY: the header's contract on structs.
            let (engine, options) =
                (required(engine)?, unsafe { read_growable(options) }?.to_rust()?);
            let as_completed = flags & PAGESUM_QUEUE_AS_COMPLETED != 0;
            let order = if as_completed { Order::Completed } else { Order::Submitted };
            let queue = match flags & !PAGESUM_QUEUE_AS_COMPLETED {
                0 => Either::Lending(engine.queue(order, &options)?),
                PAGESUM_QUEUE_FRAMES => Either::Framed(engine.frame_queue(order, &options)?),
                _ => return Err(PAGESUM_ERROR_OPTION.into()),
            };
            Ok(pagesum_queue { queue, answer: None })
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_queue_submit(
    queue: Option<&mut pagesum_queue>,
    source: Option<&pagesum_source>,
    block: u32,
    frame: *mut c_void,
    value: u64,
) -> c_int {
    remembering(|| {
        let source = required(source)?;
        match (&mut required(queue)?.queue, NonNull::new(frame.cast())) {
            (Either::Lending(queue), None) => queue.submit(source, block, value),
            (Either::Lending(_), Some(_)) => {
                let message = "a frame needs a queue with PAGESUM_QUEUE_FRAMES".into();
                return Err(Failure { code: PAGESUM_ERROR_OPTION, message });
            }
            (Either::Framed(queue), frame) => {
                let frame =
                    NonNull::slice_from_raw_parts(required(frame)?, source.page_size().bytes());
                queue.submit(source, block, Frame(frame), value);
            }
        }
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_queue_start(queue: Option<&mut pagesum_queue>) -> c_int {
    remembering(|| {
        on_either!(&mut required(queue)?.queue, queue => queue.start());
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_queue_next(
    queue: Option<&mut pagesum_queue>,
    timeout_ms: c_int,
    page: Out<*const pagesum_page>,
) -> c_int {
    remembering(|| {
        let out = required(page)?.write(std::ptr::null());
        let pagesum_queue { queue, answer } = required(queue)?;
        let next = match queue {
            Either::Lending(queue) => {
                next_within!(queue, timeout_ms).map(|(value, page)| match page {
                    Ok(page) => pagesum_page::read(
                        page.bytes().as_ptr(),
                        value,
                        page.block(),
                        page.verdict(),
                    ),
                    Err(error) => pagesum_page::failed(value, error),
                })
            }
            Either::Framed(queue) => {
                next_within!(queue, timeout_ms).map(|(value, page)| match page {
                    Ok(page) => {
                        let (block, verdict) = (page.block(), page.verdict());
                        pagesum_page::read(
                            page.into_frame().0.as_ptr().cast(),
                            value,
                            block,
                            verdict,
                        )
                    }
                    Err(FrameError { error, frame: Some(_), .. }) => {
                        pagesum_page::failed(value, error)
                    }
                    Err(FrameError { error, .. }) => {
                        let (page, result) = pagesum_page::failed(value, error);
                        (
                            page,
                            result.map_err(|failure| Failure {
                                code: PAGESUM_ERROR_FRAME_LOST,
                                ..failure
                            }),
                        )
                    }
                })
            }
        };
        let Some((page, result)) = next else {
            let is_empty = on_either!(queue, queue => queue.is_empty());
            return Ok(if is_empty { PAGESUM_END } else { PAGESUM_PENDING });
        };
        *out = answer.insert(page);
        result
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_queue_descriptor(
    queue: Option<&mut pagesum_queue>,
    descriptor: Out<c_int>,
) -> c_int {
    remembering(|| {
        let out = required(descriptor)?.write(-1);
        *out = on_either!(&mut required(queue)?.queue, queue => queue.descriptor())?.as_raw_fd();
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_queue_stats(
    queue: Option<&pagesum_queue>,
    stats: *mut pagesum_stats,
) -> c_int {
    remembering(|| {
        let current = on_either!(&required(queue)?.queue, queue => queue.stats()).into();
        // SAFETY: the header's contract on structs.
        Ok(unsafe { write_growable(&current, stats) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_queue_free(queue: Option<Box<pagesum_queue>>) {
    free(queue);
}
