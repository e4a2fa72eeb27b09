//! `pg_xact` and `pg_multixact`: which file and page holds the entry for a number. The server calls
//! these logs SLRUs. Their pages have no header and no checksum.

use super::word;

const FILE_PAGES: u64 = 32;
/// Four members share a group, with a byte of flags and a transaction ID for each.
const GROUP_BYTES: u64 = 20;
const GROUP_MEMBERS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slru {
    /// Two bits for the status of each transaction.
    Xact,
    /// For each multixact, the number of its first member.
    Offsets,
    Members,
}

/// Consecutive numbers whose pages a file lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gap {
    pub log: Slru,
    pub first: u32,
    pub count: u32,
}

impl Gap {
    pub(crate) fn contains(&self, log: Slru, number: u32) -> bool {
        self.log == log && number.wrapping_sub(self.first) < self.count
    }
}

impl Slru {
    pub(crate) fn directory(self) -> &'static str {
        match self {
            Self::Xact => "pg_xact",
            Self::Offsets => "pg_multixact/offsets",
            Self::Members => "pg_multixact/members",
        }
    }

    fn per_page(self, page_bytes: u64) -> u64 {
        match self {
            Self::Xact => 4 * page_bytes,
            Self::Offsets => page_bytes / 4,
            Self::Members => page_bytes / GROUP_BYTES * GROUP_MEMBERS,
        }
    }

    /// The file's path in the data directory, and the length that it needs to hold the number.
    pub(crate) fn locate(self, number: u32, page_bytes: u64) -> (String, u64) {
        let page = u64::from(number) / self.per_page(page_bytes);
        let path = format!("{}/{:04X}", self.directory(), page / FILE_PAGES);
        (path, (page % FILE_PAGES + 1) * page_bytes)
    }

    /// Whether a starting server reads the page of the next number, to clear the rest of it.
    pub(crate) fn is_read_at_start(self, next: u32, page_bytes: u64) -> bool {
        let least = if self == Self::Members { GROUP_MEMBERS } else { 1 };
        u64::from(next) % self.per_page(page_bytes) >= least
    }

    /// The numbers from `oldest` up to `next` that have no page, for `Xact` and `Offsets`.
    pub(crate) fn gaps(
        self,
        (oldest, next): (u32, u32),
        page_bytes: u64,
        len_of: impl Fn(&str) -> u64,
    ) -> Vec<Gap> {
        let (per_page, mut gaps) = (self.per_page(page_bytes), Vec::new());
        let count = u64::try_from(next.wrapping_sub(oldest) as i32).unwrap_or(0);
        let (mut number, end) = (u64::from(oldest), u64::from(oldest) + count);
        while number < end {
            let file_start = number - number % (FILE_PAGES * per_page);
            let file_end = end.min(file_start + FILE_PAGES * per_page);
            let pages = len_of(&self.locate(number as u32, page_bytes).0) / page_bytes;
            let first = number.max(file_start + pages.min(FILE_PAGES) * per_page);
            if first < file_end {
                gaps.push(Gap { log: self, first: first as u32, count: (file_end - first) as u32 });
            }
            number = file_end;
        }
        gaps
    }
}

/// Some entries of a file of `pg_multixact/offsets`, each as its index and its first member. They
/// are close enough to name every page of members that the file refers to, with the usual page size.
pub(crate) fn sample_offsets(file: &[u8]) -> Vec<(u32, u32)> {
    const STEP: u32 = 512;
    let mut sample = Vec::<(u32, u32)>::new();
    for (index, entry) in (0..).zip(file.chunks_exact(4)) {
        let member = word(entry, 0);
        if member != 0 && sample.last().is_none_or(|last| member.wrapping_sub(last.1) >= STEP) {
            sample.push((index, member));
        }
    }
    sample
}

/// The first multixact in the file of `pg_multixact/offsets` with this name.
pub(crate) fn first_multixact(name: &[u8], page_bytes: u64) -> Option<u32> {
    let file = u32::from_str_radix(str::from_utf8(name).ok()?, 16).ok()?;
    u32::try_from(u64::from(file) * FILE_PAGES * Slru::Offsets.per_page(page_bytes)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_follow_the_numbers_round_the_wraparound() {
        let len_of = |path: &str| match path {
            "pg_xact/0FFF" => 32 * 8192,
            "pg_xact/0000" => 8192 + 100,
            _ => 0,
        };
        let gaps = Slru::Xact.gaps((0xFFF8_0000, 0x10_0005), 8192, len_of);
        let found = Vec::from_iter(gaps.iter().map(|gap| (gap.first, gap.count)));
        assert_eq!(found, [(0x8000, 0xF_8000), (0x10_0000, 5)]);
        assert_eq!(Slru::Xact.gaps((9, 3), 8192, |_| 0), []);
    }
}
