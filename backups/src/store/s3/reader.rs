//! Reads a range of an object in chunks, several of which are on their way at once.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use futures_util::StreamExt;
use object_store::aws::AmazonS3;
use object_store::{Error, GetOptions, ObjectStore};
use tokio::sync::OwnedSemaphorePermit;

use super::client::{Pending, Place};
use super::listing::Object;
use super::retry::{Attempts, Retries};

const CHUNK_BYTES: u64 = 2 << 20;
/// One connection seldom carries more than 100 MB in a second.
const CHUNKS_AHEAD: usize = 8;

pub struct ObjectReader {
    place: Place,
    etag: Option<Box<str>>,
    /// What has not been requested yet.
    rest: Range<u64>,
    requested: VecDeque<(Pending<Vec<u8>>, Option<OwnedSemaphorePermit>)>,
    present: Cursor<Vec<u8>>,
    /// How many chunks have been taken. The look-ahead grows with it, since some readers want only
    /// the start of a file.
    taken: usize,
}

impl ObjectReader {
    pub fn new(place: Place, object: Object, range: Range<u64>) -> Self {
        let (requested, present, taken) = Default::default();
        let rest = range.start.min(object.len)..range.end.min(object.len);
        Self { place, etag: object.etag, rest, requested, present, taken }
    }

    fn next_len(&self) -> u64 {
        self.rest.end.saturating_sub(self.rest.start).min(CHUNK_BYTES)
    }

    fn request(&mut self, permit: Option<OwnedSemaphorePermit>) {
        let range = self.rest.start..self.rest.start + self.next_len();
        self.rest.start = range.end;
        let Place { client, bucket, key } = &self.place;
        let chunk =
            Chunk { bucket: bucket.clone(), key: key.clone(), etag: self.etag.clone(), range };
        self.requested.push_back((client.begin(chunk.fetch(Arc::clone(&client.retries))), permit));
    }

    /// Has this many chunks on their way, as far as the memory for all readers allows.
    pub fn fetch_ahead(&mut self, count: usize) {
        while self.requested.len() < count
            && let len @ 1.. = self.next_len()
            && let Ok(permit) =
                Arc::clone(&self.place.client.room).try_acquire_many_owned(len as u32)
        {
            self.request(Some(permit));
        }
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.present.position() == self.present.get_ref().len() as u64 {
            self.present = Cursor::default();
            if self.requested.is_empty() && self.next_len() > 0 {
                self.request(None);
            }
            self.taken += 1;
            self.fetch_ahead((2 * self.taken).min(CHUNKS_AHEAD));
            // A chunk that has failed stays in front, so that no later read passes over it.
            if let Some((pending, _)) = self.requested.front() {
                self.present = Cursor::new(self.place.client.wait(pending)?);
                self.requested.pop_front();
            }
        }
        self.present.read(buffer)
    }
}

struct Chunk {
    bucket: AmazonS3,
    key: object_store::path::Path,
    etag: Option<Box<str>>,
    range: Range<u64>,
}

impl Chunk {
    /// A connection that breaks is followed by a request for the rest.
    async fn fetch(self, retries: Arc<Retries>) -> io::Result<Vec<u8>> {
        let len = (self.range.end - self.range.start) as usize;
        let (mut bytes, mut attempts) = (Vec::with_capacity(len), retries.attempts());
        while bytes.len() < len {
            if let Err(error) = self.fetch_rest(&mut bytes, &mut attempts).await {
                // The object was there when it was listed, so its absence now proves no loss.
                attempts
                    .pause_after(&error)
                    .await
                    .map_err(|cause| io::Error::other(cause.to_string()))?;
            }
        }
        bytes.truncate(len);
        Ok(bytes)
    }

    async fn fetch_rest(
        &self,
        bytes: &mut Vec<u8>,
        attempts: &mut Attempts<'_>,
    ) -> Result<(), Error> {
        let (rest, before) = (self.range.start + bytes.len() as u64..self.range.end, bytes.len());
        let options = GetOptions::new().with_range(Some(rest)).with_if_match(self.etag.as_deref());
        let mut body = self.bucket.get_opts(&self.key, options).await?.into_stream();
        while let Some(piece) = body.next().await {
            bytes.extend_from_slice(&piece?);
            attempts.note_progress();
            if bytes.len() as u64 > self.range.end - self.range.start {
                break;
            }
        }
        match bytes.len() > before {
            true => Ok(()),
            false => Err(Error::Generic { store: "S3", source: "the answer was empty".into() }),
        }
    }
}
