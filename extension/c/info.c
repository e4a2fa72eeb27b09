/* pagesum_info() and pagesum_status(). */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "host.h"
#include "loading.h"
#include "members.h"
#include "settings.h"

PAGESUM_FUNCTION_INFO(pagesum_info);
PAGESUM_FUNCTION_INFO(pagesum_status);

static Datum text_of(PagesumBytes bytes)
{
    return PointerGetDatum(cstring_to_text_with_len(bytes.start, bytes.len));
}

Datum pagesum_info(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = (ReturnSetInfo *)fcinfo->resultinfo;
    PagesumKernel kernel;
    PagesumStatus status;

    InitMaterializedSRF(fcinfo, 0);
    for (size_t index = 0; (status = pagesum_describe_kernel(index, &kernel)) == PAGESUM_DONE;
         index++) {
        Datum values[] = {text_of(kernel.name), BoolGetDatum(kernel.is_chosen),
                          BoolGetDatum(kernel.is_available), text_of(kernel.compiler),
                          text_of(kernel.flags)};
        bool nulls[lengthof(values)] = {0};

        tuplestore_putvalues(rows->setResult, rows->setDesc, values, nulls);
    }
    if (status != PAGESUM_DECLINED)
        report_failure(status);
    return 0;
}

static const char *reason_for_inactivity(void)
{
    if (!was_loaded_on_request())
        return "the library is in neither session_preload_libraries nor shared_preload_libraries, "
               "and this session has not run LOAD 'pagesum'";
    if (!settings.is_enabled)
        return "pagesum.enable is off";
    if (!has_usable_members())
        return "PUBLIC may not execute one of pagesum's functions, or a built-in one that they "
               "replace";
    return NULL;
}

Datum pagesum_status(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = (ReturnSetInfo *)fcinfo->resultinfo;
    const char *reason = reason_for_inactivity();
    Datum values[] = {BoolGetDatum(reason == NULL),
                      BoolGetDatum(reason == NULL && settings.uses_batches), 0};
    bool nulls[lengthof(values)] = {0};

    if (reason == NULL && !settings.uses_batches)
        reason = "pagesum.batch is off";
    if (!(nulls[2] = reason == NULL))
        values[2] = CStringGetTextDatum(reason);
    InitMaterializedSRF(fcinfo, 0);
    tuplestore_putvalues(rows->setResult, rows->setDesc, values, nulls);
    return 0;
}
