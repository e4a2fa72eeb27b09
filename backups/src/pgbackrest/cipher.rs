//! AES-256 in CBC mode, as `openssl enc -md sha1` writes it: a magic word, a salt, and padded blocks.

use std::io::{self, Read};

use aes::cipher::{Array, BlockModeDecrypt, KeyIvInit};
use sha1::{Digest, Sha1};

use crate::decode::Bytes;
use crate::problem::corrupt;

pub const MAGIC: &[u8] = b"Salted__";
const SALT_BYTES: usize = 8;
const BLOCK_BYTES: usize = 16;
const STEP_BYTES: u64 = 64 << 10;

type Cipher = cbc::Decryptor<aes::Aes256>;

pub struct Decryptor {
    stored: Bytes,
    passphrase: Vec<u8>,
    has_magic: bool,
    cipher: Option<Cipher>,
    /// Its last block is held back until it is known whether that has the padding.
    plain: Vec<u8>,
    given: usize,
    is_at_end: bool,
}

/// The key and then the initialization vector are a chain of hashes.
fn cipher_for(passphrase: &[u8], salt: &[u8]) -> Cipher {
    let mut material = Vec::new();
    while material.len() < 32 + BLOCK_BYTES {
        let previous = &material[material.len().saturating_sub(20)..];
        let next = Sha1::new().chain_update(previous).chain_update(passphrase).chain_update(salt);
        material.extend(next.finalize());
    }
    Cipher::new_from_slices(&material[..32], &material[32..][..BLOCK_BYTES])
        .expect("the lengths fit")
}

impl Decryptor {
    pub fn new(stored: Bytes, passphrase: &[u8], has_magic: bool) -> Self {
        let (cipher, plain, given, is_at_end) = Default::default();
        Self { stored, passphrase: passphrase.into(), has_magic, cipher, plain, given, is_at_end }
    }

    fn read_header(&mut self) -> io::Result<Cipher> {
        let magic = if self.has_magic { MAGIC } else { &[] };
        let header = &mut [0; MAGIC.len() + SALT_BYTES][..magic.len() + SALT_BYTES];
        self.stored.read_exact(header)?;
        let salt = header.strip_prefix(magic).ok_or_else(|| corrupt("it is not encrypted"))?;
        Ok(cipher_for(&self.passphrase, salt))
    }

    fn ready(&self) -> &[u8] {
        let held = if self.is_at_end { 0 } else { BLOCK_BYTES };
        &self.plain[self.given..self.plain.len().saturating_sub(held)]
    }

    fn refill(&mut self) -> io::Result<()> {
        let mut cipher = self.cipher.take().map_or_else(|| self.read_header(), Ok)?;
        self.plain.drain(..std::mem::take(&mut self.given));
        let start = self.plain.len();
        let count = (&mut self.stored).take(STEP_BYTES).read_to_end(&mut self.plain)?;
        let (blocks, []) = Array::slice_as_chunks_mut(&mut self.plain[start..]) else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        cipher.decrypt_blocks(blocks);
        self.cipher = Some(cipher);
        if (count as u64) < STEP_BYTES {
            let padding = self.plain.last().map_or(0, |&it| usize::from(it));
            let is_padded = (1..=BLOCK_BYTES).contains(&padding)
                && self.plain.iter().rev().take(padding).all(|&it| usize::from(it) == padding);
            if !is_padded {
                return Err(corrupt("its encryption does not end properly"));
            }
            self.plain.truncate(self.plain.len() - padding);
            self.is_at_end = true;
        }
        Ok(())
    }
}

impl Read for Decryptor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready().is_empty() && !self.is_at_end {
            self.refill()?;
        }
        let count = self.ready().read(buffer)?;
        self.given += count;
        Ok(count)
    }
}
