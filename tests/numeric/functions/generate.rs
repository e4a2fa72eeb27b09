//! Seeded cases of the functions. Most aim at a place where a rule changes or rounding is hard.
//! To hit such a place they invert a function with our own arithmetic, which judges nothing.

use fastrand::Rng;
use pagesum::numeric::{Numeric, Rounding};

use crate::case::Case;
use crate::generate::{digits, integer, operand};
use crate::number;

#[rustfmt::skip]
const SPECIAL: [&str; 24] = [
    "NaN", "Infinity", "-Infinity", "0", "0.000", "1", "-1", "1.00", "-1.0", "2", "-2", "3.0", "-3",
    "0.5", "-0.5", "0.9", "1.1", "10", "2147483647", "2147483648", "-2147483648", "-2147483649",
    "1e-1001", "1e300",
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn length(rng: &mut Rng) -> usize {
    let longest = match rng.u8(..100) {
        0..20 => 4,
        20..60 => 20,
        60..85 => 42,
        85..97 => 160,
        _ => 1000,
    };
    rng.usize(1..=longest)
}

fn signed(rng: &mut Rng, text: String) -> String {
    if rng.bool() { format!("-{text}") } else { text }
}

/// At least `10^exponent`, and less than ten times that.
fn about(rng: &mut Rng, exponent: i32) -> String {
    let len = length(rng);
    format!("{}e{}", integer(rng, len), exponent + 1 - len as i32)
}

fn near_one(rng: &mut Rng) -> String {
    let (run, len) = (length(rng) - 1, length(rng));
    let start = pick(rng, &["1.{0", "0.{9", "1.{0", "0.{9", "1.1{0", "1.0{9", "0.9{0", "0.8{9"]);
    format!("{start}*{run}}}{}", digits(rng, len))
}

fn positive(rng: &mut Rng) -> String {
    let reach = match rng.u8(..100) {
        0..25 => return near_one(rng),
        25..70 => 2,
        70..92 => 40,
        92..99 => 1100,
        _ => 15_000,
    };
    let exponent = rng.i32(-reach..=reach);
    about(rng, exponent)
}

/// A double with few digits or many.
fn written(rng: &mut Rng, value: f64) -> String {
    format!("{value:.*e}", rng.usize(..20))
}

/// `value` cut to some digits, and perhaps moved by one in the last.
fn beside(rng: &mut Rng, value: &Numeric) -> String {
    let text = value.abs().to_string();
    let zeros = text.bytes().take_while(|byte| b"0.".contains(byte)).count();
    let places = (zeros + rng.usize(..36)).min(16_000) as i32;
    let step = Numeric::from_scaled_i128(rng.i128(-1..=1), places).unwrap();
    (value.trunc(places) + step).to_string()
}

/// A natural logarithm at which the scale of a result changes, or it overflows or vanishes.
fn critical_logarithm(rng: &mut Rng) -> Numeric {
    let tens = match rng.u8(..40) {
        0 => {
            return number(pick(rng, &["6000", "5999.9999999999995452526491135358810425", "6020"]));
        }
        1 => return number(pick(rng, &["-6000", "-6020", "-2400", "-2303.2782401746056"])),
        2 | 3 => rng.i32(-1003..=-982),
        4 => rng.i32(-1000..2606),
        _ => rng.i32(-40..=18),
    };
    let ln_10 = ["2.302585092994045684017991454684364208", "2.302585092994044769", "2.3025851"];
    number(pick(rng, &ln_10)) * Numeric::from(tens)
}

fn exp_argument(rng: &mut Rng) -> String {
    let exponent = match rng.u8(..100) {
        0..25 => {
            let critical = critical_logarithm(rng);
            return beside(rng, &critical);
        }
        25..70 => rng.i32(-2..=1),
        70..74 => rng.i32(2..=4),
        74..96 => rng.i32(-45..0),
        _ => rng.i32(-1100..0),
    };
    let size = about(rng, exponent);
    signed(rng, size)
}

fn ln_argument(rng: &mut Rng) -> String {
    if rng.u8(..10) > 0 {
        return positive(rng);
    }
    // Where the logarithm is a power of ten, or next to it in the eight digits that set the scale.
    let logarithm = pick(rng, &[0.1, 1.0, 10.0, 100.0, 1000.0, 10_000.0]) * pick(rng, &[1.0, -1.0]);
    let tens = logarithm / std::f64::consts::LN_10;
    let mantissa = 10_f64.powf(tens - tens.floor()) + f64::from(rng.i8(-2..=2)) * 1e-7;
    format!("{mantissa:.*}e{}", rng.usize(3..12), tens.floor())
}

/// An exponent that takes `base` to about `e^logarithm`.
fn exponent_for(base: &str, logarithm: &Numeric) -> Numeric {
    let ln = (number(base) + number("0e-60")).ln();
    ln.and_then(|ln| (logarithm + number("0e-60")).try_div(&ln)).unwrap_or(Numeric::ONE)
}

fn real_power(rng: &mut Rng) -> [String; 2] {
    let base = positive(rng);
    let exponent = match rng.u8(..10) {
        0..3 => {
            let exponent = exponent_for(&base, &critical_logarithm(rng));
            beside(rng, &exponent)
        }
        3..7 => {
            let logarithm = (rng.f64() - 0.5) * pick(rng, &[1e-9, 1.0, 10.0, 10.0, 100.0, 1000.0]);
            let exponent = exponent_for(&base, &number(&written(rng, logarithm)));
            beside(rng, &exponent)
        }
        _ => {
            let tens = rng.i32(-4..=1);
            let size = about(rng, tens);
            signed(rng, size)
        }
    };
    [if rng.u8(..30) == 0 { format!("-{base}") } else { base }, exponent]
}

fn whole_power(rng: &mut Rng) -> [String; 2] {
    let base = positive(rng);
    let tens = match rng.u16(..2000) {
        0 => rng.f64() * 20_000.0,
        1..20 => 131_073.0 + rng.f64() * 1000.0,
        20..200 => -1003.0 + rng.f64() * 22.0,
        200..1000 => (rng.f64() - 0.5) * 100.0,
        _ => f64::NAN,
    };
    let exponent = if tens.is_nan() {
        let reach =
            if number(&base).to_string().len() > 200 { 3 } else { pick(rng, &[4, 40, 400]) };
        Numeric::from(rng.i32(-reach..=reach))
    } else {
        exponent_for(&base, &Numeric::from_f64(tens * std::f64::consts::LN_10)).trunc(0)
    };
    [signed(rng, base), format!("{exponent}{}", pick(rng, &["", "", ".0", ".{0*25}"]))]
}

/// A power or a logarithm whose true value ends, often on a tie, or is a hair from one that does.
fn exact(rng: &mut Rng) -> Case {
    let root =
        number(pick(rng, &["0.5", "2", "1.5", "0.05", "2.5", "5", "0.2", "1.05", "10", "3"]));
    let raised = |n: u32| (0..n).map(|_| root.clone()).product::<Numeric>();
    let (p, q) = (rng.u32(1..70), pick(rng, &[1, 1, 2, 4, 5, 8, 10, 16]));
    let mut base = raised(q);
    if rng.u8(..3) == 0 {
        // At this scale, a power of a root that ends in 5 is a tie.
        base = base
            .round((raised(p).scale().unwrap() as i32 - 1).max(base.scale().unwrap() as i32))
            .unwrap();
    }
    if rng.u8(..4) == 0 {
        base += number(&format!("{}e-{}", pick(rng, &[1, -1]), pick(rng, &[40, 300, 1100])));
    }
    if rng.u8(..4) == 0 {
        return Case::new("log", [base.to_string(), raised(p).to_string()]);
    }
    let exponent = (Numeric::from(p) / Numeric::from(q)).trim_scale().to_string();
    Case::new("pow", [base.to_string(), signed(rng, exponent)])
}

/// An argument whose result is within some 30 digits of halfway, for the error bounds.
fn nearly_tied(rng: &mut Rng) -> Case {
    // Arguments longer than the largest scale can come as near as they like.
    let tie = number(&format!("{}.{}5{{0*30}}", rng.u8(1..9), digits(rng, 1000)));
    let step = number(&format!("{}e-{}", rng.i8(-9..=9), rng.u16(1002..1031)));
    // One step of Newton's method takes the inverse past the 1,000 places that we give.
    let x = tie.trunc(1000).ln().unwrap();
    let series = (1..560).rev().fold(Numeric::ONE, |sum, k| {
        Numeric::ONE + (&x * sum).div_round(&Numeric::from(k), 1050, Rounding::HalfEven).unwrap()
    });
    let x = &x + (&tie - &series).div_round(&series, 1050, Rounding::HalfEven).unwrap();
    Case::new("exp", [(x + step).to_string()])
}

fn common_factor(rng: &mut Rng) -> [String; 2] {
    let mut factor = || {
        let len = length(rng);
        number(&format!("{}e{}", integer(rng, len), rng.i32(-12..4)))
    };
    let common = factor();
    [factor(), factor()].map(|own| signed(rng, (own * &common).to_string()))
}

fn buckets(rng: &mut Rng) -> Case {
    let count = match rng.u8(..10) {
        0 => pick(rng, &[0, -1, 1, i32::MAX, i32::MAX - 1]),
        1..4 => rng.i32(1..),
        _ => rng.i32(1..20),
    };
    let (low, width) = (number(&operand(rng)), number(&operand(rng)));
    let high = &low + &width * Numeric::from(count);
    let border = &low + &width * Numeric::from(rng.i64(-1..=i64::from(count).max(0) + 1));
    let value = match rng.u8(..4) {
        0 => operand(rng),
        _ => (border + number(pick(rng, &["0", "1e-60", "-1e-60"]))).to_string(),
    };
    Case::new("width_bucket", [value, low.to_string(), high.to_string(), count.to_string()])
}

pub fn random_case(rng: &mut Rng) -> Case {
    match rng.u16(..1000) {
        0 => nearly_tied(rng),
        1..170 => Case::new("exp", [exp_argument(rng)]),
        170..310 => Case::new("ln", [ln_argument(rng)]),
        310..390 => Case::new("log10", [ln_argument(rng)]),
        390..510 => Case::new("log", [ln_argument(rng), ln_argument(rng)]),
        510..700 => Case::new("pow", real_power(rng)),
        700..830 => Case::new("pow", whole_power(rng)),
        830..880 => exact(rng),
        880..910 => Case::new(pick(rng, &["gcd", "lcm"]), common_factor(rng)),
        910..930 => Case::new(pick(rng, &["gcd", "lcm"]), [operand(rng), operand(rng)]),
        930..935 => Case::new("factorial", [rng.i32(-2..600).to_string()]),
        935..980 => buckets(rng),
        _ => Case::new("min_scale", [operand(rng)]),
    }
}

/// Every function on every combination of the special values.
pub fn special_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |operation, operands: &[&str]| {
        cases.push(Case::new(operation, operands.iter().map(|&operand| operand.to_owned())));
    };
    for a in SPECIAL {
        for operation in ["exp", "ln", "log10", "min_scale"] {
            add(operation, &[a]);
        }
        for b in SPECIAL {
            for operation in ["log", "pow", "gcd", "lcm"] {
                add(operation, &[a, b]);
            }
        }
    }
    for value in &SPECIAL[..7] {
        for (low, high) in SPECIAL[..7].iter().flat_map(|low| [0, 1, 3, 5].map(|at| (low, at))) {
            for count in ["0", "3", "2147483647"] {
                add("width_bucket", &[value, low, SPECIAL[high], count]);
            }
        }
    }
    cases
}

/// The ends of the format, and the longest work.
pub fn limit_cases() -> Vec<Case> {
    let lines = "
        exp|1e-16383 exp|-1e-16383 exp|1e131071 exp|-1e131071 exp|5e-1001 exp|-5e-1001 exp|0e-2000
        exp|5999.{9*12} exp|5999.{9*13} exp|5999.{r1*16383}e-1 exp|1.{r1*16383} exp|-2303.{r1*9000}
        ln|1e-16383 ln|1e131071 ln|{9*131072} ln|{r1*131072}.{r2*16383} ln|1.{0*16382}1
        ln|0.{9*16383} ln|1.{0*1000}5 ln|0.{9*1000}5 log10|1e131071 log10|1e-16383 log10|{9*131072}
        log|1.{0*2000}1|2 log|2|1.{0*16382}1 log|1.{0*16382}1|1.{0*16382}3 log|1e131071|1e-16383
        log|0.{9*3000}|1e131071 log|1e131071|1e1 log|1e65536|{r3*131072}
        pow|10|131071 pow|10|131072 pow|0.1|-131071 pow|0.1|-131072 pow|2|435411 pow|2|435412
        pow|-3|274713 pow|0.3|-20000 pow|{9*65536}|2 pow|{9*131072}|1 pow|{9*131072}|-1
        pow|{9*131072}.{9*16383}|1 pow|1e-16383|-8 pow|1e-16383|-9 pow|1e-16383|2 pow|0.1|1001
        pow|0.1|1002 pow|10|-1001 pow|0.5|1001.{0*1000} pow|0.5{0*16381}1|1001 pow|0.4{9*16382}|1001
        pow|1.000000001|2147483647 pow|1.000000001|-2147483648 pow|1.000001|2147483647
        pow|1.00001|2147483648 pow|1.{0*16382}1|1e16383 pow|0.{9*16383}|1e16385 pow|1.{0*16382}1|1e131071
        pow|-1|{9*131072} pow|-1.0|1e131071 pow|{9*131072}|0.01 pow|{9*131072}|1e-16383 pow|2|1e-16383
        pow|1e131071|0.5 pow|1e-16383|0.5 pow|0.25{0*2000}1|500.5 pow|0.24{9*2000}|500.5 pow|0|0.{0*30}1
        gcd|1e131071|1e-16383 gcd|{r1*8000}|{r2*8000} gcd|{r1*131072}|{r2*40} gcd|{9*131072}|{9*65536}
        lcm|1e131071|3 lcm|9e131071|7 lcm|1e131071|1e-16383 lcm|{r1*6000}|{r2*6000}e-5000 lcm|0|1e131071
        factorial|32177 factorial|32178 factorial|9223372036854775807 factorial|-9223372036854775808
        width_bucket|0|-{9*131072}|{9*131072}|2147483647 width_bucket|9e131071|-9e131071|{9*131072}|10
        width_bucket|1e-16383|0|3e-16383|3 width_bucket|-1e-16383|1e131071|-1e131071|2
        min_scale|1e-16383 min_scale|0e-16383 min_scale|1e131071";
    let case = |line: &str| {
        let mut fields = line.split('|');
        Case::new(fields.next().unwrap(), fields.map(str::to_owned))
    };
    lines.split_whitespace().map(case).collect()
}
