//! Parameters and results for `postgres` and `tokio-postgres`.

use bytes::BytesMut;
use postgres_types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked};

use crate::numeric::Numeric;

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Needs the feature `postgres-types`.
impl FromSql<'_> for Numeric {
    fn from_sql(_: &Type, bytes: &[u8]) -> Result<Self, BoxedError> {
        Ok(Self::from_wire(bytes)?)
    }

    accepts!(NUMERIC);
}

/// Needs the feature `postgres-types`.
impl ToSql for Numeric {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BoxedError> {
        self.write_wire(out);
        Ok(IsNull::No)
    }

    accepts!(NUMERIC);
    to_sql_checked!();
}
