/*
 * pagesum_eval(program, leaves...): runs a fused tree.
 *
 * Where the library gives no result, the same tree runs again on the server's own functions. So
 * every error is the server's, down to its detail and its language.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "builtins.h"
#include "eval.h"
#include "loading.h"

PAGESUM_FUNCTION_INFO(pagesum_eval);

Tree *prepare_tree(FunctionCallInfo fcinfo, int first)
{
    FmgrInfo *function = fcinfo->flinfo;
    int count = PG_NARGS() - first - 1;
    MemoryContext caller;
    Tree *tree;

    /* SQL can pass nothing but NULL for the declared type, so text comes from fuse.c. */
    if (get_fn_expr_argtype(function, first) != TEXTOID || PG_ARGISNULL(first) ||
        count > PAGESUM_MAX_LEAVES)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("pagesum_eval cannot be called from SQL"));
    caller = MemoryContextSwitchTo(function->fn_mcxt);
    tree = palloc(sizeof *tree);
    tree->text = TextDatumGetCString(PG_GETARG_DATUM(first));
    tree->keeps_result = get_fn_expr_rettype(function) == KEPT_RESULT_TYPE;
    tree->call.program = palloc(pagesum_program_size());
    tree->call.arguments = tree->arguments;
    MemoryContextSwitchTo(caller);
    for (int leaf = 0; leaf < count; leaf++) {
        Oid type = get_fn_expr_argtype(function, first + 1 + leaf);

        tree->types[leaf] = type == INT2OID || type == INT4OID || type == INT8OID ? type : NUMERICOID;
    }
    require_done(pagesum_program_parse((PagesumBytes){tree->text, strlen(tree->text)}, count,
                                       tree->call.program));
    return function->fn_extra = tree;
}

static NullableDatum not_null(Datum value)
{
    return (NullableDatum){.value = value, .isnull = false};
}

static NullableDatum run_node(const Tree *tree, int index)
{
    const PagesumNode *node = &tree->call.program->nodes[index];
    const NullableDatum *leaves = tree->leaves;
    const Builtin *builtin = &builtins[node->operation];
    NullableDatum left, right = not_null(Int32GetDatum(node->parameter));

    if (node->operation == PAGESUM_CONSTANT) {
        char *text = pnstrdup(tree->text + node->parameter, node->right);

        return not_null(DirectFunctionCall3(numeric_in, CStringGetDatum(text),
                                            ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
    }
    if (node->operation == PAGESUM_INTEGER && !leaves[node->parameter].isnull)
        return not_null(NumericGetDatum(int64_to_numeric(tree->arguments[node->parameter].integer)));
    if (node->operation < PAGESUM_ADD)
        return leaves[node->parameter];

    left = run_node(tree, node->left);
    if (builtin->form == BINARY)
        right = run_node(tree, node->right);
    if (left.isnull || right.isnull)
        return (NullableDatum){.isnull = true};
    CHECK_FOR_INTERRUPTS();
    return not_null(builtin->form == UNARY
                        ? DirectFunctionCall1(builtin->function, left.value)
                        : DirectFunctionCall2(builtin->function, left.value, right.value));
}

NullableDatum run_on_builtins(const Tree *tree)
{
    return run_node(tree, tree->call.program->count - 1);
}

Datum pagesum_eval(PG_FUNCTION_ARGS)
{
    Tree *tree = load_tree(fcinfo, 0);
    void *stored = NULL;
    PagesumStatus status =
        tree->keeps_result
            ? pagesum_program_keep(&tree->call, CurrentMemoryContext, &tree->is_result_kept)
            : pagesum_program_run(&tree->call, &stored);
    NullableDatum result = {.value = PointerGetDatum(stored), .isnull = stored == NULL};

    if (unlikely(status == PAGESUM_OUT_OF_MEMORY))
        report_failure(status);
    if (unlikely(status != PAGESUM_DONE))
        result = run_on_builtins(tree);
    if (tree->keeps_result) {
        tree->stored_result = result;
        PG_RETURN_POINTER(tree);
    }
    fcinfo->isnull = result.isnull;
    return result.value;
}
