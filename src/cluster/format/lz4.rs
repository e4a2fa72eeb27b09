//! Decodes one lz4 block, from an archive or from a page image in the WAL.
//!
//! A block is a series of sequences. Each has a token with two lengths, that many literal bytes,
//! and a match that repeats earlier output from a given distance. The last one has no match.
//!
//! Most sequences are a few bytes long, so they are copied with moves of a fixed size, which may
//! write past their end. The next sequence overwrites the excess. The output has [`SLACK_BYTES`] of
//! room for the last one, so one loop in safe Rust serves the whole block.
//!
//! We use no crate for this because decoding takes nearly all the time for an lz4 tar. On Zen 3,
//! lz4_flex is up to five times slower than liblz4 on free space and unused WAL, which it copies
//! byte by byte. liblz4 needs a C compiler. Compared with it, this loop is over 40% faster on table
//! rows, and about 10% slower on the system catalogs.

/// The room that the output needs after the last decoded byte.
pub(crate) const SLACK_BYTES: usize = 64;
/// No block is longer. The limit keeps sums of lengths from overflowing.
const MAX_LEN: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BadBlock {
    /// It ends within a sequence, or its content does not fit the output.
    Malformed,
    /// A match begins before the output, as it does if a dictionary was used.
    MatchBeforeStart,
}

/// Decodes `block` into `output[start..]`, and returns the position of its end. Matches may refer
/// to `output[..start]`.
#[inline(never)]
pub(crate) fn decode(block: &[u8], output: &mut [u8], start: usize) -> Result<usize, BadBlock> {
    use BadBlock::{Malformed, MatchBeforeStart};
    assert!(start + SLACK_BYTES <= output.len());
    let (mut at, mut to) = (0, start);
    loop {
        let token = usize::from(*block.get(at).ok_or(Malformed)?);
        at += 1;
        to += copy_literals(block, &mut at, token >> 4, output, to).ok_or(Malformed)?;
        let Some(&[low, high]) = block.get(at..at + 2) else {
            let fits = at == block.len() && to + SLACK_BYTES <= output.len();
            return if fits { Ok(to) } else { Err(Malformed) };
        };
        at += 2;
        let distance = usize::from(u16::from_le_bytes([low, high]));
        let from = to.checked_sub(distance).ok_or(MatchBeforeStart)?;
        let mut len = (token & 15) + 4;
        if len < 19 && distance >= len {
            copy_within::<18>(output, from, to).ok_or(Malformed)?;
        } else {
            if len == 19 {
                len += extra_len(block, &mut at).ok_or(Malformed)?;
            }
            copy_long_match(output, from, to, len).ok_or(Malformed)?;
        }
        to += len;
    }
}

/// A length of 15 in the token continues in further bytes, up to the first that is not 255.
#[inline(always)]
fn extra_len(block: &[u8], at: &mut usize) -> Option<usize> {
    let mut len = 0;
    while len < MAX_LEN {
        let byte = *block.get(*at)?;
        *at += 1;
        len += usize::from(byte);
        if byte != 255 {
            return Some(len);
        }
    }
    None
}

/// Returns the number of literals. `len` is their length in the token.
#[inline(always)]
fn copy_literals(
    block: &[u8],
    at: &mut usize,
    mut len: usize,
    output: &mut [u8],
    to: usize,
) -> Option<usize> {
    if len < 15
        && let Some(bytes) = block.get(*at..*at + 16)
    {
        output.get_mut(to..to + 16)?.copy_from_slice(bytes);
    } else {
        if len == 15 {
            len += extra_len(block, at)?;
        }
        match block.get(*at..*at + 48) {
            Some(bytes) if len <= 48 => output.get_mut(to..to + 48)?.copy_from_slice(bytes),
            _ => output.get_mut(to..to + len)?.copy_from_slice(block.get(*at..*at + len)?),
        }
    }
    *at += len;
    Some(len)
}

#[inline(always)]
fn copy_within<const LEN: usize>(output: &mut [u8], from: usize, to: usize) -> Option<()> {
    let bytes: [u8; LEN] = *output.get(from..from + LEN)?.first_chunk()?;
    output.get_mut(to..to + LEN)?.copy_from_slice(&bytes);
    Some(())
}

/// Copies a match that is long or that overlaps its own output.
#[inline(always)]
fn copy_long_match(output: &mut [u8], from: usize, to: usize, len: usize) -> Option<()> {
    if to - from < 16 {
        return repeat_pattern(output, from, to, len);
    }
    let mut done = 0;
    loop {
        copy_within::<16>(output, from + done, to + done)?;
        copy_within::<16>(output, from + done + 16, to + done + 16)?;
        done += 32;
        if done >= len {
            return Some(());
        }
    }
}

/// Fills `len` bytes at `to` with copies of `output[from..to]`, which is shorter than 16 bytes.
#[inline(never)]
fn repeat_pattern(output: &mut [u8], from: usize, to: usize, len: usize) -> Option<()> {
    /// For each period, its greatest multiple that is at most 16.
    const STEPS: [u8; 16] = [0, 16, 16, 15, 16, 15, 12, 14, 16, 9, 10, 11, 12, 13, 14, 15];
    let period = to - from;
    let pattern = match period {
        0 => return None,
        1 if len > 64 => {
            let byte = *output.get(from)?;
            return output.get_mut(to..to + len).map(|run| run.fill(byte));
        }
        1 => [*output.get(from)?; 16],
        _ => {
            let bytes = *output.get(from..)?.first_chunk()?;
            let mut pattern = u128::from_le_bytes(bytes) & ((1 << (8 * period)) - 1);
            let mut filled = period;
            while filled < 16 {
                pattern |= pattern << (8 * filled);
                filled *= 2;
            }
            pattern.to_le_bytes()
        }
    };
    let mut at = to;
    while at < to + len {
        output.get_mut(at..at + 16)?.copy_from_slice(&pattern);
        at += usize::from(STEPS[period]);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Literals and matches of every kind of length and distance.
    fn content(random: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = Vec::new();
        for _ in 0..random.usize(..12) {
            let [literals, distance, len] =
                [(); 3].map(|()| 1 << random.u32(2..10)).map(|limit| random.usize(1..limit));
            bytes.extend((0..literals).map(|_| random.u8(..)));
            let from = bytes.len().saturating_sub(distance);
            (from..from + len).for_each(|at| bytes.push(bytes[at]));
        }
        bytes
    }

    fn decoded(block: &[u8], room: usize) -> Option<Vec<u8>> {
        let mut output = vec![0xAA; room + SLACK_BYTES];
        decode(block, &mut output, 0).ok().map(|end| output[..end].to_vec())
    }

    #[test]
    fn sound_and_damaged_blocks_decode_as_in_another_decoder() {
        for seed in 0..4000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let bytes = content(&mut random);
            let mut block = lz4_flex::block::compress(&bytes);
            assert_eq!(decoded(&block, bytes.len()).as_ref(), Some(&bytes), "seed {seed}");
            if let Some(too_little) = bytes.len().checked_sub(1) {
                assert_eq!(decoded(&block, too_little), None, "seed {seed}");
            }
            for _ in 0..8 {
                let at = random.usize(..block.len());
                match random.u8(..8) {
                    0 => block.truncate(at + 1),
                    1 => block[at] = 0,
                    2 => block[at] = 255,
                    _ => block[at] ^= 1 << random.u8(..8),
                }
                let room = bytes.len() + random.usize(..300);
                let expected = lz4_flex::block::decompress(&block, room).ok();
                assert_eq!(decoded(&block, room), expected, "seed {seed}");
            }
        }
    }
}
