/*
 * All of these have the same rules in PostgreSQL 15 to 18, which tests/server/agreement.rs checks.
 * exp, ln, log and power do not, and the server's last digit is sometimes wrong where ours is not.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"

#include "builtins.h"

/* Beyond this, the versions' limits on the places of round and trunc differ. */
#define MAX_PLACES 1000

const Builtin builtins[] = {
    [PAGESUM_ADD] = {BINARY, true, "(", " + ", numeric_add},
    [PAGESUM_SUBTRACT] = {BINARY, true, "(", " - ", numeric_sub},
    [PAGESUM_MULTIPLY] = {BINARY, true, "(", " * ", numeric_mul},
    [PAGESUM_DIVIDE] = {BINARY, true, "(", " / ", numeric_div},
    [PAGESUM_MODULO] = {BINARY, true, "(", " % ", numeric_mod},
    [PAGESUM_DIV_TRUNC] = {BINARY, true, "div(", ", ", numeric_div_trunc},
    [PAGESUM_SQRT] = {UNARY, true, "sqrt(", NULL, numeric_sqrt},
    [PAGESUM_NEGATE] = {UNARY, false, "(- ", NULL, numeric_uminus},
    [PAGESUM_ABS] = {UNARY, false, "abs(", NULL, numeric_abs},
    [PAGESUM_CEIL] = {UNARY, false, "ceil(", NULL, numeric_ceil},
    [PAGESUM_FLOOR] = {UNARY, false, "floor(", NULL, numeric_floor},
    [PAGESUM_ROUND] = {WITH_PLACES, false, "round(", NULL, numeric_round},
    [PAGESUM_TRUNC] = {WITH_PLACES, false, "trunc(", NULL, numeric_trunc},
    [PAGESUM_APPLY_TYPMOD] = {WITH_TYPMOD, false, "numeric(", NULL, numeric},
};

const BuiltinFunction builtin_functions[] = {
    {F_NUMERIC_ADD, PAGESUM_ADD},
    {F_NUMERIC_SUB, PAGESUM_SUBTRACT},
    {F_NUMERIC_MUL, PAGESUM_MULTIPLY},
    {F_NUMERIC_DIV, PAGESUM_DIVIDE},
    {F_NUMERIC_MOD, PAGESUM_MODULO},
    {F_MOD_NUMERIC_NUMERIC, PAGESUM_MODULO},
    {F_DIV, PAGESUM_DIV_TRUNC},
    {F_SQRT_NUMERIC, PAGESUM_SQRT},
    {F_NUMERIC_UMINUS, PAGESUM_NEGATE},
    {F_NUMERIC_ABS, PAGESUM_ABS},
    {F_ABS_NUMERIC, PAGESUM_ABS},
    {F_CEIL_NUMERIC, PAGESUM_CEIL},
    {F_CEILING_NUMERIC, PAGESUM_CEIL},
    {F_FLOOR_NUMERIC, PAGESUM_FLOOR},
    {F_ROUND_NUMERIC_INT4, PAGESUM_ROUND},
    {F_TRUNC_NUMERIC_INT4, PAGESUM_TRUNC},
    {F_NUMERIC_NUMERIC_INT4, PAGESUM_APPLY_TYPMOD},
    {F_NUMERIC_INT2, PAGESUM_INTEGER},
    {F_NUMERIC_INT4, PAGESUM_INTEGER},
    {F_NUMERIC_INT8, PAGESUM_INTEGER},
    {InvalidOid, 0},
};

const BuiltinAggregate builtin_aggregates[] = {
    {F_SUM_NUMERIC, PAGESUM_SUM},
    {F_AVG_NUMERIC, PAGESUM_AVG},
    {F_VAR_SAMP_NUMERIC, PAGESUM_VAR_SAMP},
    {F_VARIANCE_NUMERIC, PAGESUM_VAR_SAMP},
    {F_VAR_POP_NUMERIC, PAGESUM_VAR_POP},
    {F_STDDEV_SAMP_NUMERIC, PAGESUM_STDDEV_SAMP},
    {F_STDDEV_NUMERIC, PAGESUM_STDDEV_SAMP},
    {F_STDDEV_POP_NUMERIC, PAGESUM_STDDEV_POP},
    {InvalidOid, 0},
};

/* The operation that a node calls, and its arguments. PAGESUM_ARGUMENT if it is none of ours. */
static PagesumOperation operation_of(Node *node, List **arguments)
{
    Oid function;

    if (IsA(node, OpExpr) && ((OpExpr *)node)->opresulttype == NUMERICOID) {
        function = ((OpExpr *)node)->opfuncid;
        *arguments = ((OpExpr *)node)->args;
    } else if (IsA(node, FuncExpr) && ((FuncExpr *)node)->funcresulttype == NUMERICOID) {
        function = ((FuncExpr *)node)->funcid;
        *arguments = ((FuncExpr *)node)->args;
    } else {
        return PAGESUM_ARGUMENT;
    }
    for (const BuiltinFunction *it = builtin_functions; OidIsValid(it->oid); it++)
        if (it->oid == function)
            return it->operation;
    return PAGESUM_ARGUMENT;
}

Node *unlabelled(Node *node)
{
    while (IsA(node, RelabelType))
        node = (Node *)((RelabelType *)node)->arg;
    return node;
}

int typmod_precision(int32 typmod)
{
    return (typmod - VARHDRSZ) >> 16;
}

/* Eleven bits, with a sign. */
int typmod_scale(int32 typmod)
{
    return (((typmod - VARHDRSZ) & 0x7FF) ^ 0x400) - 0x400;
}

static bool read_parameter(Node *node, Operator *found)
{
    int32 value;

    if (!IsA(node, Const) || ((Const *)node)->constisnull)
        return false;
    value = found->parameter = DatumGetInt32(((Const *)node)->constvalue);
    if (found->builtin->form == WITH_PLACES)
        return value >= -MAX_PLACES && value <= MAX_PLACES;
    /* The cast's function can also be called by name, with any number. */
    return value >= VARHDRSZ && typmod_precision(value) >= 1 && typmod_precision(value) <= 1000 &&
           abs(typmod_scale(value)) <= 1000;
}

bool read_operator(Node *node, Operator *found)
{
    List *arguments = NIL;
    PagesumOperation operation = operation_of(unlabelled(node), &arguments);

    if (operation < PAGESUM_ADD)
        return false;
    *found = (Operator){.builtin = &builtins[operation], .left = linitial(arguments)};
    if (found->builtin->form == BINARY)
        found->right = lsecond(arguments);
    else if (found->builtin->form != UNARY)
        return read_parameter(lsecond(arguments), found);
    return true;
}

Node *integer_in(Node *node)
{
    List *arguments = NIL;
    Oid type;

    if (operation_of(node, &arguments) != PAGESUM_INTEGER)
        return NULL;
    type = exprType(linitial(arguments));
    return type == INT2OID || type == INT4OID || type == INT8OID ? linitial(arguments) : NULL;
}

