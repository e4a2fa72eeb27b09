/* Preloaded into a server, it makes the extension's calls of malloc fail on demand. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

void *__libc_malloc(size_t size);

/* Calls that are still to succeed, or -1 for all. */
static long successes = -1;

void *malloc(size_t size)
{
    Dl_info caller;

    if (successes >= 0 && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "/pagesum.so")) {
        if (successes == 0)
            return NULL;
        successes--;
    }
    return __libc_malloc(size);
}

/* The same object is also a module of the server. Only its magic block comes from the headers. */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(fail_malloc_after);

Datum fail_malloc_after(PG_FUNCTION_ARGS)
{
    successes = PG_GETARG_INT32(0);
    PG_RETURN_VOID();
}
