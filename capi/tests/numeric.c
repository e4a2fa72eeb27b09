#include "numbers.h"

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
    return 0;
}
