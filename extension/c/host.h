/* Passing values to the Rust half, and reporting its failures. */
#ifndef PAGESUM_HOST_H
#define PAGESUM_HOST_H

#include "fmgr.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "library.h"

/* A value with a short header is read where it lies, which spares the copy that the server makes. */
static inline PagesumBytes bytes_of(Datum datum)
{
    struct varlena *value = (struct varlena *)DatumGetPointer(datum);
    PagesumBytes bytes;

    if (unlikely(VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value)))
        value = pg_detoast_datum_packed(value);
    bytes = (PagesumBytes){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
    /* A long value in a buffer is seldom in the processor's cache. Its lines can come side by side. */
    for (size_t at = 64; unlikely(at < bytes.len) && at < 2048; at += 64)
        __builtin_prefetch(bytes.start + at);
    return bytes;
}

/* Raises the error for any status but PAGESUM_DONE. */
void report_failure(PagesumStatus status);
void report_unreadable_value(void);
/* Returns false if the call was declined for another reason than a cancel. Other failures are raised. */
bool is_done(PagesumStatus status);

static inline void require_done(PagesumStatus status)
{
    if (unlikely(status != PAGESUM_DONE))
        report_failure(status);
}

#endif
