/* The mathematical functions. The answers are PostgreSQL's. */
#include "numbers.h"

static void expect_unary(int (*function)(const pagesum_numeric *, pagesum_numeric **), const char *text,
                         const char *expected)
{
    pagesum_numeric *number = parse(text), *result;
    expect_result(function(number, &result), &result, expected);
    EXPECT(function(NULL, &result) == PAGESUM_ERROR_NULL && result == NULL);
    EXPECT(function(number, NULL) == PAGESUM_ERROR_NULL);
    pagesum_numeric_free(number);
}

int main(void)
{
    pagesum_numeric *x = parse("5.350"), *low = parse("0.024"), *high = parse("10.06");
    pagesum_numeric *nan = parse("NaN"), *result;
    int32_t integer;
    int code;

    expect_unary(pagesum_numeric_exp, "1", "2.7182818284590452");
    expect_unary(pagesum_numeric_exp, "1e6", "22003");
    expect_unary(pagesum_numeric_ln, "2", "0.6931471805599453");
    expect_unary(pagesum_numeric_ln, "0", "2201E");
    expect_unary(pagesum_numeric_ln, "-1", "2201E");
    expect_unary(pagesum_numeric_log10, "1000", "3.0000000000000000");
    expect_binary(pagesum_numeric_log, "2", "8", "3.0000000000000000");
    expect_binary(pagesum_numeric_log, "8", "2", "0.3333333333333333");
    expect_binary(pagesum_numeric_log, "1", "2", "22012");
    expect_binary(pagesum_numeric_power, "1.5000", "12", "129.74633789062500");
    expect_binary(pagesum_numeric_power, "2", "0.5", "1.4142135623730950");
    expect_binary(pagesum_numeric_power, "0", "-1", "2201F");
    expect_binary(pagesum_numeric_power, "-2", "0.5", "2201F");
    expect_binary(pagesum_numeric_gcd, "1.2", "0.90", "0.30");
    expect_binary(pagesum_numeric_lcm, "4", "6", "12");
    expect_result(pagesum_numeric_factorial(20, &result), &result, "2432902008176640000");
    expect_result(pagesum_numeric_factorial((uint64_t)-1, &result), &result, "22003");
    expect_result(pagesum_numeric_factorial(32178, &result), &result, "22003");

    EXPECT(pagesum_numeric_width_bucket(x, low, high, 5, &integer) == PAGESUM_OK && integer == 3);
    EXPECT(pagesum_numeric_width_bucket(low, x, high, 5, &integer) == PAGESUM_OK && integer == 0);
    code = pagesum_numeric_width_bucket(x, low, high, 0, &integer);
    EXPECT(code == PAGESUM_ERROR_BUCKETS && strcmp(pagesum_sqlstate(code), "2201G") == 0);
    EXPECT(pagesum_numeric_width_bucket(x, low, NULL, 5, &integer) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_numeric_min_scale(x, &integer) == PAGESUM_OK && integer == 2);
    EXPECT(pagesum_numeric_min_scale(nan, &integer) == PAGESUM_OK && integer == -1);
    EXPECT(pagesum_numeric_min_scale(x, NULL) == PAGESUM_ERROR_NULL);
    for (code = PAGESUM_ERROR_NO_SUCH_ROW; code <= PAGESUM_ERROR_NUMERIC_TEXT; code++)
        EXPECT(strcmp(pagesum_strerror(code), pagesum_strerror(-999)) && strcmp(pagesum_sqlstate(code), "XX000"));

    pagesum_numeric_free(x);
    pagesum_numeric_free(low);
    pagesum_numeric_free(high);
    pagesum_numeric_free(nan);
    return 0;
}
