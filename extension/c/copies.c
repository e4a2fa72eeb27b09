/*
 * A prepared statement or a function's query runs many times, and copying its plan each time could
 * cost more than we save. The copy lies in the plan's own memory context, so the two go together.
 * The server's cached plan itself is never changed, and so never depends on us.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "copies.h"

typedef struct Entry {
    PlannedStmt *statement;
    /* What the copy was made from. Another hook may change a statement between its runs. */
    PlannedStmt as_seen;
    Survey survey;
    PlanCopy *copy;
} Entry;

static HTAB *entries;

static Entry *find_entry(PlannedStmt *statement)
{
    Entry *entry = entries != NULL ? hash_search(entries, &statement, HASH_FIND, NULL) : NULL;

    return entry && memcmp(&entry->as_seen, statement, sizeof *statement) == 0 ? entry : NULL;
}

static void forget(void *statement)
{
    hash_search(entries, &statement, HASH_REMOVE, NULL);
}

Survey survey_of(PlannedStmt *statement)
{
    Entry *entry = find_entry(statement);

    return entry != NULL ? entry->survey : survey_plan(statement);
}

PlanCopy *replaced_copy_of(PlannedStmt *statement, const Survey *survey, const Members *members)
{
    Entry *entry = find_entry(statement);
    MemoryContext home, caller;
    MemoryContextCallback *on_reset;
    PlanCopy *copy;

    if (entry != NULL && memcmp(&entry->copy->members, members, sizeof *members) == 0)
        return entry->copy;
    if (entries == NULL) {
        HASHCTL shape = {.keysize = sizeof statement, .entrysize = sizeof(Entry)};

        entries = hash_create("pagesum plans", 16, &shape, HASH_ELEM | HASH_BLOBS);
    }
    home = GetMemoryChunkContext(statement);
    caller = MemoryContextSwitchTo(home);
    /* An outdated copy is left where it is: it may still be running. */
    copy = copy_plan(statement, survey, members);
    on_reset = palloc(sizeof *on_reset);
    MemoryContextSwitchTo(caller);
    *on_reset = (MemoryContextCallback){.func = forget, .arg = statement};
    MemoryContextRegisterResetCallback(home, on_reset);

    entry = hash_search(entries, &statement, HASH_ENTER, NULL);
    memcpy(&entry->as_seen, statement, sizeof *statement);
    entry->survey = *survey;
    return entry->copy = copy;
}
