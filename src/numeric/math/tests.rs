//! The stated error bounds. A bound that is too tight spoils only one result in many thousands, so
//! each approximation is compared here with one of far higher precision.

use fastrand::Rng;

use super::fixed::Fixed;
use super::wide::Wide;
use super::{product, quick, radix, series, ziv};
use crate::numeric::Numeric;
use crate::numeric::small::Small;
use crate::numeric::view::ViewBuffer;
use crate::words::slices;

/// Words that make long carries, among random ones.
fn random_words(rng: &mut Rng, len: usize) -> Vec<u64> {
    let plain = rng.bool();
    let word = |_| [rng.u64(..), u64::MAX, 0, 1, 1 << 63][if plain { 0 } else { rng.usize(..5) }];
    (0..len).map(word).collect()
}

fn plain_product(a: &[u64], b: &[u64]) -> Vec<u64> {
    let mut product = vec![0; a.len() + b.len()];
    for (index, &word) in a.iter().enumerate() {
        product[index + b.len()] = slices::add_mul(&mut product[index..][..b.len()], b, word);
    }
    product
}

#[track_caller]
fn assert_within(found: &Fixed, precise: &Fixed, bits: i32) {
    let point = found.point.max(precise.point);
    let error = found.at(point).distance(precise.at(point)).0;
    assert!(error.is_zero() || error.magnitude() <= -bits, "2^{} for {bits}", error.magnitude());
}

#[test]
fn products_and_quotients_agree_with_the_plain_product() {
    let mut rng = Rng::with_seed(1);
    for round in 0..3000 {
        let lens = if round < 12 { 320..900 } else { 1..9 };
        let [a, b] = [(); 2].map(|()| {
            let len = rng.usize(lens.clone());
            Fixed::new(random_words(&mut rng, len), len)
        });
        let b = if round % 3 == 0 { &a } else { &b };
        let exact = Fixed::new(plain_product(&a.words, &b.words), a.point + b.point);
        assert_eq!(a.mul(b, exact.point).words, exact.words);
        let point = rng.usize(..=exact.point);
        let (lost, too_large) = exact.at(point).distance(a.mul(b, point));
        assert!(!too_large && lost.words.len() <= 1);
        assert!(lost.words.iter().all(|&units| units <= a.point.min(b.point) as u64 + 1));
        let len = a.point.max(b.point) + 1;
        let padded = |value: &Fixed| [&value.words[..], &vec![0; len - value.words.len()]].concat();
        let (mut general, mut unrolled) = (vec![1; len], vec![1; len]);
        product::mul(&mut general, &a.words, &b.words, len - 1);
        product::mul_fractions(&mut unrolled, &padded(&a), &padded(b));
        assert!(general == unrolled || round < 12);
        if !exact.is_zero() {
            let unit = |point| Fixed::new(vec![1], point);
            assert_eq!(exact.div(b, a.point).words, a.words);
            let just_below = exact.clone().distance(unit(exact.point)).0;
            assert_eq!(just_below.div(b, a.point).plus(&unit(a.point)).words, a.words);
        }
    }
}

#[test]
fn the_fullest_columns_of_the_longest_product_do_not_overflow() {
    // (2^n - 1)^2 is 2^2n - 2^(n + 1) + 1.
    let len = *product::LONG_PRODUCT_WORDS.end();
    let ones = Fixed::new(vec![u64::MAX; len], 0);
    let square = [vec![1], vec![0; len - 1], vec![u64::MAX - 1], vec![u64::MAX; len - 1]].concat();
    assert!(ones.mul(&ones, 0).words == square);
}

#[test]
fn the_series_keep_their_bounds() {
    let mut rng = Rng::with_seed(2);
    for round in 0..1500 {
        let bits = rng.i32(8..if round < 40 { 6000 } else { 500 });
        let len = bits as usize / 64 + 2;
        let zeros = [0, 0, rng.usize(..70), rng.usize(..64 * len)][round % 4];
        let fraction = Fixed::new(random_words(&mut rng, len), len).halved(zeros);
        let x = fraction.clone().times(2);
        assert_within(&series::exp(&x, bits), &series::exp(&x, 2 * bits + 200), bits);
        let x = match rng.bool() {
            true => fraction.times(9).plus(&Fixed::one(len)),
            false => fraction.times(7).halved(3).distance(Fixed::one(len)).0,
        };
        assert_within(&series::ln(&x, bits), &series::ln(&x, 2 * bits + 200), bits);
    }
}

#[track_caller]
fn assert_accurate(found: Wide, precise: &Fixed) {
    let mantissa = vec![0, 0, 0, 0, found.mantissa as u64, (found.mantissa >> 64) as u64];
    let value = Fixed::new(mantissa, 0).at(12).halved((256 - found.exponent) as usize);
    assert_within(&value, precise, found.accuracy - found.magnitude() + 1);
}

#[test]
fn the_first_attempt_keeps_its_bounds() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..4000 {
        let scale = rng.i32(0..=38);
        let mut coefficient = (rng.u128(..) >> rng.u32(..128)).max(1);
        if rng.u8(..4) == 0 {
            coefficient = 10_u128.pow(scale as u32).abs_diff(coefficient >> 64).max(1);
        }
        let small = Small { coefficient, scale, negative: false };
        let (number, mut buffer) = (Numeric::from_small(small), ViewBuffer::default());
        let view = number.view(&mut buffer).unwrap();
        let (x, precise) = (Wide::of(small).unwrap(), radix::to_binary(view, 0, 500));
        assert_accurate(x, &precise);
        assert_accurate(x.reciprocal(), &Fixed::one(0).div(&precise, 8));
        if let Some((logarithm, _)) = quick::wide_ln(small) {
            assert_accurate(logarithm, &ziv::approximate_ln(view, 300));
        }
        if let Some(power) = quick::wide_exp(x, false) {
            let root = series::exp(&precise.halved(6), 500);
            let precise = (0..6).fold(root, |power, _| power.mul(&power, 8));
            assert_accurate(power, &precise);
            assert_accurate(quick::wide_exp(x, true).unwrap(), &Fixed::one(0).div(&precise, 8));
        }
    }
}
