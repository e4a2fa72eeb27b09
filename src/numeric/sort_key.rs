//! Bytes that compare as the values do.
