//! exp, ln, log, power and the functions on integers.
