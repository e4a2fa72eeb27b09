/*
 * The executor's hooks.
 *
 * Replacing happens when a plan starts to run. By then the planner, every other extension's planner
 * hook and the plan cache are done with it, and have seen only the built-ins. So SET, CREATE
 * EXTENSION and DROP EXTENSION take effect at the next run, with no plan to invalidate.
 *
 * The replacements are in the plan only while the executor starts, and only then is the extension
 * locked. A lock that lasted would make DROP EXTENSION wait on a primary, and cancel the query on a
 * standby. The started executor needs none: it has our functions' addresses, and the library is
 * never unloaded. Whatever reads the plan later finds the built-ins: the recheck of a changed row,
 * another extension's hook, or a parallel worker, which then makes replacements of its own.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "lib/ilist.h"
#include "utils/guc.h"

#include "batch/node.h"
#include "copies.h"
#include "loading.h"
#include "lookups.h"
#include "settings.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "pagesum gives the answers of PostgreSQL 15 to 18, and has been compared with no other"
#endif

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/*
 * A query whose plan may be printed. So that EXPLAIN shows what ran, the replacements are put back
 * and the extension is locked again while it prints. After an error the server releases the lock.
 */
typedef struct Explained {
    dlist_node link;
    QueryDesc *query;
    const PlanCopy *copy;
    bool is_locked;
    MemoryContextCallback on_end;
} Explained;

static dlist_head explained_queries = DLIST_STATIC_INIT(explained_queries);
static ExecutorStart_hook_type next_start;
static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type next_end;

static void forget_explained(void *explained)
{
    dlist_delete(&((Explained *)explained)->link);
}

static void remember_explained(QueryDesc *query, const PlanCopy *copy, bool is_locked)
{
    MemoryContext context = query->estate->es_query_cxt;
    Explained *explained = MemoryContextAlloc(context, sizeof *explained);

    *explained = (Explained){.query = query,
                             .copy = copy,
                             .is_locked = is_locked,
                             .on_end = {.func = forget_explained, .arg = explained}};
    dlist_push_head(&explained_queries, &explained->link);
    MemoryContextRegisterResetCallback(context, &explained->on_end);
}

static Explained *find_explained(const QueryDesc *query)
{
    dlist_iter each;

    dlist_foreach (each, &explained_queries) {
        Explained *explained = dlist_container(Explained, link, each.cur);

        if (explained->query == query)
            return explained;
    }
    return NULL;
}

static void release(const PlanCopy *copy)
{
    use_replacements(copy, false);
    unlock_members(&copy->members);
}

static void start_on_copy(QueryDesc *query, int flags, const PlanCopy *copy)
{
    bool is_only_explained = flags & EXEC_FLAG_EXPLAIN_ONLY;

    query->plannedstmt = copy->statement;
    use_replacements(copy, true);
    PG_TRY();
    {
        next_start(query, flags);
        if (!is_only_explained)
            look_up_ahead(query, copy);
    }
    PG_CATCH();
    {
        /* An open cursor may be running on the same copy. */
        use_replacements(copy, false);
        PG_RE_THROW();
    }
    PG_END_TRY();
    if (is_only_explained || (query->instrument_options != 0 && !IsParallelWorker()))
        remember_explained(query, copy, is_only_explained);
    if (!is_only_explained)
        release(copy);
}

static void start_query(QueryDesc *query, int flags)
{
    Survey survey = {0};
    Members members;
    bool may_batch;

    if (was_loaded_on_request() && settings.is_enabled)
        survey = survey_of(query->plannedstmt);
    /* A worker must run the nodes that its leader has sent, for which it reports its counts. */
    may_batch = survey.may_batch && settings.uses_batches &&
                !(IsParallelWorker() && query->dest->mydest == DestTupleQueue);
    if ((survey.replaces_anything || may_batch) && lock_members(&members))
        start_on_copy(query, flags,
                      replaced_copy_of(query->plannedstmt, &survey, &members, may_batch));
    else
        next_start(query, flags);
}

static void finish_query(QueryDesc *query)
{
    Explained *explained;
    Members members;

    next_finish(query);
    explained = find_explained(query);
    if (explained == NULL || !lock_members(&members))
        return;
    explained->is_locked = memcmp(&members, &explained->copy->members, sizeof members) == 0;
    if (explained->is_locked)
        use_replacements(explained->copy, true);
    else
        unlock_members(&members);
}

static void end_query(QueryDesc *query)
{
    Explained *explained = find_explained(query);
    const PlanCopy *locked = explained != NULL && explained->is_locked ? explained->copy : NULL;

    next_end(query);
    if (locked != NULL)
        release(locked);
}

void _PG_init(void)
{
    define_settings();
    RegisterCustomScanMethods(&batch_node_methods);
    watch_loading();
    MarkGUCPrefixReserved("pagesum");
    watch_members();
    next_start = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = start_query;
    next_finish = ExecutorFinish_hook != NULL ? ExecutorFinish_hook : standard_ExecutorFinish;
    ExecutorFinish_hook = finish_query;
    next_end = ExecutorEnd_hook != NULL ? ExecutorEnd_hook : standard_ExecutorEnd;
    ExecutorEnd_hook = end_query;
}
