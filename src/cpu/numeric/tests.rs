//! The leaf functions alone. `tests/numeric` reaches them only through buffers with room to spare.

use super::*;

#[test]
fn each_broken_function_fails_the_known_answers() {
    extern "C" fn multiply(
        _: *mut u32,
        _: usize,
        _: *const u32,
        _: usize,
        _: *const u32,
        _: usize,
    ) {
    }
    extern "C" fn product(
        _: *mut u32,
        _: usize,
        _: *const u32,
        _: usize,
        _: *const u32,
        _: usize,
    ) -> bool {
        true
    }
    extern "C" fn divide(_: *mut u32, _: usize, _: *const u32, _: usize) {}
    extern "C" fn add(
        _: *mut u32,
        _: *const u32,
        _: usize,
        _: *const u32,
        _: usize,
        _: bool,
    ) -> bool {
        true
    }
    extern "C" fn carry(_: *mut u32, _: *const u32, _: usize) -> bool {
        true
    }
    extern "C" fn accumulate(_: *mut i64, _: *const [u8; 2], _: usize, _: bool) -> bool {
        true
    }

    assert!(TABLE.check_as_portable(rust::PLAIN).is_some());
    assert!(TABLE.check_as_portable(Functions { multiply, ..rust::PLAIN }).is_none());
    assert!(TABLE.check_as_portable(Functions { product, ..rust::PLAIN }).is_none());
    assert!(TABLE.check_as_portable(Functions { divide, ..rust::PLAIN }).is_none());
    assert!(TABLE.check_as_portable(Functions { add, ..rust::PLAIN }).is_none());
    assert!(TABLE.check_as_portable(Functions { carry, ..rust::PLAIN }).is_none());
    assert!(TABLE.check_as_portable(Functions { accumulate, ..rust::PLAIN }).is_none());
}

/// An access outside an operand, or a write to an input, is a segmentation fault here.
#[cfg(unix)]
mod between_guard_pages {
    use super::*;
    use crate::cpu::Kernel;
    use crate::cpu::guard_pages::{Edge, Guarded};

    /// Past two turns of the widest unrolled loop, with every length of tail.
    const LENGTHS: std::ops::RangeInclusive<usize> = 0..=300;

    /// With the plain loops, which only other targets would run.
    fn cases() -> impl Iterator<Item = (&'static str, Runnable<Functions>, Edge)> {
        let rows = Kernel::available().map(|kernel| (kernel.name(), kernel.numeric()));
        (rows.chain([("plain", TABLE.check_as_portable(rust::PLAIN).unwrap())]))
            .flat_map(|(name, row)| [(name, row, Edge::Start), (name, row, Edge::End)])
    }

    fn random_limbs(length: usize) -> Vec<u32> {
        let mut rng = fastrand::Rng::with_seed(length as u64);
        (0..length).map(|_| rng.u32(..BASE)).collect()
    }

    fn carried(columns: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let settle = |carry: &mut u64, column: u64| {
            let total = column + *carry;
            *carry = total / u64::from(BASE);
            Some(total % u64::from(BASE))
        };
        columns.into_iter().scan(0, settle).collect()
    }

    fn check_product(short: &[u32], long: &[u32]) {
        let padded = [&[0; BLOCK_LIMBS], long, &[0; BLOCK_LIMBS]].concat();
        let mut columns = vec![0; (short.len() + long.len()).next_multiple_of(BLOCK_LIMBS)];
        for (row, &a) in short.iter().enumerate() {
            for (column, &b) in columns[row..].iter_mut().zip(long) {
                *column += u64::from(a) * u64::from(b);
            }
        }
        let expected = carried(columns);
        for (kernel, row, edge) in cases() {
            let mut lanes = Guarded::new(&vec![u32::MAX; expected.len()], edge);
            let factors = (Guarded::read_only(short, edge), Guarded::read_only(&padded, edge));
            row.multiply(&mut lanes, &factors.0, &factors.1);
            let context = format!("{kernel}, {} by {} limbs", short.len(), long.len());
            assert!(lanes.iter().all(|&lane| lane < 3 * BASE), "{context}");
            assert_eq!(carried(lanes.iter().map(|&lane| lane.into())), expected, "{context}");

            let whole = (short.len() + long.len()).next_multiple_of(STEP_LIMBS);
            for count in [whole, STEP_LIMBS].into_iter().filter(|_| long.len() <= MAX_PADDED_LIMBS)
            {
                let mut memory = Guarded::new(&vec![MaybeUninit::new(u32::MAX); count], edge);
                let long = Guarded::read_only(long, edge);
                let (limbs, settled) = row.product().write(&mut memory, &factors.0, &long);
                assert_eq!(settled, limbs.iter().all(|&limb| limb < BASE), "{context}");
                let limbs = carried(limbs.iter().map(|&lane| lane.into()));
                assert_eq!(limbs, expected[..count], "{context}");
            }
        }
    }

    #[test]
    fn multiply() {
        for short in (1..=18).chain([31, 32, 33, 65]) {
            for long in [0, 1, 7, 15, 16, 31, 32].map(|more| short + more) {
                check_product(&random_limbs(short), &random_limbs(long));
            }
        }
        // The largest sums that a column may hold.
        check_product(&[BASE - 1; 1800], &[BASE - 1; 1800]);
        check_product(&[BASE - 1; MAX_PADDED_LIMBS], &[BASE - 1; MAX_PADDED_LIMBS]);
    }

    /// The quotient must be the dividend, plus the columns of its own product with the deficit.
    fn check_division(dividend: &[u32], deficit: &[u32]) {
        let padded = [&[0; STEP_LIMBS], deficit, &[0; STEP_LIMBS]].concat();
        for (kernel, row, edge) in cases() {
            let mut lanes = Guarded::new(dividend, edge);
            row.divide(&mut lanes, &Guarded::read_only(&padded, edge));
            let mut columns: Vec<_> =
                dividend.iter().chain(&[0]).map(|&it| u64::from(it)).collect();
            for (index, &lane) in lanes.iter().enumerate() {
                let reached = columns[..index.saturating_sub(STEP_LIMBS + 1)].iter_mut().rev();
                for (column, &limb) in reached.zip(deficit.iter().rev()) {
                    *column += u64::from(lane) * u64::from(limb);
                }
            }
            let context = format!("{kernel}, {} by {} limbs", dividend.len(), deficit.len());
            assert!(lanes.iter().all(|&lane| lane < BASE / 5 * 11), "{context}");
            let quotient = lanes.iter().chain(&[0]).map(|&lane| lane.into());
            assert_eq!(carried(quotient), carried(columns), "{context}");
        }
    }

    #[test]
    fn divide() {
        for steps in 1..=5 {
            for deficit in (1..=18).chain([31, 32, 33, 65, 90]) {
                check_division(&random_limbs(steps * STEP_LIMBS + 2), &random_limbs(deficit));
            }
        }
        check_division(&[BASE - 1; 52 * STEP_LIMBS + 2], &[BASE; 800]);
    }

    #[test]
    fn add() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (length, more) in (1..=100).flat_map(|length| [(length, 0), (length, length % 37)]) {
            let (subtract, edgy) = (rng.bool(), rng.bool());
            let [a, b] = [length + more, length].map(|length| {
                let limb = |limb| if edgy { [0, BASE - 1, limb][rng.usize(..3)] } else { limb };
                random_limbs(length).into_iter().rev().map(limb).collect::<Vec<_>>()
            });
            let b: Vec<_> = b.into_iter().rev().collect();
            let value = |lanes: &mut dyn Iterator<Item = i64>| {
                let settle = |carry: &mut i64, lane: i64| {
                    let total = lane + *carry;
                    *carry = total.div_euclid(BASE.into());
                    Some(total.rem_euclid(BASE.into()))
                };
                lanes.scan(0, settle).collect::<Vec<_>>()
            };
            let at = |limbs: &[u32], index: usize| i64::from(*limbs.get(index).unwrap_or(&0));
            let sign = if subtract { -1 } else { 1 };
            let expected = value(&mut (0..=a.len()).map(|it| at(&a, it) + sign * at(&b, it)));
            for (kernel, row, edge) in cases() {
                let mut memory = Guarded::new(&vec![MaybeUninit::new(7); a.len() + 1], edge);
                let (a, b) = (Guarded::read_only(&a, edge), Guarded::read_only(&b, edge));
                let (sum, settled) = row.sum(&mut memory, &a, &b, subtract);
                assert_eq!(settled, sum.iter().all(|&limb| limb < BASE), "{kernel}");
                assert_eq!(
                    value(&mut sum.iter().map(|&lane| (lane as i32).into())),
                    expected,
                    "{kernel}"
                );
            }
        }
    }

    #[test]
    fn carry_once() {
        const BASE: i32 = super::BASE as i32;
        for length in LENGTHS {
            let mut rng = fastrand::Rng::with_seed(length as u64);
            let lanes: Vec<_> = (0..=length).map(|_| rng.i32(-2 * BASE..3 * BASE)).collect();
            let moved = |pair: &[i32]| (pair[1].rem_euclid(BASE) + pair[0].div_euclid(BASE)) as u32;
            let expected: Vec<_> = lanes.windows(2).map(moved).collect();
            let lanes: Vec<_> = lanes.iter().map(|&lane| lane as u32).collect();
            for (kernel, row, edge) in cases() {
                let mut limbs = Guarded::new(&vec![0; length], edge);
                let settled = row.carry_once(&mut limbs, &Guarded::read_only(&lanes, edge));
                assert_eq!(*limbs, expected, "{kernel}");
                assert_eq!(settled, expected.iter().all(|&limb| limb < BASE as u32), "{kernel}");
            }
        }
    }

    #[test]
    fn accumulate() {
        for length in LENGTHS {
            let values: Vec<_> =
                random_limbs(length).iter().map(|limb| (limb % 10_000) as u16).collect();
            let groups: Vec<_> = values.iter().map(|value| value.to_be_bytes()).collect();
            let expected: Vec<_> = values.iter().map(|&value| 5 - i64::from(value)).collect();
            for (kernel, row, edge) in cases() {
                let mut lanes = Guarded::new(&vec![5; length], edge);
                assert!(row.accumulate(&mut lanes, &Guarded::read_only(&groups, edge), true));
                assert_eq!(*lanes, expected, "{kernel}");
            }
        }
    }
}
