/*
 * A running query holds no lock on the extension, so it must not look our functions up in the
 * catalog: they may have been dropped. Most late readers go to the plan, and find the built-ins
 * there. The two in this file go to the executor's state instead.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "jit/jit.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"

#include "lookups.h"

/*
 * A hash aggregate that spills needs two more forms of its transition expression: one for the rest
 * of its input, and one for the rows that it reads back from disk. It builds them when it first
 * spills, unless it finds them in its cache. They are built without JIT here, because compiling
 * them would slow down every query that never spills.
 */
static void prepare_to_spill(AggState *aggregate)
{
    PlanState *node = &aggregate->ss.ps;
    bool is_mixed = aggregate->aggstrategy == AGG_MIXED;
    AggStatePerPhase phase = &aggregate->phases[is_mixed ? 1 : 0];
    const TupleTableSlotOps *input = node->outerops;
    bool is_input_fixed = node->outeropsfixed;
    int jit_flags = node->state->es_jit_flags;

    if (phase->evaltrans_cache[0][1] != NULL)
        return;
    node->state->es_jit_flags = PGJIT_NONE;
    phase->evaltrans_cache[0][1] = ExecBuildAggTrans(aggregate, phase, is_mixed, true, true);
    node->outerops = &TTSOpsMinimalTuple;
    node->outeropsfixed = true;
    phase->evaltrans_cache[1][1] = ExecBuildAggTrans(aggregate, phase, false, true, true);
    node->outerops = input;
    node->outeropsfixed = is_input_fixed;
    node->state->es_jit_flags = jit_flags;
}

static bool prepare_hash_aggregates(PlanState *node, void *plans)
{
    if (node == NULL)
        return false;
    if (IsA(node, AggState) && list_member_ptr(plans, node->plan))
        prepare_to_spill((AggState *)node);
    return planstate_tree_walker(node, prepare_hash_aggregates, plans);
}

/* The first counted call makes the function's statistics entry, and checks that it still exists. */
static void prepare_to_count_calls(Oid function)
{
    LOCAL_FCINFO(call, 0);
    FmgrInfo info;
    PgStat_FunctionCallUsage unused;

    fmgr_info(function, &info);
    InitFunctionCallInfoData(*call, &info, 0, InvalidOid, NULL, NULL);
    pgstat_init_function_usage(call, &unused);
}

void look_up_ahead(QueryDesc *query, const PlanCopy *copy)
{
    MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
    ListCell *cell;

    if (copy->hash_aggregates != NIL) {
        prepare_hash_aggregates(query->planstate, copy->hash_aggregates);
        foreach (cell, query->estate->es_subplanstates)
            prepare_hash_aggregates(lfirst(cell), copy->hash_aggregates);
    }
    if (pgstat_track_functions == TRACK_FUNC_ALL)
        prepare_to_count_calls(copy->members.eval);
    MemoryContextSwitchTo(caller);
}
