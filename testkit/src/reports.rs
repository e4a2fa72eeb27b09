//! Seeded tables, and aggregate queries on them, for the extension's tests and its benchmark.
//!
//! A table draws its types, their order, its nulls, its partitions and its history. The *wild* ones
//! also have values and queries that fail, or that only the slow paths can take.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// All values have the same scale.
    Decimal,
    /// Equal values may have different scales.
    MixedDecimal,
    Integer,
    Date,
    Timestamp,
    Boolean,
    Text,
    Other,
}

use Class::*;

/// The class, the type, and a value. `#` stands for a pseudo-random bigint below 2^31.
const TYPES: &[(Class, &str, &str)] = &[
    (Decimal, "numeric(15,2)", "# % 10000000 / 100.0"),
    (Decimal, "numeric(15,2)", "# % 11 / 100.0"),
    (Decimal, "numeric(12,4)", "(# % 2000001 - 1000000) / 10000.0"),
    (Decimal, "numeric(38,18)", "(# % 100000 - 20000) * 1.234567890123456789"),
    (Decimal, "numeric(9)", "# % 50"),
    (MixedDecimal, "numeric", "round(# % 100000 / 7.0, (# / 7 % 4)::int)"),
    (Integer, "smallint", "# % 100"),
    (Integer, "integer", "# % 7"),
    (Integer, "integer", "# % 1000 - 300"),
    (Integer, "bigint", "# % 1000000"),
    (Date, "date", "date '2020-01-01' + (# % 1000)::int"),
    (Timestamp, "timestamp", "timestamp '2020-01-01' + # % 4000 * interval '6 hours'"),
    (Timestamp, "timestamptz", "timestamptz '2020-01-01' + # % 4000 * interval '6 hours'"),
    (Boolean, "boolean", "# % 3 = 0"),
    (Text, "char(3)", "chr(65 + (# % 4)::int)"),
    (Text, "text", "(ARRAY['A', 'B', 'north', 'south-west region', ''])[1 + # % 5]"),
    (Text, "varchar(20)", "'item ' || # % 300"),
    (Other, "float8", "# / 3.0"),
    (Other, "uuid", "md5(#::text)::uuid"),
    (Other, "bytea", "repeat('x', (# % 40)::int)::bytea"),
];

const WILD_TYPES: &[(Class, &str, &str)] = &[
    (Decimal, "numeric(6,-2)", "# % 100000"),
    (Decimal, "numeric(60,30)", "(# - 1e9) * 1.000000000000000000000000000007"),
    (
        Decimal,
        "numeric(38,0)",
        "(# % 3 - 1) * 2.0 ^ (# / 3 % 5 + (ARRAY[61, 121])[1 + # / 16 % 2])",
    ),
    (Decimal, "rate", "# % 2000 / 1000.0"),
    (MixedDecimal, "numeric", "round(# % 5, (# / 5 % 3 * 35)::int)"),
    (
        MixedDecimal,
        "numeric",
        "coalesce(('{NaN,inf,-inf,1e300,1e-200}'::numeric[])[# % 400], # % 90 * 0.5)",
    ),
    (
        MixedDecimal,
        "numeric",
        "CASE # % 200 WHEN 0 THEN repeat('12', 2500)::numeric WHEN 1 THEN noise(#)::numeric ELSE # % 9 END",
    ),
    (Integer, "smallint", "coalesce(('{32767,-32768}'::int2[])[# % 300], # % 9)"),
    (Integer, "integer", "# - 1073741824"),
    (
        Integer,
        "bigint",
        "coalesce(('{9223372036854775807,-9223372036854775808}'::int8[])[# % 50], # * #)",
    ),
    (
        Date,
        "date",
        "coalesce(('{infinity,-infinity,5000000-01-01}'::date[])[# % 20], date '2020-06-01' + (# % 9)::int)",
    ),
    (
        Timestamp,
        "timestamp",
        "coalesce(('{infinity,-infinity}'::timestamp[])[# % 20], date '2020-06-01' + (# % 9)::int)",
    ),
    (
        Text,
        "text",
        "CASE # % 60 WHEN 0 THEN repeat('north', 900) WHEN 1 THEN noise(# % 2) WHEN 2 THEN repeat('é', 70) ELSE 'A' END",
    ),
    (Text, "char(12)", "(ARRAY['A', 'north', 'item 1', 'eight ch'])[1 + # % 4]"),
    (Other, "interval", "# * interval '1 s'"),
    (Other, "name", "#::text"),
    (Other, "macaddr", "'08:00:2b:01:02:03'"),
    (Other, "float8[]", "array_fill(1.5, ARRAY[(# % 30)::int])"),
];

/// What [`Table::draw`] needs in its database. `noise` gives digits that do not compress.
pub const PRELUDE: &str = "
    CREATE DOMAIN rate AS numeric(8,3);
    CREATE FUNCTION noise(seed bigint) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN (SELECT string_agg(abs(hashint8(seed + n)::int8)::text, '') FROM generate_series(1, 600) n)";

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

struct Column {
    name: String,
    class: Class,
    declaration: &'static str,
    value: String,
}

impl Column {
    fn draw(rng: &mut Rng, number: usize, class: Option<Class>, is_wild: bool) -> Self {
        let types = TYPES.iter().chain(WILD_TYPES.iter().filter(|_| is_wild));
        let types: Vec<_> = types.filter(|it| class.is_none_or(|class| it.0 == class)).collect();
        let &(class, declaration, value) = pick(rng, &types);
        let mut random = || format!("(hashint8extended(id, {}) & 2147483647)", rng.u16(..));
        let (value, chance) = (value.replace('#', &random()), random());
        let value = match pick(rng, &[0, 0, 0, 0, 1, 5]) {
            0 => format!("({value})::{declaration}"),
            tenths => {
                format!("CASE WHEN {chance} % 10 >= {tenths} THEN ({value})::{declaration} END")
            }
        };
        Self { name: format!("c{number}"), class, declaration, value }
    }
}

/// A table, and the statements that create and fill it.
pub struct Table {
    name: String,
    columns: Vec<Column>,
    is_wild: bool,
    /// Each must be sent alone.
    pub statements: Vec<String>,
}

/// An aggregate query. It shows no value whose scale may depend on the order of the rows.
pub struct Report {
    /// The query.
    pub sql: String,
    /// Whether it determines the order of its rows.
    pub is_ordered: bool,
    /// Whether an aggregate has a `FILTER` that only the server evaluates, and that might fail.
    pub has_server_filter: bool,
}

impl Table {
    /// Draws a table of about this many rows.
    pub fn draw(rng: &mut Rng, name: &str, rows: u32, is_wild: bool) -> Self {
        let needed = [Decimal, Decimal, Integer, Integer, Date, Boolean, Text].map(Some);
        let mut classes: Vec<_> = needed.into_iter().chain(vec![None; rng.usize(..10)]).collect();
        rng.shuffle(&mut classes);
        let columns = classes.into_iter().enumerate();
        let columns =
            columns.map(|(number, class)| Column::draw(rng, number, class, is_wild)).collect();
        let mut table = Self { name: name.into(), columns, is_wild, statements: Vec::new() };

        let dropped = rng.usize(..table.columns.len());
        table.columns.insert(dropped, Column::draw(rng, 99, None, is_wild));
        table.create(rng, rows);
        table.insert(1, rows / 2);
        if rng.bool() {
            table.columns.remove(dropped);
            table.statements.push(format!("ALTER TABLE {name} DROP c99"));
        }
        for number in 100..100 + pick(rng, &[0, 0, 1, 3]) {
            let column = Column::draw(rng, number, None, false);
            let default = column.value.replace("(id,", "(7,");
            let default = if rng.bool() { &default } else { "NULL" };
            let Column { name: added, declaration, .. } = &column;
            table
                .statements
                .push(format!("ALTER TABLE {name} ADD {added} {declaration} DEFAULT {default}"));
            table.columns.push(column);
        }
        table.insert(rows / 2 + 1, rows);
        for change in [
            format!("UPDATE {name} SET id = id WHERE id % 17 = 0"),
            format!("DELETE FROM {name} WHERE id % 23 = 0 OR id BETWEEN 200 AND 500"),
            format!("VACUUM {name}"),
            format!("BEGIN; INSERT INTO {name} SELECT * FROM {name} WHERE id % 29 = 0; ROLLBACK"),
        ] {
            table.statements.extend(rng.bool().then_some(change));
        }
        table.statements.push(format!("ANALYZE {name}"));
        table
    }

    fn create(&mut self, rng: &mut Rng, rows: u32) {
        let name = &self.name;
        let mut fields: Vec<_> =
            self.columns.iter().map(|it| format!("{} {}", it.name, it.declaration)).collect();
        fields.insert(rng.usize(..=fields.len()), "id bigint".into());
        let partitions = pick(rng, &[0, 0, 0, 2, 5]);
        let clause = if partitions > 0 { "PARTITION BY RANGE (id)" } else { "" };
        self.statements.push(format!("CREATE TABLE {name} ({}) {clause}", fields.join(", ")));
        for part in 0..partitions {
            rng.shuffle(&mut fields);
            let [from, to] = [part, part + 1].map(|it| 1 + it * rows.div_ceil(partitions));
            self.statements.push(format!(
                "CREATE TABLE {name}_{part} ({});
                 ALTER TABLE {name} ATTACH PARTITION {name}_{part} FOR VALUES FROM ({from}) TO ({to})",
                fields.join(", ")
            ));
        }
    }

    fn insert(&mut self, first: u32, last: u32) {
        let (names, values): (Vec<_>, Vec<_>) =
            self.columns.iter().map(|it| (&*it.name, &*it.value)).unzip();
        self.statements.push(format!(
            "INSERT INTO {} (id, {}) SELECT id, {} FROM generate_series({first}::bigint, {last}) id",
            self.name,
            names.join(", "),
            values.join(", ")
        ));
    }

    fn column(&self, rng: &mut Rng, classes: &[Class]) -> &Column {
        pick(rng, &self.columns.iter().filter(|it| classes.contains(&it.class)).collect::<Vec<_>>())
    }

    fn name(&self, rng: &mut Rng, classes: &[Class]) -> &str {
        &self.column(rng, classes).name
    }

    /// The number of kinds to choose from, of which the later ones are only for wild tables.
    fn kind(&self, rng: &mut Rng, tame: u8, wild: u8) -> u8 {
        rng.u8(..if self.is_wild { wild } else { tame })
    }

    fn integer(&self, rng: &mut Rng, depth: u32) -> String {
        let a = self.name(rng, &[Integer]);
        match self.kind(rng, 6, 10) {
            _ if depth == 0 => a.into(),
            0..4 => a.into(),
            4 => format!("({a} + {})", self.integer(rng, depth - 1)),
            5 => format!("CASE WHEN {} THEN {a} ELSE 0 END", self.condition(rng, 0)),
            6 | 7 => format!(
                "({a} {} {})",
                pick(rng, &["-", "*", "/", "%"]),
                self.integer(rng, depth - 1)
            ),
            8 => format!("{}({a})", pick(rng, &["abs", "-", "int8"])),
            _ => format!(
                "CASE {a} % 3 WHEN 0 THEN 1 WHEN 1 THEN {} END",
                self.integer(rng, depth - 1)
            ),
        }
    }

    fn decimal(&self, rng: &mut Rng, depth: u32) -> String {
        let column = self.name(rng, &[Decimal, MixedDecimal]);
        if depth == 0 {
            return column.into();
        }
        let (a, b) = (self.decimal(rng, depth - 1), self.decimal(rng, 0));
        match self.kind(rng, 12, 20) {
            0..4 => column.into(),
            4 | 5 => format!("({a} {} {b})", pick(rng, &["+", "-", "*"])),
            6 => format!("({a} * (1 - {b}))"),
            7 => format!("({a} * {})", self.integer(rng, 0)),
            8 => format!("round({a} * 1.19, 2)"),
            9 => format!("coalesce({a}, 0)"),
            10 => format!("CASE WHEN {} THEN {a} ELSE 0 END", self.condition(rng, 0)),
            11 => format!("({a} / 12)"),
            12 => format!("({a} {} {b})", pick(rng, &["/", "%"])),
            13 => format!("CASE WHEN {b} > 0 THEN {}({a}, {b}) END", pick(rng, &["div", "mod"])),
            14 => format!("{}({a})", pick(rng, &["abs", "-", "ceil", "floor", "round", "sqrt"])),
            15 => format!(
                "{}({a}, {})",
                pick(rng, &["round", "trunc"]),
                pick(rng, &[0, 1, 7, 30, 200, -2])
            ),
            16 => format!(
                "({a})::numeric({})",
                pick(rng, &["38,4", "60,0", "12,1", "18,6", "30,-3", "1000,130"])
            ),
            17 => format!(
                "({a} {} {}::numeric)",
                pick(rng, &["+", "*"]),
                pick(rng, &["1e19", "1e40", "'NaN'", "0.000"])
            ),
            18 => format!("(coalesce({a}, {b}, 0.5) + {})", self.integer(rng, 1)),
            _ => format!("(CASE WHEN {} THEN {a} ELSE {b} END * {column})", self.condition(rng, 1)),
        }
    }

    fn condition(&self, rng: &mut Rng, depth: u32) -> String {
        let operator = pick(rng, &["<", "<=", ">", ">=", "<>", ">", "<"]);
        let not = pick(rng, &["", "", "NOT "]);
        match self.kind(rng, 8 + u8::from(depth > 0), 14 + 2 * u8::from(depth > 0)) {
            0 => format!(
                "{} {operator} {}",
                self.decimal(rng, 0),
                pick(rng, &["0.05", "24", "1000.5"])
            ),
            1 => format!("{} {not}BETWEEN 2 AND 500", self.name(rng, &[Integer, Decimal])),
            2 => format!(
                "{} {operator} {} '2020-06-05'",
                self.name(rng, &[Date]),
                pick(rng, &["date", "timestamp"])
            ),
            3 => format!("{} {operator} '2021-03-01'", self.name(rng, &[Date, Timestamp])),
            4 => format!("{not}{}", self.name(rng, &[Boolean])),
            5 => format!(
                "{} {} '{}'",
                self.name(rng, &[Text]),
                pick(rng, &["=", "<>"]),
                pick(rng, &["A", "north"])
            ),
            6 => {
                format!("{} IS NOT NULL", pick(rng, &self.columns.iter().collect::<Vec<_>>()).name)
            }
            7 => format!(
                "{} {not}IN (0, 1, 3, 5)",
                self.name(rng, &[Integer, Decimal, MixedDecimal])
            ),
            8 | 14 | 15 if depth > 0 => {
                let [a, b] = [(); 2].map(|()| self.condition(rng, depth - 1));
                let tests = ["", "", " IS TRUE", " IS NOT FALSE", " IS NULL"];
                let test = pick(rng, &tests[..if self.is_wild { 5 } else { 1 }]);
                format!("({not}({a} {} {b}){test})", pick(rng, &["AND", "OR", "OR"]))
            }
            8 | 9 => format!("{} {operator} {}", self.decimal(rng, depth), self.decimal(rng, 0)),
            10 => format!("{} {operator} {}", self.integer(rng, depth), self.integer(rng, 0)),
            11 => format!(
                "{} {not}IN ('A', 'item 1', 'north ', {})",
                self.name(rng, &[Text]),
                pick(rng, &["NULL", "''"])
            ),
            12 => {
                let list: Vec<_> = (0..rng.u32(30..60)).map(|it| (it * 2).to_string()).collect();
                format!("{} {not}IN ({})", self.name(rng, &[Integer, Decimal]), list.join(", "))
            }
            _ => format!(
                "({} {operator} ({} > 3))",
                self.name(rng, &[Boolean]),
                self.integer(rng, 0)
            ),
        }
    }

    /// A condition that the batch node leaves to the server.
    fn server_condition(&self, rng: &mut Rng) -> String {
        match self.kind(rng, 2, 4) {
            0 => format!("{} NOT LIKE '%h'", self.name(rng, &[Text])),
            1 => format!("extract(year FROM {}) <> 2021", self.name(rng, &[Date])),
            2 => format!("ln(abs(id - {})) > 1", rng.u32(..3000)),
            _ => "ctid <> '(1,3)'".into(),
        }
    }

    /// The expression to group by, and the one to show.
    fn key(&self, rng: &mut Rng) -> (String, String) {
        let key = match self.kind(rng, 8, 12) {
            0..3 => self.name(rng, &[Text]).into(),
            3 => self.name(rng, &[Boolean]).into(),
            4 => self.name(rng, &[Date]).into(),
            5 => format!("{} % 10", self.name(rng, &[Integer])),
            6 => format!("date_trunc('month', {}::timestamp)", self.name(rng, &[Date])),
            7 | 8 => self.name(rng, &[Integer, Timestamp]).into(),
            9 => format!("upper({})", self.name(rng, &[Text])),
            _ => {
                let depth = rng.u32(..2);
                let key = self.decimal(rng, depth);
                return (key.clone(), format!("trim_scale({key})"));
            }
        };
        (key.clone(), key)
    }

    fn aggregate(&self, rng: &mut Rng, has_server_filter: &mut bool) -> String {
        let depth = rng.u32(..3);
        let number =
            if rng.u8(..4) == 0 { self.integer(rng, depth) } else { self.decimal(rng, depth) };
        let filter = match self.kind(rng, 10, 11) {
            0 | 1 => format!(" FILTER (WHERE {})", self.condition(rng, 1)),
            10 => {
                *has_server_filter = true;
                format!(" FILTER (WHERE {})", self.server_condition(rng))
            }
            _ => String::new(),
        };
        let spreads = ["variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop"];
        match rng.u8(..12) {
            0..6 => format!("{}({number}){filter}", pick(rng, &["sum", "sum", "avg"])),
            6 => format!("{}({number}){filter}", pick(rng, &spreads)),
            7 => format!("trim_scale({}({number}){filter})", pick(rng, &["min", "max"])),
            8 => format!(
                "{}({}){filter}",
                pick(rng, &["min", "max"]),
                self.name(rng, &[Decimal, Integer, Date, Timestamp])
            ),
            9 => {
                let column = &pick(rng, &self.columns.iter().collect::<Vec<_>>()).name;
                format!("count({}){filter}", pick(rng, &[&number, column]))
            }
            _ => format!("count(*){filter}"),
        }
    }

    /// Draws a query on this table.
    pub fn report(&self, rng: &mut Rng) -> Report {
        let mut has_server_filter = false;
        let keys = (0..pick(rng, &[0, 0, 1, 1, 1, 2])).map(|_| self.key(rng));
        let (keys, mut outputs): (Vec<_>, Vec<_>) = keys.unzip();
        outputs.extend((0..rng.u8(1..=4)).map(|_| self.aggregate(rng, &mut has_server_filter)));
        let mut sql = format!("SELECT {} FROM {}", outputs.join(", "), self.name);
        let filters = (0..pick(rng, &[0, 1, 1, 2, 3])).map(|_| match rng.u8(..8) {
            0 => self.server_condition(rng),
            _ => self.condition(rng, 2),
        });
        let filters: Vec<_> = filters.collect();
        if !filters.is_empty() {
            sql += &format!(" WHERE {}", filters.join(" AND "));
        }
        if !keys.is_empty() {
            sql += &format!(" GROUP BY {}", keys.join(", "));
        }
        if rng.u8(..6) == 0 {
            sql += &format!(" HAVING count(*) > 2 OR sum({}) < 10", self.decimal(rng, 0));
        }
        let is_ordered = !keys.is_empty() && rng.bool();
        if is_ordered {
            let directions = ["", "", " DESC", " NULLS FIRST"];
            let order: Vec<_> =
                keys.iter().map(|key| format!("{key}{}", pick(rng, &directions))).collect();
            sql += &format!(" ORDER BY {}{}", order.join(", "), pick(rng, &["", "", " LIMIT 2"]));
        }
        Report { sql, is_ordered, has_server_filter }
    }
}
