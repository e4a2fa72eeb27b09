//! Parsing from bytes, and under a typmod.

use pagesum::numeric::{Error, Numeric, Typmod};

use crate::allocation::measured;
use crate::case::expand;
use crate::{generate, number, seeded};

#[test]
fn bytes_parse_whether_or_not_they_are_utf8() {
    for (bytes, expected) in [
        (&b"-19.90"[..], Ok("-19.90")),
        (b" 1_0e-3\n", Ok("0.010")),
        (b"-0x1F", Ok("-31")),
        (b"nan", Ok("NaN")),
        (b"1e131072", Err(Error::Overflow)),
    ] {
        let found = Numeric::from_ascii(bytes).map(|value| value.to_string());
        assert_eq!(found, expected.map(str::to_owned));
    }
    for byte in (0x80..=0xFF).chain([0]) {
        for valid in ["1", "12345678.12345678", "1e10", "0x1F", "12345678901234567890123456"] {
            for at in 0..=valid.len() {
                let mut bytes = valid.as_bytes().to_vec();
                bytes.insert(at, byte);
                assert_eq!(Numeric::from_ascii(&bytes), Err(Error::InvalidText), "{bytes:?}");
            }
        }
    }
}

/// Text, and what `numeric(5,2)` makes of it.
const EDGES: [(&str, Result<&str, Error>); 20] = [
    ("1e-20000", Ok("0.00")),
    ("-1e-1073741823", Ok("0.00")),
    ("0e1073741823", Ok("0.00")),
    ("0.004{9*300000}", Ok("0.00")),
    ("-0.005{0*300000}", Ok("-0.01")),
    ("{0*300000}1.0_0_5", Ok("1.01")),
    ("{1*300000}e-299998", Ok("11.11")),
    ("0.{0*300000}5e299998", Ok("0.01")),
    ("999.994{9*20000}", Ok("999.99")),
    (" -0x3E7 ", Ok("-999.00")),
    ("NaN", Ok("NaN")),
    ("999.995", Err(Error::FieldOverflow)),
    ("0x3E8", Err(Error::FieldOverflow)),
    ("-inf", Err(Error::FieldOverflow)),
    ("1e131071", Err(Error::FieldOverflow)),
    ("1e1073741823", Err(Error::Overflow)),
    ("1e-1073741824", Err(Error::Overflow)),
    ("1e-20000x", Err(Error::InvalidText)),
    ("1.{1*20000}x", Err(Error::InvalidText)),
    ("", Err(Error::InvalidText)),
];

#[test]
fn a_typmod_takes_any_fraction_without_allocating() {
    let money = Typmod::new(5, 2).unwrap();
    for (shorthand, expected) in EDGES {
        let text = expand(shorthand);
        let (found, bytes) = measured(|| money.parse(&text));
        assert!(bytes <= 8, "{shorthand} took {bytes} bytes");
        assert_eq!(found.map(|it| it.to_string()), expected.map(str::to_owned), "{shorthand}");
    }
}

/// A value, and a typmod that most often cuts it within its digits and only just holds it.
fn value_and_typmod(rng: &mut fastrand::Rng) -> (String, Typmod) {
    let text = expand(&generate::operand(rng));
    let printed = number(&text).abs().to_string();
    let integer_digits = printed.find('.').unwrap_or(printed.len()) as i32;
    let scale = rng.i32(-integer_digits - 2..printed.len() as i32 - integer_digits + 3);
    let scale = scale.clamp(-1000, 1000);
    let precision = (integer_digits + scale + rng.i32(-1..3)).clamp(1, 1000);
    (text, Typmod::new(precision, scale).unwrap())
}

#[test]
fn within_the_format_a_typmod_parses_as_it_casts() {
    let mut rng = seeded();
    for _ in 0..3000 {
        let (text, typmod) = value_and_typmod(&mut rng);
        let (found, expected) = (typmod.parse(text.as_bytes()), number(&text).apply_typmod(typmod));
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{text} {typmod}");
    }
}

#[cfg(all(unix, not(pagesum_lean)))]
#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn a_typmod_parses_as_the_servers_input_function() {
    let mut rng = seeded();
    let mut cases: Vec<_> = (0..30_000).map(|_| value_and_typmod(&mut rng)).collect();
    let typmods = [(5, 2), (1, 0), (3, -2), (2, 7), (1000, 1000), (1000, -1000), (38, 10)];
    let typmods = typmods.map(|(precision, scale)| Typmod::new(precision, scale).unwrap());
    let parsed = |case: crate::case::Case| (case.operation == "parse").then(|| case.expanded());
    let limits = generate::limit_cases().into_iter().filter_map(parsed).flatten();
    for text in EDGES.iter().map(|(text, _)| expand(text)).chain(limits) {
        // The server converts long hexadecimal in quadratic time.
        let count =
            if text.starts_with("0x") || text.starts_with("0o") { 1 } else { typmods.len() };
        cases.extend(typmods[..count].iter().map(|&typmod| (text.clone(), typmod)));
    }
    for index in 0..30_000 {
        let text = if index % 3 == 0 {
            generate::odd_text(&mut rng)
        } else {
            // Digits, some of them parted by underscores, that an exponent moves from far away.
            let len = [3, 12, 50, 17_000][rng.usize(..if index % 50 == 1 { 4 } else { 3 })];
            let mut run = || {
                let digits = (0..rng.usize(1..=len)).map(|_| b"0004599"[rng.usize(..7)] as char);
                let digits: Vec<_> = digits.map(String::from).collect();
                digits.join(if rng.u8(..4) == 0 { "_" } else { "" })
            };
            let (integer, fraction) = (run(), run());
            let far = if rng.u8(..8) == 0 { rng.i32(-40_000..200_000) } else { rng.i32(-9..6) };
            let exponent = far - integer.replace('_', "").len() as i32;
            format!("{}{integer}.{fraction}e{exponent}", ["", "-"][rng.usize(..2)])
        };
        cases.push((expand(&text), typmods[rng.usize(..typmods.len())]));
    }

    let cluster = pagesum_testkit::Cluster::init(18, false);
    cluster.start();
    let mut client =
        postgres::Client::connect(&cluster.connection_string(), postgres::NoTls).unwrap();
    let create =
        "CREATE FUNCTION input(string text, typmod int) RETURNS text LANGUAGE plpgsql AS $$
        BEGIN RETURN numeric_in(string::cstring, 0, typmod);
        EXCEPTION WHEN data_exception THEN RETURN SQLSTATE || '!'; END $$";
    client.batch_execute(create).unwrap();
    let (texts, raw): (Vec<_>, Vec<_>) = cases.iter().map(|(text, it)| (text, it.to_raw())).unzip();
    let query = "SELECT input(string, typmod) FROM unnest($1::text[], $2::int[]) u(string, typmod)";
    let rows = client.query(query, &[&texts, &raw]).unwrap();
    assert_eq!(rows.len(), cases.len());
    let mut accepted = 0;
    for ((text, typmod), row) in cases.iter().zip(rows) {
        let ours = typmod.parse(text).inspect(|_| accepted += 1);
        let ours = ours.map_or_else(|error| format!("{}!", error.sqlstate()), |it| it.to_string());
        assert_eq!(ours, row.get::<_, &str>(0), "{} {typmod}", crate::case::abridge(text));
    }
    assert!(accepted > cases.len() / 2);
    println!("{} answers agree, {accepted} of them values", cases.len());
}
