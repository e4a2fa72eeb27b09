/*
 * Decimal columns: many short values at once, one in each 64-bit lane.
 *
 * No kernel fails. It gives the result of every row that it finds easy, and marks the others as
 * hard, for the caller to work out one by one. So a test here may be too strict, but never too lax.
 * src/cpu/column/job.rs has each function's contract, and rust/ beside it the plain loops.
 */
#include "column_arithmetic.h"
#include "column_decode.h"
#include "column_encode.h"
