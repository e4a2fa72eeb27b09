/* A program written on PostgreSQL's header. IMPLEMENTATION is the one include that changes. */
#include "postgres_fe.h"

#include "storage/checksum.h"
#include IMPLEMENTATION

#undef printf

int main(void)
{
    static PGAlignedBlock page;
    uint32 state = 1;

    for (BlockNumber block = 0; block < 1000; block++) {
        for (int i = 0; i < BLCKSZ; i++)
            page.data[i] = (char)((state = state * 1664525 + 1013904223) >> 24);
        /* From storage/bufpage.h, which comes with the implementation. */
        ((PageHeader)page.data)->pd_upper = SizeOfPageHeaderData;
        printf("%u\n", pg_checksum_page(page.data, block * 4294967));
    }
    return 0;
}
