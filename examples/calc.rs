//! A line calculator that answers as PostgreSQL does.
//!
//! Each line of standard input is `OP A [B]`, separated by tabs, and gets one line of output: the
//! result, `NULL`, or `ERROR` and the SQLSTATE. `log B X` has the base first, as in SQL, and
//! `hash A SEED` is `hash_numeric_extended`.
//!
//! ```text
//! $ printf 'div\t1\t3\nsqrt\t-1\n' | cargo run -q --example calc
//! 0.33333333333333333333
//! ERROR 2201F
//! ```

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;

use pagesum::numeric::{Error, Numeric};

/// The server's codes for an unknown function, and for bytes that are not hex or not UTF-8.
const UNDEFINED_FUNCTION: &str = "42883";
const INVALID_HEX: &str = "22023";
const INVALID_ENCODING: &str = "22021";

struct SqlState(&'static str);

impl From<Error> for SqlState {
    fn from(error: Error) -> Self {
        Self(error.sqlstate())
    }
}

fn main() -> io::Result<()> {
    match answer_lines() {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

fn answer_lines() -> io::Result<()> {
    let mut input = BufReader::new(io::stdin().lock());
    let mut output = BufWriter::new(io::stdout().lock());
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        let text = str::from_utf8(&line).map_err(|_| SqlState(INVALID_ENCODING));
        match text.and_then(|text| evaluate(text.trim_end_matches(['\n', '\r']))) {
            Ok(result) => writeln!(output, "{result}")?,
            Err(SqlState(code)) => writeln!(output, "ERROR {code}")?,
        }
        // Whoever is typing, or waits for this answer before the next question, gets it now.
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    output.flush()
}

fn evaluate(line: &str) -> Result<String, SqlState> {
    let number = str::parse::<Numeric>;
    let result = match line.split('\t').collect::<Vec<_>>()[..] {
        ["parse", a] => number(a)?,
        ["add", a, b] => number(a)?.try_add(&number(b)?)?,
        ["sub", a, b] => number(a)?.try_sub(&number(b)?)?,
        ["mul", a, b] => number(a)?.try_mul(&number(b)?)?,
        ["div", a, b] => number(a)?.try_div(&number(b)?)?,
        ["mod", a, b] => number(a)?.try_rem(&number(b)?)?,
        ["divtrunc", a, b] => number(a)?.div_trunc(&number(b)?)?,
        ["sqrt", a] => number(a)?.sqrt()?,
        ["exp", a] => number(a)?.exp()?,
        ["ln", a] => number(a)?.ln()?,
        ["log10" | "log", a] => number(a)?.log10()?,
        ["log", base, a] => {
            let base = number(base)?;
            number(a)?.log(&base)?
        }
        ["pow", a, b] => number(a)?.power(&number(b)?)?,
        ["gcd", a, b] => number(a)?.gcd(&number(b)?)?,
        ["lcm", a, b] => number(a)?.lcm(&number(b)?)?,
        ["factorial", n] => Numeric::factorial(integer(n)?)?,
        ["min_scale", a] => match number(a)?.min_scale() {
            Some(scale) => scale.into(),
            None => return Ok("NULL".to_owned()),
        },
        ["hash", a] => number(a)?.hash_numeric().into(),
        ["hash", a, seed] => number(a)?.hash_numeric_extended(integer(seed)?).into(),
        ["round", a] => number(a)?.round(0)?,
        ["round", a, b] => number(a)?.round(integer(b)?)?,
        ["trunc", a] => number(a)?.trunc(0),
        ["trunc", a, b] => number(a)?.trunc(integer(b)?),
        ["cmp", a, b] => Numeric::from(number(a)?.cmp(&number(b)?) as i8),
        ["send", a] => return Ok(to_hex(&number(a)?.to_wire())),
        ["recv", a] => Numeric::from_wire(&from_hex(a).ok_or(SqlState(INVALID_HEX))?)?,
        _ => return Err(SqlState(UNDEFINED_FUNCTION)),
    };
    Ok(result.to_string())
}

fn integer<T: FromStr<Err = ParseIntError>>(text: &str) -> Result<T, Error> {
    text.trim_ascii().parse::<T>().map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => Error::OutOfRange,
        _ => Error::InvalidText,
    })
}

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}
