//! Engines, sources and streams behind opaque handles.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use pagesum::checksum::Verdict;
use pagesum::stream::{Engine, Error, Source, Stream};

use crate::boundary::{Out, OutHandle, free, new_handle, read_growable, required, write_growable};
use crate::checksum::{PAGESUM_PAGE_UNCHECKED, check_blocks, verdict_code};
use crate::options::*;
use crate::status::*;

type pagesum_engine = Engine;
type pagesum_source = Source;
type pagesum_next_block = Option<unsafe extern "C" fn(*mut c_void, *mut u32, *mut u64) -> c_int>;
type Requests = Box<dyn Iterator<Item = (u32, u64)>>;

struct pagesum_stream {
    stream: Stream<Requests>,
    answer: Option<pagesum_page>,
}

#[repr(C)]
pub struct pagesum_page {
    data: *const c_void,
    value: u64,
    block: u32,
    verdict: u32,
}

/// A page, and what the call that gives it returns.
type Answer = (pagesum_page, Result<c_int, Failure>);

impl pagesum_page {
    pub fn read(data: *const u8, value: u64, block: u32, verdict: Option<Verdict>) -> Answer {
        let verdict = verdict.map_or(PAGESUM_PAGE_UNCHECKED, verdict_code).into();
        (Self { data: data.cast(), value, block, verdict }, Ok(PAGESUM_OK))
    }

    pub fn failed(value: u64, error: Error) -> Answer {
        let verdict = if let Error::BadPage { verdict, .. } = error { Some(verdict) } else { None };
        let block = error.block().expect("an answer is for a block");
        (Self::read(std::ptr::null(), value, block, verdict).0, Err(error.into()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Options { .. } => PAGESUM_ERROR_OPTION,
            Error::Open { .. } => PAGESUM_ERROR_OPEN,
            Error::DirectRefused { .. } => PAGESUM_ERROR_DIRECT_REFUSED,
            Error::IoUringUnavailable { .. } => PAGESUM_ERROR_NO_IO_URING,
            Error::Resources { .. } => PAGESUM_ERROR_RESOURCES,
            Error::Read { .. } => PAGESUM_ERROR_READ,
            Error::PastEnd { .. } => PAGESUM_ERROR_PAST_END,
            Error::BadPage { .. } => PAGESUM_ERROR_BAD_PAGE,
            Error::Changing { .. } => PAGESUM_ERROR_CHANGING,
            _ => PAGESUM_ERROR_INTERNAL,
        };
        Self { code, message: error.to_string() }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_engine_new(
    options: *const pagesum_engine_options,
    out: OutHandle<pagesum_engine>,
) -> c_int {
    remembering(|| {
        new_handle(out, || {
            // SAFETY: the header's contract on structs.
            let options = unsafe { read_growable(options) }?;
            Ok(Engine::new(&options.to_rust()?)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_engine_free(engine: Option<Box<pagesum_engine>>) {
    free(engine);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_source_open(
    path: *const c_char,
    options: *const pagesum_source_options,
    out: OutHandle<pagesum_source>,
) -> c_int {
    remembering(|| {
        new_handle(out, || {
            let path = required((!path.is_null()).then_some(path))?;
            // SAFETY: a C string, and the header's contract on structs.
            let (path, options) = unsafe { (CStr::from_ptr(path), read_growable(options)?) };
            let open = if options.relation == 0 { Source::file } else { Source::relation };
            Ok(open(OsStr::from_bytes(path.to_bytes()), &options.to_rust()?)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_source_free(source: Option<Box<pagesum_source>>) {
    free(source);
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_source_refresh(source: Option<&pagesum_source>) -> c_int {
    remembering(|| {
        required(source)?.refresh()?;
        Ok(PAGESUM_OK)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_source_pages(source: Option<&pagesum_source>, pages: Out<u32>) -> c_int {
    remembering(|| {
        required(pages)?.write(required(source)?.pages());
        Ok(PAGESUM_OK)
    })
}

/// # Safety
///
/// `options` keeps the header's contract on structs.
unsafe fn open(
    engine: Option<&Engine>,
    source: Option<&Source>,
    requests: impl FnOnce() -> Result<Requests, c_int>,
    options: *const pagesum_stream_options,
    out: OutHandle<pagesum_stream>,
) -> c_int {
    remembering(|| {
        new_handle(out, || {
            // SAFETY: the caller's promise.
            let options = unsafe { read_growable(options) }?.to_rust()?;
            let stream = required(engine)?.stream(required(source)?, requests()?, &options)?;
            Ok(pagesum_stream { stream, answer: None })
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_stream_open(
    engine: Option<&pagesum_engine>,
    source: Option<&pagesum_source>,
    next: pagesum_next_block,
    context: *mut c_void,
    options: *const pagesum_stream_options,
    out: OutHandle<pagesum_stream>,
) -> c_int {
    let requests = || -> Result<Requests, c_int> {
        let next = required(next)?;
        Ok(Box::new(std::iter::from_fn(move || {
            let (mut block, mut value) = (0, 0);
            // SAFETY: the caller's function, with its own context and two places to write.
            let more = unsafe { next(context, &raw mut block, &raw mut value) };
            (more != 0).then_some((block, value))
        })))
    };
    // SAFETY: the header's contract on structs.
    unsafe { open(engine, source, requests, options, out) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_stream_open_range(
    engine: Option<&pagesum_engine>,
    source: Option<&pagesum_source>,
    first_block: u32,
    count: u32,
    options: *const pagesum_stream_options,
    out: OutHandle<pagesum_stream>,
) -> c_int {
    let requests = || -> Result<Requests, c_int> {
        check_blocks(first_block, count.into())?;
        Ok(Box::new((0..count).map(move |index| (first_block + index, 0))))
    };
    // SAFETY: the header's contract on structs.
    unsafe { open(engine, source, requests, options, out) }
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_stream_next(
    stream: Option<&mut pagesum_stream>,
    page: Out<*const pagesum_page>,
) -> c_int {
    remembering(|| {
        let out = required(page)?.write(std::ptr::null());
        let pagesum_stream { stream, answer } = required(stream)?;
        let (page, result) = match stream.next_page() {
            Ok(None) => return Ok(PAGESUM_END),
            Ok(Some(page)) => pagesum_page::read(
                page.bytes().as_ptr(),
                *page.value(),
                page.block(),
                page.verdict(),
            ),
            Err(error) => pagesum_page::failed(stream.take_failed_value().unwrap_or(0), error),
        };
        *out = answer.insert(page);
        result
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_stream_stats(
    stream: Option<&pagesum_stream>,
    stats: *mut pagesum_stats,
) -> c_int {
    remembering(|| {
        let current = required(stream)?.stream.stats().into();
        // SAFETY: the header's contract on structs.
        Ok(unsafe { write_growable(&current, stats) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_stream_free(stream: Option<Box<pagesum_stream>>) {
    free(stream);
}
