#include <pagesum.h>

#include "expect.h"

typedef int binary(const pagesum_numeric *, const pagesum_numeric *, pagesum_numeric **);

static inline pagesum_numeric *parse(const char *text)
{
    pagesum_numeric *number;
    EXPECT(pagesum_numeric_parse(text, strlen(text), &number) == PAGESUM_OK);
    return number;
}

/* `expected` is the result's text, or the SQLSTATE of its error. */
static inline void expect_result(int code, pagesum_numeric **result, const char *expected)
{
    char text[100];
    size_t length;
    if (code != PAGESUM_OK) {
        EXPECT(*result == NULL && strcmp(pagesum_sqlstate(code), expected) == 0);
        return;
    }
    EXPECT(pagesum_numeric_print(*result, text, sizeof text, &length) == PAGESUM_OK);
    EXPECT(length == strlen(expected) && strcmp(text, expected) == 0);
    pagesum_numeric_free(*result);
}

static inline void expect_binary(binary *operation, const char *left, const char *right, const char *expected)
{
    pagesum_numeric *a = parse(left), *b = parse(right), *result;
    expect_result(operation(a, b, &result), &result, expected);
    EXPECT(operation(a, NULL, &result) == PAGESUM_ERROR_NULL && result == NULL);
    EXPECT(operation(a, b, NULL) == PAGESUM_ERROR_NULL);
    pagesum_numeric_free(a);
    pagesum_numeric_free(b);
}
