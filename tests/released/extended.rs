//! Literals, keys, states, columns and frames. Types are left to inference wherever a user would
//! leave them.

#[cfg(feature = "numeric")]
#[test]
fn integers_beside_numerics() -> Result<(), Box<dyn std::error::Error>> {
    use pagesum::numeric::{Numeric, Rounding, Typmod, numeric};

    const TAX: Numeric = numeric!(0.0825);
    let mut total = (numeric!(19.90) * 3 * (TAX + 1)).round(2)?;
    assert_eq!(format!("{total:.1e}"), "6.5e1");
    assert_eq!(i64::try_from(&total * 100)?, 6463);
    assert!(total.div_round(&3.into(), 2, Rounding::Ceiling)? == "21.55".parse()?);
    total -= 4;
    assert!(100 - total == numeric!(39.37));
    assert!(Typmod::new(5, 2)?.parse("1e-20000")? == Default::default());
    assert!(Numeric::from_ascii(b"2")?.power(&10.into())?.log(&4.into())? == 5.into());
    Ok(())
}

#[cfg(feature = "numeric")]
#[test]
fn keys_and_states() -> Result<(), Box<dyn std::error::Error>> {
    use pagesum::numeric::{Accumulator, Numeric};

    let mut keys: Vec<_> =
        [3, -1, 20].map(Numeric::from).iter().map(Numeric::to_sort_key).collect();
    keys.sort();
    assert!(Numeric::from_sort_key(&keys[0])? == (-1).into());

    let mut window = Accumulator::from_iter([1, 2, 4].map(Numeric::from));
    window.remove(&1.into())?;
    window.try_merge(&Accumulator::from_bytes(&window.to_bytes())?)?;
    assert!(window.sum()? == Some(12.into()));
    Ok(())
}

#[cfg(feature = "column")]
#[test]
fn columns() -> Result<(), Box<dyn std::error::Error>> {
    use pagesum::column::{Column, Constant, Fields, Output};
    use pagesum::numeric::{Accumulator, Typmod};

    let money = Typmod::new(15, 2)?;
    let (mut net, mut gross) = ([0_i64; 2], [0_i128; 2]);
    Output::new(&mut net, money)?.parse(Fields::between(&[0, 6], &[5, 9], b"19.90,-.5")?)?;
    Output::new(&mut gross, money)?.mul(Column::new(&net, money)?, Constant::new(2, 0))?;
    let mut total = Accumulator::new();
    total.add_column(Column::new(&gross, money)?);
    assert!(total.sum()? == Some("38.80".parse()?));
    Ok(())
}

#[cfg(all(feature = "stream", unix))]
#[test]
fn frames() -> Result<(), Box<dyn std::error::Error>> {
    use pagesum::stream::{Engine, Order, PageBuffer, Source};

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("16384");
    std::fs::write(&path, vec![0; 2 * 8192])?;

    let table = Source::file(&path, &Default::default())?;
    let engine = Engine::new(&Default::default())?;
    let mut queue = engine.frame_queue(Order::Completed, &Default::default())?;
    queue.submit(&table, 1, PageBuffer::new(table.page_size()), "last");
    let (name, page) = queue.wait().ok_or("no answer")?;
    assert_eq!((name, page?.block()), ("last", 1));
    Ok(())
}
