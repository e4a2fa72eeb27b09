//! Parameters and results for sqlx.
//!
//! sqlx keeps its constants for these types private. Of the two ways left to declare one, only that
//! by name gives its messages a name to print, but it makes each connection ask the server for the
//! OID. So a type is declared by name, while values are sent, and results are matched, by OID.

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{
    PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgTypeKind, PgValueFormat, PgValueRef,
};
use sqlx::{Decode, Encode, Postgres, Type, TypeInfo};

use super::range::NumRange;
use crate::numeric::Numeric;

const NUMERIC: Oid = Oid(1700);
const NUMERIC_ARRAY: Oid = Oid(1231);
const NUMRANGE: Oid = Oid(3906);
const NUMRANGE_ARRAY: Oid = Oid(3907);

/// `None` for a type that is only declared, where sqlx's own method panics.
fn kind(info: &PgTypeInfo) -> Option<&PgTypeKind> {
    (info.oid().is_some() && info.name() != "?").then(|| info.kind())
}

/// The type under any number of domains.
fn base(info: &PgTypeInfo) -> &PgTypeInfo {
    match kind(info) {
        Some(PgTypeKind::Domain(inner)) => base(inner),
        _ => info,
    }
}

/// By OID, or by name where `info` has none.
fn is(info: &PgTypeInfo, oid: Oid, declared: PgTypeInfo) -> bool {
    base(info).oid().map_or_else(|| *info == declared, |found| found == oid)
}

fn is_range_of_numeric(info: &PgTypeInfo) -> bool {
    matches!(kind(base(info)), Some(PgTypeKind::Range(element)) if Numeric::compatible(element))
}

macro_rules! sql_type {
    ($Ours:ty, $name:literal, $oid:ident, $array_oid:ident $(, or $also:ident)?) => {
        /// Needs the feature `sqlx`.
        impl Type<Postgres> for $Ours {
            fn type_info() -> PgTypeInfo {
                PgTypeInfo::with_name($name)
            }

            fn compatible(info: &PgTypeInfo) -> bool {
                is(info, $oid, Self::type_info()) $(|| $also(info))?
            }
        }

        /// Needs the feature `sqlx`.
        impl PgHasArrayType for $Ours {
            fn array_type_info() -> PgTypeInfo {
                PgTypeInfo::array_of($name)
            }

            fn array_compatible(info: &PgTypeInfo) -> bool {
                match kind(base(info)) {
                    Some(PgTypeKind::Array(element)) => Self::compatible(element),
                    _ => is(info, $array_oid, Self::array_type_info()),
                }
            }
        }

        /// Needs the feature `sqlx`.
        impl Encode<'_, Postgres> for $Ours {
            fn encode_by_ref(&self, out: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
                self.write_wire(&mut **out);
                Ok(IsNull::No)
            }

            fn produces(&self) -> Option<PgTypeInfo> {
                Some(PgTypeInfo::with_oid($oid))
            }
        }

        /// Needs the feature `sqlx`.
        impl Decode<'_, Postgres> for $Ours {
            fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
                Ok(match value.format() {
                    PgValueFormat::Binary => Self::from_wire(value.as_bytes()?)?,
                    PgValueFormat::Text => value.as_str()?.parse()?,
                })
            }
        }
    };
}

sql_type!(Numeric, "NUMERIC", NUMERIC, NUMERIC_ARRAY);
sql_type!(NumRange, "NUMRANGE", NUMRANGE, NUMRANGE_ARRAY, or is_range_of_numeric);
