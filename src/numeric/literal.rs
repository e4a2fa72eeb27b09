//! Literals that are checked at compile time.
