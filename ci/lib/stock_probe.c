/* Runs PostgreSQL's own checksum loop between two marks, as benches/kernels does for ours. */
#include "postgres_fe.h"

#include <signal.h>

#include "storage/checksum.h"
#include "storage/checksum_impl.h"

#define BATCH_PAGES 6

static PGAlignedBlock pages[BATCH_PAGES];
static uint16 (*volatile checksum)(char *, BlockNumber) = pg_checksum_page;

void probe_main(const char *workload, int count);

void probe_main(const char *workload, int count)
{
    raise(SIGWINCH);
    for (int page = 0; page < count; page++)
        checksum(pages[page].data, page);
    raise(SIGWINCH);
    /* The name in parentheses is the C library's function, and not PostgreSQL's macro. */
    (printf)("stock\t%s\t%d\t%p\n", workload, count, (void *)probe_main);
}

int main(void)
{
    probe_main("page", 1);
    probe_main("batch", BATCH_PAGES);
    return 0;
}
