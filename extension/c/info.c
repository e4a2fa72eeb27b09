/* pagesum_info(): the kernels of this build. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "host.h"
#include "loading.h"

PAGESUM_FUNCTION_INFO(pagesum_info);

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
