//! Columns go to a real PostgreSQL 18 through COPY, and its results come back the same way.

use std::io::{Read, Write};

use pagesum::column::{Bitmap, Column, Error, Fields, I256, Output};
use pagesum::cpu::Kernel;
use pagesum::numeric::{Numeric, Rounding, Typmod, VarianceAccumulator};
use pagesum_testkit::Cluster;
use postgres::{Client, NoTls};

use super::samples::{Sample, Target, kernels, lengths};
use crate::seeded;

const HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";

type Encoder<'a> = fn(&Column<'a>, &mut Vec<i32>, &mut Vec<u8>) -> Result<(), Error>;

fn encoded<'a>(column: Column<'a>, encode: Encoder<'a>) -> Vec<Option<Vec<u8>>> {
    let (mut offsets, mut bytes) = (Vec::new(), Vec::new());
    encode(&column, &mut offsets, &mut bytes).unwrap();
    let field = |ends: &[i32]| {
        (ends[0] < ends[1]).then(|| bytes[ends[0] as usize..ends[1] as usize].into())
    };
    offsets.windows(2).map(field).collect()
}

fn load(client: &mut Client, columns: [Column<'_>; 2]) {
    client.batch_execute("TRUNCATE pairs").unwrap();
    let [a, b] = columns.map(|column| encoded(column, Column::to_wire));
    let mut stream = HEADER.to_vec();
    for (row, (a, b)) in a.into_iter().zip(b).enumerate() {
        stream.extend(3_i16.to_be_bytes());
        for field in [Some((row as i32).to_be_bytes().into()), a, b] {
            stream.extend(field.as_ref().map_or(-1, |field| field.len() as i32).to_be_bytes());
            stream.extend(field.unwrap_or_default());
        }
    }
    let mut copy = client.copy_in("COPY pairs FROM STDIN (FORMAT binary)").unwrap();
    copy.write_all(&[&stream[..], &[0xFF; 2]].concat()).unwrap();
    copy.finish().unwrap();
}

/// One column of a binary COPY, with its fields where they lie in the stream.
struct Copied {
    stream: Vec<u8>,
    starts: Vec<i32>,
    ends: Vec<i32>,
    validity: Vec<u8>,
}

impl Copied {
    fn of(client: &mut Client, expression: &str) -> Self {
        let copy =
            format!("COPY (SELECT {expression} FROM pairs ORDER BY id) TO STDOUT (FORMAT binary)");
        let mut copied =
            Self { stream: vec![], starts: vec![], ends: vec![], validity: vec![0; 256] };
        client.copy_out(&copy).unwrap().read_to_end(&mut copied.stream).unwrap();
        let mut at = HEADER.len();
        while let Some(length) =
            copied.stream[at + 2..].first_chunk().copied().map(i32::from_be_bytes)
        {
            let row = copied.starts.len();
            copied.validity[row / 8] |= u8::from(length >= 0) << (row % 8);
            copied.starts.push(at as i32 + 6);
            at += 6 + length.max(0) as usize;
            copied.ends.push(at as i32);
        }
        copied
    }

    fn fields(&self) -> Fields<'_> {
        let fields = Fields::between(&self.starts, &self.ends, &self.stream).unwrap();
        fields.with_validity(Bitmap::new(&self.validity, 0)).unwrap()
    }

    fn rows(&self) -> Vec<Option<Vec<u8>>> {
        let field = |(&start, &end)| {
            (start < end).then(|| self.stream[start as usize..end as usize].into())
        };
        self.starts.iter().zip(&self.ends).map(field).collect()
    }

    fn values(&self) -> Vec<super::samples::Exact> {
        self.rows().iter().map(|field| Some(Numeric::from_wire(field.as_ref()?))).collect()
    }
}

fn assert_codecs(client: &mut Client, column: Column<'_>, kernel: Kernel) {
    let column = column.with_kernel(kernel);
    assert_eq!(encoded(column, Column::to_wire), Copied::of(client, "a").rows(), "{kernel}");
    assert_eq!(encoded(column, Column::print), Copied::of(client, "a::text").rows(), "{kernel}");
    let mut floats = vec![0.0; column.len()];
    column.to_f64(&mut floats).unwrap();
    let floats: Vec<_> = floats.iter().map(|float| Some(float.to_be_bytes().into())).collect();
    assert_eq!(floats, Copied::of(client, "coalesce(a::float8, 0)").rows(), "{kernel}");

    let mut all = VarianceAccumulator::new();
    all.add_column(column);
    let ours = [
        all.sum().unwrap(),
        all.avg().unwrap(),
        all.var_samp().unwrap(),
        column.min(),
        column.max(),
    ];
    let query = "SELECT ARRAY[sum(a), avg(a), var_samp(a), min(a), max(a)]::text[] FROM pairs";
    let theirs: Vec<Option<String>> = client.query_one(query, &[]).unwrap().get(0);
    assert_eq!(theirs, ours.map(|value| value.map(|value| value.to_string())), "{kernel}");
}

#[test]
#[ignore = "needs PostgreSQL 18: run ci/numeric-tests"]
fn columns_agree_with_the_server() {
    let cluster = Cluster::init(18, false);
    cluster.start();
    cluster.sql("CREATE UNLOGGED TABLE pairs (id int, a numeric, b numeric)");
    let client = &mut Client::connect(&cluster.connection_string(), NoTls).unwrap();
    let mut rng = seeded();
    for rows in lengths() {
        let samples = [(); 2].map(|()| Sample::random(&mut rng, rows));
        let [a, b] = samples.each_ref().map(Sample::column);
        load(client, [a, b]);
        kernels().for_each(|kernel| assert_codecs(client, a, kernel));

        let (wire, text) = (Copied::of(client, "a"), Copied::of(client, "a::text"));
        let mut floats = vec![0.0; rows];
        a.to_f64(&mut floats).unwrap();
        // A zero divisor would fail the server's whole query.
        let (mut divisors, mut nonzero) = (vec![I256::default(); rows], vec![0; rows]);
        let widest = Typmod::new(76, b.scale()).unwrap();
        let output = Output::new(&mut divisors, widest).unwrap().ignore_precision();
        output.with_validity(&mut nonzero).rescale(b).unwrap();
        b.compare(pagesum::column::Comparison::NotEqual, 0, &mut nonzero).unwrap();
        let divisors = Column::new(&divisors, widest).unwrap();
        let divisors = divisors.with_validity(Bitmap::new(&nonzero, 0)).unwrap();

        type Operation<'a> = &'a dyn Fn(Output<'_>) -> Result<usize, Error>;
        let operations: [(&str, Operation<'_>); 9] = [
            ("a", &|out| out.rescale(a)),
            ("a", &|out| out.from_wire(wire.fields())),
            ("a", &|out| out.parse(text.fields())),
            ("coalesce(a::float8, 0)::numeric", &|out| out.from_f64(&floats, None)),
            ("a + b", &|out| out.add(a, b)),
            ("a - b", &|out| out.sub(a, b)),
            ("a * b", &|out| out.mul(a, b)),
            // Cut off far beyond any scale, a quotient rounds to the nearest as the true one does.
            ("div(a * 1e200, nullif(b, 0)) * 1e-200", &|out| out.div(a, divisors)),
            ("a % nullif(b, 0)", &|out| out.rem(a, divisors)),
        ];
        for (expression, operation) in operations {
            let (function, rounding) = rng
                .choice([("round", Rounding::HalfAwayFromZero), ("trunc", Rounding::TowardZero)])
                .unwrap();
            let target = Target { rounding, ..Target::random(&mut rng, a.scale()) };
            let expression = format!("{function}({expression}, {})", target.typmod.scale());
            let theirs = Copied::of(client, &expression).values();
            target.assert_gives(&theirs, operation, |_| expression.clone());
        }
    }
}
