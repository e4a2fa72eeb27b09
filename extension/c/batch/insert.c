/*
 * The Agg node stays, below the batch node. It now returns only its keys and aggregates, and the
 * batch node takes over its HAVING clause and its output, so that these apply to the groups of
 * both.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "../plan_tree.h"
#include "insert.h"
#include "node.h"
#include "program.h"

/* About what a group with one key and one sum takes. */
#define GROUP_BYTES 64

typedef struct Insertion {
    PlannedStmt *statement;
    int min_rows;
    /* Whether the nodes above the current one may not ask for all of its rows. */
    bool may_stop_early;
    /* The cost of the nodes that no longer evaluate any expression for a row. */
    Cost cost_taken_over;
} Insertion;

/* Returns false if the plan is not a sequential scan, or an append of such. */
static bool find_scans(const Plan *plan, List **scans)
{
    ListCell *cell;

    if (IsA(plan, SeqScan) && scans != NULL)
        *scans = lappend(*scans, (Plan *)plan);
    if (!IsA(plan, Append))
        return IsA(plan, SeqScan);
    foreach (cell, ((const Append *)plan)->appendplans)
        if (!find_scans(lfirst(cell), scans))
            return false;
    return true;
}

static const Plan *input_of(const Agg *agg)
{
    const Plan *input = outerPlan(agg);

    return agg->aggstrategy == AGG_SORTED && IsA(input, Sort) ? outerPlan(input) : input;
}

bool may_become_batch(const Plan *plan)
{
#if SIZEOF_VOID_P == 8 && defined(HAVE_INT128) && !defined(WORDS_BIGENDIAN)
    const Agg *agg = (const Agg *)plan;

    return IsA(plan, Agg) && agg->groupingSets == NIL && agg->aggstrategy != AGG_MIXED &&
           (agg->aggsplit == AGGSPLIT_SIMPLE || agg->aggsplit == AGGSPLIT_INITIAL_SERIAL) &&
           find_scans(input_of(agg), NULL);
#else
    return false;
#endif
}

static bool is_plain_heap(const RangeTblEntry *entry, bool is_scanned)
{
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(entry->relid));
    bool is_plain;

    if (!HeapTupleIsValid(tuple))
        return false;
    is_plain = !((Form_pg_class)GETSTRUCT(tuple))->relrowsecurity &&
               (!is_scanned || ((Form_pg_class)GETSTRUCT(tuple))->relam == HEAP_TABLE_AM_OID);
    ReleaseSysCache(tuple);
    return is_plain;
}

/* The policies of a partitioned table end up in the scans of its partitions. */
static bool has_parent_with_row_security(const PlannedStmt *statement)
{
    ListCell *cell;

    foreach (cell, statement->rtable) {
        const RangeTblEntry *entry = lfirst(cell);

        if (entry->rtekind == RTE_RELATION && entry->inh && !is_plain_heap(entry, false))
            return true;
    }
    return false;
}

static bool has_effects(void *expressions)
{
    return contain_volatile_functions(expressions) || contain_subplans(expressions);
}

static bool has_executor_parameter(Node *node, void *unused)
{
    if (node != NULL && IsA(node, Param))
        return ((Param *)node)->paramkind != PARAM_EXTERN;
    return expression_tree_walker(node, has_executor_parameter, unused);
}

typedef struct Columns {
    List *keys, *aggregates;
} Columns;

static int place_of_key(List *keys, AttrNumber attribute)
{
    ListCell *cell;

    foreach (cell, keys)
        if (lfirst_node(Var, cell)->varattno == attribute)
            return foreach_current_index(cell);
    return -1;
}

static int place_of_aggregate(List *aggregates, const Aggref *call)
{
    ListCell *cell;

    foreach (cell, aggregates)
        if (lfirst_node(Aggref, cell)->aggno == call->aggno)
            return foreach_current_index(cell);
    return -1;
}

/* Returns true if it finds something that only an Agg node can evaluate. */
static bool collect_columns(Node *node, Columns *columns)
{
    if (node == NULL)
        return false;
    if (IsA(node, Var)) {
        if (place_of_key(columns->keys, ((Var *)node)->varattno) < 0)
            columns->keys = lappend(columns->keys, node);
        return ((Var *)node)->varno != OUTER_VAR || ((Var *)node)->varattno <= 0;
    }
    if (IsA(node, Aggref)) {
        if (place_of_aggregate(columns->aggregates, (Aggref *)node) < 0)
            columns->aggregates = lappend(columns->aggregates, node);
        return has_effects(node) || has_executor_parameter(node, NULL);
    }
    return IsA(node, GroupingFunc) || expression_tree_walker(node, collect_columns, columns);
}

static int by_evaluation_order(const ListCell *a, const ListCell *b)
{
    const Aggref *first = lfirst(a), *second = lfirst(b);

    return first->aggtransno != second->aggtransno ? first->aggtransno - second->aggtransno
                                                   : first->aggno - second->aggno;
}

static Node *refer_to_columns(Node *node, Columns *columns)
{
    int place;

    if (node == NULL || !(IsA(node, Var) || IsA(node, Aggref)))
        return expression_tree_mutator(node, refer_to_columns, columns);
    place = IsA(node, Var) ? place_of_key(columns->keys, ((Var *)node)->varattno)
                           : list_length(columns->keys) +
                                 place_of_aggregate(columns->aggregates, (Aggref *)node);
    return (Node *)makeVar(INDEX_VAR, place + 1, exprType(node), exprTypmod(node),
                           exprCollation(node), 0);
}

/* With a scan, the expressions are given in terms of it. */
static List *target_list_of(const Columns *columns, const Plan *scan)
{
    List *expressions = list_concat_copy(columns->keys, columns->aggregates), *entries = NIL;
    ListCell *cell;

    foreach (cell, expressions)
        entries =
            lappend(entries, makeTargetEntry(scan ? in_terms_of(lfirst(cell), scan) : lfirst(cell),
                                             foreach_current_index(cell) + 1, NULL, false));
    return entries;
}

static bool has_usable_order(const Agg *agg, List *keys)
{
    const Plan *input = outerPlan(agg);

    /* Sequential scans have no order. A sorted aggregate needs no Sort only if its keys are
     * constant. */
    if (!IsA(input, Sort))
        return true;
    for (int index = 0; index < ((const Sort *)input)->numCols; index++) {
        int key = place_of_key(keys, ((const Sort *)input)->sortColIdx[index]);

        if (key < 0 || key >= agg->numCols)
            return false;
    }
    return ((const Sort *)input)->numCols <= PAGESUM_MAX_KEYS;
}

/* Each scan has a cost of its own, and rows whose group has no room gain nothing. */
static bool is_worthwhile(const Agg *agg, List *scans, int min_rows)
{
    double rows = 0;
    ListCell *cell;

    foreach (cell, scans)
        rows += rows_handled_by(lfirst(cell));
    return min_rows == 0 || (rows >= min_rows * Max(1, list_length(scans) / 4.0) &&
                             (double)agg->numGroups * GROUP_BYTES < 2.0 * get_hash_memory_limit());
}

/* `uses_server` is set if the server evaluates an expression for many rows. */
static bool can_read(const Agg *agg, const Aggregation *aggregation, List *scans,
                     const PlannedStmt *statement, bool *uses_server)
{
    MemoryContext trial =
        AllocSetContextCreate(CurrentMemoryContext, "pagesum trial", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(trial);
    /* Only a partial aggregate may share its input with other processes. */
    bool may_share = agg->aggsplit != AGGSPLIT_SIMPLE;
    bool can =
        (may_share || !input_of(agg)->parallel_aware) && !has_parent_with_row_security(statement);

    for (int index = 0; can && index < list_length(scans); index++) {
        const Scan *scan = list_nth(scans, index);
        const Program *program = NULL;

        if ((may_share || !scan->plan.parallel_aware) && !has_effects(scan->plan.qual) &&
            !has_effects(scan->plan.targetlist) &&
            is_plain_heap(rt_fetch(scan->scanrelid, statement->rtable), true))
            program = make_program(aggregation, &scan->plan, NULL);
        can = program != NULL;
        *uses_server |= can && program->filters.count == 0 && program->server_filters != NIL;
        MemoryContextReset(trial);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(trial);
    return can;
}

/*
 * After a sort, the server evaluates a group's arguments only if the group is asked for. Where one
 * fails, the batch node starts over to find out, but it cannot do that with a shared scan.
 */
static bool may_fail_too_early(const Agg *agg, List *aggregates, const Insertion *insertion)
{
    ListCell *cell;

    if (!insertion->may_stop_early || !IsA(outerPlan(agg), Sort) ||
        agg->aggsplit == AGGSPLIT_SIMPLE)
        return false;
    foreach (cell, aggregates) {
        const Aggref *call = lfirst(cell);

        if (call->aggfilter != NULL ||
            (call->args != NIL && !IsA(linitial_node(TargetEntry, call->args)->expr, Var)))
            return true;
    }
    return false;
}

static Plan *batch_node_over(Agg *agg, Insertion *insertion)
{
    Plan *plan = &agg->plan;
    Columns columns = {0};
    Aggregation aggregation;
    List *scans = NIL, *outputs;
    bool uses_server = false;
    CustomScan *node;

    find_scans(input_of(agg), &scans);
    for (int key = 0; key < agg->numCols; key++)
        columns.keys = lappend(
            columns.keys, makeVarFromTargetEntry(OUTER_VAR, list_nth(outerPlan(plan)->targetlist,
                                                                     agg->grpColIdx[key] - 1)));
    if (scans == NIL || !is_worthwhile(agg, scans, insertion->min_rows) ||
        contain_volatile_functions((Node *)list_make2(plan->targetlist, plan->qual)) ||
        collect_columns((Node *)list_make2(plan->targetlist, plan->qual), &columns))
        return plan;
    list_sort(columns.aggregates, by_evaluation_order);
    outputs = target_list_of(&columns, NULL);
    if (!has_usable_order(agg, columns.keys) ||
        may_fail_too_early(agg, columns.aggregates, insertion) ||
        !describe_aggregation(agg, outputs, &aggregation) ||
        !can_read(agg, &aggregation, scans, insertion->statement, &uses_server))
        return plan;

    node = makeNode(CustomScan);
    node->methods = &batch_node_methods;
    node->scan.plan = *plan;
    node->scan.plan.type = T_CustomScan;
    node->scan.plan.plan_node_id = PG_INT32_MAX - plan->plan_node_id;
    node->scan.plan.targetlist = (List *)refer_to_columns((Node *)plan->targetlist, &columns);
    node->scan.plan.qual = (List *)refer_to_columns((Node *)plan->qual, &columns);
    node->scan.plan.lefttree = plan;
    /* These are not evaluated. They give the types of the columns, and their text in EXPLAIN. */
    node->custom_scan_tlist = target_list_of(&columns, linitial(scans));
    plan->targetlist = outputs;
    plan->qual = plan->initPlan = NIL;
    if (!uses_server)
        insertion->cost_taken_over += plan->total_cost;
    return &node->scan.plan;
}

static void insert_into(Plan **link, void *context)
{
    Insertion *insertion = context;
    bool may_stop_early = insertion->may_stop_early;
    Plan *plan = *link;

    if (may_become_batch(plan)) {
        *link = batch_node_over((Agg *)plan, insertion);
    } else if (!IsA(plan, ForeignScan) && !IsA(plan, CustomScan)) {
        if (IsA(plan, Sort))
            insertion->may_stop_early = false;
        else if (!IsA(plan, Agg) && !IsA(plan, GatherMerge) && !IsA(plan, Gather) &&
                 !IsA(plan, Append) && !IsA(plan, MergeAppend) && !IsA(plan, Result))
            insertion->may_stop_early = true;
        visit_children(plan, insert_into, insertion);
        insertion->may_stop_early = may_stop_early;
    }
}

static void insert_into_root(Plan **link, void *context)
{
    Insertion *insertion = context;

    insertion->may_stop_early = link != &insertion->statement->planTree;
    insert_into(link, insertion);
}

void insert_batch_nodes(PlannedStmt *statement, int min_rows)
{
    Insertion insertion = {.statement = statement, .min_rows = min_rows};
    Cost cost = statement->planTree->total_cost;

    visit_roots(statement, insert_into_root, &insertion);
    /* The planner chose to compile expressions that now hardly run. */
    if (insertion.cost_taken_over > 0 && cost - insertion.cost_taken_over < Max(jit_above_cost, 0))
        statement->jitFlags = PGJIT_NONE;
}
