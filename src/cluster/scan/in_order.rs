//! One job's way through a volume that is read from its start to its end.
//!
//! In a plain tar it leaves the large members to all jobs. In a compressed tar it leaves the
//! decompression to another job, as soon as one has nothing else to do.

use std::io::{self, Read};
use std::sync::Arc;

use super::classifier::Classifier;
use super::file::FileInProgress;
use super::queue::{MIN_STRETCH_BYTES, Stretch, WorkQueue};
use crate::cluster::check::contract::Extent;
use crate::cluster::error::Error;
use crate::cluster::storage::decoding;
use crate::cluster::storage::file_bytes::Reader;
use crate::cluster::storage::interface::Content;

/// What is read at a time: it stays in the core's cache. Every page size divides it.
const BUFFER_BYTES: usize = 256 << 10;
/// Copies and vector loads are faster from the start of a cache line.
const BUFFER_ALIGNMENT: usize = 64;

/// It takes memory only once it is used.
#[derive(Default)]
pub(super) struct Buffer(Vec<u8>);

impl Buffer {
    fn bytes(&mut self) -> &mut [u8] {
        self.0.resize(BUFFER_BYTES + BUFFER_ALIGNMENT, 0);
        let start = self.0.as_ptr().addr().wrapping_neg() % BUFFER_ALIGNMENT;
        &mut self.0[start..][..BUFFER_BYTES]
    }
}

/// Reads one file that is compressed, or that its storage can only give in order.
pub(super) fn read_file(
    file: &FileInProgress<'_>,
    content: Content,
    reader: &Reader<'_>,
    buffer: &mut Buffer,
) -> Result<(), Error> {
    let Some(location) = file.location.get() else { return Ok(()) };
    let (mut content, buffer) = (location.read_in_order(content, reader)?, buffer.bytes());
    let mut offset = 0;
    while !file.has_failed() {
        let count = fill(&mut content, buffer).map_err(|it| decoding::error(&location.path, it))?;
        // A check may need the length of a short file to make sense of its first bytes.
        if count < buffer.len() {
            file.set_len(offset + count as u64);
        }
        if count > 0 {
            file.deliver(Extent {
                offset,
                bytes: &buffer[..count],
                verdicts: None,
                keeps_changing: false,
            });
        }
        if count < buffer.len() {
            break;
        }
        offset += count as u64;
    }
    Ok(())
}

pub(super) fn read_volume<'a>(
    queue: &WorkQueue<'_, 'a>,
    classifier: &mut Classifier<'a>,
    buffer: &mut Buffer,
) {
    /// A helper waits for the volume to be read or closed, also after a cancel or a panic.
    struct Closing<'c, 'a>(&'c mut Classifier<'a>);

    impl Drop for Closing<'_, '_> {
        fn drop(&mut self) {
            self.0.volume().close();
        }
    }

    let (buffer, Closing(classifier)) = (buffer.bytes(), &mut Closing(classifier));
    while let Some(file) = classifier.next_file() {
        file.listed_len.inspect(|&len| file.set_len(len));
        // The classifier gets a failure from the volume, and reports it.
        let _ = read_member(queue, classifier, file, buffer);
    }
}

fn read_member<'a>(
    queue: &WorkQueue<'_, 'a>,
    classifier: &mut Classifier<'a>,
    file: FileInProgress<'a>,
    buffer: &mut [u8],
) -> io::Result<()> {
    let (mut offset, meter) = (0, file.collector.builder.meter);
    while file.listed_len != Some(offset) && file.wants_more() && !meter.is_stopped() {
        if let Some(len) = file.listed_len.filter(|len| len - offset >= MIN_STRETCH_BYTES)
            && file.may_be_handed_over()
            && (offset > 0 || file.is_selected())
            && queue.has_room_for_stretch()
            && let Some(location) = classifier.locate()
        {
            let _ = file.location.set(location);
            queue.post_stretch(Stretch { file: Arc::new(file), bytes: offset..len });
            break;
        }
        queue.employ_idle_job(|| classifier.volume().split_off_decoder());
        let count = classifier.content().map_or(Ok(0), |content| fill(content, buffer))?;
        if count == 0 {
            file.set_len(offset);
            break;
        }
        let bytes = &buffer[..count];
        file.deliver(Extent { offset, bytes, verdicts: None, keeps_changing: false });
        offset += count as u64;
    }
    Ok(())
}

/// Reads until the buffer is full or the content ends.
fn fill(content: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match content.read(&mut buffer[filled..])? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}
