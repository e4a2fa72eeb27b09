/* Checksums a page in the cache, for as many times as its argument says, and prints the sum. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

uint16_t pg_checksum_page(char *page, uint32_t block);

int main(int count, char **arguments)
{
    static _Alignas(64) char page[8192];
    uint32_t total = 0, pages = count > 1 ? (uint32_t)atoi(arguments[1]) : 1;
    for (uint32_t block = 0; block < pages; block++) {
        page[block % sizeof page] += (char)block;
        total += pg_checksum_page(page, block);
    }
    printf("%u\n", total);
    return 0;
}
