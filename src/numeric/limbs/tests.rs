//! Every method of division, brought down to short operands by low thresholds.

use super::*;

/// Limbs at the ends of their range push each estimate to its worst.
fn extreme_limbs(rng: &mut fastrand::Rng, len: usize) -> Vec<u32> {
    let usual = rng.usize(..6);
    let limb = |_| {
        let kind = if rng.u8(..8) == 0 { rng.usize(..6) } else { usual };
        [0, 1, BASE / 2, BASE - 1].get(kind).copied().unwrap_or_else(|| rng.u32(..BASE))
    };
    (0..len).map(limb).collect()
}

/// `a * b + rest`, as long as both factors, by no kernel.
fn on_paper(a: &[u32], b: &[u32], rest: &[u32]) -> Vec<u32> {
    let mut columns: Vec<u64> = rest.iter().map(|&limb| limb.into()).collect();
    columns.resize(a.len() + b.len(), 0);
    for (row, &a) in a.iter().enumerate() {
        columns[row..].iter_mut().zip(b).for_each(|(it, &b)| *it += u64::from(a) * u64::from(b));
    }
    let settle = |carry: &mut u64, column: u64| {
        let total = column + *carry;
        *carry = total / u64::from(BASE);
        Some((total % u64::from(BASE)) as u32)
    };
    columns.into_iter().scan(0, settle).collect()
}

#[test]
fn estimates_are_close_and_divisions_exact() {
    let mut rng = fastrand::Rng::with_seed(1);
    let kernels: Vec<_> = Kernel::available().collect();
    let (mut certain_ones, mut wrong_ones) = (0, 0);
    for case in 0..6000 {
        let thresholds = [rng.choice([1, 96]).unwrap(), rng.usize(8..20), rng.usize(8..60)];
        let algorithms =
            Algorithms::with_thresholds(rng.choice(&kernels).copied().unwrap(), thresholds);
        let [quotient, mut divisor] =
            [rng.usize(1..90), rng.usize(1..90)].map(|len| extreme_limbs(&mut rng, len));
        let top = divisor.len() - 1;
        divisor[top] = divisor[top].max(1);
        let len = rng.usize(..=top);
        let mut rest = extreme_limbs(&mut rng, len);
        rest.resize(divisor.len(), 0);
        if rng.u8(..3) == 0 {
            rest[top] = rng.u32(..divisor[top]);
        }
        if rng.bool() {
            let distance = std::mem::replace(&mut rest, divisor.clone());
            sub(&mut rest, &distance);
            decrement(&mut rest);
        }
        let mut dividend = on_paper(&quotient, &divisor, &rest);

        let mut found = vec![7; quotient.len()];
        let certain =
            algorithms.estimate(&mut found, Dividend { limbs: &dividend, shift: 0 }, &divisor);
        let (mut above, mut below) = (quotient.clone(), quotient.clone());
        increment(&mut above, 1);
        let neighbours =
            [(above.iter().any(|&limb| limb > 0), above), (!decrement(&mut below), below)];
        let one_off = neighbours.iter().any(|(exists, limbs)| *exists && *limbs == found);
        assert!(found == quotient || (one_off && !certain), "case {case}");
        certain_ones += usize::from(certain);
        wrong_ones += usize::from(one_off);

        algorithms.div(&mut found, &mut dividend.clone(), &divisor, Remainder::Unused);
        assert!(found == quotient, "case {case}");
        algorithms.div(&mut found, &mut dividend, &divisor, Remainder::Needed);
        assert!(found == quotient && trimmed(&dividend) == trimmed(&rest), "case {case}");
    }
    assert!(certain_ones > 50 && wrong_ones > 50, "{certain_ones} and {wrong_ones}");
}
