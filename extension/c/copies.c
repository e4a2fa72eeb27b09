/*
 * A prepared statement or a function's query runs many times, and copying its plan each time could
 * cost more than we save. The copy lies in the plan's own memory context, so the two go together.
 * The server's cached plan itself is never changed, and so never depends on us.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "copies.h"
#include "settings.h"

/* A plan with no more tables than this is surveyed in less time than it takes to remember that. */
#define FEW_TABLES 4

typedef struct Entry {
    PlannedStmt *statement;
    /* What the copy was made from. Another hook may change a statement between its runs. */
    PlannedStmt as_seen;
    int min_rows;
    Survey survey;
    /* Without batch nodes, and with them. */
    PlanCopy *copies[2];
} Entry;

static HTAB *entries;

static Entry *find_entry(PlannedStmt *statement)
{
    Entry *entry = entries != NULL ? hash_search(entries, &statement, HASH_FIND, NULL) : NULL;

    return entry && entry->min_rows == settings.min_rows &&
                   memcmp(&entry->as_seen, statement, sizeof *statement) == 0
               ? entry
               : NULL;
}

static void forget(void *statement)
{
    hash_search(entries, &statement, HASH_REMOVE, NULL);
}

static Entry *remember(PlannedStmt *statement, const Survey *survey)
{
    MemoryContext home = GetMemoryChunkContext(statement);
    MemoryContextCallback *on_reset = MemoryContextAlloc(home, sizeof *on_reset);
    Entry *entry;

    if (entries == NULL) {
        HASHCTL shape = {.keysize = sizeof statement, .entrysize = sizeof(Entry)};

        entries = hash_create("pagesum plans", 16, &shape, HASH_ELEM | HASH_BLOBS);
    }
    *on_reset = (MemoryContextCallback){.func = forget, .arg = statement};
    MemoryContextRegisterResetCallback(home, on_reset);
    entry = hash_search(entries, &statement, HASH_ENTER, NULL);
    *entry = (Entry){.statement = statement, .min_rows = settings.min_rows, .survey = *survey};
    memcpy(&entry->as_seen, statement, sizeof *statement);
    return entry;
}

Survey survey_of(PlannedStmt *statement)
{
    Entry *entry = find_entry(statement);
    Survey survey = entry != NULL ? entry->survey : survey_plan(statement);

    if (entry == NULL && list_length(statement->rtable) > FEW_TABLES)
        remember(statement, &survey);
    return survey;
}

PlanCopy *replaced_copy_of(PlannedStmt *statement, const Survey *survey, const Members *members,
                           bool may_batch)
{
    Entry *entry = find_entry(statement);
    PlanCopy *copy = entry != NULL ? entry->copies[may_batch] : NULL;
    MemoryContext caller;

    if (copy != NULL && memcmp(&copy->members, members, sizeof *members) == 0)
        return copy;
    caller = MemoryContextSwitchTo(GetMemoryChunkContext(statement));
    /* An outdated copy is left where it is: it may still be running. */
    copy = copy_plan(statement, survey, members, may_batch);
    MemoryContextSwitchTo(caller);
    return (entry != NULL ? entry : remember(statement, survey))->copies[may_batch] = copy;
}
