#include <pagesum.h>

#include "expect.h"

#define ROWS 4
#define MANY 2500

typedef int operation(const pagesum_column *, const pagesum_column *, const pagesum_output *,
                      pagesum_outcome *);

static pagesum_column column_of(const void *values, size_t rows, uint32_t bits, int32_t scale)
{
    pagesum_column column;
    PAGESUM_INIT(column);
    column.values = values;
    column.rows = rows;
    column.bits = bits;
    column.scale = scale;
    return column;
}

static pagesum_output output_of(void *values, size_t rows, uint32_t bits, int32_t scale)
{
    pagesum_output output;
    PAGESUM_INIT(output);
    output.values = values;
    output.rows = rows;
    output.bits = bits;
    output.scale = scale;
    return output;
}

static pagesum_fields fields_of(const void *starts, size_t rows, const void *bytes, size_t count)
{
    pagesum_fields fields;
    PAGESUM_INIT(fields);
    fields.starts = starts;
    fields.rows = rows;
    fields.bytes = bytes;
    fields.byte_count = count;
    return fields;
}

static void expect_text(const pagesum_column *column, const char *expected)
{
    int32_t offsets[ROWS + 1];
    char text[100];
    size_t length;
    EXPECT(pagesum_column_print(column, 32, offsets, text, sizeof text, &length) == PAGESUM_OK);
    EXPECT(length == strlen(expected) && memcmp(text, expected, length) == 0);
    EXPECT(offsets[0] == 0 && (size_t)offsets[column->rows] == length);
}

static const int64_t PRICES[ROWS] = {1990, -50, 15000, 1};

static void test_arithmetic(void)
{
    operation *const operations[] = {pagesum_column_add, pagesum_column_sub, pagesum_column_mul,
                                     pagesum_column_div, pagesum_column_mod};
    const char *const expected[] = {"22.92.5153.03.0", "16.9-3.5147.0-3.0", "59.7-1.5450.00.0",
                                    "6.6-0.250.00.0", "1.9-0.50.00.0"};
    const int32_t divisors[ROWS] = {2, 1, 0, 1};
    pagesum_column prices = column_of(PRICES, ROWS, 64, 2), other = column_of(NULL, 0, 0, 0), result;
    unsigned char values[32 * ROWS + 1];
    uint8_t validity;
    pagesum_output output = output_of(values + 1, ROWS, 0, 1);
    pagesum_outcome outcome;
    pagesum_numeric *three;
    size_t i, count;

    EXPECT(pagesum_numeric_parse("3", 1, &three) == PAGESUM_OK);
    other.constant = three;
    for (output.bits = 32; output.bits <= 256; output.bits *= 2)
        for (i = 0; i < 5; i++) {
            EXPECT(operations[i](&prices, &other, &output, NULL) == PAGESUM_OK);
            result = column_of(output.values, ROWS, output.bits, 1);
            expect_text(&result, expected[i]);
        }
    EXPECT(pagesum_column_add(&prices, &other, &output, NULL) == PAGESUM_ERROR_OPTION);
    output.bits = 256;
    EXPECT(pagesum_column_rescale(&other, &output, NULL) == PAGESUM_ERROR_OPTION);
    EXPECT(pagesum_column_compare(&prices, PAGESUM_GREATER, &other, &validity, &count) == PAGESUM_OK);
    EXPECT(validity == 5 && count == 2);
    other.validity = &validity;
    EXPECT(pagesum_column_add(&prices, &other, &output, NULL) == PAGESUM_ERROR_OPTION);
    EXPECT(strstr(pagesum_last_error(), "validity") != NULL);
    pagesum_numeric_free(three);

    other = column_of(divisors, ROWS, 32, 0);
    EXPECT(pagesum_column_div(&prices, &other, &output, &outcome) == PAGESUM_ERROR_DIVISION_BY_ZERO);
    EXPECT(outcome.failed_row == 2 && strstr(pagesum_last_error(), "row 2"));
    output.null_on_error = 1;
    EXPECT(pagesum_column_div(&prices, &other, &output, &outcome) == PAGESUM_ERROR_NULL);
    output.validity = &validity;
    output.rounding = PAGESUM_ROUND_FLOOR;
    EXPECT(pagesum_column_div(&prices, &other, &output, &outcome) == PAGESUM_OK);
    EXPECT(outcome.nulls == 1 && outcome.failed_row == SIZE_MAX && validity == 11);
    result.validity = &validity;
    expect_text(&result, "9.9-0.50.0");

    output = output_of(values, ROWS, 64, 1);
    output.rounding = PAGESUM_ROUND_EXACT;
    EXPECT(pagesum_column_rescale(&prices, &output, &outcome) == PAGESUM_ERROR_INEXACT);
    EXPECT(outcome.failed_row == 3 && !strcmp(pagesum_sqlstate(PAGESUM_ERROR_INEXACT), "22000"));
    output.precision = 3;
    EXPECT(pagesum_column_rescale(&prices, &output, &outcome) == PAGESUM_ERROR_NUMERIC_RANGE);
    validity = 0xF0 ^ 0x20;
    prices.validity = &validity;
    prices.validity_offset = 4;
    EXPECT(pagesum_column_rescale(&prices, &output, &outcome) == PAGESUM_ERROR_NULL_ROW);
    EXPECT(outcome.failed_row == 1);
    output.rows = 3;
    EXPECT(pagesum_column_rescale(&prices, &output, &outcome) == PAGESUM_ERROR_COLUMN);
    output.rows = SIZE_MAX / 2;
    EXPECT(pagesum_column_rescale(&prices, &output, &outcome) == PAGESUM_ERROR_OVERFLOW);
    EXPECT(pagesum_column_rescale(&prices, NULL, &outcome) == PAGESUM_ERROR_NULL);
}

static void test_codecs(void)
{
    static int64_t many[MANY], back[MANY], offsets[MANY + 1];
    const int32_t starts[ROWS] = {0, 6, 10, 16}, ends[ROWS] = {5, 9, 15, 20};
    const uint16_t tuple[] = {0x8000 | 1 << 7, 3389, 5000};
    const int32_t tuple_offsets[] = {0, sizeof tuple};
    pagesum_fields fields = fields_of(starts, ROWS, "19.90,-.5,1.5e2,.005", 20);
    pagesum_output output = output_of(back, ROWS, 64, 2);
    pagesum_column column = column_of(PRICES, ROWS, 64, 2);
    pagesum_outcome outcome;
    double floats[ROWS];
    size_t i, length;
    void *bytes;

    fields.ends = ends;
    EXPECT(pagesum_column_parse(&fields, &output, NULL) == PAGESUM_OK);
    EXPECT(memcmp(back, PRICES, sizeof PRICES) == 0);
    fields.byte_count = 19;
    EXPECT(pagesum_column_parse(&fields, &output, &outcome) == PAGESUM_ERROR_COLUMN);
    EXPECT(outcome.failed_row == 3);

    EXPECT(pagesum_column_to_double(&column, floats) == PAGESUM_OK && floats[1] == -0.5);
    memset(back, 0, sizeof back);
    EXPECT(pagesum_column_from_double(floats, NULL, 0, &output, NULL) == PAGESUM_OK);
    EXPECT(memcmp(back, PRICES, sizeof PRICES) == 0);

    fields = fields_of(tuple_offsets, output.rows = 1, tuple, sizeof tuple);
    EXPECT(pagesum_column_from_disk(&fields, &output, NULL) == PAGESUM_OK && back[0] == 338950);
    fields = fields_of(NULL, output.rows = 0, NULL, 0);
    EXPECT(pagesum_column_from_disk(&fields, &output, NULL) == PAGESUM_OK);

    for (i = 0; i < MANY; i++)
        many[i] = (int64_t)(i * i) * 7919 - 1000000;
    column = column_of(many, output.rows = MANY, 64, 2);
    EXPECT(pagesum_column_to_wire(&column, 64, offsets, NULL, 0, &length) ==
           PAGESUM_ERROR_BUFFER_TOO_SMALL);
    EXPECT((bytes = malloc(length)) != NULL);
    EXPECT(pagesum_column_to_wire(&column, 64, offsets, bytes, length, &length) == PAGESUM_OK);
    fields = fields_of(offsets, MANY, bytes, length);
    fields.offset_bits = 64;
    EXPECT(pagesum_column_from_wire(&fields, &output, NULL) == PAGESUM_OK);
    EXPECT(memcmp(back, many, sizeof many) == 0);
    free(bytes);
}

/* NULL stands for SQL's. */
static void expect_aggregate(const pagesum_accumulator *accumulator, size_t group, uint32_t aggregate,
                             const char *expected)
{
    pagesum_numeric *result;
    char text[100];
    size_t length;
    EXPECT(pagesum_accumulator_result(accumulator, group, aggregate, &result) == PAGESUM_OK);
    EXPECT(!result == !expected);
    EXPECT(!result || pagesum_numeric_print(result, text, sizeof text, &length) == PAGESUM_OK);
    EXPECT(!result || strcmp(text, expected) == 0);
    pagesum_numeric_free(result);
}

static void test_aggregates(void)
{
    static const unsigned char two[] = {0, 1, 0, 0, 0, 0, 0, 0, 0, 2};
    /* What PostgreSQL 18 gives for 19.90, 150.00, 2 and 2. */
    static const char *const expected[] = {
        "173.90", "43.4750000000000000", "5114.5691666666666667", "3835.9268750000000000",
        "71.5162161098213212", "61.9348599336431857", "2", "150.00",
    };
    const uint32_t groups[ROWS] = {1, 0, 1, 0};
    const pagesum_column prices = column_of(PRICES, ROWS, 64, 2), empty = column_of(NULL, 0, 64, 2);
    pagesum_accumulator *some, *all;
    pagesum_numeric *number;
    uint32_t aggregate;
    uint64_t count;

    EXPECT(pagesum_numeric_from_wire(two, sizeof two, &number) == PAGESUM_OK);
    for (aggregate = PAGESUM_AGGREGATE_SUM; aggregate <= PAGESUM_AGGREGATE_MAX; aggregate++) {
        EXPECT(pagesum_accumulator_new(aggregate, 0, &some) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_add_column(some, &empty, NULL) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_resize(some, 1) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_new(aggregate, 1, &all) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_add_column(some, &prices, groups) == PAGESUM_ERROR_COLUMN);
        expect_aggregate(some, 0, aggregate, NULL);
        EXPECT(pagesum_accumulator_resize(some, 2) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_add_column(some, &prices, groups) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_add(all, 0, number) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_add_wire(all, 0, two, sizeof two) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_add_wire(all, 0, two, 9) == PAGESUM_ERROR_NUMERIC_TRUNCATED);
        EXPECT(pagesum_accumulator_merge(all, 0, some, 1) == PAGESUM_OK);
        EXPECT(pagesum_accumulator_merge(all, 0, some, 2) == PAGESUM_ERROR_COLUMN);
        EXPECT(pagesum_accumulator_merge(all, 0, all, 0) == PAGESUM_ERROR_OPTION);
        expect_aggregate(all, 0, aggregate, expected[aggregate - 1]);

        EXPECT(pagesum_accumulator_add_column(all, &prices, NULL) == PAGESUM_OK);
        if (aggregate < PAGESUM_AGGREGATE_MIN) {
            EXPECT(pagesum_accumulator_count(all, 0, &count) == PAGESUM_OK && count == 8);
            expect_aggregate(all, 0, PAGESUM_AGGREGATE_SUM, "343.31");
        } else {
            EXPECT(pagesum_accumulator_count(all, 0, &count) == PAGESUM_ERROR_OPTION);
            expect_aggregate(all, 0, aggregate, aggregate == PAGESUM_AGGREGATE_MIN ? "-0.50" : "150.00");
        }
        pagesum_accumulator_free(some);
        pagesum_accumulator_free(all);
    }
    pagesum_numeric_free(number);
    EXPECT(pagesum_accumulator_new(0, 1, &all) == PAGESUM_ERROR_OPTION && all == NULL);
    EXPECT(pagesum_accumulator_new(1, SIZE_MAX, &all) == PAGESUM_ERROR_RESOURCES && all == NULL);
}

static void test_filter(void)
{
    const uint8_t keep = 0x0D, valid = 0x0B;
    pagesum_column prices = column_of(PRICES, ROWS, 64, 2);
    int64_t kept[ROWS];
    uint8_t validity;
    size_t count;

    EXPECT(pagesum_column_filter(&prices, &keep, kept, NULL, ROWS, &count) == PAGESUM_OK);
    EXPECT(count == 3 && kept[0] == 1990 && kept[1] == 15000 && kept[2] == 1);
    EXPECT(pagesum_column_filter(&prices, &keep, kept, NULL, 2, &count) == PAGESUM_ERROR_COLUMN);
    prices.validity = &valid;
    EXPECT(pagesum_column_filter(&prices, &keep, kept, &validity, 3, &count) == PAGESUM_OK);
    EXPECT(count == 3 && validity == 0x05 && kept[2] == 1);
    EXPECT(pagesum_column_filter(&prices, &keep, kept, NULL, 3, &count) < 0);
}

static void test_empty_fields_and_exact_doubles(void)
{
    const int32_t offsets[ROWS + 1] = {0, 1, 1, 2, 3};
    const double doubles[1] = {1.005};
    pagesum_fields fields = fields_of(offsets, 3, "7 x", 3);
    int64_t values[ROWS];
    pagesum_output output = output_of(values, 3, 64, 2);
    uint8_t validity;

    output.validity = &validity;
    EXPECT(strcmp(pagesum_sqlstate(pagesum_column_parse(&fields, &output, NULL)), "22P02") == 0);
    fields.empty_is_null = 1;
    EXPECT(pagesum_column_parse(&fields, &output, NULL) == PAGESUM_OK && validity == 1 && values[0] == 700);
    fields.rows = output.rows = ROWS;
    EXPECT(strcmp(pagesum_sqlstate(pagesum_column_parse(&fields, &output, NULL)), "22P02") == 0);

    output.rows = 1;
    EXPECT(pagesum_column_from_double(doubles, NULL, 0, &output, NULL) == PAGESUM_OK && values[0] == 101);
    EXPECT(pagesum_column_from_double_exact(doubles, NULL, 0, &output, NULL) == PAGESUM_OK && values[0] == 100);
}

int main(void)
{
    test_arithmetic();
    test_codecs();
    test_aggregates();
    test_filter();
    test_empty_fields_and_exact_doubles();
    return 0;
}
