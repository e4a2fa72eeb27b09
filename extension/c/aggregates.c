/*
 * The functions behind our aggregates. As in the server, sum and avg share one kind of state, and
 * the variances and deviations another, so a plan that shares a state between two stays right.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "eval.h"
#include "loading.h"

static inline MemoryContext context_of(FunctionCallInfo fcinfo)
{
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "aggregate function called in non-aggregate context");
    return context;
}

static inline void *state_of(FunctionCallInfo fcinfo)
{
    return PG_ARGISNULL(0) ? NULL : PG_GETARG_POINTER(0);
}

/* Other programs' values may have zeros at their ends, which an addition strips. */
static pg_noinline PagesumStatus change_by_tidied(PagesumChange *change, void **state,
                                                  MemoryContext context, Datum value)
{
    Datum zero = NumericGetDatum(int64_to_numeric(0));
    PagesumBytes row = bytes_of(DirectFunctionCall2(numeric_add, value, zero));

    return change(state, context, &row);
}

/* NULL as the row only makes the state. Gives false if the library declines the row. */
static inline bool change_by_row(PagesumChange *change, void **state, MemoryContext context,
                                 NullableDatum row)
{
    PagesumStatus status;

    if (row.isnull) {
        status = change(state, context, NULL);
    } else {
        PagesumBytes bytes = bytes_of(row.value);

        status = change(state, context, &bytes);
        if (unlikely(status == PAGESUM_DECLINED))
            status = change_by_tidied(change, state, context, row.value);
    }
    if (status == PAGESUM_DECLINED)
        return false;
    require_done(status);
    return true;
}

/* For a call with one argument besides the state. The answer is cached in fn_extra. */
static inline bool takes_kept_result(FmgrInfo *function)
{
    static char yes, no;

    if (unlikely(function->fn_extra == NULL))
        function->fn_extra = get_fn_expr_argtype(function, 1) == KEPT_RESULT_TYPE ? &yes : &no;
    return function->fn_extra == &yes;
}

/*
 * The row is a program and its leaves, or a tree that has already run, or one value. See
 * connect_to_tree in plans.c.
 */
static pg_attribute_always_inline Datum add(FunctionCallInfo fcinfo,
                                            const PagesumAccumulator *accumulator)
{
    MemoryContext context = context_of(fcinfo);
    void *state = state_of(fcinfo);
    NullableDatum row = fcinfo->args[1];

    if (PG_NARGS() > 2) {
        Tree *tree = load_tree(fcinfo, 1);
        PagesumStatus status = accumulator->add_result(&state, context, &tree->call);

        if (likely(status == PAGESUM_DONE))
            PG_RETURN_POINTER(state);
        if (status != PAGESUM_DECLINED)
            report_failure(status);
        row = run_on_builtins(tree);
    } else if (takes_kept_result(fcinfo->flinfo)) {
        const Tree *tree = (Tree *)DatumGetPointer(row.value);

        if (likely(tree->is_result_kept)) {
            require_done(accumulator->add_kept(&state, context, tree->call.program));
            PG_RETURN_POINTER(state);
        }
        row = tree->stored_result;
    }
    if (!change_by_row(accumulator->add, &state, context, row))
        report_unreadable_value();
    PG_RETURN_POINTER(state);
}

static Datum take_away(FunctionCallInfo fcinfo, const PagesumAccumulator *accumulator)
{
    void *state = state_of(fcinfo);

    /* NULL has the server add up the frame anew. */
    if (!change_by_row(accumulator->remove, &state, context_of(fcinfo), fcinfo->args[1]))
        PG_RETURN_NULL();
    PG_RETURN_POINTER(state);
}

/* The second state is still in its bytes: see pagesum_deserialize. */
static Datum combine(FunctionCallInfo fcinfo, const PagesumAccumulator *accumulator)
{
    MemoryContext context = context_of(fcinfo);
    void *state = state_of(fcinfo);
    PagesumBytes part = {0};

    if (!PG_ARGISNULL(1))
        part = bytes_of(PG_GETARG_DATUM(1));
    require_done(accumulator->merge(&state, context, PG_ARGISNULL(1) ? NULL : &part));
    PG_RETURN_POINTER(state);
}

static Datum serialize(FunctionCallInfo fcinfo, const PagesumAccumulator *accumulator)
{
    void *result;

    require_done(accumulator->serialize(PG_GETARG_POINTER(0), &result));
    PG_RETURN_POINTER(result);
}

static Datum finish(FunctionCallInfo fcinfo, const PagesumAccumulator *accumulator,
                    PagesumStatistic statistic)
{
    void *result = NULL;

    if (!PG_ARGISNULL(0))
        require_done(accumulator->finish(PG_GETARG_POINTER(0), statistic, &result));
    fcinfo->isnull = result == NULL;
    return PointerGetDatum(result);
}

#define SQL_FUNCTION(name, body)                                                                   \
    PAGESUM_FUNCTION_INFO(name);                                                                   \
    Datum name(PG_FUNCTION_ARGS)                                                                   \
    {                                                                                              \
        return body;                                                                               \
    }

SQL_FUNCTION(pagesum_sums_add, add(fcinfo, &pagesum_sums))
SQL_FUNCTION(pagesum_sums_remove, take_away(fcinfo, &pagesum_sums))
SQL_FUNCTION(pagesum_sums_combine, combine(fcinfo, &pagesum_sums))
SQL_FUNCTION(pagesum_sums_serialize, serialize(fcinfo, &pagesum_sums))
SQL_FUNCTION(pagesum_squares_add, add(fcinfo, &pagesum_squares))
SQL_FUNCTION(pagesum_squares_remove, take_away(fcinfo, &pagesum_squares))
SQL_FUNCTION(pagesum_squares_combine, combine(fcinfo, &pagesum_squares))
SQL_FUNCTION(pagesum_squares_serialize, serialize(fcinfo, &pagesum_squares))
SQL_FUNCTION(pagesum_sum_final, finish(fcinfo, &pagesum_sums, PAGESUM_SUM))
SQL_FUNCTION(pagesum_avg_final, finish(fcinfo, &pagesum_sums, PAGESUM_AVG))
SQL_FUNCTION(pagesum_var_samp_final, finish(fcinfo, &pagesum_squares, PAGESUM_VAR_SAMP))
SQL_FUNCTION(pagesum_var_pop_final, finish(fcinfo, &pagesum_squares, PAGESUM_VAR_POP))
SQL_FUNCTION(pagesum_stddev_samp_final, finish(fcinfo, &pagesum_squares, PAGESUM_STDDEV_SAMP))
SQL_FUNCTION(pagesum_stddev_pop_final, finish(fcinfo, &pagesum_squares, PAGESUM_STDDEV_POP))

/* Its result only ever goes straight to combine, so the bytes pass through as they are. */
SQL_FUNCTION(pagesum_deserialize, ((void)context_of(fcinfo), PG_GETARG_DATUM(0)))
