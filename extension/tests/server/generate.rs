//! Seeded rows and queries.

use fastrand::Rng;

const ROWS: u32 = 4000;

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn digits(rng: &mut Rng, len: usize) -> String {
    let alphabet = pick(rng, "0123456789 0123456789 09 9 05").as_bytes();
    (0..len).map(|_| char::from(alphabet[rng.usize(..alphabet.len())])).collect()
}

/// Each kind keeps to its own stretch of rows, or nearly every query would meet a NaN or an error.
fn value(rng: &mut Rng, kind: u32) -> String {
    let sign = pick(rng, "  -");
    let mut long = |least, most| {
        let len = rng.usize(least..most);
        format!("{sign}1{}e-{}", digits(rng, len), rng.usize(..(len + 9).min(16_384)))
    };
    let unusual = match kind {
        0 | 1 => long(14, 42),
        2 => long(30, 300),
        // Compressed, or out of line.
        3 => long(4000, 24_000),
        4 => pick(rng, "NaN Infinity -Infinity 0 0.000").into(),
        5 => {
            let edge =
                [1 << 31, 1 << 63, 1 << 64, 1 << 127, u128::MAX - 1, 10_u128.pow(rng.u32(..39))];
            let near = edge[rng.usize(..edge.len())] - 1 + rng.u128(..3);
            format!("{sign}{near}e-{}", pick(rng, "0 0 0 1 2 4 19 38"))
        }
        6 => format!("{sign}{}e{}", rng.u8(1..100), rng.i32(-300..300)),
        7 => format!("{sign}{}", pick(rng, "9e131071 5e131071 1e65536 1e-16383 5e-8192 1e-1001")),
        _ => String::new(),
    };
    let rarity = if matches!(kind, 3 | 7) { 30 } else { 2 };
    if !unusual.is_empty() && rng.u8(..rarity) == 0 {
        return unusual;
    }
    format!("{sign}{}e-{}", 1 + (rng.u64(..1 << 50) >> rng.u32(..50)), rng.u8(..7))
}

pub fn table(rng: &mut Rng) -> String {
    let rows = (0..ROWS).map(|id| {
        let kind = id / 25 % 12;
        let mut fields = [(); 3].map(|()| value(rng, kind)).to_vec();
        let ends = [i64::MIN, i64::MAX, rng.i64(..), rng.i64(-99..99)];
        fields.extend([
            format!("{}e-2", rng.i32(..)),
            format!("{}e-3", rng.u16(1..)),
            (rng.i16(..) | 1).to_string(),
            rng.i32(..).to_string(),
            ends[rng.usize(..4)].to_string(),
        ]);
        let mut quoted = |text| if rng.u8(..25) == 0 { "NULL".into() } else { format!("'{text}'") };
        let fields: Vec<String> = fields.iter().map(&mut quoted).collect();
        format!("({id}, {}, {})", id % 3, fields.join(", "))
    });
    format!(
        "CREATE DOMAIN rate AS numeric(8,3);
         CREATE TABLE v (id int PRIMARY KEY, g int, a numeric, b numeric, c numeric,
                         p numeric(15,2), r rate, s int2, i int4, j int8);
         INSERT INTO v VALUES {}; ANALYZE v",
        rows.collect::<Vec<_>>().join(", ")
    )
}

fn leaf(rng: &mut Rng) -> String {
    match rng.u8(..20) {
        0..3 => {
            // Harmless by themselves, since the planner would work out an operation on constants.
            let kind = [0, 1, 2, 5, 9, 9, 9, 9][rng.usize(..8)];
            format!("coalesce('{}', a)", value(rng, kind))
        }
        3 | 4 => format!("{}::numeric", pick(rng, "s i j")),
        5 => pick(rng, "coalesce(a,b) nullif(c,0) greatest(a,p) (SELECT(2.5)) sign(b)").into(),
        _ => pick(rng, "a a a b b b c c p p r").into(),
    }
}

fn operand(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 || rng.u8(..4) == 0 {
        return leaf(rng);
    }
    let inner = tree(rng, depth);
    match rng.u8(..16) {
        0 => format!("{}({inner})", pick(rng, "abs ceil ceiling floor round trunc - @ +")),
        1 | 2 => {
            let places = pick(rng, "0 1 2 2 5 17 40 -1 -3 -20 1000 -1000 1001 2500 g");
            format!("{}({inner}, {places})", pick(rng, "round trunc"))
        }
        3 => format!("({inner})::numeric({})", pick(rng, "38,4 60,0 1000,500 20,2 30,-3 3,5")),
        4 => format!("CASE WHEN {} > 0 THEN {inner} ELSE {} END", leaf(rng), leaf(rng)),
        _ => format!("({inner})"),
    }
}

/// An arithmetic operation on at least one column.
fn tree(rng: &mut Rng, depth: u32) -> String {
    let column = pick(rng, "a b c p");
    let mut operands = [(); 2].map(|()| operand(rng, depth - 1));
    if operands[0].starts_with("coalesce('") {
        operands[0] = column.into();
    }
    rng.shuffle(&mut operands);
    let [left, right] = operands;
    match rng.u8(..30) {
        0 => format!("sqrt({column} + {left})"),
        1 | 2 => format!("sqrt(abs({column} - {left}))"),
        3 | 4 => format!("{}({left}, {right})", pick(rng, "div mod")),
        // More operations than one call holds.
        5 if depth == 1 => (0..rng.u8(20..40)).fold(column.into(), |sum: String, _| {
            format!("{sum} {} {}", pick(rng, "+ -"), pick(rng, "a b p 1.5"))
        }),
        _ => format!("{left} {} {right}", pick(rng, "+ + - - * * * / / %")),
    }
}

fn aggregate(rng: &mut Rng, may_be_distinct: bool) -> String {
    let names = "sum sum sum avg avg var_samp var_pop variance stddev stddev_samp stddev_pop";
    let input = if rng.bool() { pick(rng, "a b c p r").into() } else { tree(rng, 2) };
    let distinct = if may_be_distinct && rng.u8(..6) == 0 { "DISTINCT " } else { "" };
    let filter = if rng.u8(..6) == 0 { " FILTER (WHERE b * 2 > c)" } else { "" };
    format!("{}({distinct}{input}){filter}", pick(rng, names))
}

/// A query that the extension must change.
pub fn query(rng: &mut Rng) -> String {
    let first = rng.u32(..ROWS);
    let rows = |most| format!("FROM v WHERE id BETWEEN {first} AND {}", first + first % most);
    let depth = rng.u32(1..=4);
    match rng.u8(..20) {
        0..9 => format!("SELECT {} {} ORDER BY id", tree(rng, depth), rows(4)),
        9 => format!("SELECT id {} AND {} > {} ORDER BY id", rows(8), tree(rng, 2), tree(rng, 2)),
        10..13 => format!("SELECT {}, {} {}", aggregate(rng, true), aggregate(rng, true), rows(20)),
        13..16 => {
            let groups = pick(rng, "g g ROLLUP(g) CUBE(g,id%2)");
            let (a, b) = (aggregate(rng, true), aggregate(rng, true));
            let operator = pick(rng, "+ * /");
            format!(
                "SELECT g, {a}, {b} {operator} 3 {} GROUP BY {groups} ORDER BY 1, 2, 3",
                rows(20)
            )
        }
        _ => {
            let unit = pick(rng, "ROWS ROWS RANGE GROUPS");
            let start = pick(rng, "1 2 5 UNBOUNDED");
            let end =
                ["CURRENT ROW", "2 FOLLOWING", "1 PRECEDING", "CURRENT ROW EXCLUDE CURRENT ROW"];
            let frame = format!("{unit} BETWEEN {start} PRECEDING AND {}", end[rng.usize(..4)]);
            let partition = if rng.u8(..4) == 0 { "PARTITION BY g" } else { "" };
            let (a, b) = (aggregate(rng, false), aggregate(rng, false));
            let window = format!("WINDOW w AS ({partition} ORDER BY id {frame})");
            format!("SELECT {a} OVER w, {b} OVER w {} {window} ORDER BY id", rows(14))
        }
    }
}
