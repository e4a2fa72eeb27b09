//! `Numeric` and the accumulators, one value at a time.
//!
//! The peer is the narrowest type that holds the operands and the exact result: rust_decimal up to
//! 28 digits, and then fastnum's `D128` and `D256`.

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;

use fastnum::decimal::{Context, RoundingMode};
use fastnum::{D128, D256};
use fastrand::Rng;
use pagesum::numeric::{Accumulator, Numeric, Rounding, VarianceAccumulator};
use pagesum_testkit::grid::{Shape, Style, text};
use rust_decimal::prelude::{
    Decimal, FromPrimitive, MathematicalOps, RoundingStrategy, ToPrimitive,
};

use crate::cell::{Family, Grid, Race};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Compare,
    Negate,
    Abs,
    Round,
    Truncate,
    Floor,
    TrimScale,
    Parse,
    Print,
    ToFloat,
    FromFloat,
    ToInteger,
    FromInteger,
    Hash,
    Sqrt,
    Ln,
    Exp,
    Power,
    Sum,
    SumOfSquares,
}

const VALUES: usize = 500;

pub fn draw(grid: &mut Grid, rng: &mut Rng, shape: Shape) {
    use Work::*;
    let works = [
        Add,
        Add,
        Sub,
        Mul,
        Mul,
        Div,
        Div,
        Rem,
        Compare,
        Negate,
        Abs,
        Round,
        Truncate,
        Floor,
        TrimScale,
        Parse,
        Parse,
        Print,
        ToFloat,
        FromFloat,
        ToInteger,
        FromInteger,
        Hash,
        Sqrt,
        Ln,
        Exp,
        Power,
        Sum,
        SumOfSquares,
    ];
    let (work, is_mixed) = (works[rng.usize(..works.len())], rng.u8(..4) == 0);
    measure(grid, rng, shape, work, is_mixed);
}

/// With `is_mixed`, each value has up to three places fewer than its operand's scale.
pub fn measure(grid: &mut Grid, rng: &mut Rng, shape: Shape, work: Work, is_mixed: bool) {
    let ([mut a, mut b], [mut s, t]) =
        (shape.digits.map(|it| it as i32), shape.scales.map(|it| i32::from(it.max(0))));
    let spread = if is_mixed { 3 } else { 0 };
    match work {
        Work::Mul if a + b > 76 => (a, b) = (a.min(38), b.min(38)),
        Work::SumOfSquares => a = a.min(35),
        Work::ToInteger | Work::FromInteger => a = a.min(15 + s),
        Work::Exp | Work::Power => s = (s.max(a - 1)).max(spread) + spread.min(1) * 3,
        Work::Add | Work::Sub | Work::Rem | Work::Compare | Work::Sum => {
            (a, b) = (a.min(69 - (t - s).max(0)), b.min(69 - (s - t).max(0)))
        }
        _ => {}
    }
    let digits = match work {
        Work::Mul => (a + b).max(s + t),
        Work::SumOfSquares => (2 * (a + spread) + 3).max(2 * s),
        Work::Add | Work::Sub | Work::Rem | Work::Compare => {
            (a - s).max(b - t).max(0) + s.max(t) + spread + 1
        }
        Work::Div => a.max(b).max(a - s - (b - t) + spread + 3).max(16),
        Work::Sum => a.max(s) + spread + 3,
        _ => a.max(s),
    };
    let peer = [(28, "rust_decimal"), (38, "D128")]
        .iter()
        .find(|peer| digits <= peer.0)
        .map_or("D256", |peer| peer.1);
    // The peers take no blanks.
    let style = Some(shape.style).filter(|it| {
        work == Work::Parse
            && matches!(it, Style::Plus | Style::Exponent)
            && digits != 28
            && digits != 38
    });
    let label = format!(
        "Single: {work:?}, {peer}, digits {a} and {b}, scales {s} and {t}{}, {:?}",
        if is_mixed { " or fewer" } else { "" },
        style.unwrap_or(Style::Plain)
    );
    let Some(race) = grid.race(Family::Singles, label) else { return };
    let mut draw = |digits: i32, scale: i32| {
        let scale = (scale - rng.i32(0..=spread)).max(0);
        let text = text(rng, digits as u32, scale, style.unwrap_or(Style::Plain));
        if matches!(work, Work::Sqrt | Work::Ln | Work::Power) {
            text.replace('-', "")
        } else {
            text
        }
    };
    let texts: Vec<_> = (0..VALUES).map(|_| [draw(a, s), draw(b, t)]).collect();
    let places = s / 2;
    match peer {
        "rust_decimal" => beside::<Decimal>(race, work, &texts, places),
        "D128" => beside::<D128>(race, work, &texts, places),
        _ => beside::<D256>(race, work, &texts, places),
    }
}

/// The operations whose names differ between the types.
trait Number: Sized + Clone + Display + PartialOrd + std::hash::Hash {
    fn read(text: &str) -> Self;
    fn print(&self) -> String;
    fn compute<const WORK: u8>(&self, other: &Self, places: i32) -> Self;
    fn to_float(&self) -> f64;
    fn from_float(value: f64) -> Self;
    fn to_int(&self) -> i64;
    fn from_int(value: i64) -> Self;
    fn total<const SQUARES: bool>(pairs: &[[Self; 2]]) -> Self;
}

/// Each arm is the expression for one kind of work. The constant lets the compiler keep only one.
macro_rules! compute {
    (|$a:ident, $b:ident, $places:ident| $($work:ident => $result:expr,)*) => {
        #[inline(always)]
        fn compute<const WORK: u8>(&self, $b: &Self, $places: i32) -> Self {
            let $a = self;
            $(if WORK == Work::$work as u8 {
                return $result;
            })*
            unreachable!()
        }
    };
}

macro_rules! peer {
    () => {
        fn print(&self) -> String {
            self.to_string()
        }

        #[inline(always)]
        fn from_int(value: i64) -> Self {
            value.into()
        }

        fn total<const SQUARES: bool>(pairs: &[[Self; 2]]) -> Self {
            let add = |(sum, squares): (Self, Self), &[a, _]: &[Self; 2]| {
                (sum + a, if SQUARES { squares + a * a } else { squares })
            };
            black_box(pairs.iter().fold((Self::ZERO, Self::ZERO), add)).0
        }
    };
}

impl Number for Numeric {
    compute!(|a, b, places|
        Add => a + b, Sub => a - b, Mul => a * b, Div => a / b, Rem => a % b, Negate => -a, Abs => a.abs(),
        Round => a.round(places).unwrap(), Truncate => a.trunc(places), Floor => a.floor().unwrap(),
        TrimScale => a.trim_scale(), Sqrt => a.sqrt().unwrap(), Ln => a.ln().unwrap(), Exp => a.exp().unwrap(),
        Power => a.power(&Numeric::from_scaled_i128(15, 1).unwrap()).unwrap(),
    );

    #[inline(always)]
    fn read(text: &str) -> Self {
        text.parse().unwrap()
    }

    fn print(&self) -> String {
        Numeric::to_string(self)
    }

    #[inline(always)]
    fn to_float(&self) -> f64 {
        self.to_f64().unwrap()
    }

    fn from_float(value: f64) -> Self {
        Self::from_f64(value)
    }

    #[inline(always)]
    fn to_int(&self) -> i64 {
        self.to_integer(Rounding::TowardZero).unwrap()
    }

    #[inline(always)]
    fn from_int(value: i64) -> Self {
        value.into()
    }

    fn total<const SQUARES: bool>(pairs: &[[Self; 2]]) -> Self {
        let rows = pairs.iter().map(|[a, _]| a);
        if SQUARES {
            VarianceAccumulator::from_iter(rows).sum()
        } else {
            Accumulator::from_iter(rows).sum()
        }
        .unwrap()
        .unwrap()
    }
}

impl Number for Decimal {
    peer!();
    compute!(|a, b, places|
        Add => a + b, Sub => a - b, Mul => a * b, Div => a / b, Rem => a % b, Negate => -*a, Abs => a.abs(),
        Round => a.round_dp_with_strategy(places as u32, RoundingStrategy::MidpointAwayFromZero),
        Truncate => a.trunc_with_scale(places as u32), Floor => a.floor(), TrimScale => a.normalize(),
        Sqrt => a.sqrt().unwrap(), Ln => a.ln(), Exp => a.exp(), Power => a.powd(Decimal::new(15, 1)),
    );

    #[inline(always)]
    fn read(text: &str) -> Self {
        text.parse().unwrap()
    }

    fn to_float(&self) -> f64 {
        self.to_f64().unwrap()
    }

    fn from_float(value: f64) -> Self {
        Self::from_f64(value).unwrap()
    }

    #[inline(always)]
    fn to_int(&self) -> i64 {
        self.to_i64().unwrap()
    }
}

macro_rules! fastnum {
    ($($Type:ident),*) => {$(
        impl Number for $Type {
            peer!();
            compute!(|a, b, places|
                Add => *a + *b, Sub => *a - *b, Mul => *a * *b, Div => *a / *b, Rem => *a % *b, Negate => -*a,
                Abs => a.abs(), Round => a.round(places as i16), Truncate => a.trunc_with_scale(places as i16),
                Floor => a.floor(), TrimScale => a.reduce(), Sqrt => a.sqrt(), Ln => a.ln(), Exp => a.exp(),
                Power => a.pow(const { Self::parse_str("1.5", Context::default()) }),
            );

            #[inline(always)]
            fn read(text: &str) -> Self {
                Self::from_str(text, Context::default()).unwrap()
            }

            fn to_float(&self) -> f64 {
                (*self).to_f64()
            }

            fn from_float(value: f64) -> Self {
                Self::from_f64(value)
            }

            #[inline(always)]
            fn to_int(&self) -> i64 {
                self.with_rounding_mode(RoundingMode::Down).to_i64().unwrap()
            }
        }
    )*};
}

fastnum!(D128, D256);

/// A pass over the values. If it is given a vector, it also appends each result as text.
type Pass<'a> = Box<dyn Fn(Option<&mut Vec<String>>) + 'a>;

fn pass<'a, I: 'a, R: Display>(inputs: Vec<I>, work: impl Fn(&I) -> R + 'a) -> Pass<'a> {
    Box::new(move |results| match results {
        Some(results) => results.extend(inputs.iter().map(|input| work(input).to_string())),
        None => black_box(&inputs).iter().for_each(|input| _ = black_box(&work(input))),
    })
}

fn pass_for<'a, T: Number + 'a>(work: Work, texts: &'a [[String; 2]], places: i32) -> Pass<'a> {
    let is_binary = work as u8 <= Work::Compare as u8;
    let pairs: Vec<_> = texts
        .iter()
        .map(|pair| [T::read(&pair[0]), T::read(&pair[usize::from(is_binary)])])
        .collect();
    macro_rules! computing {
        ($($work:ident),*) => {
            match work {
                $(Work::$work => return pass(pairs, move |[a, b]| a.compute::<{ Work::$work as u8 }>(b, places)),)*
                _ => {}
            }
        };
    }
    computing!(
        Add, Sub, Mul, Div, Rem, Negate, Abs, Round, Truncate, Floor, TrimScale, Sqrt, Ln, Exp,
        Power
    );
    let floats = texts.iter().map(|[a, _]| a.parse::<f64>().unwrap());
    let state = RandomState::new();
    match work {
        Work::Compare => pass(pairs, |[a, b]| u8::from(a < b)),
        Work::Parse => pass(texts.iter().collect(), |[a, _]| T::read(a)),
        Work::Print => pass(pairs, |[a, _]| a.print()),
        Work::ToFloat => pass(pairs, |[a, _]| a.to_float()),
        Work::FromFloat => pass(floats.collect(), |&float| T::from_float(float)),
        Work::ToInteger => pass(pairs, |[a, _]| a.to_int()),
        Work::FromInteger => {
            pass(floats.map(|float| float as i64).collect(), |&integer| T::from_int(integer))
        }
        // Hashes differ between the types, so there is nothing to compare.
        Work::Hash => pass(pairs, move |[a, _]| {
            black_box(state.hash_one(a));
            0_u64
        }),
        Work::Sum => pass(vec![pairs], |pairs| T::total::<false>(pairs)),
        _ => pass(vec![pairs], |pairs| T::total::<true>(pairs)),
    }
}

fn beside<T: Number>(race: Race<'_>, work: Work, texts: &[[String; 2]], places: i32) {
    let passes = [pass_for::<T>(work, texts, places), pass_for::<Numeric>(work, texts, places)];
    let [theirs, ours] = passes.each_ref().map(|pass| {
        let mut results = Vec::new();
        pass(Some(&mut results));
        results.iter().map(|text| Numeric::read(text)).collect::<Vec<_>>()
    });
    // The peers round these results to other numbers of digits, and some not correctly.
    let is_rounded = matches!(
        work,
        Work::Div
            | Work::ToFloat
            | Work::FromFloat
            | Work::Sqrt
            | Work::Ln
            | Work::Exp
            | Work::Power
    );
    let is_near =
        |a: &Numeric, b: &Numeric| (a - b).abs().to_float() <= 1e-13 * (1.0 + a.abs().to_float());
    if let Some((a, b)) =
        theirs.iter().zip(&ours).find(|(a, b)| a != b && !(is_rounded && is_near(a, b)))
    {
        eprintln!("the peer gives {a}, and we give {b}");
        race.check(false);
    }
    race.run(VALUES, || passes[0](None), || passes[1](None));
}
