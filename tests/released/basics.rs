//! Checksums, arithmetic, streams and clusters.

#[test]
fn stamp_and_verify() -> Result<(), Box<dyn std::error::Error>> {
    use pagesum::checksum::{self, Check, Checksummer, PageSize, Verdict};
    use pagesum::cpu::Kernel;

    let summer = Checksummer::new(PageSize::new(1024)?).with_kernel(Default::default());
    let summer = summer.with_check(Check::ChecksumOnly);
    let mut pages = vec![(vec![1; 1024], 7), (vec![2; 1024], 9)];
    summer.stamp_scattered(&mut pages)?;
    let mut sums = [Default::default(); 2];
    summer.compute_scattered(&pages, &mut sums)?;
    assert_eq!(sums[1], checksum::stored(&pages[1].0)?);
    assert_eq!(summer.verify(&pages[0].0, 7), Ok(Verdict::Valid));
    assert!(summer.kernel() == Default::default());
    assert!(Kernel::available().map(Kernel::name).any(|name| name == "rust-portable"));
    Ok(())
}

#[cfg(feature = "numeric")]
#[test]
fn invoice() -> Result<(), Box<dyn std::error::Error>> {
    use pagesum::numeric::{Accumulator, Numeric, Typmod};

    let prices =
        ["19.90", "0.10"].map(str::parse).into_iter().collect::<Result<Vec<Numeric>, _>>()?;
    let total = prices.iter().sum::<Numeric>();
    assert!(total == 20.into());
    assert!(total > 19_u8.into() && total < "20.5".parse()?);
    assert!(total.clone().max(21.into()) == 21.into());
    assert_eq!(total.try_mul(&3.into())?.to_string(), "60.00");
    assert_eq!((&total / Numeric::from(3)).apply_typmod(Typmod::new(5, 2)?)?.to_string(), "6.67");

    let mut sum = Accumulator::default();
    prices.iter().try_for_each(|price| sum.add_wire(&price.to_wire()))?;
    assert_eq!(sum.sum()?.unwrap_or_default(), total);
    Ok(())
}

#[cfg(all(feature = "cluster", unix))]
#[test]
fn read_and_check() -> Result<(), Box<dyn std::error::Error>> {
    use pagesum::cluster::{self, Outcome};
    use pagesum::stream::{Engine, Source};

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("16384");
    std::fs::write(&path, vec![0; 4 * 8192])?;

    let (engine, source) =
        (Engine::new(&Default::default())?, Source::file(&path, &Default::default())?);
    let mut plain = engine.stream(&source, 0..4, &Default::default())?;
    assert_eq!(plain.next_page()?.map(|page| page.block()), Some(0));
    let mut tagged = engine.stream(&source, vec![(3, "last")], &Default::default())?;
    assert_eq!(tagged.next_page()?.map(|page| *page.value()), Some("last"));

    // This infers only while nothing else converts to the stream's error.
    let mut count = || -> Result<_, pagesum::stream::Error> {
        let mut next = || Ok(plain.next_page()?.is_some());
        Ok(u8::from(next()?))
    };
    assert_eq!(count()?, 1);

    let report = cluster::verify([&path], &Default::default())?;
    assert_eq!((report.outcome(), report.new_pages), (Outcome::Sound, 4));
    Ok(())
}
