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

/// A table with more groups than fit in 64 kB, for [`statement_that_may_fail`].
pub const GROUPS: &str = "
    CREATE TABLE w AS SELECT n AS id, n % 700 AS k, n % 3 AS g, (n / 7.0)::numeric(9,2) AS a
    FROM generate_series(1, 1400) n; ANALYZE w;
    CREATE SEQUENCE drawn; CREATE UNLOGGED TABLE sink (id int DEFAULT nextval('drawn'), line text)";

/// An aggregate of a tree that fails on at most one row of `w`, and may draw from the sequence.
fn aggregate_that_may_fail(rng: &mut Rng, may_sort: bool) -> String {
    // Zero in one row, or in none.
    let distance = format!("abs(id - {})", rng.u32(1..2800));
    let tree = match rng.u8(..6) {
        0 => format!("a {} {distance}", pick(rng, "/ %")),
        1 => format!("div(a * 2, {distance})"),
        2 => format!("sqrt({distance} - 0.5) + a"),
        3 => format!("(a + 1e9 - {distance} * 1e4)::numeric(11,2) * 2"),
        4 => format!("CASE {distance} WHEN 0 THEN 9e131071 ELSE a END * 10"),
        _ => format!("a * 1e40 / {distance}"),
    };
    let input = match rng.u8(..16) {
        0 => format!("nextval('drawn') + {tree}"),
        1 => format!("{tree} + (SELECT nextval('drawn') + w.id)"),
        2 if may_sort => format!("DISTINCT {tree}"),
        3 if may_sort => format!("{tree} ORDER BY a DESC"),
        _ => tree,
    };
    let filter = match rng.u8(..16) {
        0 => " FILTER (WHERE nextval('drawn') % 3 > 0)",
        1..4 => " FILTER (WHERE a * g > 0)",
        _ => "",
    };
    format!("{}({input}){filter}", pick(rng, "sum sum avg var_pop stddev max"))
}

/// Planner settings, and a statement whose outcome does not depend on the order of the groups.
pub fn statement_that_may_fail(rng: &mut Rng) -> (String, String) {
    let settings = format!("SET LOCAL enable_{} = off", pick(rng, "sort sort sort hashagg"));
    let rows = ["FROM w", "FROM w", "FROM w WHERE nextval('drawn') > 0"][rng.usize(..3)];
    let is_window = rng.u8(..8) == 0;
    let [a, b] = [(); 2].map(|()| aggregate_that_may_fail(rng, !is_window));
    let query = if is_window {
        let frame = format!("ORDER BY id ROWS {} PRECEDING", pick(rng, "0 3"));
        format!("SELECT {a} OVER ({frame}) AS a, {b} OVER ({frame}) AS b {rows}")
    } else {
        let groups = ["k", "k", "k", "g", "()", "ROLLUP(k)", "GROUPING SETS (k, id)", "CUBE(g, k)"];
        let groups = groups[rng.usize(..groups.len())];
        match rng.u8(..4) {
            0 => format!("SELECT {a} {rows} GROUP BY {groups} HAVING ({b} IS NULL) IS NOT NULL"),
            _ => format!("SELECT {a} AS a, {b} AS b {rows} GROUP BY {groups}"),
        }
    };
    let statement = match rng.u8(..4) {
        0 => format!("INSERT INTO sink (line) SELECT q::text FROM ({query}) q"),
        1 => format!("SELECT sum(hashtext(q::text)) FROM ({query}) q"),
        _ => format!("SELECT count(q::text) FROM ({query} LIMIT {}) q", pick(rng, "0 1 1 1 50")),
    };
    (settings, statement)
}
