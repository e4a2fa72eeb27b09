/*
 * pagesum_eval(program, leaves...): runs a fused tree.
 *
 * Where the library gives no result, the same tree runs again on the server's own functions. So
 * every error is the server's, down to its detail and its language.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "builtins.h"
#include "host.h"

PG_FUNCTION_INFO_V1(pagesum_eval);

typedef struct Call {
    const char *text;
    PagesumProgram *program;
    Oid types[PAGESUM_MAX_LEAVES];
} Call;

static pg_noinline Call *prepare(FunctionCallInfo fcinfo)
{
    FmgrInfo *function = fcinfo->flinfo;
    int leaves = PG_NARGS() - 1;
    MemoryContext caller;
    Call *call;

    /* SQL can pass nothing but NULL for the declared type, so text comes from fuse.c. */
    if (get_fn_expr_argtype(function, 0) != TEXTOID || PG_ARGISNULL(0) ||
        leaves > PAGESUM_MAX_LEAVES)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("pagesum_eval cannot be called from SQL"));
    caller = MemoryContextSwitchTo(function->fn_mcxt);
    call = palloc(sizeof *call);
    call->text = TextDatumGetCString(PG_GETARG_DATUM(0));
    call->program = palloc(pagesum_program_size());
    MemoryContextSwitchTo(caller);
    for (int leaf = 0; leaf < leaves; leaf++)
        call->types[leaf] = get_fn_expr_argtype(function, leaf + 1);
    require_done(pagesum_program_parse((PagesumBytes){call->text, strlen(call->text)}, leaves,
                                       call->program));
    return function->fn_extra = call;
}

static NullableDatum not_null(Datum value)
{
    return (NullableDatum){.value = value, .isnull = false};
}

static NullableDatum run_builtins(const Call *call, int index, const NullableDatum *leaves,
                                  const PagesumArgument *arguments)
{
    const PagesumNode *node = &call->program->nodes[index];
    const Builtin *builtin = &builtins[node->operation];
    NullableDatum left, right = not_null(Int32GetDatum(node->parameter));

    if (node->operation == PAGESUM_CONSTANT) {
        char *text = pnstrdup(call->text + node->parameter, node->right);

        return not_null(DirectFunctionCall3(numeric_in, CStringGetDatum(text),
                                            ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
    }
    if (node->operation == PAGESUM_INTEGER && !leaves[node->parameter].isnull)
        return not_null(NumericGetDatum(int64_to_numeric(arguments[node->parameter].integer)));
    if (node->operation < PAGESUM_ADD)
        return leaves[node->parameter];

    left = run_builtins(call, node->left, leaves, arguments);
    if (builtin->form == BINARY)
        right = run_builtins(call, node->right, leaves, arguments);
    if (left.isnull || right.isnull)
        return (NullableDatum){.isnull = true};
    CHECK_FOR_INTERRUPTS();
    return not_null(builtin->form == UNARY
                        ? DirectFunctionCall1(builtin->function, left.value)
                        : DirectFunctionCall2(builtin->function, left.value, right.value));
}

Datum pagesum_eval(PG_FUNCTION_ARGS)
{
    const Call *call = fcinfo->flinfo->fn_extra ? fcinfo->flinfo->fn_extra : prepare(fcinfo);
    const NullableDatum *leaves = fcinfo->args + 1;
    int count = PG_NARGS() - 1;
    PagesumArgument arguments[PAGESUM_MAX_LEAVES];
    PagesumStatus status;
    NullableDatum builtin_result;
    void *result;

    for (int leaf = 0; leaf < count; leaf++) {
        Datum value = leaves[leaf].value;

        arguments[leaf].is_null = leaves[leaf].isnull;
        if (leaves[leaf].isnull)
            continue;
        if (call->types[leaf] == INT2OID)
            arguments[leaf].integer = DatumGetInt16(value);
        else if (call->types[leaf] == INT4OID)
            arguments[leaf].integer = DatumGetInt32(value);
        else if (call->types[leaf] == INT8OID)
            arguments[leaf].integer = DatumGetInt64(value);
        else
            arguments[leaf].numeric = bytes_of(value);
    }
    status = pagesum_program_run(call->program, arguments, count, &result);
    if (likely(status == PAGESUM_DONE)) {
        fcinfo->isnull = result == NULL;
        return PointerGetDatum(result);
    }
    if (status == PAGESUM_OUT_OF_MEMORY)
        report_failure(status);
    builtin_result = run_builtins(call, call->program->count - 1, leaves, arguments);
    fcinfo->isnull = builtin_result.isnull;
    return builtin_result.value;
}
