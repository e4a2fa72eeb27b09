//! `xlog.db`: Barman's list of the files in its WAL archive. A restore copies only those.
//!
//! Each line has a name, a size and a time, and then perhaps a compression and an encryption.

use std::io::{self, BufRead, Read};

use crate::problem::{corrupt, unsupported};

const MAX_LINE_BYTES: u64 = 4096;
const MAX_FILES: usize = 1 << 25;
const COMPRESSIONS: [&str; 11] =
    ["None", "gzip", "bzip2", "pygzip", "pybzip2", "pigz", "xz", "zstd", "lz4", "snappy", "custom"];

/// A file that recovery asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WalName {
    History(u32),
    /// The timeline, and the two halves of the position.
    Segment([u32; 3]),
}

impl WalName {
    pub fn parse(name: &str) -> Option<Self> {
        let part = |at: usize| u32::from_str_radix(name.get(at..at + 8)?, 16).ok();
        match name.get(8..)? {
            ".history" => Some(Self::History(part(0)?)),
            rest if rest.len() == 16 => Some(Self::Segment([part(0)?, part(8)?, part(16)?])),
            _ => None,
        }
    }

    /// Its path in the archive.
    pub fn path(self) -> String {
        match self {
            Self::History(timeline) => format!("{timeline:08X}.history"),
            Self::Segment([timeline, high, low]) => {
                format!("{timeline:08X}{high:08X}/{timeline:08X}{high:08X}{low:08X}")
            }
        }
    }
}

/// The result is sorted.
pub fn parse(mut input: impl BufRead) -> io::Result<Vec<WalName>> {
    let (mut names, mut line) = (Vec::new(), Vec::new());
    while (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        let invalid = || corrupt("it has a line that Barman cannot read");
        let text = str::from_utf8(&line).map_err(|_| invalid())?;
        match Vec::from_iter(text.split_whitespace())[..] {
            _ if names.len() == MAX_FILES => return Err(unsupported("it is too long")),
            [name, size, time, ref rest @ ..]
                if size.parse::<u64>().is_ok()
                    && time.parse::<f64>().is_ok()
                    && rest.len() <= 2 =>
            {
                if rest.first().is_some_and(|it| !COMPRESSIONS.contains(it)) {
                    return Err(unsupported("it names a compression that is not known"));
                }
                names.extend(WalName::parse(name));
            }
            _ => return Err(invalid()),
        }
        line.clear();
    }
    names.sort_unstable();
    Ok(names)
}
