/*
 * Loading, the setting, and the executor's hooks.
 *
 * Replacing happens when a plan starts to run. By then the planner, every other extension's planner
 * hook and the plan cache are done with it, and have seen only the built-ins. So SET, CREATE
 * EXTENSION and DROP EXTENSION take effect at the next run, with no plan to invalidate.
 */
#include "postgres.h"

#include "access/relation.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "jit/jit.h"
#include "lib/ilist.h"
#include "pgstat.h"
#include "utils/guc.h"

#include "copies.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "pagesum gives the answers of PostgreSQL 15 to 18, and has been compared with no other"
#endif

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/*
 * A running query that keeps the extension from being dropped. The lock holds off other sessions,
 * and having the anchor open holds off our own. After an error the server gives up both.
 */
typedef struct Hold {
    dlist_node link;
    QueryDesc *query;
    Relation anchor;
    MemoryContextCallback on_end;
} Hold;

static bool is_enabled = true;
static dlist_head holds = DLIST_STATIC_INIT(holds);
static ExecutorStart_hook_type next_start;
static ExecutorEnd_hook_type next_end;

static void end_query(QueryDesc *query)
{
    Relation anchor = NULL;
    dlist_iter each;

    dlist_foreach (each, &holds) {
        Hold *hold = dlist_container(Hold, link, each.cur);

        if (hold->query == query) {
            anchor = hold->anchor;
            break;
        }
    }
    (next_end != NULL ? next_end : standard_ExecutorEnd)(query);
    if (anchor != NULL)
        relation_close(anchor, AccessShareLock);
}

static void forget_hold(void *hold)
{
    dlist_delete(&((Hold *)hold)->link);
}

static void hold_until_end(QueryDesc *query, Oid anchor)
{
    MemoryContext context = query->estate->es_query_cxt;
    Hold *hold = MemoryContextAlloc(context, sizeof *hold);

    hold->query = query;
    hold->anchor = relation_open(anchor, NoLock);
    hold->on_end = (MemoryContextCallback){.func = forget_hold, .arg = hold};
    dlist_push_head(&holds, &hold->link);
    MemoryContextRegisterResetCallback(context, &hold->on_end);
}

/*
 * Most queries have found our functions once they have started, and the library is never unloaded.
 * These may still look in the catalog: to start workers, to compile, to recheck a changed row, to
 * count calls, or to print the plan.
 */
static bool looks_up_later(const QueryDesc *query, int flags, const Survey *survey)
{
    const PlannedStmt *statement = query->plannedstmt;

    return survey->may_set_up_again || statement->parallelModeNeeded ||
           (statement->jitFlags & PGJIT_PERFORM) || statement->commandType != CMD_SELECT ||
           statement->hasModifyingCTE || statement->rowMarks != NIL ||
           pgstat_track_functions == TRACK_FUNC_ALL || (flags & EXEC_FLAG_EXPLAIN_ONLY) ||
           query->instrument_options != 0 || ExecutorEnd_hook != end_query || next_end != NULL;
}

static void start_query(QueryDesc *query, int flags)
{
    /* A worker must run its part as the leader sent it, or their states would not match. */
    bool is_workers_part = query->dest != NULL && query->dest->mydest == DestTupleQueue;
    Survey survey = {0};
    Members members;
    bool replaces;

    if (is_enabled && !is_workers_part)
        survey = survey_of(query->plannedstmt);
    replaces = survey.replaces_anything && lock_members(&members);
    if (replaces)
        query->plannedstmt = replaced_copy_of(query->plannedstmt, &survey, &members);
    (next_start != NULL ? next_start : standard_ExecutorStart)(query, flags);
    if (replaces && looks_up_later(query, flags, &survey))
        hold_until_end(query, members.anchor);
    else if (replaces)
        unlock_members(&members);
}

void _PG_init(void)
{
    DefineCustomBoolVariable("pagesum.enable",
                             "Runs NUMERIC arithmetic and aggregates on pagesum's code.", NULL,
                             &is_enabled, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
    MarkGUCPrefixReserved("pagesum");
    watch_members();
    next_start = ExecutorStart_hook;
    ExecutorStart_hook = start_query;
    next_end = ExecutorEnd_hook;
    ExecutorEnd_hook = end_query;
}
