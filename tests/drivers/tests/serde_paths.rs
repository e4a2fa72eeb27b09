//! On every path through serde, a value keeps its digits and its scale, or there is an error.

use std::fmt::Debug;

use fastrand::Rng;
use pagesum::numeric::{Numeric, json};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Line {
    #[serde(with = "json::number")]
    price: Numeric,
    #[serde(with = "json::number::option")]
    rate: Option<Numeric>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Flattened<T> {
    #[serde(flatten)]
    inner: T,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Line(Line),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Internal {
    Line(Line),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", content = "content")]
enum Adjacent {
    Line(Line),
}

/// When this is flattened, serde buffers the fields before it writes them.
#[derive(Debug, Serialize, Deserialize)]
enum External {
    Variant { line: Line },
}

fn lines() -> Vec<Line> {
    let mut rng = Rng::with_seed(1);
    let listed = "12345678901234567890.10 19.90 0.1 0 0.00 -9223372036854775808 \
        -9223372036854775809 18446744073709551615 18446744073709551616 1e400 1e-400";
    let drawn = (0..200).map(|_| {
        let digits: String = (0..rng.usize(1..45)).map(|_| rng.digit(10)).collect();
        format!("{}{digits}e-{}", rng.choice(["", "-"]).unwrap(), rng.u8(..30).saturating_sub(8))
    });
    let values = listed.split(' ').map(str::to_owned).chain(drawn);
    let line = |price: Numeric| Line { rate: Some(price.clone()), price };
    values.map(|text| line(text.parse().unwrap())).collect()
}

/// `Debug` shows the scale, which equality would overlook.
fn assert_same(found: &impl Debug, expected: &impl Debug) {
    assert_eq!(format!("{found:?}"), format!("{expected:?}"));
}

fn erased<'de, T: Deserialize<'de>>(input: impl serde::Deserializer<'de>) -> Option<T> {
    erased_serde::deserialize(&mut <dyn erased_serde::Deserializer>::erase(input)).ok()
}

/// Returns whether `value` could be written to a `Value`.
fn check<T: Debug + Serialize + DeserializeOwned>(value: T, price: &Numeric) -> bool {
    let hidden: &dyn erased_serde::Serialize = &value;
    let text = serde_json::to_string(&value).unwrap();
    assert!(text.contains(&format!(r#""price":{price},"rate":{price}}}"#)), "{text}");
    assert_eq!(serde_json::to_string(hidden).unwrap(), text);

    let mut read = vec![serde_json::from_str::<T>(&text).ok()];
    read.push(serde_json::from_reader(text.as_bytes()).ok());
    read.push(erased(&mut serde_json::Deserializer::from_str(&text)));
    if let Ok(rounded) = serde_json::from_str::<Value>(&text) {
        read.extend([T::deserialize(&rounded).ok(), erased(&rounded), erased(rounded.clone())]);
        read.push(serde_json::from_value(rounded).ok());
    }
    read.iter().flatten().for_each(|found| assert_same(found, &value));

    let written = [serde_json::to_value(&value), serde_json::to_value(hidden)];
    for tree in written.iter().flatten() {
        let unquoted = tree.to_string().replace('"', "");
        assert!(unquoted.contains(&format!("price:{price},rate:{price}}}")), "{tree}");
    }
    written[0].is_ok()
}

#[test]
fn json_keeps_the_digits_or_fails() {
    for line in lines() {
        let (price, line) = (&line.price, || line.clone());
        assert!(check(line(), price) && check(Some(vec![line()]), price));
        assert!(check(Flattened { inner: line() }, price) && check(Untagged::Line(line()), price));
        assert!(check(Internal::Line(line()), price) && check(Adjacent::Line(line()), price));
        assert!(check(External::Variant { line: line() }, price));
        check(Flattened { inner: External::Variant { line: line() } }, price);
    }
}

#[test]
fn text_and_values_give_back_what_was_written() {
    for line in lines() {
        let (text, tree) = (serde_json::to_string(&line).unwrap(), json!(line));
        assert_same(&serde_json::from_str::<Line>(&text).unwrap(), &line);
        assert_same(&serde_json::from_reader::<_, Line>(text.as_bytes()).unwrap(), &line);
        assert_same(
            &erased::<Line>(&mut serde_json::Deserializer::from_str(&text)).unwrap(),
            &line,
        );
        assert_same(&serde_json::from_value::<Line>(tree).unwrap(), &line);
    }
    let line = Line { price: lines()[0].price.clone(), rate: Some((-7).into()) };
    assert_eq!(json!(line), json!({"price": "12345678901234567890.10", "rate": -7}));
}

#[test]
fn other_formats_get_a_string() {
    for line in lines() {
        let binary = bincode::serialize(&line).unwrap();
        assert_same(&bincode::deserialize::<Line>(&binary).unwrap(), &line);

        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.serialize(&line).unwrap();
        let csv = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert_eq!(csv, format!("price,rate\n{0},{0}\n", line.price));
        let reader = || csv::Reader::from_reader(csv.as_bytes());
        assert_same(&reader().deserialize::<Line>().next().unwrap().unwrap(), &line);
        // Under `flatten`, the reader guesses that a field is a float or an integer.
        let flattened = reader().deserialize::<Flattened<Line>>().next().unwrap();
        flattened.iter().for_each(|found| assert_same(&found.inner, &line));
    }
}
