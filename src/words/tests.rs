//! Each routine against the identity that defines it, or against the standard library. Words near
//! the ends of their range make the rare corrections frequent.

use fastrand::Rng;

use super::parse::{FEW_BYTES, Parsed, parse, parse_few};
use super::print::Digits;
use super::{Divisor, Signed, Uint, float, slices};

const ROUNDS: usize = if cfg!(miri) { 20 } else { 20_000 };

fn words(rng: &mut Rng, len: usize) -> Vec<u64> {
    let word = |_| match rng.u8(..8) {
        0 => rng.u64(..3),
        1 => u64::MAX - rng.u64(..3),
        2 => (1_u64 << rng.u32(..64)).wrapping_sub(rng.u64(..2)),
        3 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    };
    (0..len).map(word).collect()
}

fn uint<const N: usize>(rng: &mut Rng) -> Uint<N> {
    let len = rng.usize(1..=N);
    let words = words(rng, len);
    Uint(std::array::from_fn(|index| words.get(index).copied().unwrap_or(0)))
}

fn product(a: &[u64], b: &[u64]) -> Vec<u64> {
    let mut product = vec![0; a.len() + b.len()];
    for (index, &word) in a.iter().enumerate() {
        product[index + b.len()] = slices::add_mul(&mut product[index..][..b.len()], b, word);
    }
    product
}

/// By division of 128 bits, which none of the code under test uses.
fn digits_of<const N: usize>(mut value: Uint<N>) -> String {
    let mut digits = Vec::new();
    while !value.is_zero() {
        let mut rest = 0;
        for word in value.0.iter_mut().rev() {
            rest = rest << 64 | u128::from(*word);
            (*word, rest) = ((rest / 10) as u64, rest % 10);
        }
        digits.push(char::from(b'0' + rest as u8));
    }
    digits.iter().rev().collect()
}

#[test]
fn two_words_compute_as_u128_does() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..ROUNDS {
        let (a, b) = (uint::<2>(&mut rng), uint::<2>(&mut rng));
        let (x, y) = (a.low_u128(), b.low_u128());
        assert_eq!(a.checked_mul(b).map(Uint::low_u128), x.checked_mul(y), "{x} * {y}");
        if let Some(quotient) = x.checked_div(y) {
            assert_eq!(
                a.div_rem(b),
                (Uint::from_u128(quotient), Uint::from_u128(x % y)),
                "{x} / {y}"
            );
        }
    }
}

fn divides<const N: usize>(rng: &mut Rng) {
    let (a, b) = (uint::<N>(rng), uint::<N>(rng));
    let whole = product(&a.0, &b.0);
    let fitting = (slices::trimmed(&whole).len() <= N).then(|| whole[..N].to_vec());
    assert_eq!(a.checked_mul(b).map(|it| it.0.to_vec()), fitting, "{a:?} * {b:?}");
    if !b.is_zero() {
        let (quotient, remainder) = a.div_rem(b);
        let mut back = product(&quotient.0, &b.0);
        slices::add(&mut back, &remainder.0);
        assert!(remainder < b && slices::trimmed(&back) == slices::trimmed(&a.0), "{a:?} / {b:?}");
        if b.fits(1) {
            assert_eq!(a.divided_by_word(Divisor::new(b.0[0])), (quotient, remainder.0[0]));
        }
    }
}

#[test]
fn a_quotient_and_its_remainder_give_the_dividend_back() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..ROUNDS {
        divides::<4>(&mut rng);
        divides::<8>(&mut rng);
    }
}

#[test]
fn a_root_is_that_of_every_number_up_to_the_next_square() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..ROUNDS {
        let len = rng.usize(1..8);
        let mut root = words(&mut rng, len);
        root[len - 1] = root[len - 1].max(1);
        let mut square = product(&root, &root);
        // Up to twice the root may be added.
        for _ in 0..rng.u8(..3) {
            let part = if rng.bool() { root.clone() } else { words(&mut rng, len - 1) };
            slices::add(&mut square, &part);
        }
        let mut found = vec![0; len + 1];
        slices::sqrt(&mut found, &mut square);
        assert_eq!(slices::trimmed(&found), root);
    }
}

#[test]
fn digits_are_counted_trimmed_and_printed() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..ROUNDS / 4 {
        let value = uint::<4>(&mut rng);
        let value = value.times_power(rng.u32(..40)).unwrap_or(value);
        let (digits, most, scale) = (digits_of(value), rng.usize(..45), rng.usize(..79));
        assert_eq!(value.digit_count() as usize, digits.len());

        let (trimmed, zeros) = value.without_zeros(most as u32);
        if !value.is_zero() {
            let expected = (digits.len() - digits.trim_end_matches('0').len()).min(most);
            assert_eq!(
                (digits_of(trimmed) + &"0".repeat(expected), zeros as usize),
                (digits.clone(), expected)
            );
        }

        let mut expected = format!("-{digits:0>width$}", width = scale + 1);
        if scale > 0 {
            expected.insert(expected.len() - scale, '.');
        }
        let mut text = [0; 100];
        let printed = Digits::of(Signed { magnitude: value, negative: true }, scale).unwrap();
        let len = printed.write(|at, word| text[at..at + 8].copy_from_slice(&word.to_le_bytes()));
        assert_eq!(str::from_utf8(&text[..len]), Ok(&*expected));
    }
}

/// The standard library's grammar for floats is the same, apart from blanks and special values.
#[test]
fn text_is_read_as_the_standard_library_reads_it() {
    let mut rng = Rng::with_seed(5);
    for _ in 0..ROUNDS {
        let len = if rng.bool() { rng.usize(..8) } else { rng.usize(..60) };
        let mut text: Vec<u8> = (0..len).map(|_| rng.u8(b'0'..=b'9')).collect();
        for _ in 0..rng.u8(..4) {
            let place = [0, rng.usize(..=text.len()), text.len().saturating_sub(rng.usize(..4))];
            text.insert(place[rng.usize(..3)], rng.choice(*b"....--+eeE \r/:x\xb0").unwrap());
        }
        let before = rng.usize(..20);
        let bytes = [&b"1e.-9 77777777777777"[..before], &text].concat();
        let text = String::from_utf8_lossy(&text);
        let (number, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text.trim(), "0"));
        let is_usual = text.trim().parse::<f64>().is_ok()
            && exponent.trim_start_matches(['+', '-']).len() <= 4;
        let expected = is_usual.then(|| {
            let places = number.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
            let digits = number.replace(['+', '-', '.'], "").trim_start_matches('0').to_owned();
            (digits, number.starts_with('-'), places - exponent.parse::<i32>().unwrap())
        });
        if let Some(Some(Parsed { coefficient, scale })) =
            (text.len() <= FEW_BYTES).then(|| parse_few(&bytes[before..]))
        {
            assert_eq!(
                Some((digits_of(coefficient.magnitude), coefficient.negative, scale)),
                expected
            );
        }
        let found = parse::<4>(&bytes, before).map(|Parsed { coefficient, scale }| {
            (digits_of(coefficient.magnitude), coefficient.negative, scale)
        });
        assert_eq!(found, expected, "{text:?} after {before} bytes");
    }
}

#[test]
fn floats_halfway_between_two_decimals_go_to_the_even_one() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..ROUNDS / 2 {
        // Sixteen digits that end in 5, of which up to eight are after the point.
        let places = rng.u32(..=8);
        let (least, fives) = (10_u64.pow(15), 5_u64.pow(places.max(1)));
        let odd = rng.u64(least / fives + 1..9 * least / fives) | 1;
        let tie = if places == 0 { (odd * 5) as f64 } else { odd as f64 / f64::from(1 << places) };
        let (digits, scale) = float::to_digits(tie, 15).expect("an exact tie is not in doubt");
        let found: f64 = format!("{}e{}", digits.magnitude.low_u128(), -scale).parse().unwrap();
        assert_eq!(format!("{found:.14e}"), format!("{tie:.14e}"));
    }
}

#[test]
fn floats_are_the_nearest_and_seldom_in_doubt() {
    let (mut rng, mut doubts) = (Rng::with_seed(6), 0);
    for _ in 0..ROUNDS / 2 {
        let (magnitude, scale) = (uint::<4>(&mut rng), rng.i32(-100..100));
        let nearest: f64 = format!("0{}e{}", digits_of(magnitude), -scale).parse().unwrap();
        match float::to_f64(Signed { magnitude, negative: false }, scale) {
            Some(found) => assert_eq!(found, nearest),
            None => doubts += 1,
        }
        if let Some((digits, scale)) = float::to_digits(nearest, 15) {
            let found: f64 = format!("{}e{}", digits.magnitude.low_u128(), -scale).parse().unwrap();
            assert_eq!(format!("{found:.14e}"), format!("{nearest:.14e}"));
        }
    }
    assert!(doubts <= 2 + ROUNDS / 100, "{doubts}");
}
