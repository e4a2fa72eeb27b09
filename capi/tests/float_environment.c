/* The caller's floating-point environment changes no result, and is left as it was. */
#define _GNU_SOURCE
#include <fenv.h>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "numbers.h"

#define ROWS 2000
#define DIGITS 30000

static uint64_t state, digest;

static uint64_t draw(void)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state ^ (state >> 29);
}

static void absorb(const void *bytes, size_t length)
{
    size_t i;
    for (i = 0; i < length; i++)
        digest = (digest ^ ((const unsigned char *)bytes)[i]) * 1099511628211u;
}

static void absorb_number(int code, pagesum_numeric **number)
{
    static char text[4 * DIGITS];
    size_t length;
    EXPECT(code == PAGESUM_OK);
    EXPECT(pagesum_numeric_print(*number, text, sizeof text, &length) == PAGESUM_OK);
    absorb(text, length);
    pagesum_numeric_free(*number);
}

static pagesum_numeric *draw_number(size_t whole, size_t places)
{
    static char text[DIGITS + 2];
    size_t i;
    for (i = 0; i <= whole + places; i++)
        text[i] = i == whole ? '.' : (char)('1' + draw() % 9);
    text[i] = 0;
    return parse(text);
}

static void compute_numbers(void)
{
    pagesum_numeric *a = draw_number(DIGITS, 0), *b = draw_number(DIGITS / 2, 0), *result;
    pagesum_accumulator *variance;
    double value;
    int i;

    absorb_number(pagesum_numeric_mul(a, b, &result), &result);
    absorb_number(pagesum_numeric_div(a, b, &result), &result);
    absorb_number(pagesum_numeric_sqrt(a, &result), &result);
    EXPECT(pagesum_accumulator_new(PAGESUM_AGGREGATE_VAR_POP, 1, &variance) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_add(variance, 0, a) == PAGESUM_OK);
    EXPECT(pagesum_accumulator_add(variance, 0, b) == PAGESUM_OK);
    absorb_number(pagesum_accumulator_result(variance, 0, PAGESUM_AGGREGATE_VAR_POP, &result), &result);
    pagesum_accumulator_free(variance);
    pagesum_numeric_free(a);
    pagesum_numeric_free(b);

    for (i = 0; i < 50; i++) {
        a = draw_number(2, draw() % 30);
        b = draw_number(1, draw() % 30);
        absorb_number(pagesum_numeric_exp(a, &result), &result);
        absorb_number(pagesum_numeric_ln(a, &result), &result);
        absorb_number(pagesum_numeric_power(a, b, &result), &result);
        absorb_number(pagesum_numeric_sqrt(a, &result), &result);
        EXPECT(pagesum_numeric_to_double(a, &value) == PAGESUM_OK);
        absorb(&value, sizeof value);
        absorb_number(pagesum_numeric_from_double(value, &result), &result);
        absorb_number(pagesum_numeric_from_double_exact(value, &result), &result);
        pagesum_numeric_free(a);
        pagesum_numeric_free(b);
    }
}

static void compute_columns(void)
{
    static int64_t left[ROWS], right[ROWS], values[ROWS];
    static double doubles[ROWS];
    static uint8_t validity[ROWS / 8];
    const uint64_t subnormal = 1;
    pagesum_column a, b;
    pagesum_output output;
    size_t row;

    for (row = 0; row < ROWS; row++) {
        left[row] = (int64_t)draw() >> (8 + row % 50);
        right[row] = (int64_t)draw() >> (20 + row % 43);
    }
    PAGESUM_INIT(a);
    a.bits = 64, a.scale = 3, a.rows = ROWS, a.values = left;
    b = a;
    b.values = right;
    PAGESUM_INIT(output);
    output.bits = 64, output.scale = 2, output.rows = ROWS, output.values = values;
    output.null_on_error = 1, output.validity = validity;

#define ABSORB(call) \
    EXPECT((call) == PAGESUM_OK); \
    absorb(values, sizeof values); \
    absorb(validity, sizeof validity)

    EXPECT(pagesum_column_to_double(&a, doubles) == PAGESUM_OK);
    absorb(doubles, sizeof doubles);
    memcpy(doubles, &subnormal, sizeof subnormal);
    for (output.rounding = 0; output.rounding <= PAGESUM_ROUND_EXACT; output.rounding++) {
        ABSORB(pagesum_column_mul(&a, &b, &output, NULL));
        ABSORB(pagesum_column_div(&a, &b, &output, NULL));
        ABSORB(pagesum_column_mod(&a, &b, &output, NULL));
        ABSORB(pagesum_column_rescale(&a, &output, NULL));
        ABSORB(pagesum_column_from_double(doubles, NULL, 0, &output, NULL));
        ABSORB(pagesum_column_from_double_exact(doubles, NULL, 0, &output, NULL));
    }
}

static uint64_t compute(void)
{
    state = digest = 1;
    compute_columns();
    compute_numbers();
    return digest;
}

int main(void)
{
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    uint64_t digests[4];
    size_t i;

    /* The default comes last, so that the library's one-time setup runs in another mode. */
    for (i = 0; i < 4; i++) {
        EXPECT(fesetround(modes[i]) == 0);
        digests[i] = compute();
        EXPECT(fegetround() == modes[i] && digests[i] == digests[0]);
    }
#ifdef __SSE2__
    /* Flush to zero and denormals are zero, as -ffast-math sets them; then with every trap enabled. */
    for (i = 0; i < 2; i++) {
        const unsigned control = i == 0 ? 0x9FC0 : 0;
        _mm_setcsr(control);
        EXPECT(compute() == digests[0]);
        EXPECT(_mm_getcsr() == control);
        _mm_setcsr(0x1F80);
    }
#endif
    return 0;
}
