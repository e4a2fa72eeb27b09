//! The JSON helpers, and the formats that they must not disturb.

use pagesum::numeric::{Numeric, json, numeric};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
struct Line {
    #[serde(with = "json")]
    price: Numeric,
    #[serde(with = "json::option", default)]
    rate: Option<Numeric>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Numbers {
    #[serde(with = "json::number")]
    price: Numeric,
    #[serde(with = "json::number::option", default)]
    rate: Option<Numeric>,
}

fn read(text: &str) -> Result<String, String> {
    let shown = |line: serde_json::Result<Line>| {
        line.map(|line| format!("{} {:?}", line.price, line.rate)).map_err(|it| it.to_string())
    };
    let found = shown(serde_json::from_str(text));
    assert_eq!(found.as_ref().ok(), shown(serde_json::from_reader(text.as_bytes())).as_ref().ok());
    found
}

#[test]
fn json_numbers_keep_every_digit_and_their_scale() {
    let long = format!("-{}.{}", "9".repeat(131_072), "7".repeat(16_383));
    for (written, value) in [
        ("19.90", "19.90"),
        ("0.1000000000000000055511151231257827", "0.1000000000000000055511151231257827"),
        ("18446744073709551617", "18446744073709551617"),
        ("-0.0", "0.0"),
        ("1.50E-3", "0.00150"),
        ("1e400", &format!("1{}", "0".repeat(400))),
        (&long, &long),
        (r#""4.50""#, "4.50"),
        (r#""\u0034.50""#, "4.50"),
        (r#""\t\u002B4.5\r\n""#, "4.5"),
        (r#""NaN""#, "NaN"),
    ] {
        let found = read(&format!(r#"{{"price": {written} , "rate":{written}}}"#));
        assert!(found == Ok(format!("{value} Some({value})")), "{value:.40}");
    }
    assert_eq!(read(r#"{"price": 1, "rate": null}"#).unwrap(), "1 None");
    assert_eq!(read(r#"{"price": 1}"#).unwrap(), "1 None");
}

#[test]
fn other_json_is_refused() {
    let refusal = |written| read(&format!(r#"{{"price": {written}}}"#)).unwrap_err();
    for written in ["null", "true", "[1]", r#"{"a": 1}"#, r#""1,5""#, r#""1\\""#, r#""1\n2""#] {
        assert!(refusal(written).contains("not a number"), "{written}");
    }
    assert!(refusal("1e999999999").contains("131072 digits"));
    for written in ["0x10", "1_0", "NaN", "+1"] {
        refusal(written);
    }
}

#[test]
fn a_number_that_serde_has_made_a_float_is_refused() {
    #[derive(Debug, Deserialize)]
    struct Outer {
        #[serde(flatten)]
        line: Line,
    }
    let outer = serde_json::from_str::<Outer>;
    assert_eq!(outer(r#"{"price": "19.90"}"#).unwrap().line.price.to_string(), "19.90");
    assert!(outer(r#"{"price": 19.90}"#).unwrap_err().to_string().contains("floating point"));

    let exact = serde_json::json!({"price": -12, "rate": "0.10"});
    assert_eq!(Line::deserialize(&exact).unwrap().rate.unwrap().to_string(), "0.10");
    for text in [r#"{"price": 19.90}"#, r#"{"price": 1, "rate": 100000000000000000001}"#] {
        let value: serde_json::Value = serde_json::from_str(text).unwrap();
        for refusal in [Line::deserialize(&value), serde_json::from_value(value.clone())] {
            assert!(refusal.unwrap_err().to_string().contains("made a float"));
        }
    }
}

#[test]
fn numbers_are_written_only_on_request() {
    let line = Line { price: numeric!(19.90), rate: Some(numeric!(1e-30)) };
    let tiny = "0.000000000000000000000000000001";
    let written = serde_json::to_string(&line).unwrap();
    assert_eq!(written, format!(r#"{{"price":"19.90","rate":"{tiny}"}}"#));
    for text in [&format!(r#"{{"price":-19.90,"rate":{tiny}}}"#), r#"{"price":"NaN","rate":null}"#]
    {
        let numbers: Numbers = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&numbers).unwrap(), text);
    }
}

/// serde_json's `arbitrary_precision` would break both.
#[test]
fn the_rest_of_a_program_reads_json_as_before() {
    #[derive(Debug, Deserialize)]
    #[serde(untagged)]
    enum Reading {
        Float(f64),
    }
    assert!(matches!(serde_json::from_str("1.50").unwrap(), Reading::Float(1.5)));
    assert_eq!(serde_json::from_str::<serde_json::Value>("1.50").unwrap().to_string(), "1.5");
}

#[test]
fn bincode_and_csv_work_with_and_without_the_helper() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Plain {
        price: Numeric,
        rate: Option<Numeric>,
    }
    const CSV: &str = "price,rate\n19.90,0.1000000000000000000000001\nNaN,\n";
    fn through_both<T: Serialize + serde::de::DeserializeOwned>() -> Vec<u8> {
        let mut reader = csv::Reader::from_reader(CSV.as_bytes());
        let rows: Vec<T> = reader.deserialize().map(Result::unwrap).collect();
        let binary = bincode::serialize(&rows).unwrap();
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in bincode::deserialize::<Vec<T>>(&binary).unwrap() {
            writer.serialize(row).unwrap();
        }
        assert_eq!(String::from_utf8(writer.into_inner().unwrap()).unwrap(), CSV);
        binary
    }
    assert_eq!(through_both::<Plain>(), through_both::<Line>());
}
