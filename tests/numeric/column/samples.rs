//! Seeded columns and outputs, and the judge of what an operation wrote.

use fastrand::Rng;
use pagesum::column::{Bitmap, Column, Error, I256, Output};
use pagesum::cpu::{Family, Kernel};
use pagesum::numeric::{self, Numeric, Rounding, Typmod};
use pagesum_testkit::grid::Shape;

pub const ROUNDINGS: [Rounding; 7] = [
    Rounding::HalfAwayFromZero,
    Rounding::HalfEven,
    Rounding::TowardZero,
    Rounding::AwayFromZero,
    Rounding::Floor,
    Rounding::Ceiling,
    Rounding::Exact,
];
/// Bytes, and the most digits.
const WIDTHS: [(usize, i32); 5] = [(4, 9), (8, 18), (16, 38), (16, 38), (32, 76)];

/// A row's exact result, or why it has none. `None` for a null.
pub type Exact = Option<Result<Numeric, numeric::Error>>;

/// The loops in Rust are compiled for each instruction set, which the C kernels select if there are
/// any. The portable kernels take the widest.
pub fn kernels() -> impl Iterator<Item = Kernel> {
    let has_c = Kernel::available().any(|kernel| kernel.info().family() == Family::C);
    Kernel::available().filter(move |kernel| match kernel.info().family() {
        Family::C => kernel.name() != "c-portable",
        _ => kernel.name() == "rust-portable" || !has_c,
    })
}

/// Each length to 70, and some round the end of a block. `PAGESUM_ROUNDS` repeats them.
pub fn lengths() -> impl Iterator<Item = usize> {
    let rounds =
        std::env::var("PAGESUM_ROUNDS").map_or(1, |it| it.parse().expect("PAGESUM_ROUNDS"));
    (0..rounds).flat_map(|_| (0..=70).chain([700, 1031]))
}

pub fn most_digits(width: usize) -> i32 {
    WIDTHS.iter().find(|it| it.0 == width).unwrap().1
}

pub fn power_of_ten(exponent: i32) -> Numeric {
    format!("1e{exponent}").parse().unwrap()
}

fn power_of_two(exponent: usize) -> Numeric {
    Numeric::from(1_u128 << (exponent / 2))
        * Numeric::from(1_u128 << (exponent / 2))
        * Numeric::from(1 + exponent % 2)
}

/// The integer that these bytes hold.
fn integer_of(bytes: &[u8]) -> Numeric {
    match bytes.len() {
        4 => i32::from_ne_bytes(bytes.try_into().unwrap()).into(),
        8 => i64::from_ne_bytes(bytes.try_into().unwrap()).into(),
        16 => i128::from_ne_bytes(bytes.try_into().unwrap()).into(),
        _ => {
            let low = u128::from_ne_bytes(bytes[..16].try_into().unwrap());
            integer_of(&bytes[16..]) * power_of_two(128) + Numeric::from(low)
        }
    }
}

fn bytes_of(integer: &Numeric, width: usize) -> Vec<u8> {
    let narrow = |integer: &Numeric| integer.to_integer::<i128>(Rounding::Exact).unwrap();
    match width {
        4 => (narrow(integer) as i32).to_ne_bytes().into(),
        8 => (narrow(integer) as i64).to_ne_bytes().into(),
        16 => narrow(integer).to_ne_bytes().into(),
        _ => {
            let unit = power_of_two(128);
            let low = (integer % &unit + &unit) % &unit;
            let high = narrow(&(integer - &low).div_trunc(&unit).unwrap());
            [low.to_integer::<u128>(Rounding::Exact).unwrap().to_ne_bytes(), high.to_ne_bytes()]
                .concat()
        }
    }
}

fn fits(integer: &Numeric, width: usize) -> bool {
    let bound = power_of_two(8 * width - 1);
    -&bound <= *integer && *integer < bound
}

/// Of up to this many digits. Many end in a 5 or in zeros, for ties and exact results.
pub fn integer(rng: &mut Rng, most_digits: i32) -> Numeric {
    let count = rng.usize(1..=most_digits as usize);
    let mut digits: String = (0..count).map(|_| rng.digit(10)).collect();
    if rng.u8(..4) == 0 {
        let zeros = rng.usize(..count.min(7));
        digits.replace_range(count - zeros - 1.., &format!("5{}", "0".repeat(zeros)));
    }
    format!("{}{digits}", if rng.bool() { "-" } else { "" }).parse().unwrap()
}

/// Next to a power of two or of ten at which some kernel or width ends.
fn edge(rng: &mut Rng, width: usize) -> Numeric {
    loop {
        let power = match rng.bool() {
            true => power_of_two(
                rng.choice([0, 31, 32, 53, 55, 62, 63, 64, 126, 127, 128, 255]).unwrap(),
            ),
            false => power_of_ten(rng.choice([0, 4, 8, 9, 14, 16, 18, 19, 32, 38, 76]).unwrap()),
        };
        let near = power + Numeric::from(rng.i8(-1..=1));
        let value = if rng.bool() { -near } else { near };
        if fits(&value, width) {
            return value;
        }
    }
}

fn scale(rng: &mut Rng) -> i32 {
    match rng.u8(..16) {
        0 => rng.i32(-128..=127),
        1 => rng.i32(-6..0),
        2 | 3 => rng.i32(0..=36),
        _ => rng.i32(0..=6),
    }
}

/// Which rows are valid, at an odd offset.
pub struct Validity {
    bits: Vec<u8>,
    offset: usize,
    present: bool,
}

impl Validity {
    pub fn random(rng: &mut Rng, rows: usize) -> Self {
        let (offset, present) = (rng.usize(..20), rng.bool());
        let bits = (0..(offset + rows).div_ceil(8)).map(|_| rng.u8(..) | rng.u8(..) | rng.u8(..));
        Self { bits: bits.collect(), offset, present }
    }

    pub fn bitmap(&self) -> Option<Bitmap<'_>> {
        self.present.then_some(Bitmap::new(&self.bits, self.offset))
    }

    pub fn holds(&self, row: usize) -> bool {
        !self.present || bit(&self.bits, self.offset + row)
    }
}

pub fn bit(bits: &[u8], index: usize) -> bool {
    bits[index / 8] >> (index % 8) & 1 == 1
}

/// A column at an odd address, cut from a longer one, with garbage under its nulls.
pub struct Sample {
    /// The first is spare, as is the first row.
    bytes: Vec<u8>,
    validity: Validity,
    pub width: usize,
    pub typmod: Typmod,
    pub values: Vec<Option<Numeric>>,
}

impl Sample {
    pub fn random(rng: &mut Rng, rows: usize) -> Self {
        let (width, precision) = rng.choice(WIDTHS).unwrap();
        let typmod = Typmod::new(precision, scale(rng)).unwrap();
        let digits = rng.choice([3, 9, 14, 14, 19, 30, 76]).unwrap().min(precision);
        let (validity, edges) =
            (Validity::random(rng, rows + 1), rng.choice([0, 0, 8, 128]).unwrap());
        let (mut bytes, mut values, unit) = (vec![0], Vec::new(), power_of_ten(-typmod.scale()));
        for row in 0..=rows {
            let is_edge = !validity.holds(row) || rng.u8(..) < edges;
            let integer = if is_edge { edge(rng, width) } else { integer(rng, digits) };
            bytes.extend(bytes_of(&integer, width));
            values.extend((row > 0).then(|| validity.holds(row).then(|| integer * &unit)));
        }
        Self { bytes, validity, width, typmod, values }
    }

    /// 264 integers of a few digits, but for the one in `row`, which is next to `2^bits`.
    pub fn with_one_long(rng: &mut Rng, width: usize, row: usize, bits: usize) -> Self {
        let mut integers: Vec<_> = (0..=264).map(|_| integer(rng, 4)).collect();
        let long = power_of_two(bits) - Numeric::from(rng.u8(1..=2));
        integers[row + 1] = if rng.bool() { -long - Numeric::from(1) } else { long };
        Self::of_integers(rng, width, integers)
    }

    /// 256 integers under `2^bits`, each at or next to a multiple of half of `10^exponent`.
    pub fn near_ties(rng: &mut Rng, width: usize, bits: usize, exponent: i32) -> Self {
        let half = power_of_ten(exponent - 1) * Numeric::from(5);
        let most = (power_of_two(bits) - Numeric::from(2)).div_trunc(&half).unwrap();
        let near_tie = |_| {
            let halves = &most - integer(rng, 76).abs() % (&most + Numeric::from(1));
            let near = halves * &half + Numeric::from(rng.i8(-1..=1));
            if rng.bool() { -near } else { near }
        };
        let integers = (0..=256).map(near_tie).collect();
        Self::of_integers(rng, width, integers)
    }

    /// An operand of a cell of the benchmark's grid. As Arrow's builders do, it has zeros under nulls.
    pub fn of_shape(rng: &mut Rng, shape: &Shape, side: usize) -> Self {
        let (width, valid) = (shape.bits as usize / 8, shape.validity(rng, shape.rows + 1));
        let typmod = Typmod::new(shape.max_precision() as i32, shape.scales[side].into()).unwrap();
        let (mut bytes, mut values, unit) = (vec![0], Vec::new(), power_of_ten(-typmod.scale()));
        let mut validity = Validity {
            bits: vec![0; valid.len().div_ceil(8)],
            offset: 0,
            present: shape.null_tenths > 0,
        };
        for (row, [a, b, c, d]) in
            shape.coefficients(rng, side, valid.len()).into_iter().enumerate()
        {
            let halves = [[a, b], [c, d]]
                .map(|[low, high]| (u128::from(high) << 64 | u128::from(low)).to_ne_bytes());
            let integer =
                if valid[row] { integer_of(halves.as_flattened()) } else { Numeric::ZERO };
            bytes.extend(bytes_of(&integer, width));
            validity.bits[row / 8] |= u8::from(valid[row]) << (row % 8);
            values.extend((row > 0).then(|| valid[row].then(|| integer * &unit)));
        }
        Self { bytes, validity, width, typmod, values }
    }

    /// Two random columns of each length, and then the operands of some cells of the grid.
    pub fn pairs(rng: &mut Rng) -> impl Iterator<Item = [Self; 2]> + use<> {
        let (mut rng, mut other) = (rng.fork(), rng.fork());
        let random = lengths().map(move |rows| [(); 2].map(|()| Self::random(&mut rng, rows)));
        random.chain(lengths().step_by(2).map(move |index| {
            let shape = Shape::draw(&mut other, if index % 8 == 0 { 1300 } else { 330 });
            [0, 1].map(|side| Self::of_shape(&mut other, &shape, side))
        }))
    }

    fn of_integers(rng: &mut Rng, width: usize, integers: Vec<Numeric>) -> Self {
        let bytes = [0].into_iter().chain(integers.iter().flat_map(|it| bytes_of(it, width)));
        let (bytes, validity) = (bytes.collect(), Validity::random(rng, integers.len()));
        let values = (integers.into_iter().enumerate().skip(1))
            .map(|(row, integer)| validity.holds(row).then_some(integer))
            .collect();
        Self { bytes, validity, width, typmod: Typmod::new(most_digits(width), 0).unwrap(), values }
    }

    pub fn column(&self) -> Column<'_> {
        let new = match self.width {
            4 => Column::from_bytes::<i32>,
            8 => Column::from_bytes::<i64>,
            16 => Column::from_bytes::<i128>,
            _ => Column::from_bytes::<I256>,
        };
        let column = new(&self.bytes[1..], self.typmod).unwrap();
        let with_nulls = self.validity.bitmap().map(|bitmap| column.with_validity(bitmap).unwrap());
        with_nulls.unwrap_or(column).slice(1..column.len())
    }
}

/// What an output is asked to be.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub width: usize,
    pub typmod: Typmod,
    pub rounding: Rounding,
    pub ignores_precision: bool,
}

impl Target {
    /// Often at the `natural` scale, or near it.
    pub fn random(rng: &mut Rng, natural: i32) -> Self {
        let (width, most) = rng.choice(WIDTHS).unwrap();
        let scale = match rng.u8(..4) {
            0 => scale(rng),
            1 => natural,
            _ => natural + rng.i32(-6..=4),
        };
        let precision = if rng.bool() { most } else { rng.i32(1..=most) };
        let typmod = Typmod::new(precision, scale.clamp(-128, 127)).unwrap();
        let rounding = rng.choice(ROUNDINGS).unwrap();
        Self { width, typmod, rounding, ignores_precision: rng.u8(..4) == 0 }
    }

    /// What an engine asks for: the width of an operand, all its digits, and the natural scale.
    pub fn usual(rng: &mut Rng, like: &Sample, natural: i32) -> Self {
        let typmod = Typmod::new(like.typmod.precision(), natural.clamp(-128, 127)).unwrap();
        let rounding = rng.choice(ROUNDINGS).unwrap();
        Self { width: like.width, typmod, rounding, ignores_precision: rng.bool() }
    }

    fn output(self, bytes: &mut [u8], kernel: Kernel) -> Output<'_> {
        let new = match self.width {
            4 => Output::from_bytes::<i32>,
            8 => Output::from_bytes::<i64>,
            16 => Output::from_bytes::<i128>,
            _ => Output::from_bytes::<I256>,
        };
        let output = new(bytes, self.typmod).unwrap().rounding(self.rounding).with_kernel(kernel);
        if self.ignores_precision { output.ignore_precision() } else { output }
    }

    fn stored(self, exact: Result<Numeric, numeric::Error>) -> Result<Vec<u8>, numeric::Error> {
        let overflow = match self.ignores_precision {
            true => numeric::Error::OutOfRange,
            false => numeric::Error::FieldOverflow,
        };
        let exact =
            exact.map_err(|it| if it == numeric::Error::Overflow { overflow } else { it })?;
        if !exact.is_finite() {
            return Err(if exact.is_nan() { numeric::Error::NotFinite } else { overflow });
        }
        let rounded = exact.round_with(self.typmod.scale(), self.rounding)?;
        let integer = rounded.try_mul(&power_of_ten(self.typmod.scale())).or(Err(overflow))?;
        let within =
            self.ignores_precision || integer.abs() < power_of_ten(self.typmod.precision());
        (within && fits(&integer, self.width))
            .then(|| bytes_of(&integer, self.width))
            .ok_or(overflow)
    }

    /// Runs `operation` on every kernel: once for all rows, and once for the first error.
    #[track_caller]
    pub fn assert_gives(
        self,
        exact: &[Exact],
        operation: impl Fn(Output<'_>) -> Result<usize, Error>,
        describe: impl Fn(usize) -> String,
    ) {
        let stored = |exact: &Exact| Some(self.stored(exact.clone()?));
        let expected: Vec<_> = exact.iter().map(stored).collect();
        let nulls = expected.iter().filter(|row| !matches!(row, Some(Ok(_)))).count();
        let first_error = (expected.iter().enumerate())
            .find_map(|(row, it)| Some(Error::Row { row, cause: it.clone()?.err()? }));
        for kernel in kernels() {
            let mut bytes = vec![0xAA; 1 + exact.len() * self.width];
            let mut validity = vec![0xAA; exact.len().div_ceil(8)];
            let count =
                operation(self.output(&mut bytes[1..], kernel).null_on_error(&mut validity));
            for (row, found) in bytes[1..].chunks(self.width).enumerate() {
                let wanted = expected[row].clone().and_then(Result::ok);
                assert!(
                    bit(&validity, row) == wanted.is_some()
                        && found == wanted.unwrap_or(vec![0; self.width]),
                    "{kernel}, row {row}: {} is {:?}, but {self:?} got {}",
                    describe(row),
                    exact[row],
                    integer_of(found)
                );
            }
            assert!((exact.len()..8 * validity.len()).all(|spare| !bit(&validity, spare)));
            assert_eq!(count, Ok(nulls));
            let strict =
                operation(self.output(&mut bytes[1..], kernel).with_validity(&mut validity));
            let row = strict.err().and_then(Error::row).map(&describe);
            assert_eq!(strict, first_error.map_or(Ok(nulls), Err), "{kernel}, {self:?}, {row:?}");
        }
    }
}
