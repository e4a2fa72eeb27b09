/*
 * The Rust half filters a batch as far as it can. The server then evaluates, row by row, whatever
 * has no translation: further filters, and the computed columns. The rows that remain are added in
 * ranges, which end early if their computed or detoasted values take too much memory.
 *
 * The arguments of the aggregates are therefore evaluated later than the server would do it.
 * Whenever an error comes up, the server evaluates them for the earlier rows of the range, so that
 * the error that is reported is that of the first row that has one.
 */
#include "postgres.h"

#include "access/tupdesc_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "../builtins.h"
#include "../host.h"
#include "reader.h"

#define RANGE_MEMORY (256 * 1024)

static bool has_row(const PagesumMask *mask, int row)
{
    return mask->words[row / 64] >> row % 64 & 1;
}

static uint64 count_rows(const PagesumMask *mask)
{
    return pg_popcount((const char *)mask->words, sizeof mask->words);
}

static Source *source_of(const Reader *reader, size_t column)
{
    return list_nth(reader->program->translation.sources, column);
}

void init_reader(Reader *reader, const Aggregation *aggregation, bool can_start_over)
{
    reader->aggregation = aggregation;
    reader->can_start_over = can_start_over;
    reader->accepted.items = palloc(PAGESUM_BATCH_ROWS * sizeof(uint16));
    reader->scan_memory =
        AllocSetContextCreate(CurrentMemoryContext, "pagesum scan", ALLOCSET_DEFAULT_SIZES);
    reader->computed_memory =
        AllocSetContextCreate(CurrentMemoryContext, "pagesum keys", ALLOCSET_DEFAULT_SIZES);
    reader->detoasted_memory =
        AllocSetContextCreate(CurrentMemoryContext, "pagesum values", ALLOCSET_DEFAULT_SIZES);
}

void end_reading(Reader *reader)
{
    if (reader->scan != NULL)
        ExecClearTuple(reader->scan->ss_ScanTupleSlot);
    release_pages(&reader->pages);
    reader->pages.is_exhausted = false;
    reader->scan = NULL;
    reader->program = NULL;
    reader->position = reader->outcome.selected = reader->next_leftover = reader->accepted.count =
        0;
}

static void describe_attributes(Reader *reader, int count)
{
    TupleDesc table = RelationGetDescr(reader->scan->ss_currentRelation);
    PagesumAttribute *attributes = palloc(count * sizeof *attributes);

    for (int index = 0; index < count; index++) {
        Form_pg_attribute form = TupleDescAttr(table, index);
        NullableDatum missing;

        missing.value = getmissingattr(table, index + 1, &missing.isnull);
        attributes[index] = (PagesumAttribute){
            .missing = normalized(missing, form->attisdropped ? PAGESUM_OTHER
                                                              : batch_type_of(form->atttypid)),
            .length = form->attlen,
            .alignment = att_align_nominal(1, form->attalign),
            .column = -1};
    }
    reader->call.attributes.items = attributes;
    reader->call.attributes.count = count;
}

static void describe_columns(Reader *reader)
{
    size_t count = list_length(reader->program->translation.sources);
    int attributes = 0;

    for (size_t index = 0; index < count; index++)
        attributes = Max(attributes, source_of(reader, index)->attribute);
    describe_attributes(reader, attributes);
    reader->call.columns.items = palloc0(count * sizeof(PagesumColumn));
    reader->call.columns.count = count;
    reader->computations = palloc0(count * sizeof(ExprState *));
    for (size_t index = 0; index < count; index++) {
        Source *source = source_of(reader, index);
        PagesumColumn *column = &reader->call.columns.items[index];

        if (source->attribute > 0) {
            column->type = batch_type_of(exprType(unlabelled((Node *)source->expression)));
            column->needs_bytes = source->is_aggregated && is_varlena(column->type);
            reader->call.attributes.items[source->attribute - 1].column = index;
        } else {
            column->type = batch_type_of(exprType((Node *)source->expression));
            column->has_nulls = true;
            get_typlenbyval(exprType((Node *)source->expression), &source->length,
                            &source->is_by_value);
            reader->computations[index] = ExecInitExpr(source->expression, NULL);
        }
    }
}

/* Returns false if the server must run the plan. */
static bool compile(Reader *reader)
{
    PlanState *scan = &reader->scan->ps;
    MemoryContext caller = MemoryContextSwitchTo(reader->scan_memory);
    PagesumScan *call = &reader->call;
    Program *program;

    MemoryContextReset(reader->scan_memory);
    program = reader->program = make_program(reader->aggregation, scan->plan, scan->ps_ExprContext);
    if (program != NULL) {
        *call = (PagesumScan){
            .expressions = {program->translation.expressions, program->translation.count},
            .filters = program->filters,
            .arguments = program->arguments,
            .keys = program->keys,
            .tuples.items = reader->pages.tuples};
        describe_columns(reader);
        reader->server_filters =
            program->filters.count == 0 ? scan->qual : ExecInitQual(program->server_filters, NULL);
    }
    MemoryContextSwitchTo(caller);
    return program != NULL && is_done(pagesum_batch_compile(reader->batch, call));
}

/*
 * Has the server evaluate the aggregates' arguments for the accepted rows, which raises the first
 * error among them. `last_row`, unless it is negative, has only its columns before `last_column`.
 */
static void evaluate_arguments(Reader *reader, int last_row, int last_column)
{
    ExprContext *context = reader->scan->ps.ps_ExprContext;
    int states = list_length(reader->aggregation->states);
    ExprState **filters = palloc(states * sizeof *filters),
              **arguments = palloc(states * sizeof *arguments);
    const Input *inputs = reader->program->inputs;

    for (int state = 0; state < states; state++) {
        filters[state] =
            ExecInitExpr(inputs[state].filter_column < 0 ? inputs[state].filter : NULL, NULL);
        arguments[state] = ExecInitExpr(inputs[state].argument, NULL);
    }
    for (size_t index = 0; index < reader->accepted.count + (last_row >= 0); index++) {
        bool is_last = index == reader->accepted.count;
        int row = is_last ? last_row : reader->accepted.items[index];

        store_row(&reader->pages, reader->scan, row);
        for (int state = 0; state < states; state++) {
            int column = inputs[state].filter_column;
            NullableDatum passes = {BoolGetDatum(true), false};
            bool is_null;

            if (is_last && column >= last_column)
                break;
            if (column >= 0)
                passes = (NullableDatum){reader->call.columns.items[column].values[row],
                                         reader->call.columns.items[column].nulls[row]};
            else if (filters[state] != NULL)
                passes.value = ExecEvalExprSwitchContext(filters[state], context, &passes.isnull);
            if (arguments[state] != NULL && !passes.isnull && DatumGetBool(passes.value))
                ExecEvalExprSwitchContext(arguments[state], context, &is_null);
        }
    }
}

static bool is_filter_column(const Reader *reader, int column)
{
    for (int state = 0; state < list_length(reader->aggregation->states); state++)
        if (reader->program->inputs[state].filter_column == column)
            return true;
    return false;
}

static void compute_column(Reader *reader, size_t index, int row)
{
    const Source *source = source_of(reader, index);
    PagesumColumn *column = &reader->call.columns.items[index];
    NullableDatum result;
    MemoryContext caller;

    result.value = ExecEvalExprSwitchContext(reader->computations[index],
                                             reader->scan->ps.ps_ExprContext, &result.isnull);
    caller = MemoryContextSwitchTo(reader->computed_memory);
    if (column->type == PAGESUM_OTHER && !result.isnull)
        result.value = datumCopy(result.value, source->is_by_value, source->length);
    result = normalized(result, column->type);
    MemoryContextSwitchTo(caller);
    column->values[row] = result.value;
    column->nulls[row] = result.isnull;
}

/* `*column` tells which column is being computed, in case that raises an error. */
static void accept_by_server(Reader *reader, volatile int *column)
{
    ScanState *scan = reader->scan;
    const PagesumOutcome *outcome = &reader->outcome;
    bool computes = reader->program->has_computed_columns;

    for (; reader->position < outcome->selected; reader->position++) {
        int row = outcome->selection[reader->position];
        ExprState *filters =
            has_row(&outcome->undecided, row) ? scan->ps.qual : reader->server_filters;

        if (computes && MemoryContextMemAllocated(reader->computed_memory, false) > RANGE_MEMORY)
            return;
        *column = -1;
        if (filters != NULL || computes) {
            CHECK_FOR_INTERRUPTS();
            store_row(&reader->pages, scan, row);
            if (!ExecQual(filters, scan->ps.ps_ExprContext)) {
                InstrCountFiltered1(scan, 1);
                continue;
            }
        }
        for (size_t index = 0; computes && index < reader->call.columns.count; index++) {
            if (reader->computations[index] != NULL) {
                *column = index;
                compute_column(reader, index, row);
            }
        }
        reader->accepted.items[reader->accepted.count++] = row;
    }
}

static void accept_range(Reader *reader)
{
    const PagesumOutcome *outcome = &reader->outcome;
    MemoryContext caller = CurrentMemoryContext;
    volatile int column = -1;

    reader->accepted.count = reader->next_leftover = 0;
    if (reader->server_filters == NULL && !reader->program->has_computed_columns &&
        count_rows(&outcome->undecided) == 0) {
        reader->position = reader->accepted.count = outcome->selected;
        memcpy(reader->accepted.items, outcome->selection, outcome->selected * sizeof(uint16));
        return;
    }
    MemoryContextReset(reader->computed_memory);
    PG_TRY();
    {
        accept_by_server(reader, &column);
    }
    PG_CATCH();
    {
        int category = ERRCODE_TO_CATEGORY(geterrcode());
        ErrorData *error;

        /*
         * Before a sort, the server too evaluates no argument until it has filtered every row.
         * After any other kind of error, it may be in no state to evaluate anything.
         */
        if (reader->aggregation->is_sorted ||
            (category != ERRCODE_DATA_EXCEPTION && category != ERRCODE_PLPGSQL_ERROR))
            PG_RE_THROW();
        MemoryContextSwitchTo(caller);
        error = CopyErrorData();
        FlushErrorState();
        evaluate_arguments(reader,
                           column >= 0 && is_filter_column(reader, column)
                               ? outcome->selection[reader->position]
                               : -1,
                           column);
        ReThrowError(error);
    }
    PG_END_TRY();
}

/* Returns how many of the rows are now ready to be added. */
static size_t detoast(Reader *reader, PagesumIndexes rows)
{
    MemoryContext caller = MemoryContextSwitchTo(reader->detoasted_memory);
    size_t count = 0;

    MemoryContextReset(reader->detoasted_memory);
    for (; count < rows.count &&
           MemoryContextMemAllocated(CurrentMemoryContext, false) <= RANGE_MEMORY;
         count++) {
        for (size_t index = 0; index < reader->call.columns.count; index++) {
            PagesumColumn *column = &reader->call.columns.items[index];
            Datum *value = &column->values[rows.items[count]];

            if (column->needs_bytes && !(column->has_nulls && column->nulls[rows.items[count]]))
                *value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(*value));
        }
    }
    MemoryContextSwitchTo(caller);
    return count;
}

static bool add_range(Reader *reader)
{
    PagesumIndexes rest = reader->accepted;
    bool has_toasted;

    require_done(pagesum_batch_deform(reader->batch, &reader->call, rest, &has_toasted));
    while (rest.count > 0) {
        PagesumIndexes rows = {rest.items, has_toasted ? detoast(reader, rest) : rest.count};

        if (!is_done(pagesum_batch_add(reader->batch, &reader->call, rows, &reader->outcome)))
            return false;
        rest = (PagesumIndexes){rest.items + rows.count, rest.count - rows.count};
    }
    return true;
}

static bool filter_next_batch(Reader *reader)
{
    PagesumOutcome *outcome = &reader->outcome;

    if ((reader->program == NULL || reader->program->translation.has_unknowns) && !compile(reader))
        return false;
    reader->call.tuples.count = reader->pages.rows;
    reader->position = 0;
    if (!is_done(pagesum_batch_filter(reader->batch, &reader->call, outcome)))
        return false;
    InstrCountFiltered1(reader->scan, reader->pages.rows - outcome->selected);
    return true;
}

/* The row as the scan would have returned it. */
static TupleTableSlot *project(Reader *reader, int row)
{
    PlanState *scan = &reader->scan->ps;
    TupleTableSlot *stored = reader->scan->ss_ScanTupleSlot, *output = scan->ps_ResultTupleSlot;
    ListCell *cell;

    store_row(&reader->pages, reader->scan, row);
    if (!reader->program->has_computed_outputs)
        return scan->ps_ProjInfo == NULL ? stored : ExecProject(scan->ps_ProjInfo);
    ExecClearTuple(output);
    foreach (cell, scan->plan->targetlist) {
        int place = foreach_current_index(cell), column = reader->program->output_columns[place];

        if (column == UNTRANSLATED) {
            AttrNumber attribute = attribute_of(lfirst_node(TargetEntry, cell)->expr);

            output->tts_values[place] = slot_getattr(stored, attribute, &output->tts_isnull[place]);
        } else {
            output->tts_values[place] = reader->call.columns.items[column].values[row];
            output->tts_isnull[place] = reader->call.columns.items[column].nulls[row];
        }
    }
    return ExecStoreVirtualTuple(output);
}

static void give_up(Reader *reader)
{
    /* After a sort, the server might never reach the row that fails. */
    if (reader->accepted.count > 0 && !(reader->aggregation->is_sorted && reader->can_start_over))
        evaluate_arguments(reader, -1, 0);
    if (!reader->can_start_over)
        report_unreadable_value();
    reader->must_start_over = true;
}

TupleTableSlot *read_scan(Reader *reader, ScanState *scan)
{
    PagesumOutcome *outcome = &reader->outcome;

    reader->scan = scan;
    while (!reader->must_start_over) {
        uint64 earlier_leftovers, leftovers;

        while (reader->next_leftover < reader->accepted.count) {
            int row = reader->accepted.items[reader->next_leftover++];

            if (has_row(&outcome->leftovers, row))
                return project(reader, row);
        }
        CHECK_FOR_INTERRUPTS();
        if (reader->position == outcome->selected) {
            reader->slow_rows += count_rows(&outcome->slow);
            outcome->slow = (PagesumMask){0};
            reader->accepted.count = 0;
            if (!read_pages(&reader->pages, scan))
                break;
            if (!filter_next_batch(reader)) {
                give_up(reader);
                break;
            }
        }
        accept_range(reader);
        earlier_leftovers = count_rows(&outcome->leftovers);
        if (!add_range(reader))
            give_up(reader);
        leftovers = count_rows(&outcome->leftovers) - earlier_leftovers;
        reader->leftover_rows += leftovers;
        if (leftovers == 0)
            reader->next_leftover = reader->accepted.count;
        if (scan->ps.instrument != NULL)
            scan->ps.instrument->tuplecount += reader->accepted.count - leftovers;
    }
    end_reading(reader);
    return NULL;
}
