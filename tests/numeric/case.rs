//! One question for both us and the server, in a shorthand that keeps long numbers readable.

use std::fmt;

pub struct Case {
    pub operation: String,
    /// In the shorthand of [`expand`].
    pub operands: Vec<String>,
}

impl Case {
    pub fn new(operation: &str, operands: impl IntoIterator<Item = String>) -> Self {
        Self { operation: operation.to_owned(), operands: operands.into_iter().collect() }
    }

    pub fn expanded(&self) -> Vec<String> {
        self.operands.iter().map(|operand| expand(operand)).collect()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.operation)?;
        self.operands.iter().try_for_each(|operand| write!(f, "|{operand}"))
    }
}

/// `{9*500}` is 500 nines, and `{r7*500}` is 500 pseudo-random digits from the seed 7.
pub fn expand(shorthand: &str) -> String {
    let mut pieces = shorthand.split('{');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (run, literal) = piece.split_once('}').unwrap();
        let (unit, count) = run.split_once('*').unwrap();
        let count = count.parse().unwrap();
        match unit.strip_prefix('r') {
            None => text += &unit.repeat(count),
            // Our own generator, since recorded answers must outlive any crate's.
            Some(seed) => {
                text.extend((0..count).scan(seed.parse().unwrap(), |state: &mut u64, _| {
                    *state = state
                        .wrapping_mul(0x5851_F42D_4C95_7F2D)
                        .wrapping_add(0x9E37_79B9_7F4A_7C15);
                    char::from_digit((*state >> 33) as u32 % 10, 10)
                }))
            }
        }
        text += literal;
    }
    text
}

/// A long answer as its start, its length and its FNV-1a hash.
pub fn abridge(answer: &str) -> String {
    if answer.len() <= 48 {
        return answer.to_owned();
    }
    let hash = answer.bytes().fold(0xCBF2_9CE4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3)
    });
    format!("{}... {} {hash:016x}", &answer[..20], answer.len())
}

pub fn to_hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from_digit(digit.into(), 16).unwrap()).collect()
}

pub fn from_hex(text: &str) -> Vec<u8> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}
