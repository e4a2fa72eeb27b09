#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "program.h"

static bool add_key(const Agg *agg, Var *input, Aggregation *aggregation)
{
    int index = list_length(aggregation->keys);
    PagesumKey key = {.type = batch_type_of(input->vartype), .is_compared = index < agg->numCols};
    Oid types[2];

    if (index == PAGESUM_MAX_KEYS || key.type == PAGESUM_OTHER)
        return false;
    if (key.is_compared &&
        (orders_of(agg->grpOperators[index], agg->grpCollations[index], types) != PAGESUM_EQUAL ||
         batch_type_of(types[0]) != key.type))
        return false;
    aggregation->keys = lappend(aggregation->keys, input);
    aggregation->shape.keys.items[aggregation->shape.keys.count++] = key;
    return true;
}

static bool add_aggregate(Aggref *call, AggregateOutput *output, Aggregation *aggregation)
{
    const KnownAggregate *known = find_known_aggregate(call->aggfnoid);
    PagesumShape *shape = &aggregation->shape;
    size_t state = 0;

    if (known == NULL || call->aggorder != NIL || call->aggdistinct != NIL)
        return false;
    for (; state < shape->states.count; state++) {
        const Aggref *other = list_nth(aggregation->states, state);

        if (shape->states.items[state] == known->state && equal(other->args, call->args) &&
            equal(other->aggfilter, call->aggfilter))
            break;
    }
    if (state == shape->states.count) {
        aggregation->states = lappend(aggregation->states, call);
        shape->states.items[shape->states.count++] = known->state;
    }
    *output = (AggregateOutput){.state = state,
                                .statistic = known->statistic,
                                .form = call->aggsplit == AGGSPLIT_SIMPLE ? known->final
                                                                          : known->partial};
    return shape->states.count <= MAX_EXPRESSIONS / 4;
}

bool describe_aggregation(const Agg *agg, List *columns, Aggregation *aggregation)
{
    size_t most = list_length(columns), outputs = 0;
    ListCell *cell;

    *aggregation = (Aggregation){.shape.keys.items = palloc(most * sizeof(PagesumKey)),
                                 .shape.states.items = palloc(most),
                                 .outputs = palloc(most * sizeof(AggregateOutput)),
                                 .is_sorted = IsA(outerPlan(agg), Sort)};
    foreach (cell, columns) {
        Expr *column = lfirst_node(TargetEntry, cell)->expr;

        if (!(IsA(column, Var) ? add_key(agg, (Var *)column, aggregation)
                               : add_aggregate(castNode(Aggref, column),
                                               &aggregation->outputs[outputs++], aggregation)))
            return false;
    }
    return true;
}

static Node *substitute(Node *node, List *outputs)
{
    if (node != NULL && IsA(node, Var))
        return copyObjectImpl(
            list_nth_node(TargetEntry, outputs, ((Var *)node)->varattno - 1)->expr);
    return expression_tree_mutator(node, substitute, outputs);
}

Expr *in_terms_of(Expr *expression, const Plan *scan)
{
    return (Expr *)substitute((Node *)expression, scan->targetlist);
}

/* A failed attempt leaves nothing behind, since unused columns would still be read. */
static int try_to_translate(Translation *translation, Expr *expression)
{
    int count = translation->count, columns = list_length(translation->sources);
    int result = translate(translation, expression);

    if (result == UNTRANSLATED) {
        translation->count = count;
        translation->sources = list_truncate(translation->sources, columns);
    }
    return result;
}

static void append(PagesumIndexes *indexes, int index)
{
    indexes->items[indexes->count++] = index;
}

/* A later filter must not run first, because it could hide an error of one that the server runs. */
static void translate_filters(Program *program, List *filters)
{
    ListCell *cell;

    foreach (cell, filters) {
        /* Enough room is left for the aggregates. */
        int filter = program->translation.count < MAX_EXPRESSIONS / 2
                         ? try_to_translate(&program->translation, lfirst(cell))
                         : UNTRANSLATED;

        if (filter == UNTRANSLATED) {
            program->server_filters = list_copy_tail(filters, foreach_current_index(cell));
            return;
        }
        append(&program->filters, filter);
    }
}

static bool translate_input(Program *program, const Aggregation *aggregation, int state,
                            const Plan *scan)
{
    Translation *translation = &program->translation;
    const Aggref *call = list_nth(aggregation->states, state);
    Input *input = &program->inputs[state];
    int filter = UNTRANSLATED, argument;

    *input = (Input){.filter = in_terms_of(call->aggfilter, scan), .filter_column = UNTRANSLATED};
    if (call->args != NIL)
        input->argument = in_terms_of(linitial_node(TargetEntry, call->args)->expr, scan);
    if (input->filter != NULL &&
        (filter = try_to_translate(translation, input->filter)) == UNTRANSLATED) {
        /* After a sort, the server might stop before it reaches a row that makes this fail. */
        if (aggregation->is_sorted && contain_leaked_vars((Node *)input->filter))
            return false;
        input->filter_column = column_for(translation, input->filter);
        filter = translate(translation, input->filter);
        if (filter == UNTRANSLATED)
            return false;
    }
    argument = translate_argument(translation, input->argument,
                                  aggregation->shape.states.items[state] == PAGESUM_COUNT, filter);
    append(&program->arguments, argument);
    return argument != UNTRANSLATED;
}

Program *make_program(const Aggregation *aggregation, const Plan *scan, ExprContext *context)
{
    Program *program = palloc0(sizeof *program);
    Translation *translation = &program->translation;
    int states = list_length(aggregation->states);
    ListCell *cell;

    translation->context = context;
    translation->case_operand = UNTRANSLATED;
    program->filters.items = palloc(list_length(scan->qual) * sizeof(uint16));
    program->arguments.items = palloc(states * sizeof(uint16));
    program->keys.items = palloc(list_length(aggregation->keys) * sizeof(uint16));
    program->inputs = palloc(states * sizeof(Input));
    program->output_columns = palloc(list_length(scan->targetlist) * sizeof(int));
    translate_filters(program, scan->qual);

    translation->is_aggregating = true;
    /* Whatever the scan computes for its output is still computed by the server, in this order. */
    foreach (cell, scan->targetlist) {
        Expr *output = lfirst_node(TargetEntry, cell)->expr;
        bool is_computed = attribute_of(output) == 0;

        program->output_columns[foreach_current_index(cell)] =
            is_computed ? column_for(translation, output) : UNTRANSLATED;
        program->has_computed_outputs |= is_computed;
    }
    foreach (cell, aggregation->keys) {
        int column = column_for(translation, in_terms_of(lfirst(cell), scan));

        ((Source *)list_nth(translation->sources, column))->is_aggregated = true;
        append(&program->keys, column);
    }
    for (int state = 0; state < states; state++)
        if (!translate_input(program, aggregation, state, scan))
            return NULL;
    foreach (cell, translation->sources)
        program->has_computed_columns |= ((Source *)lfirst(cell))->attribute == 0;
    return program;
}
