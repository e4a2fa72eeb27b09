//! Why a file cannot be audited.

use std::fmt;

/// Why a file cannot be audited.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// It is neither ELF nor an archive.
    NotElf,
    /// It is for another architecture, which this names.
    Architecture(String),
    /// It holds the compiler's intermediate code, as objects do under link-time optimisation.
    IntermediateCode,
    /// It is an archive that only names its members.
    ThinArchive,
    /// It is cut short or malformed, and this says where.
    Malformed(String),
    /// The two files of a comparison are for different architectures.
    DifferentArchitectures,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotElf => f.write_str("it is neither an ELF file nor an archive of them"),
            Self::Architecture(name) => {
                write!(f, "it is for {name}; only x86-64 and little-endian aarch64 can be read")
            }
            Self::IntermediateCode => f.write_str(
                "it holds intermediate code for link-time optimisation, and no machine code; \
                 audit the linked program",
            ),
            Self::ThinArchive => f.write_str("it is a thin archive; name its members instead"),
            Self::Malformed(cause) => write!(f, "it is cut short or malformed: {cause}"),
            Self::DifferentArchitectures => {
                f.write_str("the builds are for different architectures")
            }
        }
    }
}

impl std::error::Error for Error {}

impl Error {
    pub(crate) fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string())
    }
}
