use std::fmt;

use super::header;

/// What to test in a page. An all-zero page is [`Verdict::New`] under each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Check {
    /// The header and the checksum, as a server with checksums on does.
    #[default]
    Full,
    /// The checksum alone, for pages whose header is encrypted.
    ChecksumOnly,
    /// The header alone, as a server with checksums off does.
    HeaderOnly,
}

impl Check {
    #[inline(always)]
    pub(super) fn judge(self, page: &[u8], compute: impl FnOnce() -> u16) -> Verdict {
        if header::is_new(page) {
            return Verdict::New;
        }
        if self != Self::ChecksumOnly && !header::is_sane(page) {
            return Verdict::BadHeader;
        }
        if self == Self::HeaderOnly {
            return Verdict::Valid;
        }
        let (stored, computed) = (header::stored_checksum(page), compute());
        if stored == computed {
            Verdict::Valid
        } else {
            Verdict::ChecksumMismatch { stored, computed }
        }
    }
}

/// What the server would make of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[must_use]
pub enum Verdict {
    /// It passed the [`Check`].
    Valid,
    /// It is all zeros: allotted, but never written.
    New,
    /// The checksum is wrong. Under [`Check::Full`], the header is sane.
    ChecksumMismatch {
        /// The checksum in the page.
        stored: u16,
        /// The checksum of its contents and block number.
        computed: u16,
    },
    /// The header is impossible, whether or not the checksum matches.
    BadHeader,
}

impl Verdict {
    /// Whether the server would accept the page.
    #[inline]
    pub const fn is_sound(self) -> bool {
        matches!(self, Self::Valid | Self::New)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Valid => f.write_str("valid"),
            Self::New => f.write_str("new"),
            Self::ChecksumMismatch { stored, computed } => {
                write!(f, "checksum mismatch (stored {stored:04X}, computed {computed:04X})")
            }
            Self::BadHeader => f.write_str("bad header"),
        }
    }
}
