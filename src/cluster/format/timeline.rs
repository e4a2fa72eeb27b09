//! Timeline history files, and the setting that chooses a timeline to recover to.

use std::ops::Range;

use super::label::parse_lsn;

/// A timeline and its ancestors, oldest first, each with the part of the WAL that lies on it.
#[derive(Clone)]
pub(crate) struct History(Vec<(u32, Range<u64>)>);

impl History {
    /// The server assumes that a timeline without a history file has no ancestors.
    pub(crate) fn without_ancestors(timeline: u32) -> Self {
        Self(vec![(timeline, 0..u64::MAX)])
    }

    /// Each line has an ancestor, the LSN at which the next timeline forked from it, and a comment.
    pub(crate) fn parse(timeline: u32, text: &[u8]) -> Result<Self, &'static str> {
        let (mut entries, mut begin) = (Vec::<(u32, Range<u64>)>::new(), 0);
        for line in String::from_utf8_lossy(text).lines().map(str::trim_start) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let mut fields = line.split_ascii_whitespace();
            let ancestor = fields.next().and_then(|it| it.parse().ok());
            let (ancestor, end) = (ancestor.zip(fields.next().and_then(parse_lsn)))
                .ok_or("a line is not a timeline followed by an LSN")?;
            if ancestor >= timeline || entries.last().is_some_and(|last| last.0 >= ancestor) {
                return Err("its timelines are out of order");
            }
            entries.push((ancestor, begin..end));
            begin = end;
        }
        entries.push((timeline, begin..u64::MAX));
        Ok(Self(entries))
    }

    /// The timeline whose history this is.
    pub(crate) fn timeline(&self) -> u32 {
        self.0.last().map_or(0, |entry| entry.0)
    }

    pub(crate) fn timeline_at(&self, lsn: u64) -> Option<u32> {
        self.within(lsn..lsn.saturating_add(1)).next().map(|(timeline, _)| timeline)
    }

    /// The timelines that hold some of this WAL, newest first.
    pub(crate) fn within(&self, wal: Range<u64>) -> impl Iterator<Item = (u32, Range<u64>)> {
        let entries = self.0.iter().rev().cloned();
        entries.filter(move |(_, it)| it.start < wal.end && wal.start < it.end)
    }
}

/// The setting `recovery_target_timeline`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TargetTimeline {
    Latest,
    Current,
    Number(u32),
}

impl TargetTimeline {
    /// The last value that a configuration file gives it.
    pub(crate) fn configured(text: &[u8]) -> Option<Self> {
        let is_separator = |it: char| it == '=' || it == '\'' || it.is_whitespace();
        String::from_utf8_lossy(text).lines().rev().find_map(|line| {
            let mut words = line.split('#').next()?.split(is_separator).filter(|it| !it.is_empty());
            words.next().filter(|it| it.eq_ignore_ascii_case("recovery_target_timeline"))?;
            Some(match words.next()? {
                "latest" => Self::Latest,
                "current" => Self::Current,
                number => Self::Number(match number.strip_prefix("0x") {
                    Some(digits) => u32::from_str_radix(digits, 16).ok()?,
                    None => number.parse().ok()?,
                }),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_lies_on_the_newest_timeline_that_had_begun() {
        let history =
            History::parse(5, b"# comment\n1\t0/100\tone\n\n3\t0/200\ttwo words\n").unwrap();
        let timelines = [0xFF, 0x100, 0x1FF, 0x200].map(|lsn| history.timeline_at(lsn));
        assert_eq!(timelines, [1, 3, 3, 5].map(Some));
        for text in ["1", "x\t0/1", "2\t0/1\n1\t0/2", "5\t0/1"] {
            assert!(History::parse(5, text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn the_last_setting_counts() {
        let of = |text: &str| TargetTimeline::configured(text.as_bytes());
        assert_eq!(of("#recovery_target_timeline = 'latest'\t# or 'current'"), None);
        let twice = "recovery_target_timeline=7\r\n Recovery_Target_Timeline 'current' # why\r\n";
        assert_eq!(of(twice), Some(TargetTimeline::Current));
        assert_eq!(of("recovery_target_timeline = '0xA'"), Some(TargetTimeline::Number(10)));
    }
}
