//! The server's hash of a value.
