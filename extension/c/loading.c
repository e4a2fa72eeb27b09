/*
 * The server also loads the library to create or to call one of its functions. That must not change
 * how later queries run, or the sessions of a connection pool would differ by their history.
 *
 * _PG_init is not told why it is called. But when the server loads a library for a function, its
 * next step is to call that function's pg_finfo routine. So a load counts as requested if a
 * statement starts before any such call. A LOAD of a library that is already in memory calls
 * nothing in it, so we watch for that command.
 *
 * The answer is kept in a hidden setting, because the server copies settings to parallel workers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "loading.h"

#define SETTING "pagesum.loaded_on_request"
#define LIBDIR "$libdir/"

static bool is_requested;
static bool is_request_pending;
static ProcessUtility_hook_type next_utility;

const Pg_finfo_record *note_function_lookup(void)
{
    static const Pg_finfo_record version_1 = {1};

    is_request_pending = false;
    return &version_1;
}

bool was_loaded_on_request(void)
{
    /* A worker is always in parallel mode, so its own load never counts. */
    if (unlikely(is_request_pending) && !IsInParallelMode()) {
        /* A value from this source survives ROLLBACK and RESET, as a loaded library does. */
        SetConfigOption(SETTING, "on", PGC_SUSET, PGC_S_OVERRIDE);
        is_request_pending = false;
    }
    return is_requested;
}

/* The library may have been named by any path or link, so it is recognized by a symbol. */
static bool is_this_library(const char *loaded)
{
    /* Unlike LOAD, version 18's lookup would drop this prefix and search dynamic_library_path. */
    if (strncmp(loaded, LIBDIR, strlen(LIBDIR)) == 0)
        loaded = psprintf("%s/%s", pkglib_path, loaded + strlen(LIBDIR));
    return load_external_function(loaded, "pagesum_eval", false, NULL) != NULL;
}

static void run_utility(PlannedStmt *statement, const char *text, bool is_read_only,
                        ProcessUtilityContext context, ParamListInfo parameters,
                        QueryEnvironment *environment, DestReceiver *receiver,
                        QueryCompletion *completion)
{
    Node *command = statement->utilityStmt;
    const char *library = IsA(command, LoadStmt) ? ((LoadStmt *)command)->filename : NULL;

    /* The command may look up one of our functions, so settle a pending request first. */
    (void)was_loaded_on_request();
    (next_utility != NULL ? next_utility : standard_ProcessUtility)(
        statement, text, is_read_only, context, parameters, environment, receiver, completion);
    if (library != NULL && is_this_library(library))
        is_request_pending = true;
}

void watch_loading(void)
{
    DefineCustomBoolVariable(SETTING, "Shows whether pagesum was preloaded or named in LOAD.", NULL,
                             &is_requested, false, PGC_SUSET,
                             GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
                             NULL);
    is_request_pending = true;
    next_utility = ProcessUtility_hook;
    ProcessUtility_hook = run_utility;
}
