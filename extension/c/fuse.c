/*
 * The call's first argument is the tree as text, in the grammar of src/parse.rs. The others are its
 * leaves: whatever in it is not one of our operations.
 *
 * The server works out all arguments before a call, so every leaf now comes before every operation.
 * In `a / b + f(c)` that would run f though the division fails. So where a right operand could fail
 * or have an effect, the left one becomes a leaf too, and is a call of its own.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "builtins.h"
#include "fuse.h"

/* Beyond this, the versions' limits on the places of round and trunc differ. */
#define MAX_PLACES 1000

typedef struct Operator {
    const Builtin *builtin;
    Node *left;
    /* NULL unless the form is BINARY. */
    Node *right;
    int32 parameter;
} Operator;

typedef struct Writer {
    StringInfoData text;
    List *leaves;
} Writer;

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

/* Domains and typmods leave labels, which do nothing when the plan runs. */
static Node *unlabelled(Node *node)
{
    while (IsA(node, RelabelType))
        node = (Node *)((RelabelType *)node)->arg;
    return node;
}

static int typmod_precision(int32 typmod)
{
    return (typmod - VARHDRSZ) >> 16;
}

/* Eleven bits, with a sign. */
static int typmod_scale(int32 typmod)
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

static bool read_operator(Node *node, Operator *found)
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

/* The operand of a cast from an integer, or NULL. */
static Node *integer_in(Node *node)
{
    List *arguments = NIL;
    Oid type;

    if (operation_of(node, &arguments) != PAGESUM_INTEGER)
        return NULL;
    type = exprType(linitial(arguments));
    return type == INT2OID || type == INT4OID || type == INT8OID ? linitial(arguments) : NULL;
}

/* Takes the tree's nodes from `room`, and stops once that is below zero. */
static int room_after(Node *node, int room)
{
    Operator found;

    if (--room >= 0 && read_operator(node, &found)) {
        room = room_after(found.left, room);
        if (found.right != NULL)
            room = room_after(found.right, room);
    }
    return room;
}

static bool fits_one_call(Node *node)
{
    return room_after(node, PAGESUM_MAX_NODES) >= 0;
}

/* Whether every leaf only fetches a value. A parameter may run a subquery. */
static bool has_quiet_leaves(Node *node)
{
    Operator found;

    if (read_operator(node, &found))
        return has_quiet_leaves(found.left) && (!found.right || has_quiet_leaves(found.right));
    node = unlabelled(integer_in(node) ? integer_in(node) : node);
    return IsA(node, Var) || IsA(node, Const) || IsA(node, Aggref) || IsA(node, WindowFunc);
}

bool can_fuse(Node *node)
{
    Operator found;

    if (IsA(node, RelabelType) || !read_operator(node, &found))
        return false;
    if (!found.builtin->is_arithmetic && !fits_one_call(node))
        return false;
    while (!found.builtin->is_arithmetic)
        if (!read_operator(found.left, &found))
            return false;
    return true;
}

static bool write_constant(Writer *writer, Node *node)
{
    const char *text;

    if (!IsA(node, Const) || ((Const *)node)->constisnull)
        return false;
    text = DatumGetCString(DirectFunctionCall1(numeric_out, ((Const *)node)->constvalue));
    if (strlen(text) > PAGESUM_MAX_CONSTANT_LEN || text[strspn(text, "-.0123456789")] != '\0')
        return false;
    appendStringInfoString(&writer->text, text);
    return true;
}

static void write_leaf(Writer *writer, Node *node)
{
    Node *integer = integer_in(node);
    Node *leaf = integer != NULL ? integer : node;
    int index = 0;

    if (write_constant(writer, node))
        return;
    /* A column that comes twice is fetched once. */
    while (index < list_length(writer->leaves) &&
           !(IsA(leaf, Var) && equal(leaf, list_nth(writer->leaves, index))))
        index++;
    if (index == list_length(writer->leaves))
        writer->leaves = lappend(writer->leaves, leaf);
    appendStringInfo(&writer->text, "$%d%s", index + 1, integer != NULL ? "::numeric" : "");
}

/* Writes a tree, or only its root's operation if it is not to be `whole`. */
static void write_tree(Writer *writer, Node *node, bool whole, bool is_operand)
{
    Operator found;
    bool is_infix, is_enclosed;

    if (!read_operator(node, &found)) {
        write_leaf(writer, node);
        return;
    }
    is_infix = strcmp(found.builtin->opening, "(") == 0;
    is_enclosed = is_operand || !is_infix;
    if (is_enclosed)
        appendStringInfoString(&writer->text, found.builtin->opening);
    is_operand = found.builtin->opening[0] == '(';
    if (whole && (found.right == NULL || has_quiet_leaves(found.right)))
        write_tree(writer, found.left, true, is_operand);
    else
        write_leaf(writer, found.left);
    if (found.builtin->form == BINARY) {
        appendStringInfoString(&writer->text, found.builtin->separator);
        if (whole)
            write_tree(writer, found.right, true, is_operand);
        else
            write_leaf(writer, found.right);
    } else if (found.builtin->form == WITH_PLACES) {
        appendStringInfo(&writer->text, ", %d", found.parameter);
    } else if (found.builtin->form == WITH_TYPMOD) {
        appendStringInfo(&writer->text, ", %d, %d", typmod_precision(found.parameter),
                         typmod_scale(found.parameter));
    }
    if (is_enclosed)
        appendStringInfoChar(&writer->text, ')');
}

FuncExpr *fuse(Node *node, Oid eval)
{
    Writer writer = {.leaves = NIL};
    Const *program;

    initStringInfo(&writer.text);
    write_tree(&writer, node, fits_one_call(node), false);
    program = makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(writer.text.data), false,
                        false);
    pfree(writer.text.data);
    return makeFuncExpr(eval, NUMERICOID, lcons(program, writer.leaves), InvalidOid, InvalidOid,
                        COERCE_EXPLICIT_CALL);
}
