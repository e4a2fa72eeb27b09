//! PostgreSQL's column types, and the Arrow types that stand for them.

use std::fmt;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{ArrowError, DataType, Field, Schema, TimeUnit};
use pagesum::numeric::Typmod;

use super::error::Failure;
use crate::arrays::valid_typmod;

/// Keys of a field's metadata. Users store them in their Arrow files, so they cannot change.
const OID_KEY: &str = "postgresql.type_oid";
const TYPMOD_KEY: &str = "postgresql.typmod";
/// The typmod of `varchar(n)` and `char(n)` is this much more than `n`.
const VARLENA_HEADER: i32 = 4;

/// Derives a schema from each column's name, type OID and typmod, as [`field`] does.
///
/// # Errors
///
/// As [`field`].
pub fn schema<N: Into<String>>(
    columns: impl IntoIterator<Item = (N, u32, i32)>,
) -> Result<Schema, ArrowError> {
    let fields = columns.into_iter().map(|(name, oid, typmod)| field(name, oid, typmod));
    Ok(Schema::new(fields.collect::<Result<Vec<_>, _>>()?))
}

/// Derives a nullable field from a column's name, type OID and typmod.
///
/// Drivers report these for each result column of a prepared statement. For a domain, they report
/// its base type. The typmod is -1 if the column has none.
///
/// | PostgreSQL | Arrow |
/// |---|---|
/// | `boolean` | `Boolean` |
/// | `smallint`, `integer`, `bigint` | `Int16`, `Int32`, `Int64` |
/// | `real`, `double precision` | `Float32`, `Float64` |
/// | `numeric(p, s)` of up to 38 or 76 digits | `Decimal128` or `Decimal256` |
/// | Any other `numeric` | `Utf8` |
/// | `text`, `varchar`, `char`, `name` | `Utf8` |
/// | `bytea` | `Binary` |
/// | `date` | `Date32` |
/// | `timestamp`, `timestamptz` | `Timestamp` in microseconds, with no zone or with `+00:00` |
/// | `uuid` | `FixedSizeBinary(16)`, marked as `arrow.uuid` |
/// | Any other type | `Binary`, in the type's binary format |
///
/// The field's metadata keeps the OID and the typmod, as `postgresql.type_oid` and
/// `postgresql.typmod`. So you can choose another Arrow type with [`Field::with_data_type`], and
/// [`Reader`](super::Reader) converts the values to it or refuses it.
///
/// # Errors
///
/// [`ArrowError::SchemaError`], for a `numeric` with a typmod that no declaration gives.
pub fn field(name: impl Into<String>, type_oid: u32, typmod: i32) -> Result<Field, ArrowError> {
    let mut field = Field::new(name, DataType::Null, true);
    let kind = Kind::of(Reported { oid: type_oid, typmod });
    let kind = kind.map_err(|failure| failure.in_column(0, &field, 0))?;
    field.set_data_type(kind.data_type());
    field.metadata_mut().insert(OID_KEY, type_oid.to_string());
    field.metadata_mut().insert(TYPMOD_KEY, typmod.to_string());
    if kind == Kind::Uuid {
        field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY, "arrow.uuid");
    }
    Ok(field)
}

/// A column's type as the server reported it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reported {
    oid: u32,
    typmod: i32,
}

impl Reported {
    /// Returns `None` for a field that was declared by hand.
    pub fn of(field: &Field) -> Result<Option<Self>, Failure> {
        let Some(oid) = field.metadata().get(OID_KEY) else { return Ok(None) };
        let typmod = field.metadata().get(TYPMOD_KEY).map_or(Ok(-1), |typmod| typmod.parse());
        match (oid.parse(), typmod) {
            (Ok(oid), Ok(typmod)) => Ok(Some(Self { oid, typmod })),
            _ => Err(Failure::Type(format!("its {OID_KEY} or {TYPMOD_KEY} is not a number"))),
        }
    }

    /// Whether raw fields of this type keep their value in a column of type `target`. Another
    /// typmod could make the server round them, and so could another type with the same format,
    /// such as a composite whose fields have other typmods.
    pub fn fits(self, target: Self) -> bool {
        self.oid == target.oid && (target.typmod == -1 || target.typmod == self.typmod)
    }
}

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "type OID {} with typmod {}", self.oid, self.typmod)
    }
}

/// The binary format of a column, and the limits that the server applies to its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Boolean,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric(Option<Typmod>),
    /// `padded` is for `char(n)`, where trailing spaces have no meaning.
    Text {
        max_characters: Option<usize>,
        padded: bool,
    },
    Bytea,
    Date,
    /// `digits` is the number of decimal places that the column keeps of a second.
    Timestamp {
        zoned: bool,
        digits: u32,
    },
    Uuid,
    Other,
}

impl Kind {
    const TEXT: Self = Self::Text { max_characters: None, padded: false };

    /// Goes by the field's metadata if it has any, and otherwise by its Arrow type.
    pub fn of_field(field: &Field) -> Result<Self, Failure> {
        Reported::of(field)?.map_or_else(|| Self::declared_as(field.data_type()), Self::of)
    }

    fn of(Reported { oid, typmod }: Reported) -> Result<Self, Failure> {
        let max_characters = usize::try_from(typmod.saturating_sub(VARLENA_HEADER)).ok();
        let digits = u32::try_from(typmod).map_or(6, |digits| digits.min(6));
        Ok(match oid {
            16 => Self::Boolean,
            17 => Self::Bytea,
            19 | 25 => Self::TEXT,
            20 => Self::Int8,
            21 => Self::Int2,
            23 => Self::Int4,
            700 => Self::Float4,
            701 => Self::Float8,
            1042 => Self::Text { max_characters, padded: true },
            1043 => Self::Text { max_characters, padded: false },
            1082 => Self::Date,
            1114 => Self::Timestamp { zoned: false, digits },
            1184 => Self::Timestamp { zoned: true, digits },
            1700 => Self::Numeric(
                Typmod::from_raw(typmod)
                    .map_err(|_| Failure::Type(format!("{typmod} is not a typmod of numeric")))?,
            ),
            2950 => Self::Uuid,
            _ => Self::Other,
        })
    }

    fn declared_as(data_type: &DataType) -> Result<Self, Failure> {
        Ok(match data_type {
            DataType::Boolean => Self::Boolean,
            DataType::Int16 => Self::Int2,
            DataType::Int32 => Self::Int4,
            DataType::Int64 => Self::Int8,
            DataType::Float32 => Self::Float4,
            DataType::Float64 => Self::Float8,
            DataType::Date32 => Self::Date,
            DataType::Timestamp(_, zone) => Self::Timestamp { zoned: zone.is_some(), digits: 6 },
            DataType::FixedSizeBinary(16) => Self::Uuid,
            _ if data_type.is_decimal() => Self::Numeric(Some(valid_typmod(data_type)?)),
            _ if data_type.is_string() => Self::TEXT,
            _ if is_bytes(data_type) => Self::Other,
            _ => return Err(Failure::Type(format!("{data_type} stands for no PostgreSQL type"))),
        })
    }

    /// The Arrow type that it is read as by default.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int2 => DataType::Int16,
            Self::Int4 => DataType::Int32,
            Self::Int8 => DataType::Int64,
            Self::Float4 => DataType::Float32,
            Self::Float8 => DataType::Float64,
            Self::Numeric(typmod) => typmod.and_then(decimal_type).unwrap_or(DataType::Utf8),
            Self::Text { .. } => DataType::Utf8,
            Self::Bytea | Self::Other => DataType::Binary,
            Self::Date => DataType::Date32,
            // Unlike "UTC", this zone works without Arrow's database of time zones.
            Self::Timestamp { zoned, .. } => {
                DataType::Timestamp(TimeUnit::Microsecond, zoned.then(|| "+00:00".into()))
            }
            Self::Uuid => DataType::FixedSizeBinary(16),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::Int2 => "smallint",
            Self::Int4 => "integer",
            Self::Int8 => "bigint",
            Self::Float4 => "real",
            Self::Float8 => "double precision",
            Self::Numeric(_) => "numeric",
            Self::Text { .. } => "text",
            Self::Bytea => "bytea",
            Self::Date => "date",
            Self::Timestamp { zoned: false, .. } => "timestamp without time zone",
            Self::Timestamp { zoned: true, .. } => "timestamp with time zone",
            Self::Uuid => "uuid",
            Self::Other => "a type that is copied as raw bytes",
        })
    }
}

/// A decimal type that holds every finite value of `typmod`. Its scale lies between 0 and its
/// precision, as Parquet and many other consumers of Arrow data require.
fn decimal_type(typmod: Typmod) -> Option<DataType> {
    let scale = typmod.scale().max(0);
    match (typmod.precision() - typmod.scale()).max(0) + scale {
        precision @ ..=38 => Some(DataType::Decimal128(precision as u8, scale as i8)),
        precision @ ..=76 => Some(DataType::Decimal256(precision as u8, scale as i8)),
        _ => None,
    }
}

/// Whether it is one of the types that can hold any column's raw fields.
pub(super) fn is_bytes(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}
