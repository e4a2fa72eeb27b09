//! Our answer to a case, in the form that `answer.sql` gives the server's.

use std::hash::{BuildHasher, RandomState};

use pagesum::cpu::Kernel;
use pagesum::numeric::{
    Accumulator, Engine, Error, Numeric, Rounding, Typmod, VarianceAccumulator,
};

use crate::case::{Case, abridge, from_hex, to_hex};

/// The answer, once every kernel has agreed with it.
pub fn answer(case: &Case) -> String {
    let operands = case.expanded();
    evaluate(case, &operands).unwrap_or_else(|error| format!("ERROR {}", error.sqlstate()))
}

/// Text and wire bytes.
fn show(value: &Numeric) -> String {
    let wire = value.to_wire();
    let text = value.to_string();
    for copy in [Numeric::from_wire(&wire), Numeric::from_disk(&value.to_disk())] {
        assert!(copy.is_ok_and(|copy| copy == *value && copy.scale() == value.scale()), "{text}");
    }
    format!("{text} {}", to_hex(&wire))
}

fn evaluate(case: &Case, operands: &[String]) -> Result<String, Error> {
    let number = |index: usize| operands[index].parse::<Numeric>();
    let integer = |index: usize| operands[index].parse::<i32>().unwrap();
    let binary = |short: fn(&_, &_) -> _, long: fn(&_, &_, &_) -> _| {
        let (a, b) = (number(0)?, number(1)?);
        on_every_kernel(case, short(&a, &b), |kernel| long(&Engine::new(kernel), &a, &b))
    };
    let cast = Rounding::HalfAwayFromZero;
    let result = match case.operation.as_str() {
        "parse" => number(0)?,
        "recv" => return receive(&from_hex(&operands[0])).map(|value| show(&value)),
        "add" => number(0)?.try_add(&number(1)?)?,
        "sub" => number(0)?.try_sub(&number(1)?)?,
        "mul" => binary(Numeric::try_mul, Engine::mul)?,
        "div" => binary(Numeric::try_div, Engine::div)?,
        "mod" => binary(Numeric::try_rem, Engine::rem)?,
        "divtrunc" => binary(Numeric::div_trunc, Engine::div_trunc)?,
        "sqrt" => {
            let square = number(0)?;
            on_every_kernel(case, square.sqrt(), |kernel| Engine::new(kernel).sqrt(&square))?
        }
        "cmp" => compare(&number(0)?, &number(1)?),
        "neg" => -number(0)?,
        "abs" => number(0)?.abs(),
        "sign" => number(0)?.sign(),
        "ceil" => number(0)?.ceil()?,
        "floor" => number(0)?.floor()?,
        "trim_scale" => number(0)?.trim_scale(),
        "round" => number(0)?.round(integer(1))?,
        "trunc" => number(0)?.trunc(integer(1)),
        "exp" => number(0)?.exp()?,
        "ln" => number(0)?.ln()?,
        "log10" => number(0)?.log10()?,
        "log" => number(1)?.log(&number(0)?)?,
        "pow" => number(0)?.power(&number(1)?)?,
        "gcd" => number(0)?.gcd(&number(1)?)?,
        "lcm" => number(0)?.lcm(&number(1)?)?,
        "factorial" => Numeric::factorial(number(0)?.to_integer(cast)?)?,
        "width_bucket" => number(0)?.width_bucket(&number(1)?, &number(2)?, integer(3))?.into(),
        "min_scale" => match number(0)?.min_scale() {
            Some(scale) => scale.into(),
            None => return Ok("NULL".to_owned()),
        },
        "typmod" => {
            let typmod = Typmod::new(integer(1), integer(2))?;
            assert_eq!(Typmod::from_raw(typmod.to_raw()), Ok(Some(typmod)));
            return Ok(format!("{} {}", typmod.to_raw(), show(&number(0)?.apply_typmod(typmod)?)));
        }
        "int2" => number(0)?.to_integer::<i16>(cast)?.into(),
        "int4" => number(0)?.to_integer::<i32>(cast)?.into(),
        "int8" => number(0)?.to_integer::<i64>(cast)?.into(),
        "float4" => return Ok(to_hex(&number(0)?.to_f32()?.to_be_bytes())),
        "float8" => return Ok(to_hex(&number(0)?.to_f64()?.to_be_bytes())),
        "from_float4" => Numeric::from_f32(operands[0].parse().unwrap()),
        "from_float8" => Numeric::from_f64(operands[0].parse().unwrap()),
        name => {
            let rows = (0..operands.len()).map(number).collect::<Result<Vec<_>, _>>()?;
            let expected = finish(name, &rows.iter().collect());
            for kernel in Kernel::available() {
                assert_same(case, kernel, &expected, &from_wire_in_halves(name, &rows, kernel));
            }
            return Ok(expected?.map_or("NULL".to_owned(), |value| show(&value)));
        }
    };
    Ok(show(&result))
}

fn on_every_kernel(
    case: &Case,
    expected: Result<Numeric, Error>,
    operation: impl Fn(Kernel) -> Result<Numeric, Error>,
) -> Result<Numeric, Error> {
    let expected = expected.map(Some);
    for kernel in Kernel::available() {
        assert_same(case, kernel, &expected, &operation(kernel).map(Some));
    }
    expected.map(Option::unwrap)
}

type Outcome = Result<Option<Numeric>, Error>;

fn assert_same(case: &Case, kernel: Kernel, expected: &Outcome, found: &Outcome) {
    let scale = |outcome: &Outcome| outcome.as_ref().ok()?.as_ref()?.scale();
    let shown = |outcome| abridge(&format!("{outcome:?}"));
    let same = found == expected && scale(found) == scale(expected);
    assert!(same, "{case}: {kernel} gives {}, not {}", shown(found), shown(expected));
}

/// An accumulator must read wire bytes just as a value does, with its lanes in place or not.
fn receive(bytes: &[u8]) -> Result<Numeric, Error> {
    let value = Numeric::from_wire(bytes);
    let mut accumulator = Accumulator::from_iter([Numeric::ZERO]);
    let mut expected = Numeric::ZERO;
    for _ in 0..2 {
        assert_eq!(accumulator.add_wire(bytes).err(), value.as_ref().err().copied());
        let sum = value.as_ref().map_or(Ok(Numeric::ZERO), |value| expected.try_add(value));
        assert_eq!(format!("{:?}", accumulator.sum()), format!("{:?}", sum.clone().map(Some)));
        expected = sum.unwrap_or_default();
    }
    value
}

fn compare(a: &Numeric, b: &Numeric) -> Numeric {
    let hasher = RandomState::new();
    assert_eq!(a == b, hasher.hash_one(a) == hasher.hash_one(b), "hashes of {a} and {b}");
    Numeric::from(a.cmp(b) as i8)
}

fn finish(name: &str, rows: &VarianceAccumulator) -> Outcome {
    match name {
        "sum" => rows.sum(),
        "avg" => rows.avg(),
        "var_samp" => rows.var_samp(),
        "var_pop" => rows.var_pop(),
        "stddev_samp" => rows.stddev_samp(),
        "stddev_pop" => rows.stddev_pop(),
        _ => panic!("unknown operation {name}"),
    }
}

fn from_wire_in_halves(name: &str, rows: &[Numeric], kernel: Kernel) -> Outcome {
    macro_rules! merged {
        ($Accumulator:ident) => {{
            let mut halves = [0, 1].map(|_| $Accumulator::with_kernel(kernel));
            for (index, row) in rows.iter().enumerate() {
                halves[2 * index / rows.len()].add_wire(&row.to_wire()).unwrap();
            }
            let [mut first, second] = halves;
            first.merge(&second);
            first
        }};
    }
    match name {
        "sum" => merged!(Accumulator).sum(),
        "avg" => merged!(Accumulator).avg(),
        _ => finish(name, &merged!(VarianceAccumulator)),
    }
}
