//! Seeded cases: random ones of every operation, and the ones at thresholds and limits.

use fastrand::Rng;

use crate::case::{Case, expand, to_hex};
use crate::number;
use crate::thresholds::{
    FFT_TERMS_PER_POINT, IFMA_LIMBS, RECURSIVE_DIVISION_LIMBS, VECTOR_CARRY_LIMBS,
    VECTOR_DIVISION_LIMBS,
};

const BINARY: [&str; 7] = ["add", "sub", "mul", "div", "mod", "divtrunc", "cmp"];
const UNARY: [&str; 13] = [
    "parse",
    "sqrt",
    "neg",
    "abs",
    "sign",
    "ceil",
    "floor",
    "trim_scale",
    "int2",
    "int4",
    "int8",
    "float4",
    "float8",
];
const AGGREGATES: [&str; 6] = ["sum", "avg", "var_samp", "var_pop", "stddev_samp", "stddev_pop"];

/// Special values, and those at the ends of machine types and of the format.
#[rustfmt::skip]
const EDGES: [&str; 30] = [
    "NaN", "Infinity", "-Infinity", "0", "0.000", "1", "-1", "0.5", "-2.5", "32767.5",
    "-2147483648.49", "9223372036854775807", "-9223372036854775808.5", "18446744073709551616",
    "{9*38}", "340282366920938463463374607431768211455", "0x{f*32}", "3.4028235677973366e38",
    "1.7976931348623158e308", "2.4703282292062328e-324", "7e-46", "1e-1000", "5e-1001", "0e-2001",
    "1e-16383", "-0.5e-8191", "0e-16383", "1e131071", "-5e131071", "1e65536",
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Exactly `len` digits: random ones, or runs of nines and zeros among them.
pub fn digits(rng: &mut Rng, mut len: usize) -> String {
    let (mut text, plain) = (String::new(), rng.bool());
    while len > 0 {
        let run = if plain || rng.u8(..3) == 0 { len } else { pick(rng, &[1, len.div_ceil(2)]) };
        let random = format!("r{}", rng.u16(..));
        let unit = if plain { &random } else { pick(rng, &["9", "9", "0", "0", "5", &random]) };
        text += &format!("{{{unit}*{run}}}");
        len -= run;
    }
    if expand(&text).len() < text.len() + 8 { expand(&text) } else { text }
}

/// An integer of exactly `len` digits.
pub fn integer(rng: &mut Rng, len: usize) -> String {
    let first = rng.u8(1..10);
    format!("{}{}", pick(rng, &[1, 9, first]), digits(rng, len - 1))
}

fn of_length(rng: &mut Rng, len: usize) -> String {
    let exponent = match rng.u8(..10) {
        0 | 1 => 0,
        2 => rng.i64(-60..60),
        3 if rng.u8(..20) == 0 => rng.i64(-2500..2500),
        _ => -rng.i64(0..=(len as i64 + 3).min(16383)),
    };
    let (sign, digits) = (pick(rng, &["", "", "-"]), integer(rng, len));
    let expanded = expand(&digits);
    match len.checked_sub(exponent.unsigned_abs() as usize) {
        _ if exponent == 0 => format!("{sign}{digits}"),
        Some(point) if exponent < 0 && len < 45 => {
            format!("{sign}{}.{}", &expanded[..point], &expanded[point..])
        }
        _ => format!("{sign}{digits}e{exponent}"),
    }
}

pub fn operand(rng: &mut Rng) -> String {
    let longest = match rng.u16(..1000) {
        0..30 => return pick(rng, &EDGES[..21]).to_owned(),
        30..200 => 5,
        200..500 => 20,
        500..750 => 42,
        750..930 => 160,
        930..995 => 1200,
        _ => 6000,
    };
    let len = rng.usize(1..=longest);
    of_length(rng, len)
}

pub fn random_case(rng: &mut Rng) -> Case {
    match rng.u8(..100) {
        0..40 => Case::new(pick(rng, &BINARY), [operand(rng), operand(rng)]),
        40..50 => near_exact(rng),
        50..55 => Case::new("sqrt", [operand(rng).replacen('-', "+", 1)]),
        55..68 => Case::new(pick(rng, &UNARY), [operand(rng)]),
        68..76 => {
            let reach = pick(rng, &[3, 10, 45, 200]);
            let places = rng.i32(-reach..=reach).to_string();
            Case::new(pick(rng, &["round", "trunc"]), [operand(rng), places])
        }
        76..80 => {
            let reach = pick(rng, &[6, 40, 1010]);
            let typmod = [rng.i32(0..=reach), rng.i32(-reach..=reach)].map(|it| it.to_string());
            Case::new("typmod", [operand(rng)].into_iter().chain(typmod))
        }
        80..85 => {
            let (name, rows) = (pick(rng, &AGGREGATES), rng.usize(..9));
            let same = (rng.u8(..10) == 0).then(|| operand(rng));
            Case::new(name, (0..rows).map(|_| same.clone().unwrap_or_else(|| operand(rng))))
        }
        85..88 => float(rng),
        88..96 => Case::new("parse", [odd_text(rng)]),
        _ => Case::new("recv", [to_hex(&odd_wire(rng))]),
    }
}

/// Quotients and roots that are exact, or a tie, or one unit off: where estimates get corrected.
fn near_exact(rng: &mut Rng) -> Case {
    let [a, b] = [(); 2].map(|()| {
        let longest = pick(rng, &[9, 20, 40, 200, 900]);
        let len = rng.usize(1..longest);
        number(&format!("{}{}", integer(rng, len), pick(rng, &["", "", ".5"])))
    });
    let off = number(pick(rng, &["0", "0", "1", "-1", "1e-30", "-1e-30"]));
    match pick(rng, &["div", "mod", "divtrunc", "sqrt", "cmp", "sub"]) {
        "sqrt" => Case::new("sqrt", [(&a * &a + off).to_string()]),
        name @ ("cmp" | "sub") => {
            Case::new(name, [(&a + off).round(rng.i32(0..60)).unwrap().to_string(), a.to_string()])
        }
        name => Case::new(name, [(a * &b + off).to_string(), b.to_string()]),
    }
}

fn float(rng: &mut Rng) -> Case {
    // Short binary fractions give ties in the last decimal digit.
    let tie = (rng.u64(..) >> rng.u32(11..64)) as f64 / f64::from(1 << rng.u32(..8));
    match rng.u8(..4) {
        0 => Case::new("from_float4", [format!("{:e}", f32::from_bits(rng.u32(..)))]),
        1 => Case::new("from_float4", [format!("{:e}", tie as f32)]),
        2 => Case::new("from_float8", [format!("{:e}", f64::from_bits(rng.u64(..)))]),
        _ => Case::new("from_float8", [format!("{tie:e}")]),
    }
}

/// Pieces of the grammar, in any order.
pub fn odd_text(rng: &mut Rng) -> String {
    #[rustfmt::skip]
    const PIECES: [&str; 36] = [
        "0", "1", "7", "9", "10", "00", "12345678", "1", "1_0", "_", "_", ".", ".", "e", "E", "e-",
        "+", "-", " ", "\t", "\u{b}", "\u{c}", "0x", "0X", "0o", "0b", "f", "A", "nan", "NaN", "inf",
        "Infinity", "{1*40}", "1073741823", "\u{a0}", "١",
    ];
    let start = pick(rng, &["", "", "", "1", "-0x", "0b", "0O", " "]);
    (0..rng.usize(..6)).fold(start.to_owned(), |text, _| text + pick(rng, &PIECES))
}

/// Wire values that no server sends: with zero groups, hidden digits, or a fault.
fn odd_wire(rng: &mut Rng) -> Vec<u8> {
    let longest = pick(rng, &[4, 11, 70]);
    let count = rng.u16(..longest);
    let mut fields = vec![count, rng.i16(-6..12) as u16, pick(rng, &[0, 0x4000]), rng.u16(..30)];
    for _ in 0..count {
        let any = rng.u16(..10_000);
        fields.push(pick(rng, &[0, 5000, 9999, any, any]));
    }
    if rng.bool() {
        let at = rng.usize(..fields.len());
        fields[at] =
            pick(rng, &[1, 10_000, 0x3FFF, 0x4000, 0x7FFF, 0x8000, 0xC000, 0xD000, 0xFFFF]);
    }
    let mut bytes: Vec<u8> = fields.into_iter().flat_map(u16::to_be_bytes).collect();
    if rng.u8(..8) == 0 {
        bytes.resize(rng.usize(..bytes.len() + 3), 0);
    }
    bytes
}

/// Lengths in limbs: the thresholds, and the kernels' blocks, with their neighbours.
pub fn threshold_limbs() -> Vec<usize> {
    let thresholds = [VECTOR_CARRY_LIMBS, VECTOR_DIVISION_LIMBS, 2 * FFT_TERMS_PER_POINT];
    let centres = thresholds.into_iter().flat_map(|limbs| [limbs, 2 * limbs]);
    let centres = centres.chain([2, 5, 8, 16, IFMA_LIMBS, RECURSIVE_DIVISION_LIMBS]);
    centres.flat_map(|limbs| limbs - 1..=limbs + 1).collect()
}

pub fn threshold_cases(rng: &mut Rng) -> Vec<Case> {
    let mut cases = Vec::new();
    for a in threshold_limbs() {
        for b in threshold_limbs() {
            for name in ["add", "sub", "mul"] {
                cases.push(Case::new(name, [integer(rng, 8 * a), integer(rng, 8 * b - 7)]));
            }
            for name in ["div", "mod", "divtrunc"] {
                let divisor_len = 8 * b - rng.usize(..8);
                cases.push(Case::new(name, [integer(rng, 8 * (a + b)), integer(rng, divisor_len)]));
            }
        }
        cases.extend([2, 4, 8].map(|times| Case::new("sqrt", [integer(rng, 8 * times * a)])));
    }
    cases
}

/// Every operation on every edge, or pair of edges.
pub fn edge_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for a in EDGES {
        let with = |name, b: &str| Case::new(name, [a.to_owned(), b.to_owned()]);
        cases.extend(UNARY.map(|name| Case::new(name, [a.to_owned()])));
        for b in EDGES {
            cases.extend(BINARY.map(|name| with(name, b)));
        }
        for b in &EDGES[..6] {
            cases.extend(AGGREGATES.map(|name| with(name, b)));
        }
        for places in [i32::MIN, -131_073, -131_072, -131_071, 0, 16_383, 16_384, i32::MAX] {
            cases.extend(["round", "trunc"].map(|name| with(name, &places.to_string())));
        }
        cases.push(Case::new("typmod", [a, "1000", "-1000"].map(str::to_owned)));
    }
    cases
}

/// Values at and just past the format's limits, and columns so long that they would overflow
/// without a carry on the way.
pub fn limit_cases() -> Vec<Case> {
    const LINES: &str =
        "parse|{9*131072}.{9*16383} parse|{9*131073} parse|0.{0*16384} parse|1e131072
        parse|{0*200000}1 parse|0.{0*200000}1e200000 parse|1e999999999 parse|0e999999999
        parse|0e1073741824 parse|1e-999999999 parse|1e1073741824x parse|{1*140000}x
        parse|0x{f*108852} parse|0x{f*108853} parse|0x1{0*108853} parse|0x{f*108860}g
        parse|0b1{0*435411} parse|0b1{0*435412} parse|0o{7*145137} parse|0x{0*200000}f
        add|{9*131072}|1 sub|-{9*131072}.5|0.5 sub|1e131071|1e-16383 ceil|{9*131072}.1
        floor|-{9*131072}.1 round|{9*131072}.5|0 mul|{9*65536}|{9*65536} mul|{9*65536}|{9*65537}
        mul|{9*14000}|{9*117000} mul|0.{9*16383}|0.{r1*16383} mul|{9*15000}|{9*15000}
        div|{9*131072}|{9*65536} div|{9*131072}|0.1 mod|1e131071|{9*20000} div|1e40000|1{0*19998}1
        divtrunc|{9*131072}.{9*16383}|{r2*70000}.{r3*16383} sqrt|{9*131072}.{9*16383}
        sum|9e131071|9e131071|-9e131071 avg|9e131071|9e131071 var_pop|1e70000|-1e70000
        stddev_pop|1e70000|-1e70000 var_samp|1e-16383|3e-16383 recv|90007fff00003fff{270f*36864}";
    let fields = LINES.split_whitespace().map(|line| line.split('|'));
    fields.map(|mut line| Case::new(line.next().unwrap(), line.map(str::to_owned))).collect()
}

/// Lengths spread evenly by order of magnitude, from 1,000 digits to the limit.
pub fn long_case(rng: &mut Rng) -> Case {
    let mut long = || {
        let len = (1000.0 * 131.072_f64.powf(rng.f64())) as usize;
        of_length(rng, len)
    };
    let (a, b) = (long(), long());
    match pick(rng, &["add", "mul", "mul", "div", "div", "mod", "divtrunc", "sqrt"]) {
        "sqrt" => Case::new("sqrt", [a.trim_start_matches('-').to_owned()]),
        name => Case::new(name, [a, b]),
    }
}
