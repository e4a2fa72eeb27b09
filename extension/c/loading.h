/* Whether the user asked for the library, or the server loaded it only to call a function. */
#ifndef PAGESUM_LOADING_H
#define PAGESUM_LOADING_H

#include "fmgr.h"

void watch_loading(void);
/* True after LOAD or preloading. A parallel worker gives its leader's answer. */
bool was_loaded_on_request(void);
const Pg_finfo_record *note_function_lookup(void);

/* Use this in place of PG_FUNCTION_INFO_V1, or a call of the function will count as a LOAD. */
#define PAGESUM_FUNCTION_INFO(name)                                                                \
    extern PGDLLEXPORT const Pg_finfo_record *pg_finfo_##name(void);                               \
    const Pg_finfo_record *pg_finfo_##name(void)                                                   \
    {                                                                                              \
        return note_function_lookup();                                                             \
    }                                                                                              \
    extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS)

#endif
