//! Short hashes by which files are recognized. They guard against accidents only.

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(#[serde(with = "hex")] pub [u8; 16]);

impl Key {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hash = Sha1::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(*hash.finalize().first_chunk().expect("SHA-1 has 20 bytes"))
    }

    /// Adds a member to the key of a set. The order of the members does not matter.
    pub fn include(&mut self, member: Self) {
        self.0 =
            u128::from_le_bytes(self.0).wrapping_add(u128::from_le_bytes(member.0)).to_le_bytes();
    }
}

/// Which stored bytes a path stands for, and which version of them is there now.
#[derive(Clone, Copy)]
pub struct FileKey {
    pub identity: Key,
    pub version: Key,
}
