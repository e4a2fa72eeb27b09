//! Exponentials, logarithms, powers and the functions on integers.
