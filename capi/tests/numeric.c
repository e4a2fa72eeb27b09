#include <math.h>

#include "numbers.h"

static void expect_kind(const char *text, int32_t scale, int is_nan, int is_infinite)
{
    pagesum_numeric *number = parse(text);
    int32_t found;
    int answer;
    EXPECT(pagesum_numeric_scale(number, &found) == PAGESUM_OK && found == scale);
    EXPECT(pagesum_numeric_is_nan(number, &answer) == PAGESUM_OK && answer == is_nan);
    EXPECT(pagesum_numeric_is_infinite(number, &answer) == PAGESUM_OK && answer == is_infinite);
    EXPECT(pagesum_numeric_is_finite(number, &answer) == PAGESUM_OK && answer == (scale >= 0));
    pagesum_numeric_free(number);
}

static void expect_int64(const char *text, int32_t scale, uint32_t rounding, int code, int64_t expected)
{
    pagesum_numeric *number = parse(text);
    int64_t found;
    EXPECT(pagesum_numeric_to_int64(number, scale, rounding, &found) == code);
    EXPECT(code != PAGESUM_OK || found == expected);
    pagesum_numeric_free(number);
}

static void test_conversions(void)
{
    pagesum_numeric *tenth = parse("0.1"), *huge = parse("1e400"), *result;
    double value;

    expect_kind("-1.50", 2, 0, 0);
    expect_kind("NaN", -1, 1, 0);
    expect_kind("inf", -1, 0, 1);
    expect_kind("-inf", -1, 0, -1);

    expect_result(pagesum_numeric_from_int64(INT64_MIN, 0, &result), &result, "-9223372036854775808");
    expect_result(pagesum_numeric_from_int64(1990, 2, &result), &result, "19.90");
    expect_result(pagesum_numeric_from_int64(7, -2, &result), &result, "700");
    expect_result(pagesum_numeric_from_int64(7, INT32_MIN, &result), &result, "22003");
    expect_int64("-2.5", 0, 0, PAGESUM_OK, -3);
    expect_int64("19.999", 2, PAGESUM_ROUND_FLOOR, PAGESUM_OK, 1999);
    expect_int64("-9223372036854775808.4", 0, 0, PAGESUM_OK, INT64_MIN);
    expect_int64("9223372036854775807.5", 0, 0, PAGESUM_ERROR_NUMERIC_RANGE, 0);
    expect_int64("1e100", 0, 0, PAGESUM_ERROR_NUMERIC_RANGE, 0);
    expect_int64("NaN", 0, 0, PAGESUM_ERROR_NOT_FINITE, 0);
    expect_int64("-inf", 0, 0, PAGESUM_ERROR_NOT_FINITE, 0);
    expect_int64("1", 0, 7, PAGESUM_ERROR_OPTION, 0);

    expect_result(pagesum_numeric_from_double(0.1, &result), &result, "0.1");
    expect_result(pagesum_numeric_from_double(-HUGE_VAL, &result), &result, "-Infinity");
    expect_result(pagesum_numeric_from_double_exact(0.1, &result), &result,
                  "0.1000000000000000055511151231257827021181583404541015625");
    EXPECT(pagesum_numeric_to_double(tenth, &value) == PAGESUM_OK && value == (double)0.1);
    EXPECT(pagesum_numeric_to_double(huge, &value) == PAGESUM_ERROR_NUMERIC_RANGE);
    pagesum_numeric_free(tenth);
    pagesum_numeric_free(huge);
}

int main(void)
{
    static const unsigned char wire[] = {0, 2, 0, 0, 0x40, 0, 0, 1, 0x0D, 0x3D, 0x13, 0x88};
    pagesum_numeric *x = parse("-3389.5"), *two = parse("2"), *result;
    unsigned char buffer[sizeof wire];
    size_t length;
    int order;

    expect_binary(pagesum_numeric_add, "1.10", "2.2", "3.30");
    expect_binary(pagesum_numeric_sub, "inf", "Infinity", "NaN");
    expect_binary(pagesum_numeric_mul, "1e30", "1e15", "1000000000000000000000000000000000000000000000");
    expect_binary(pagesum_numeric_mul, "1e100000", "1e100000", "22003");
    expect_binary(pagesum_numeric_div, "1", "3", "0.33333333333333333333");
    expect_binary(pagesum_numeric_div, "1", "0", "22012");
    expect_binary(pagesum_numeric_mod, "-7.5", "2", "-1.5");
    expect_binary(pagesum_numeric_div_trunc, "-7.5", "2", "-3");
    expect_result(pagesum_numeric_div_round(x, two, 1, PAGESUM_ROUND_CEILING, &result), &result, "-1694.7");
    expect_result(pagesum_numeric_div_round(x, two, -2, PAGESUM_ROUND_FLOOR, &result), &result, "-1700");
    expect_result(pagesum_numeric_div_round(x, two, 1, PAGESUM_ROUND_EXACT, &result), &result, "22000");
    EXPECT(pagesum_numeric_div_round(x, two, 1, 7, &result) == PAGESUM_ERROR_OPTION && result == NULL);
    expect_result(pagesum_numeric_neg(x, &result), &result, "3389.5");
    expect_result(pagesum_numeric_abs(x, &result), &result, "3389.5");
    expect_result(pagesum_numeric_sqrt(two, &result), &result, "1.414213562373095");
    expect_result(pagesum_numeric_sqrt(x, &result), &result, "2201F");
    expect_result(pagesum_numeric_round(x, 0, &result), &result, "-3390");
    expect_result(pagesum_numeric_trunc(x, -2, &result), &result, "-3300");
    expect_result(pagesum_numeric_cast(x, 6, 2, &result), &result, "-3389.50");
    expect_result(pagesum_numeric_cast(x, 0, 0, &result), &result, "22023");
    expect_result(pagesum_numeric_parse("12", 1, &result), &result, "1");
    expect_result(pagesum_numeric_parse("1\xFF", 2, &result), &result, "22P02");
    expect_result(pagesum_numeric_from_wire(wire, sizeof wire, &result), &result, "-3389.5");
    expect_result(pagesum_numeric_from_wire(wire, 9, &result), &result, "08P01");
    EXPECT(pagesum_numeric_cmp(x, two, &order) == PAGESUM_OK && order == -1);

    EXPECT(pagesum_numeric_to_wire(x, NULL, 0, &length) == PAGESUM_ERROR_BUFFER_TOO_SMALL);
    EXPECT(pagesum_numeric_to_wire(x, buffer, length, &length) == PAGESUM_OK);
    EXPECT(length == sizeof wire && memcmp(buffer, wire, length) == 0);
    EXPECT(pagesum_numeric_print(x, (char *)buffer, 7, &length) == PAGESUM_ERROR_BUFFER_TOO_SMALL);
    EXPECT(length == 7 && pagesum_numeric_print(x, NULL, 8, &length) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_numeric_to_disk(x, buffer, sizeof buffer, &length) == PAGESUM_OK && length == 6);
    expect_result(pagesum_numeric_from_disk(buffer, length, &result), &result, "-3389.5");
    expect_result(pagesum_numeric_from_disk(buffer, 5, &result), &result, "22P03");
    EXPECT(pagesum_numeric_parse(NULL, 1, &result) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_numeric_parse("1", SIZE_MAX, &result) == PAGESUM_ERROR_OVERFLOW);

    pagesum_numeric_free(x);
    pagesum_numeric_free(two);
    pagesum_numeric_free(NULL);
    test_conversions();
    return 0;
}
