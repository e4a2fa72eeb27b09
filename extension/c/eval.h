/* A fused tree while a plan runs: in pagesum_eval, or in an aggregate. */
#ifndef PAGESUM_EVAL_H
#define PAGESUM_EVAL_H

#include "catalog/pg_type.h"

#include "host.h"

/*
 * A call of pagesum_eval with this result type returns its Tree, and only our aggregates take that.
 * They are declared to take `internal`, so SQL cannot pass them an argument of this type.
 */
#define KEPT_RESULT_TYPE VOIDOID

typedef struct Tree {
    PagesumCall call;
    const char *text;
    /* Whether the call has KEPT_RESULT_TYPE. */
    bool keeps_result;
    /* Its last result is in the program, unless that is NULL or comes from the built-ins. */
    bool is_result_kept;
    NullableDatum stored_result;
    const NullableDatum *leaves;
    Oid types[PAGESUM_MAX_LEAVES];
    PagesumArgument arguments[PAGESUM_MAX_LEAVES];
} Tree;

Tree *prepare_tree(FunctionCallInfo fcinfo, int first);
/* For the row that was loaded last. */
NullableDatum run_on_builtins(const Tree *tree);

/* Makes the call for this row. The argument `first` is the program, and the rest are its leaves. */
static inline Tree *load_tree(FunctionCallInfo fcinfo, int first)
{
    Tree *tree = fcinfo->flinfo->fn_extra ? fcinfo->flinfo->fn_extra : prepare_tree(fcinfo, first);
    const NullableDatum *leaves = tree->leaves = fcinfo->args + first + 1;
    int count = PG_NARGS() - first - 1;

    tree->call.nulls = 0;
    for (int leaf = 0; leaf < count; leaf++) {
        if (leaves[leaf].isnull)
            tree->call.nulls |= 1u << leaf;
        else if (likely(tree->types[leaf] == NUMERICOID))
            tree->arguments[leaf].numeric = bytes_of(leaves[leaf].value);
        else if (tree->types[leaf] == INT2OID)
            tree->arguments[leaf].integer = DatumGetInt16(leaves[leaf].value);
        else if (tree->types[leaf] == INT4OID)
            tree->arguments[leaf].integer = DatumGetInt32(leaves[leaf].value);
        else
            tree->arguments[leaf].integer = DatumGetInt64(leaves[leaf].value);
    }
    return tree;
}

#endif
