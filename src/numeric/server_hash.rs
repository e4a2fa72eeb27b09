//! The server's own hash of a value, which places rows in hash partitions, joins and indexes.
//!
//! It is PostgreSQL's variant of Bob Jenkins's lookup3 over the stored groups of four digits, with
//! the weight XORed in. The sign and the scale take no part. The server reads the groups' bytes as
//! they lie in memory, so the hash depends on the machine's byte order, and ours does likewise.

use super::Numeric;
use super::codec::groups;
use super::view::ViewBuffer;

/// The seed with which the server hashes each column of a partition key.
const PARTITION_SEED: i64 = 0x7A5B_2236_7996_DCFD;
/// What the server adds to a column's hash as it combines the columns.
const PARTITION_OFFSET: u64 = 0x49A0_F4DD_15E5_A8E3;

impl Numeric {
    /// SQL's `hash_numeric`, as a server with this machine's byte order gives it.
    ///
    /// Equal values hash alike, and so do `x` and `-x`. NaN and the infinities give 0.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// let (a, b): (Numeric, Numeric) = ("1.5".parse()?, "1.500".parse()?);
    /// assert_eq!(a.hash_numeric(), b.hash_numeric());
    /// assert_eq!(Numeric::ZERO.hash_numeric(), -1);
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    pub fn hash_numeric(&self) -> i32 {
        self.hash_numeric_extended(0) as i32
    }

    /// SQL's `hash_numeric_extended`, as a server with this machine's byte order gives it. With the
    /// seed 0, its lower half is [`hash_numeric`](Self::hash_numeric).
    pub fn hash_numeric_extended(&self, seed: i64) -> i64 {
        match self.view(&mut ViewBuffer::default()) {
            Err(_) => seed,
            Ok(view) if view.is_zero() => seed.wrapping_sub(1),
            Ok(view) => {
                hash_groups(groups::of_view(view), seed as u64) as i64
                    ^ i64::from(view.shape().weight)
            }
        }
    }

    /// The hash of a row whose partition key is this one value. The row belongs in the partition
    /// `FOR VALUES WITH (MODULUS m, REMAINDER r)` for which `hash % m == r`.
    ///
    /// The server hashes what it stores, so [apply the column's typmod](Self::apply_typmod) first.
    /// A NULL has the hash 0.
    pub fn partition_hash(&self) -> u64 {
        (self.hash_numeric_extended(PARTITION_SEED) as u64).wrapping_add(PARTITION_OFFSET)
    }
}

fn hash_groups(mut groups: impl ExactSizeIterator<Item = u16>, seed: u64) -> u64 {
    const START: u32 = 0x9E37_79B9 + 3_923_095;
    let len = groups.len();
    let mut state = [START + 2 * len as u32; 3];
    if seed != 0 {
        state = mix(add(state, [(seed >> 32) as u32, seed as u32, 0]));
    }
    // Six groups, or zeros once they have run out.
    let mut next_words = || {
        [(); 3].map(|()| {
            let [[a, b], [c, d]] = [(); 2].map(|()| groups.next().unwrap_or(0).to_ne_bytes());
            u32::from_ne_bytes([a, b, c, d])
        })
    };
    for _ in 0..len / 6 {
        state = mix(add(state, next_words()));
    }
    let mut last = next_words();
    // The server leaves the lowest byte of the last word empty. In big-endian order it already is.
    if cfg!(target_endian = "little") {
        last[2] <<= 8;
    }
    let [_, high, low] = finish(add(state, last));
    u64::from(high) << 32 | u64::from(low)
}

fn add(state: [u32; 3], words: [u32; 3]) -> [u32; 3] {
    std::array::from_fn(|index| state[index].wrapping_add(words[index]))
}

/// Each of the six steps turns the three words by one place, so they end where they began.
fn mix(state: [u32; 3]) -> [u32; 3] {
    [4, 6, 8, 16, 19, 4].into_iter().fold(state, |[a, b, c], bits| {
        [b, c.wrapping_add(b), a.wrapping_sub(c) ^ c.rotate_left(bits)]
    })
}

/// Each of the seven steps stirs a word with the one before it, starting at the third.
fn finish(mut state: [u32; 3]) -> [u32; 3] {
    for (step, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (before, word) = (state[(step + 1) % 3], &mut state[(step + 2) % 3]);
        *word = (*word ^ before).wrapping_sub(before.rotate_left(bits));
    }
    state
}
