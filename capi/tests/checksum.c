/* It prints nothing and allocates nothing itself, so that valgrind can count the library's share. */
#include <pagesum.h>

#include "expect.h"

#define COUNT 400

static unsigned char memory[COUNT * 32768 + 1];

int main(void)
{
    unsigned char *pages = memory + 1;
    uint16_t checksums[COUNT], stored;
    uint8_t verdicts[COUNT];
    size_t size, i;

    EXPECT(strcmp(pagesum_version(), PAGESUM_VERSION) == 0);
    EXPECT(strncmp(pagesum_kernel(), "c-", 2) == 0);

    for (size = 1024; size <= 32768; size *= 2) {
        make_pages(pages, size, COUNT);
        memset(pages + size, 0, size);
        EXPECT(pagesum_stamp_pages(pages, size, COUNT, 7) == PAGESUM_OK);
        EXPECT(pagesum_checksum_pages(pages, size, COUNT, 7, checksums) == 0);
        pages[49 * size + 100] ^= 1;
        pages[2 * size + 11] = pages[2 * size + 10] = 0x80;
        EXPECT(pagesum_verify_pages(pages, size, COUNT, 7, PAGESUM_CHECK_FULL, verdicts) == 0);
        for (i = 0; i < COUNT; i++) {
            memcpy(&stored, pages + i * size + 8, 2);
            EXPECT(stored == (i == 1 ? 0 : checksums[i]));
            EXPECT(verdicts[i] == (i == 1    ? PAGESUM_PAGE_NEW
                                   : i == 2  ? PAGESUM_PAGE_BAD_HEADER
                                   : i == 49 ? PAGESUM_PAGE_CHECKSUM_MISMATCH
                                             : PAGESUM_PAGE_VALID));
            EXPECT(PAGESUM_IS_SOUND(verdicts[i]) == (i != 2 && i != 49));
        }
        EXPECT(pagesum_verify_pages(pages, size, COUNT, 7, PAGESUM_CHECK_HEADER_ONLY, verdicts) == 0);
        EXPECT(verdicts[49] == PAGESUM_PAGE_VALID);
    }

    make_pages(pages, 8192, 1);
    EXPECT(pagesum_stamp_page(pages, UINT32_MAX) == PAGESUM_OK);
    memcpy(&stored, pages + 8, 2);
    EXPECT(pagesum_checksum_page(pages, UINT32_MAX) == stored);
    EXPECT(pagesum_verify_page(pages, UINT32_MAX) == PAGESUM_PAGE_VALID);
    EXPECT(pagesum_verify_page(pages, 3) == PAGESUM_PAGE_CHECKSUM_MISMATCH);

    EXPECT(pagesum_checksum_page(NULL, 0) == 0);
    EXPECT(pagesum_verify_page(NULL, 0) == PAGESUM_ERROR_NULL);
    EXPECT(!PAGESUM_IS_SOUND(PAGESUM_ERROR_NULL) && !PAGESUM_IS_SOUND(PAGESUM_PAGE_UNCHECKED));
    EXPECT(pagesum_stamp_page(NULL, 0) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_checksum_pages(pages, 8192, 0, 0, checksums) == PAGESUM_OK);
    EXPECT(pagesum_checksum_pages(NULL, 8192, 1, 0, checksums) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_checksum_pages(pages, 8192, 1, 0, NULL) == PAGESUM_ERROR_NULL);
    EXPECT(pagesum_checksum_pages(pages, 0, 1, 0, checksums) == PAGESUM_ERROR_PAGE_SIZE);
    EXPECT(pagesum_checksum_pages(pages, 8000, 1, 0, checksums) == PAGESUM_ERROR_PAGE_SIZE);
    EXPECT(pagesum_checksum_pages(pages, 8192, SIZE_MAX, 0, checksums) == PAGESUM_ERROR_OVERFLOW);
    EXPECT(pagesum_stamp_pages(pages, 8192, 2, UINT32_MAX) == PAGESUM_ERROR_OVERFLOW);
    EXPECT(pagesum_verify_pages(pages, 8192, 1, 0, PAGESUM_CHECK_NONE, verdicts) == PAGESUM_ERROR_OPTION);
    EXPECT(strstr(pagesum_strerror(PAGESUM_ERROR_PAGE_SIZE), "8192") != NULL);
    EXPECT(strcmp(pagesum_strerror(12345), "unknown code") == 0);
    return 0;
}
