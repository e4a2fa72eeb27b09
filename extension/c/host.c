/* The server's services to the Rust half. Those must return, whatever happens: never longjmp. */
#include "postgres.h"

#include "miscadmin.h"

#include "host.h"

void *pagesum_host_allocate(MemoryContext context, size_t size)
{
    return MemoryContextAllocExtended(context, size, MCXT_ALLOC_NO_OOM);
}

void pagesum_host_free(void *memory)
{
    pfree(memory);
}

void *pagesum_host_varlena(const char *bytes, size_t len)
{
    struct varlena *value = palloc_extended(VARHDRSZ + len, MCXT_ALLOC_NO_OOM);

    if (value != NULL) {
        SET_VARSIZE(value, VARHDRSZ + len);
        memcpy(VARDATA(value), bytes, len);
    }
    return value;
}

StaticAssertDecl(sizeof(sig_atomic_t) == sizeof(int), "Rust reads the flags as int");
volatile sig_atomic_t *const pagesum_host_stop_flags[2] = {&QueryCancelPending, &ProcDiePending};

/* The first two texts are the server's own, so they are translated as its own are. */
void report_failure(PagesumStatus status)
{
    if (status == PAGESUM_OVERFLOW)
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("value overflows numeric format"));
    if (status == PAGESUM_OUT_OF_MEMORY)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
                errdetail("An allocation failed in pagesum."));
    ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("pagesum has failed"),
            errhint("SET pagesum.enable = off runs queries without it."));
}

void report_unreadable_value(void)
{
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("a numeric value has digits that PostgreSQL never stores"),
            errhint("SET pagesum.enable = off aggregates it as the server would."));
}

bool is_done(PagesumStatus status)
{
    if (status == PAGESUM_DECLINED)
        CHECK_FOR_INTERRUPTS();
    else
        require_done(status);
    return status == PAGESUM_DONE;
}
