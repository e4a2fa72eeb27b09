//! The checksums that a manifest has for its files.

use super::codec::{codec_as, codec_for_struct};

/// An algorithm of `pg_basebackup --manifest-checksums`.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ManifestChecksum {
    /// The default.
    Crc32c,
    /// SHA-224.
    Sha224,
    /// SHA-256.
    Sha256,
    /// SHA-384.
    Sha384,
    /// SHA-512.
    Sha512,
}

impl ManifestChecksum {
    /// All of them.
    pub const ALL: &[Self] =
        &[Self::Crc32c, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];

    /// Its name in a manifest, such as `CRC32C`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Crc32c => "CRC32C",
            Self::Sha224 => "SHA224",
            Self::Sha256 => "SHA256",
            Self::Sha384 => "SHA384",
            Self::Sha512 => "SHA512",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(name))
    }
}

/// A checksum, folded into 56 bits: there is one in memory for each file, and a manifest is not
/// signed, so it guards against accidents only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest {
    pub algorithm: ManifestChecksum,
    folded: [u8; 7],
}

impl Digest {
    pub(crate) fn new(algorithm: ManifestChecksum, bytes: &[u8]) -> Self {
        let mut folded = [0; 7];
        bytes.iter().enumerate().for_each(|(index, byte)| folded[index % 7] ^= byte);
        Self { algorithm, folded }
    }
}

codec_as!(ManifestChecksum, u8, |&it| it as u8, |it| Self::ALL.get(usize::from(it)).copied());
codec_for_struct!(Digest { algorithm, folded });
