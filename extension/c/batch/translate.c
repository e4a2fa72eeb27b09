#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "../builtins.h"
#include "translate.h"
#include "types.h"

#define NONE (-2)

/* A label may only change how the blanks of a text count. Otherwise the server must apply it. */
static bool keeps_its_type(Expr *expression)
{
    PagesumType outer = batch_type_of(exprType((Node *)expression));
    PagesumType inner = batch_type_of(exprType(unlabelled((Node *)expression)));

    return outer == inner || (is_text(outer) && is_text(inner));
}

AttrNumber attribute_of(Expr *expression)
{
    Node *node = unlabelled((Node *)expression);

    return IsA(node, Var) && keeps_its_type(expression) ? Max(((Var *)node)->varattno, 0) : 0;
}

static int find_column(const Translation *translation, Expr *expression)
{
    AttrNumber attribute = attribute_of(expression);
    ListCell *cell;

    foreach (cell, translation->sources) {
        const Source *source = lfirst(cell);

        if (attribute > 0 ? source->attribute == attribute
                          : translation->is_aggregating && equal(source->expression, expression))
            return foreach_current_index(cell);
    }
    return UNTRANSLATED;
}

int column_for(Translation *translation, Expr *expression)
{
    int column = find_column(translation, expression);
    Source *source;

    if (column != UNTRANSLATED)
        return column;
    source = palloc(sizeof *source);
    *source = (Source){.expression = expression, .attribute = attribute_of(expression)};
    translation->sources = lappend(translation->sources, source);
    return list_length(translation->sources) - 1;
}

/* Equal expressions are shared, so that each is evaluated once for a batch. */
static int push(Translation *translation, PagesumExpression new, Node *origin, int a, int b, int c)
{
    const int operands[] = {a, b, c};

    for (size_t place = 0; place < lengthof(operands) && operands[place] != NONE; place++) {
        if (operands[place] == UNTRANSLATED)
            return UNTRANSLATED;
        new.operands[place] = operands[place];
        new.attributes = Max(new.attributes, translation->expressions[operands[place]].attributes);
    }
    for (int index = 0; index < translation->count; index++) {
        const PagesumExpression *old = &translation->expressions[index];

        if (old->kind == new.kind && old->operation == new.operation && old->type == new.type &&
            old->parameter == new.parameter && equal(translation->origins[index], origin) &&
            memcmp(old->operands, new.operands, sizeof new.operands) == 0)
            return index;
    }
    if (translation->count == MAX_EXPRESSIONS)
        return UNTRANSLATED;
    translation->expressions[translation->count] = new;
    translation->origins[translation->count] = origin;
    return translation->count++;
}

static int combine(Translation *translation, PagesumKind kind, PagesumType type, int a, int b,
                   int c)
{
    return push(translation, (PagesumExpression){.kind = kind, .type = type}, NULL, a, b, c);
}

static int condition(Translation *translation, PagesumKind kind, int a, int b)
{
    return combine(translation, kind, PAGESUM_BOOL, a, b, NONE);
}

static int column_leaf(Translation *translation, Expr *expression, PagesumType type, bool is_read)
{
    int column = column_for(translation, expression);
    Source *source = list_nth(translation->sources, column);
    PagesumExpression leaf = {.kind = PAGESUM_KIND_COLUMN,
                              .type = type,
                              .parameter = column,
                              .attributes = source->attribute};

    source->is_aggregated |= is_read && translation->is_aggregating;
    return push(translation, leaf, NULL, NONE, NONE, NONE);
}

static bool is_column(const Translation *translation, Expr *expression)
{
    return attribute_of(expression) > 0 ||
           (!IsA(expression, Const) && find_column(translation, expression) != UNTRANSLATED);
}

static bool is_constant(const Translation *translation, Node *node)
{
    return IsA(node, Const) ||
           (IsA(node, Param) &&
            (((Param *)node)->paramkind == PARAM_EXTERN ||
             (((Param *)node)->paramkind == PARAM_EXEC && !translation->is_aggregating)));
}

/* Returns false for a subquery's result, which only the server may ask for the first time. */
static bool evaluate_constant(Translation *translation, Node *node, NullableDatum *value)
{
    ExprContext *context = translation->context;

    *value = (NullableDatum){.isnull = true};
    if (IsA(node, Const)) {
        *value = (NullableDatum){((Const *)node)->constvalue, ((Const *)node)->constisnull};
    } else if (context == NULL) {
        return true;
    } else if (((Param *)node)->paramkind == PARAM_EXEC &&
               context->ecxt_param_exec_vals[((Param *)node)->paramid].execPlan != NULL) {
        translation->has_unknowns = true;
        return false;
    } else {
        value->value = ExecEvalExpr(ExecInitExpr((Expr *)node, NULL), context, &value->isnull);
    }
    return true;
}

NullableDatum normalized(NullableDatum datum, PagesumType type)
{
    if (datum.isnull)
        return datum;
    if (is_varlena(type))
        datum.value = PointerGetDatum(PG_DETOAST_DATUM_COPY(datum.value));
    else if (type == PAGESUM_INT2)
        datum.value = (Datum)(int64)DatumGetInt16(datum.value);
    else if (type == PAGESUM_INT4)
        datum.value = (Datum)(int64)DatumGetInt32(datum.value);
    return datum;
}

static int constant_leaf(Translation *translation, Node *node, PagesumType type)
{
    NullableDatum *value = palloc(sizeof *value);
    PagesumExpression leaf = {.kind = PAGESUM_KIND_UNKNOWN, .type = type, .constant_type = type};

    if (evaluate_constant(translation, node, value)) {
        *value = normalized(*value, type);
        leaf.kind = PAGESUM_KIND_CONSTANT;
        leaf.constants.items = value;
        leaf.constants.count = 1;
    }
    return push(translation, leaf, node, NONE, NONE, NONE);
}

static int boolean(Translation *translation, bool value)
{
    return constant_leaf(translation, makeBoolConst(value, false), PAGESUM_BOOL);
}

/* A null or the number 1. */
static int integer(Translation *translation, bool is_null)
{
    Const *value =
        makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(1), is_null, true);

    return constant_leaf(translation, (Node *)value, PAGESUM_INT4);
}

static int is_null(Translation *translation, Expr *operand)
{
    int tested = is_column(translation, operand)
                     ? column_leaf(translation, operand, PAGESUM_OTHER, false)
                     : translate(translation, operand);

    return condition(translation, PAGESUM_KIND_IS_NULL, tested, NONE);
}

static int comparison(Translation *translation, Oid operator, Oid collation, Expr *left,
                      Expr *right)
{
    Oid types[2];
    PagesumExpression test = {.kind = PAGESUM_KIND_COMPARE,
                              .type = PAGESUM_BOOL,
                              .parameter = orders_of(operator, collation, types)};
    int sides[2];

    if (test.parameter == 0)
        return UNTRANSLATED;
    for (int side = 0; side < 2; side++) {
        sides[side] = translate(translation, side == 0 ? left : right);
        if (types[side] == DATEOID && types[1 - side] == TIMESTAMPOID)
            sides[side] =
                combine(translation, PAGESUM_KIND_MIDNIGHT, PAGESUM_INT8, sides[side], NONE, NONE);
    }
    return push(translation, test, NULL, sides[0], sides[1], NONE);
}

static void read_list(NullableDatum array, PagesumExpression *test)
{
    ArrayType *elements = array.isnull ? NULL : DatumGetArrayTypeP(array.value);
    Datum *values = &array.value;
    bool *nulls = &array.isnull, is_by_value;
    int count = 1;
    int16 length;
    char alignment;

    /* A null array has the effect of one null element. */
    if (elements != NULL) {
        get_typlenbyvalalign(ARR_ELEMTYPE(elements), &length, &is_by_value, &alignment);
        deconstruct_array(elements, ARR_ELEMTYPE(elements), length, is_by_value, alignment, &values,
                          &nulls, &count);
    }
    test->constants.items = MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof array);
    test->constants.count = count;
    for (int index = 0; index < count; index++)
        test->constants.items[index] =
            normalized((NullableDatum){values[index], nulls[index]}, test->constant_type);
}

/* `= ANY`, which is IN, and `<> ALL`, which is NOT IN. */
static int membership(Translation *translation, ScalarArrayOpExpr *node)
{
    Node *list = unlabelled(lsecond(node->args));
    Oid types[2];
    int orders = orders_of(node->opno, node->inputcollid, types), tested, found;
    PagesumExpression test = {.kind = PAGESUM_KIND_IN, .type = PAGESUM_BOOL};
    NullableDatum array;

    if (orders != (node->useOr ? PAGESUM_EQUAL : PAGESUM_LESS | PAGESUM_GREATER) ||
        types[0] == BOOLOID || (types[0] == DATEOID) != (types[1] == DATEOID) ||
        !is_constant(translation, list))
        return UNTRANSLATED;
    tested = translate(translation, linitial(node->args));
    test.constant_type = batch_type_of(types[1]);
    if (!evaluate_constant(translation, list, &array)) {
        test.kind = PAGESUM_KIND_UNKNOWN;
    } else {
        read_list(array, &test);
    }
    found = push(translation, test, list, tested, NONE, NONE);
    /* Not even a null is in an empty list. */
    if (test.kind == PAGESUM_KIND_IN && test.constants.count == 0)
        found = condition(translation, PAGESUM_KIND_COALESCE, found, boolean(translation, false));
    return node->useOr ? found : condition(translation, PAGESUM_KIND_NOT, found, NONE);
}

static int chain(Translation *translation, PagesumKind kind, PagesumType type, List *operands)
{
    int result = translate(translation, linitial(operands));

    for (int index = 1; index < list_length(operands) && result != UNTRANSLATED; index++)
        result = combine(translation, kind, type, result,
                         translate(translation, list_nth(operands, index)), NONE);
    return result;
}

static int choice(Translation *translation, CaseExpr *node, PagesumType type)
{
    int outer_operand = translation->case_operand, operand = outer_operand, result;

    if (node->arg != NULL) {
        /* Each condition evaluates it again, so nesting such operands would take exponential time.
         */
        if (translation->is_in_case_operand)
            return UNTRANSLATED;
        translation->is_in_case_operand = true;
        operand = translate(translation, node->arg);
        translation->is_in_case_operand = false;
    }
    result = translate(translation, node->defresult);
    for (int index = list_length(node->args) - 1; index >= 0 && result != UNTRANSLATED; index--) {
        CaseWhen *branch = list_nth(node->args, index);
        int test;

        translation->case_operand = operand;
        test = translate(translation, branch->expr);
        translation->case_operand = outer_operand;
        result = combine(translation, PAGESUM_KIND_CASE, type, test,
                         translate(translation, branch->result), result);
    }
    return result;
}

static int boolean_test(Translation *translation, BooleanTest *node)
{
    BoolTestType kind = node->booltesttype;
    int result = translate(translation, node->arg);

    if (kind == IS_FALSE || kind == IS_NOT_FALSE)
        result = condition(translation, PAGESUM_KIND_NOT, result, NONE);
    result =
        kind == IS_UNKNOWN || kind == IS_NOT_UNKNOWN
            ? condition(translation, PAGESUM_KIND_IS_NULL, result, NONE)
            : condition(translation, PAGESUM_KIND_COALESCE, result, boolean(translation, false));
    return kind == IS_TRUE || kind == IS_FALSE || kind == IS_UNKNOWN
               ? result
               : condition(translation, PAGESUM_KIND_NOT, result, NONE);
}

static int arithmetic(Translation *translation, Node *node, Oid function, List *operands,
                      PagesumType type)
{
    PagesumExpression new = {
        .kind = PAGESUM_KIND_ARITHMETIC, .type = type, .operation = integer_operation_of(function)};
    Operator found;
    int left;

    /* All integers are held as numbers of scale 0, so a cast to a wider type does nothing. */
    if (new.operation == PAGESUM_INTEGER || integer_in(node) != NULL)
        return translate(translation, linitial(operands));
    if (new.operation == PAGESUM_ARGUMENT) {
        if (!read_operator(node, &found))
            return UNTRANSLATED;
        new.operation = found.builtin - builtins;
        new.parameter = found.parameter;
    }
    left = translate(translation, linitial(operands));
    return push(translation, new, NULL, left,
                builtins[new.operation].form == BINARY ? translate(translation, lsecond(operands))
                                                       : NONE,
                NONE);
}

int translate(Translation *translation, Expr *expression)
{
    PagesumType type = batch_type_of(exprType((Node *)expression));
    Node *node = unlabelled((Node *)expression);

    check_stack_depth();
    if (type == PAGESUM_OTHER)
        return UNTRANSLATED;
    if (is_column(translation, expression))
        return column_leaf(translation, expression, type, true);
    if (!keeps_its_type(expression))
        return UNTRANSLATED;
    if (is_constant(translation, node))
        return constant_leaf(translation, node, type);
    if (IsA(node, CaseTestExpr)) {
        int operand = translation->case_operand;

        return operand == UNTRANSLATED ||
                       (is_text(type) && translation->expressions[operand].type != type)
                   ? UNTRANSLATED
                   : operand;
    }
    if (is_text(type))
        return UNTRANSLATED;

    switch (nodeTag(node)) {
    case T_OpExpr: {
        OpExpr *call = (OpExpr *)node;

        if (type == PAGESUM_BOOL && list_length(call->args) == 2)
            return comparison(translation, call->opno, call->inputcollid, linitial(call->args),
                              lsecond(call->args));
        return arithmetic(translation, node, call->opfuncid, call->args, type);
    }
    case T_FuncExpr:
        return arithmetic(translation, node, ((FuncExpr *)node)->funcid, ((FuncExpr *)node)->args,
                          type);
    case T_ScalarArrayOpExpr:
        return membership(translation, (ScalarArrayOpExpr *)node);
    case T_BoolExpr: {
        BoolExpr *test = (BoolExpr *)node;

        if (test->boolop == NOT_EXPR)
            return condition(translation, PAGESUM_KIND_NOT,
                             translate(translation, linitial(test->args)), NONE);
        return chain(translation, test->boolop == AND_EXPR ? PAGESUM_KIND_AND : PAGESUM_KIND_OR,
                     type, test->args);
    }
    case T_NullTest: {
        NullTest *test = (NullTest *)node;
        int result = test->argisrow ? UNTRANSLATED : is_null(translation, test->arg);

        return test->nulltesttype == IS_NULL
                   ? result
                   : condition(translation, PAGESUM_KIND_NOT, result, NONE);
    }
    case T_BooleanTest:
        return boolean_test(translation, (BooleanTest *)node);
    case T_CaseExpr:
        return choice(translation, (CaseExpr *)node, type);
    case T_CoalesceExpr:
        return chain(translation, PAGESUM_KIND_COALESCE, type, ((CoalesceExpr *)node)->args);
    default:
        return UNTRANSLATED;
    }
}

int translate_argument(Translation *translation, Expr *argument, bool only_counts, int filter)
{
    int value;

    if (argument == NULL)
        value = integer(translation, false);
    else if (only_counts)
        value =
            combine(translation, PAGESUM_KIND_CASE, PAGESUM_INT4, is_null(translation, argument),
                    integer(translation, true), integer(translation, false));
    else
        value = translate(translation, argument);
    if (filter == UNTRANSLATED || value == UNTRANSLATED)
        return value;
    return combine(translation, PAGESUM_KIND_CASE, translation->expressions[value].type, filter,
                   value, integer(translation, true));
}
