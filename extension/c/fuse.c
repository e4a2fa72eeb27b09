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

typedef struct Writer {
    StringInfoData text;
    List *leaves;
    const Bitmapset *subquery_results;
} Writer;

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

/* Whether every leaf only fetches a value. */
static bool has_quiet_leaves(const Writer *writer, Node *node)
{
    Operator found;

    if (read_operator(node, &found))
        return has_quiet_leaves(writer, found.left) &&
               (!found.right || has_quiet_leaves(writer, found.right));
    node = unlabelled(integer_in(node) ? integer_in(node) : node);
    if (IsA(node, Param))
        return ((Param *)node)->paramkind == PARAM_EXTERN ||
               (((Param *)node)->paramkind == PARAM_EXEC &&
                !bms_is_member(((Param *)node)->paramid, writer->subquery_results));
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
    appendStringInfo(&writer->text, "#%d%s", index + 1, integer != NULL ? "::numeric" : "");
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
    if (whole && (found.right == NULL || has_quiet_leaves(writer, found.right)))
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

FuncExpr *fuse(Node *node, Oid eval, const Bitmapset *subquery_results)
{
    Writer writer = {.subquery_results = subquery_results};
    Const *program;

    initStringInfo(&writer.text);
    write_tree(&writer, node, fits_one_call(node), false);
    program = makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(writer.text.data), false,
                        false);
    pfree(writer.text.data);
    return makeFuncExpr(eval, NUMERICOID, lcons(program, writer.leaves), InvalidOid, InvalidOid,
                        COERCE_EXPLICIT_CALL);
}
