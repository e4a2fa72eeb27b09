//! How pgBackRest stores bytes: compressed, and then encrypted.

use std::sync::Arc;

use super::cipher::Decryptor;
use crate::decode::{Bytes, buffered, decoded};

/// Each is also the ending of the files that it compresses.
pub const COMPRESSIONS: [&str; 4] = ["gz", "lz4", "zst", "bz2"];

#[derive(Clone, Default)]
pub struct Encoding {
    pub compression: Option<&'static str>,
    pub passphrase: Option<Arc<str>>,
}

impl Encoding {
    /// The raw form of a small piece saves the magic word of the encryption, and has zlib's header in
    /// place of gzip's.
    pub fn decode(&self, stored: Bytes, is_raw: bool) -> Bytes {
        decoded(stored, |mut bytes| {
            if let Some(passphrase) = &self.passphrase {
                bytes = Box::new(Decryptor::new(bytes, passphrase.as_bytes(), !is_raw));
            }
            match self.compression {
                None => bytes,
                Some("gz") if is_raw => {
                    Box::new(flate2::bufread::ZlibDecoder::new(buffered(bytes)))
                }
                Some(_) => Box::new(pagesum::cluster::decompress(buffered(bytes))),
            }
        })
    }
}
