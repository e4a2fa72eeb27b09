//! Parameters and results for `postgres` and `tokio-postgres`.

use bytes::BytesMut;
use postgres_types::{FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use super::range::NumRange;
use crate::numeric::Numeric;

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// A domain's values are sent as those of the type under it, which may be a domain too.
fn is_numeric(sql_type: &Type) -> bool {
    match sql_type.kind() {
        Kind::Domain(base) => is_numeric(base),
        _ => *sql_type == Type::NUMERIC,
    }
}

fn is_range(sql_type: &Type) -> bool {
    match sql_type.kind() {
        Kind::Domain(base) => is_range(base),
        Kind::Range(element) => is_numeric(element),
        _ => false,
    }
}

macro_rules! sql_type {
    ($Ours:ty, $accepts:ident) => {
        /// Also from a domain over the type. Needs the feature `postgres-types`.
        impl FromSql<'_> for $Ours {
            fn from_sql(_: &Type, bytes: &[u8]) -> Result<Self, BoxedError> {
                Ok(Self::from_wire(bytes)?)
            }

            fn accepts(sql_type: &Type) -> bool {
                $accepts(sql_type)
            }
        }

        /// Also to a domain over the type. Needs the feature `postgres-types`.
        impl ToSql for $Ours {
            fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BoxedError> {
                self.write_wire(out);
                Ok(IsNull::No)
            }

            fn accepts(sql_type: &Type) -> bool {
                $accepts(sql_type)
            }

            to_sql_checked!();
        }
    };
}

sql_type!(Numeric, is_numeric);
sql_type!(NumRange, is_range);
