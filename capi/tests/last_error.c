/* Every function that fails leaves its own message. failing_calls.py writes failing_calls.h. */
#include <pthread.h>

#include "numbers.h"

/*
 * The earlier failures come from both members of the static library, with messages that none of the
 * calls under test can give.
 */
static void fail_in_numeric(void)
{
    pagesum_numeric *number;
    EXPECT(pagesum_numeric_parse("x", 1, &number) == PAGESUM_ERROR_NUMERIC_TEXT);
    EXPECT(strstr(pagesum_last_error(), "not a number") != NULL);
}

static void fail_in_checksum(void)
{
    EXPECT(pagesum_stamp_pages(NULL, 8192, 2, UINT32_MAX) == PAGESUM_ERROR_OVERFLOW);
    EXPECT(strcmp(pagesum_last_error(), pagesum_strerror(PAGESUM_ERROR_OVERFLOW)) == 0);
}

#define EXPECT_OWN_MESSAGE(fails) \
    for (member = 0; member < 2; member++) { \
        (member ? fail_in_numeric : fail_in_checksum)(); \
        strcpy(earlier, pagesum_last_error()); \
        EXPECT(fails); \
        EXPECT(pagesum_last_error()[0] != 0 && strcmp(pagesum_last_error(), earlier) != 0); \
        calls++; \
    }

static void *fail_on_another_thread(void *unused)
{
    EXPECT(pagesum_last_error()[0] == 0);
    fail_in_checksum();
    return unused;
}

int main(void)
{
    pagesum_numeric *number, *one = parse("1"), *zero = parse("0");
    pthread_t thread;
    char earlier[1024];
    int member, calls = 0;

#include "failing_calls.h"
    EXPECT_OWN_MESSAGE(pagesum_checksum_page(NULL, 0) == 0);
    EXPECT(calls > 100);

    /* Neither a success nor another thread's failure changes the message. */
    EXPECT(pagesum_numeric_div(one, zero, &number) == PAGESUM_ERROR_DIVISION_BY_ZERO);
    expect_result(pagesum_numeric_add(one, zero, &number), &number, "1");
    EXPECT(pthread_create(&thread, NULL, fail_on_another_thread, NULL) == 0);
    EXPECT(pthread_join(thread, NULL) == 0);
    EXPECT(strcmp(pagesum_last_error(), "division by zero") == 0);

    pagesum_numeric_free(one);
    pagesum_numeric_free(zero);
    return 0;
}
