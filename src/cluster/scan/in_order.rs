//! One job's way through a volume that is read from its start to its end.
//!
//! In a plain tar it leaves the large members to all jobs. Under compression its core does little
//! but decompress: the stream has the file read on an idle one. The checksums stay here, at a
//! fiftieth of the time, since handing the pages to another core measured slower than that.

use std::io::{self, Read};
use std::sync::Arc;

use super::classifier::Classifier;
use super::file::FileInProgress;
use super::queue::{MIN_STRETCH_BYTES, Stretch, WorkQueue};
use crate::cluster::check::contract::Extent;

/// What is read at a time: it stays in the core's cache. Every page size divides it.
const BUFFER_BYTES: usize = 256 << 10;
/// Copies and vector loads are faster from the start of a cache line.
const BUFFER_ALIGNMENT: usize = 64;

pub(super) fn read<'a>(queue: &WorkQueue<'_, 'a>, classifier: &mut Classifier<'a>) {
    let mut memory = vec![0; BUFFER_BYTES + BUFFER_ALIGNMENT];
    let start = memory.as_ptr().addr().wrapping_neg() % BUFFER_ALIGNMENT;
    let buffer = &mut memory[start..][..BUFFER_BYTES];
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
    while file.listed_len != Some(offset) && !file.has_failed() && !meter.is_stopped() {
        if let Some(len) = file.listed_len.filter(|len| len - offset >= MIN_STRETCH_BYTES)
            && file.may_be_handed_over()
            && queue.has_room_for_stretch()
            && let Some(location) = classifier.locate()
        {
            let _ = file.location.set(location);
            queue.post_stretch(Stretch { file: Arc::new(file), bytes: offset..len });
            break;
        }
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
