/*
 * The node stands on top of the server's own Agg node, Sort, Append and scans, which all run as
 * usual. Only the function that each scan runs is ours. It adds the scan's rows to our groups, and
 * returns just those whose group has no room there. The server aggregates these, and spills them if
 * it must. So each group is computed whole by one side, and the node returns the groups of both.
 *
 * No row is returned before the scans have ended, and they have no side effects. If only the server
 * can tell what becomes of some row, the node can therefore start over and let it do everything.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "../host.h"
#include "node.h"
#include "order.h"
#include "reader.h"

typedef struct BatchState {
    CustomScanState base;
    MemoryContextCallback on_end;
    Aggregation aggregation;
    Reader reader;
    /* The states of the scans, and the functions that they had. */
    List *scans, *scan_functions;
    bool is_prepared, has_read, leaves_all_to_server;
    size_t groups, next_group, peak_memory;
    /* For a sorted plan. */
    GroupOrder *order;
    /* The server's next group. It is fetched when it is needed. */
    TupleTableSlot *server_group;
    bool needs_server_group;
} BatchState;

/* A scan's function is told only of its own state. This is the node that is running the scans. */
static BatchState *running;

static AggState *agg_of(BatchState *node)
{
    return (AggState *)outerPlanState(node);
}

static TupleTableSlot *run_scan(PlanState *scan)
{
    BatchState *node = running;
    TupleTableSlot *leftover = read_scan(&node->reader, (ScanState *)scan);
    AggState *agg = agg_of(node);

    if (leftover != NULL)
        agg->hash_mem_limit = Min(agg->hash_mem_limit, node->aggregation.shape.memory_limit);
    return leftover;
}

/* Returns whether other processes share any of the scans. */
static bool take_over_scans(BatchState *node, PlanState *input)
{
    bool is_shared = input->plan->parallel_aware;

    if (IsA(input, SortState))
        return take_over_scans(node, outerPlanState(input));
    if (IsA(input, AppendState)) {
        for (int index = 0; index < ((AppendState *)input)->as_nplans; index++)
            is_shared |= take_over_scans(node, ((AppendState *)input)->appendplans[index]);
        return is_shared;
    }
    node->scans = lappend(node->scans, castNode(SeqScanState, input));
    node->scan_functions = lappend(node->scan_functions, input->ExecProcNodeReal);
    ExecSetExecProcNode(input, run_scan);
    return is_shared;
}

static void free_groups(void *argument)
{
    BatchState *node = argument;

    pagesum_batch_free(node->reader.batch);
    node->reader.batch = NULL;
}

/* This waits for the first row, because the plan has its original expressions again only then. */
static void prepare(BatchState *node)
{
    EState *estate = node->base.ss.ps.state;
    PlanState *agg = outerPlanState(node);
    MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

    node->is_prepared = true;
    node->leaves_all_to_server =
        estate->es_epq_active != NULL || !IsMVCCSnapshot(estate->es_snapshot) ||
        !describe_aggregation((Agg *)agg->plan, agg->plan->targetlist, &node->aggregation);
    if (!node->leaves_all_to_server) {
        init_reader(&node->reader, &node->aggregation, !take_over_scans(node, outerPlanState(agg)));
        /* The other half is for the server's groups. */
        node->aggregation.shape.memory_limit = get_hash_memory_limit() / 2;
        node->aggregation.shape.checks_leftovers = node->aggregation.is_sorted;
        if (node->aggregation.is_sorted)
            node->order = make_group_order(&node->aggregation, (Sort *)outerPlan(agg->plan));
        node->on_end = (MemoryContextCallback){.func = free_groups, .arg = node};
        MemoryContextRegisterResetCallback(estate->es_query_cxt, &node->on_end);
    }
    MemoryContextSwitchTo(caller);
}

/* A parameter that does not exist makes the Agg node read its input again, and not reuse its
 * groups. */
static void discard_groups(BatchState *node)
{
    EState *estate = node->base.ss.ps.state;
    PlanState *agg = outerPlanState(node), *input = outerPlanState(agg);
    MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

    end_reading(&node->reader);
    free_groups(node);
    node->has_read = false;
    input->chgParam =
        bms_add_member(input->chgParam, list_length(estate->es_plannedstmt->paramExecTypes));
    if (agg->chgParam == NULL)
        ExecReScan(agg);
    MemoryContextSwitchTo(caller);
}

static void leave_all_to_server(BatchState *node)
{
    ListCell *scan, *function;

    forboth (scan, node->scans, function, node->scan_functions)
        ExecSetExecProcNode(lfirst(scan), lfirst(function));
    node->leaves_all_to_server = true;
    discard_groups(node);
}

static void read_all(BatchState *node)
{
    Reader *reader = &node->reader;
    BatchState *outer = running;

    reader->slow_rows = reader->leftover_rows = 0;
    if (!is_done(pagesum_batch_create(&node->aggregation.shape, &reader->batch)))
        report_failure(PAGESUM_DECLINED);
    running = node;
    PG_TRY();
    {
        node->server_group = ExecProcNode(outerPlanState(node));
    }
    PG_FINALLY();
    {
        /* A function that the outer node has called may catch the error. */
        running = outer;
    }
    PG_END_TRY();
    if (reader->must_start_over) {
        leave_all_to_server(node);
        return;
    }
    /* Without keys, both sides have a group even if they have no rows. */
    if (reader->leftover_rows == 0)
        node->server_group = NULL;
    node->groups = agg_of(node)->aggstrategy == AGG_PLAIN ? 1 : pagesum_batch_groups(reader->batch);
    node->peak_memory = Max(node->peak_memory, pagesum_batch_memory(reader->batch));
    node->next_group = 0;
    node->needs_server_group = false;
    node->has_read = true;
    if (node->order != NULL)
        sort_groups(node->order, reader->batch, node->groups);
    InstrCountTuples2(node, reader->slow_rows);
}

static NullableDatum result_of(PagesumBatch *batch, size_t group, AggregateOutput output)
{
    NullableDatum value, sum;

    require_done(
        pagesum_batch_result(batch, group, output.state, output.form, output.statistic, &value));
    if (output.form == PARTIAL_AS_PAIR) {
        Datum pair[2];

        sum = result_of(batch, group,
                        (AggregateOutput){output.state, PAGESUM_AS_INTEGER, PAGESUM_SUM});
        pair[0] = value.value;
        pair[1] = sum.isnull ? Int64GetDatum(0) : sum.value;
        value.value = PointerGetDatum(
            construct_array(pair, 2, INT8OID, sizeof(int64), true, TYPALIGN_DOUBLE));
    }
    return value;
}

static TupleTableSlot *store_own_group(BatchState *node, size_t group)
{
    TupleTableSlot *slot = ExecClearTuple(node->base.ss.ss_ScanTupleSlot);
    MemoryContext caller =
        MemoryContextSwitchTo(node->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
    int keys = list_length(node->aggregation.keys);

    for (int place = 0; place < slot->tts_tupleDescriptor->natts; place++) {
        NullableDatum value;

        if (place < keys)
            require_done(pagesum_batch_key(node->reader.batch, group, place, &value));
        else
            value = result_of(node->reader.batch, group, node->aggregation.outputs[place - keys]);
        slot->tts_values[place] = value.value;
        slot->tts_isnull[place] = value.isnull;
    }
    MemoryContextSwitchTo(caller);
    return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *store_server_group(BatchState *node, TupleTableSlot *group)
{
    TupleTableSlot *slot = ExecClearTuple(node->base.ss.ss_ScanTupleSlot);

    if (TupIsNull(group))
        return slot;
    slot_getallattrs(group);
    memcpy(slot->tts_values, group->tts_values, group->tts_nvalid * sizeof(Datum));
    memcpy(slot->tts_isnull, group->tts_isnull, group->tts_nvalid * sizeof(bool));
    return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *next_group(BatchState *node)
{
    if (!node->is_prepared)
        prepare(node);
    if (!node->leaves_all_to_server && !node->has_read)
        read_all(node);
    if (node->leaves_all_to_server)
        return store_server_group(node, ExecProcNode(outerPlanState(node)));

    if (node->needs_server_group)
        node->server_group = ExecProcNode(outerPlanState(node));
    node->needs_server_group = false;
    if (node->next_group < node->groups) {
        if (node->order == NULL)
            return store_own_group(node, node->next_group++);
        if (TupIsNull(node->server_group) ||
            comes_before(node->order, node->next_group, node->server_group))
            return store_own_group(node, group_at(node->order, node->next_group++));
    }
    /* The server needs the memory for the groups that it has spilled. */
    if (node->next_group == node->groups && node->reader.leftover_rows > 0)
        free_groups(node);
    node->needs_server_group = !TupIsNull(node->server_group);
    return store_server_group(node, node->server_group);
}

/* ExecScan would look for a table's row if it ran in the recheck of a changed row. */
static TupleTableSlot *execute(CustomScanState *state)
{
    PlanState *node = &state->ss.ps;
    ExprContext *context = node->ps_ExprContext;

    for (;;) {
        CHECK_FOR_INTERRUPTS();
        ResetExprContext(context);
        context->ecxt_scantuple = next_group((BatchState *)state);
        if (TupIsNull(context->ecxt_scantuple))
            return NULL;
        if (ExecQual(node->qual, context))
            return node->ps_ProjInfo != NULL ? ExecProject(node->ps_ProjInfo)
                                             : context->ecxt_scantuple;
        InstrCountFiltered1(node, 1);
    }
}

static void begin(CustomScanState *state, EState *estate, int flags)
{
    /* A Sort node that could rewind would not read its input again. */
    outerPlanState(state) =
        ExecInitNode(outerPlan(state->ss.ps.plan), estate, flags & ~EXEC_FLAG_REWIND);
}

static void rescan(CustomScanState *state)
{
    BatchState *node = (BatchState *)state;
    PlanState *agg = outerPlanState(node);

    if (!node->has_read) {
        if (agg->chgParam == NULL)
            ExecReScan(agg);
    } else if (node->reader.leftover_rows > 0 ||
               bms_overlap(state->ss.ps.chgParam, outerPlan(agg->plan)->allParam)) {
        discard_groups(node);
    } else {
        node->next_group = 0;
    }
}

static void end(CustomScanState *state)
{
    end_reading(&((BatchState *)state)->reader);
    free_groups(state);
    ExecEndNode(outerPlanState(state));
}

static void explain(CustomScanState *state, List *ancestors, ExplainState *output)
{
    Plan *plan = state->ss.ps.plan;
    List *context = set_deparse_context_plan(output->deparse_cxt, plan, ancestors);
    List *keys = NIL, *aggregates = NIL;
    ListCell *cell;

    foreach (cell, ((CustomScan *)plan)->custom_scan_tlist) {
        Node *column = (Node *)lfirst_node(TargetEntry, cell)->expr;
        char *text = deparse_expression(column, context, output->verbose, false);

        if (IsA(column, Aggref))
            aggregates = lappend(aggregates, text);
        else if (foreach_current_index(cell) < ((Agg *)outerPlan(plan))->numCols)
            keys = lappend(keys, text);
    }
    if (keys != NIL)
        ExplainPropertyList("Group Key", keys, output);
    if (aggregates != NIL)
        ExplainPropertyList("Aggregates", aggregates, output);
    if (output->analyze && state->ss.ps.instrument != NULL) {
        BatchState *node = (BatchState *)state;

        ExplainPropertyFloat("Slow Rows", NULL, state->ss.ps.instrument->ntuples2, 0, output);
        ExplainPropertyInteger("Group Memory", "kB", (node->peak_memory + 1023) / 1024, output);
        if (node->reader.must_start_over)
            ExplainPropertyBool("Left to the Server", true, output);
    }
}

static Node *create_state(CustomScan *plan)
{
    static const CustomExecMethods methods = {.CustomName = "PagesumBatch",
                                              .BeginCustomScan = begin,
                                              .ExecCustomScan = execute,
                                              .EndCustomScan = end,
                                              .ReScanCustomScan = rescan,
                                              .ExplainCustomScan = explain};
    BatchState *node = (BatchState *)newNode(sizeof *node, T_CustomScanState);

    node->base.methods = &methods;
    return (Node *)node;
}

const CustomScanMethods batch_node_methods = {.CustomName = "PagesumBatch",
                                              .CreateCustomScanState = create_state};
