/* Hashes, sort keys, windows and states. The hashes and results are PostgreSQL's. */
#include "numbers.h"

static void hashes(void)
{
    const uint16_t one = 1;
    const int little = *(const unsigned char *)&one;
    pagesum_numeric *x = parse("1.50"), *zero = parse("0");
    uint32_t hash;
    uint64_t wide;

    EXPECT(pagesum_numeric_hash(x, &hash) == PAGESUM_OK);
    EXPECT(hash == (uint32_t)(little ? 692967894 : -1728508119));
    EXPECT(pagesum_numeric_hash_extended(x, UINT64_C(1) << 32, &wide) == PAGESUM_OK);
    EXPECT(wide == (uint64_t)(little ? -INT64_C(7293192181771757937) : INT64_C(4475212495398049948)));
    EXPECT(pagesum_numeric_partition_hash(x, &wide) == PAGESUM_OK && wide % 97 == (little ? 73u : 47u));
    EXPECT(pagesum_numeric_hash(zero, &hash) == PAGESUM_OK && hash == UINT32_MAX);
    EXPECT(pagesum_numeric_hash(NULL, &hash) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_numeric_hash_extended(x, 0, NULL) == PAGESUM_ERROR_NULL);
    pagesum_numeric_free(x);
    pagesum_numeric_free(zero);
}

static void sort_keys(void)
{
    pagesum_numeric *x = parse("19.90"), *result;
    unsigned char key[6] = {0, 0, 0, 0xCC, 0xD8, 0x4B};
    size_t length;

    EXPECT(pagesum_numeric_to_sort_key(x, NULL, 0, &length) == PAGESUM_ERROR_BUFFER_TOO_SMALL);
    EXPECT(length == 3 && pagesum_numeric_to_sort_key(x, key, 3, &length) == PAGESUM_OK);
    EXPECT(memcmp(key, "\x33\x27\xB4", 3) == 0);
    length = 0;
    expect_result(pagesum_numeric_from_sort_key(key, 6, &length, &result), &result, "19.9");
    expect_result(pagesum_numeric_from_sort_key(key + length, 3, NULL, &result), &result, "19.9");
    EXPECT(length == 3);
    EXPECT(pagesum_numeric_from_sort_key(key, 6, NULL, &result) == PAGESUM_ERROR_SORT_KEY);
    expect_result(pagesum_numeric_from_sort_key(key, 2, &length, &result), &result, "22P03");
    expect_result(pagesum_numeric_from_sort_key("\x40", 1, NULL, &result), &result, "0A000");
    pagesum_numeric_free(x);
}

static void expect_sum(const pagesum_accumulator *accumulator, size_t group, const char *expected)
{
    pagesum_numeric *sum;
    expect_result(pagesum_accumulator_result(accumulator, group, PAGESUM_AGGREGATE_SUM, &sum), &sum, expected);
}

static void windows_and_states(uint32_t aggregate, uint32_t other_kind)
{
    static const unsigned char eighth[] = {0, 1, 0xFF, 0xFF, 0, 0, 0, 3, 0x04, 0xE2};
    pagesum_numeric *x = parse("2.5"), *nan = parse("NaN");
    pagesum_accumulator *window, *other;
    unsigned char state[200];
    size_t length;
    int code;

    EXPECT(pagesum_accumulator_new(aggregate, 2, &window) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_add(window, 0, nan) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_add(window, 0, x) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_add_wire(window, 0, eighth, sizeof eighth) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_serialize(window, 0, NULL, 0, &length) == PAGESUM_ERROR_BUFFER_TOO_SMALL);
    EXPECT(length <= sizeof state);
    EXPECT(pagesum_accumulator_serialize(window, 0, state, length, &length) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_restore(window, 1, state, length) == PAGESUM_OK);

    expect_sum(window, 1, "NaN");
    EXPECT(pagesum_accumulator_remove(window, 1, nan) == PAGESUM_OK);
    expect_sum(window, 1, "2.625");
    EXPECT(pagesum_accumulator_remove_wire(window, 1, eighth, 9) == PAGESUM_ERROR_NUMERIC_TRUNCATED);
    EXPECT(pagesum_accumulator_remove_wire(window, 1, eighth, sizeof eighth) == PAGESUM_OK);
    code = pagesum_accumulator_remove(window, 1, nan);
    EXPECT(code == PAGESUM_ERROR_NO_SUCH_ROW && strcmp(pagesum_sqlstate(code), "22000") == 0);
    code = pagesum_accumulator_restore(window, 1, state, length - 1);
    EXPECT(code == PAGESUM_ERROR_STATE && strcmp(pagesum_sqlstate(code), "22P03") == 0);
    EXPECT(pagesum_accumulator_remove(window, 2, x) == PAGESUM_ERROR_COLUMN);
    EXPECT(pagesum_accumulator_restore(window, 2, state, length) == PAGESUM_ERROR_COLUMN);
    EXPECT(pagesum_accumulator_remove(window, 1, NULL) == PAGESUM_ERROR_NULL);
    expect_sum(window, 1, "2.5");
    expect_sum(window, 0, "NaN");

    EXPECT(pagesum_accumulator_new(other_kind, 1, &other) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_restore(other, 0, state, length) == PAGESUM_ERROR_STATE);
    pagesum_accumulator_free(other);

    /* Two states that each claim 2^62 + 1 NaNs. */
    state[2] = 0x40;
    EXPECT(pagesum_accumulator_new(aggregate, 1, &other) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_restore(other, 0, state, length) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_merge(window, 0, other, 0) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_merge(window, 0, other, 0) == PAGESUM_ERROR_NUMERIC_RANGE);
    state[1] = 2;
    EXPECT(pagesum_accumulator_restore(other, 0, state, length) == PAGESUM_ERROR_UNKNOWN_VERSION);
    pagesum_accumulator_free(other);

    EXPECT(pagesum_accumulator_new(PAGESUM_AGGREGATE_MIN, 1, &other) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_remove(other, 0, x) == PAGESUM_ERROR_OPTION);
    EXPECT(strstr(pagesum_last_error(), "cannot remove") != NULL);
    EXPECT(pagesum_accumulator_serialize(other, 0, state, sizeof state, &length) == PAGESUM_ERROR_OPTION);
    pagesum_accumulator_free(other);

    pagesum_accumulator_free(window);
    pagesum_numeric_free(x);
    pagesum_numeric_free(nan);
}

int main(void)
{
    hashes();
    sort_keys();
    windows_and_states(PAGESUM_AGGREGATE_SUM, PAGESUM_AGGREGATE_VAR_POP);
    windows_and_states(PAGESUM_AGGREGATE_STDDEV_SAMP, PAGESUM_AGGREGATE_AVG);
    return 0;
}
