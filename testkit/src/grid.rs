//! The grid of decimal workloads. The benchmark and the differential tests draw their cells from it.
//!
//! A [`Shape`] is one point of the grid, and makes the values for it. Values are 256-bit integers
//! in two's complement, with the least significant word first.

use std::fmt;

use fastrand::Rng;

/// A coefficient.
pub type Words = [u64; 4];

/// What the two operands of an operator are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// Two whole columns.
    Columns,
    /// Two columns that start at an odd row of their arrays.
    Sliced,
    /// A constant and a column.
    ConstantLeft,
    /// A column and a constant.
    ConstantRight,
}

/// How a number is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// As the server prints it.
    Plain,
    /// With blanks before it, and sometimes after it.
    Blanks,
    /// With a carriage return after it.
    CarriageReturn,
    /// With a plus sign unless it is negative.
    Plus,
    /// With one digit before the point, and an exponent.
    Exponent,
    /// With more places than the scale.
    ExtraPlaces,
}

/// One point of the grid. The arrays have an element for each operand.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The width of the integers.
    pub bits: u32,
    /// The most digits that a coefficient has. One in ten has one digit fewer.
    pub digits: [u32; 2],
    /// The places after the point.
    pub scales: [i8; 2],
    /// Which operands are columns.
    pub operands: Operands,
    /// The length of a column.
    pub rows: usize,
    /// How many rows in ten are null.
    pub null_tenths: u32,
    /// The form of a text.
    pub style: Style,
    /// The number of groups.
    pub groups: usize,
}

impl Shape {
    /// The shape that an application meets first: 8,000 amounts of money in 128 bits.
    pub const MONEY: Self = Self {
        bits: 128,
        digits: [12, 12],
        scales: [2, 2],
        operands: Operands::Columns,
        rows: 8000,
        null_tenths: 0,
        style: Style::Plain,
        groups: 4,
    };

    /// A shape of at most `most_rows` rows. One in five is a `numeric(38,18)`.
    pub fn draw(rng: &mut Rng, most_rows: usize) -> Self {
        use {Operands::*, Style::*};
        let is_38_18 = rng.u8(..5) == 0;
        let bits = if is_38_18 { 128 } else { 32 << rng.u32(..4) };
        let most = max_precision(bits);
        let mut digits_in_use = || match rng.u8(..4) {
            _ if is_38_18 => rng.u32(17..=30),
            0 => most,
            1 => rng.u32(2..=most),
            _ => rng.u32(2..=most.min(15)),
        };
        let digits = [digits_in_use(), digits_in_use()];
        let scale = rng.i8(0..=(most as i8 / 3).min(8));
        let scales = match rng.u8(..8) {
            _ if is_38_18 => [18, if rng.u8(..4) == 0 { 2 } else { 18 }],
            0 => [-rng.i8(1..=3), rng.i8(-2..=2)],
            1..=3 => [scale, rng.i8(0..=(most as i8 / 3).min(8))],
            _ => [scale; 2],
        };
        let (least, greatest): (f64, f64) = match rng.u8(..20) {
            0..=5 => (1.0, 1e3),
            6..=18 => (1e3, 1e5),
            _ => (1e5, 4e6),
        };
        let rows = (least * (greatest / least).powf(rng.f64())) as usize;
        Self {
            bits,
            digits,
            scales,
            operands: [Columns, Columns, Sliced, ConstantLeft, ConstantRight][rng.usize(..5)],
            rows: if rows > most_rows { rng.usize(1..=most_rows) } else { rows },
            null_tenths: [0, 0, 1, 5][rng.usize(..4)],
            style: [Plain, Plain, Blanks, CarriageReturn, Plus, Exponent, ExtraPlaces]
                [rng.usize(..7)],
            groups: 4 << (2 * rng.u32(..10)),
        }
    }

    /// The most digits that the integers always hold.
    pub fn max_precision(&self) -> u32 {
        max_precision(self.bits)
    }

    /// The coefficients of an operand. A long column repeats after 65,521 rows.
    pub fn coefficients(&self, rng: &mut Rng, side: usize, rows: usize) -> Vec<Words> {
        let distinct: Vec<_> =
            (0..rows.min(65_521)).map(|_| coefficient(rng, self.digits[side])).collect();
        distinct.into_iter().cycle().take(rows).collect()
    }

    /// Whether each row is valid.
    pub fn validity(&self, rng: &mut Rng, rows: usize) -> Vec<bool> {
        (0..rows).map(|_| rng.u32(..10) >= self.null_tenths).collect()
    }

    /// The texts of the first operand.
    pub fn texts(&self, rng: &mut Rng, rows: usize) -> Vec<String> {
        (0..rows).map(|_| text(rng, self.digits[0], self.scales[0].into(), self.style)).collect()
    }

    /// The group of each row.
    pub fn group_indices(&self, rng: &mut Rng) -> Vec<u32> {
        (0..self.rows).map(|_| rng.u32(..self.groups as u32)).collect()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bits, digits: [a, b], scales: [s, t], rows, null_tenths, .. } = self;
        write!(
            f,
            "{bits} bits, digits {a} and {b}, scales {s} and {t}, {rows} rows, {}% null",
            10 * null_tenths
        )
    }
}

fn max_precision(bits: u32) -> u32 {
    match bits {
        32 => 9,
        64 => 18,
        128 => 38,
        _ => 76,
    }
}

/// `count` digits, of which the first may be zero, and whether the number is negative.
fn digits(rng: &mut Rng, count: u32) -> (Vec<u8>, bool) {
    let mut digits: Vec<u8> = (0..count).map(|_| rng.u8(..10)).collect();
    if digits.iter().take(2).all(|&digit| digit == 0) {
        digits[0] = 1;
    }
    (digits, rng.bool())
}

fn coefficient(rng: &mut Rng, count: u32) -> Words {
    let ((digits, negative), mut words) = (digits(rng, count), [0; 4]);
    let mut multiply_add = |flip: u64, factor: u128, mut carry: u128| {
        for word in &mut words {
            carry += u128::from(*word ^ flip) * factor;
            (*word, carry) = (carry as u64, carry >> 64);
        }
    };
    digits.iter().for_each(|&digit| multiply_add(0, 10, digit.into()));
    if negative {
        multiply_add(u64::MAX, 1, 1);
    }
    words
}

/// A number of about `count` digits at this scale. It is never zero.
pub fn text(rng: &mut Rng, count: u32, scale: i32, style: Style) -> String {
    let extra = if style == Style::ExtraPlaces { rng.i32(1..=4) } else { 0 };
    let (mut digits, negative) = digits(rng, count + extra as u32);
    if extra > 0 {
        // Rounding must not carry into one more digit.
        digits[0] = digits[0].min(8);
    }
    let all: String = digits.iter().map(|digit| char::from(b'0' + digit)).collect();
    let (all, scale) = (all.trim_start_matches('0'), scale + extra);
    let number = match (style, usize::try_from(scale)) {
        (Style::Exponent, _) => {
            format!("{}.{}0e{}", &all[..1], &all[1..], all.len() as i32 - 1 - scale)
        }
        (_, Ok(places @ 1..)) => {
            let padded = format!("{all:0>width$}", width = places + 1);
            let (whole, fraction) = padded.split_at(padded.len() - places);
            format!("{whole}.{fraction}")
        }
        _ => format!("{all}{}", "0".repeat(scale.unsigned_abs() as usize)),
    };
    let sign = if negative {
        "-"
    } else if style == Style::Plus {
        "+"
    } else {
        ""
    };
    match style {
        Style::Blanks => {
            format!("{}{sign}{number}{}", " ".repeat(rng.usize(1..=2)), " ".repeat(rng.usize(..2)))
        }
        Style::CarriageReturn => format!("{sign}{number}\r"),
        _ => format!("{sign}{number}"),
    }
}
