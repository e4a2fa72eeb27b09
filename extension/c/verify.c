/*
 * pagesum_verify(regclass): opens a relation, and returns what is damaged in its files.
 *
 * If the query names the relation, by a constant or a parameter, it is an error that it cannot be
 * opened. Otherwise the relation is one of many, and an error would discard the damage found in the
 * others. So it gets a warning and a "not checked" row instead.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#if PG_VERSION_NUM >= 160000
#include "utils/relfilenumbermap.h"
#else
#include "utils/relfilenodemap.h"
#define RelidByRelfilenumber RelidByRelfilenode
#endif

#include "forks.h"
#include "loading.h"

PAGESUM_FUNCTION_INFO(pagesum_verify);

/* How often a relation may get a new file while it is read, before we give up. */
#define MAX_REWRITES 1000

/* A relation's file, as pg_class records it. */
typedef struct Location {
    Oid tablespace, filenode;
} Location;

/* Returns false if the snapshot sees no such relation. */
static bool read_location(Oid oid, Snapshot snapshot, Location *location)
{
    Relation classes = table_open(RelationRelationId, AccessShareLock);
    ScanKeyData key;
    SysScanDesc scan;
    HeapTuple tuple;
    bool exists;

    ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));
    scan = systable_beginscan(classes, ClassOidIndexId, true, snapshot, 1, &key);
    exists = HeapTupleIsValid(tuple = systable_getnext(scan));
    if (exists) {
        Form_pg_class row = (Form_pg_class)GETSTRUCT(tuple);

        *location = (Location){.tablespace = row->reltablespace, .filenode = row->relfilenode};
    }
    systable_endscan(scan);
    table_close(classes, AccessShareLock);
    return exists;
}

/*
 * Opens the relation in a subtransaction, and turns an error into a warning. The error may be a
 * lock timeout, a deadlock, or an access method whose library is missing. On success the
 * transaction keeps the lock. Only the opening is done here, because a standby ends the whole
 * session if a recovery conflict finds it in a subtransaction.
 */
static bool try_to_lock(Oid oid, bool *exists)
{
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;

    BeginInternalSubTransaction(NULL);
    PG_TRY();
    {
        Relation relation = try_relation_open(oid, AccessShareLock);

        *exists = relation != NULL;
        if (*exists)
            relation_close(relation, NoLock);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    if (error == NULL)
        return true;
    if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
        ReThrowError(error);
    ereport(WARNING, errcode(error->sqlerrcode),
            errmsg("could not open relation with OID %u: %s", oid, error->message));
    return false;
}

/* Returns false after a warning. Otherwise the relation is open, or NULL if it does not exist. */
static bool open_or_warn(Oid oid, Relation *relation)
{
    ResourceOwner owner = CurrentResourceOwner;
    bool exists;

    if (!try_to_lock(oid, &exists))
        return false;
    *relation = exists ? relation_open(oid, AccessShareLock) : NULL;
    if (exists) {
        /* Give up the subtransaction's share of the lock, so that closing releases it. */
        CurrentResourceOwner = CurTransactionResourceOwner;
        UnlockRelationOid(oid, AccessShareLock);
        CurrentResourceOwner = owner;
    }
    return true;
}

/* Says at this level why the relation cannot be checked, if it cannot. */
static bool can_check(Relation relation, int level)
{
    if (!RELKIND_HAS_STORAGE(relation->rd_rel->relkind))
        ereport(level, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("relation \"%s\" has no pages of its own", RelationGetRelationName(relation)),
                errdetail_relkind_not_supported(relation->rd_rel->relkind));
    else if (RELATION_IS_OTHER_TEMP(relation))
        ereport(level, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot access temporary tables of other sessions"));
    else
        return true;
    return false;
}

/*
 * Our lock does not stop ALTER SEQUENCE from giving a sequence a new file and deleting the old one.
 * So the findings count only if the relation still has the file that was read. We ask pg_class and
 * not the cache, because COMMIT PREPARED deletes files before it invalidates caches.
 */
static bool verify_current_file(Relation relation, ReturnSetInfo *rows)
{
    for (int rewrites = 0; rewrites < MAX_REWRITES; rewrites++) {
        Oid before = relation->rd_rel->relfilenode;
        const char *failure = verify_forks(relation, rows);
        Location after;

        if (read_location(RelationGetRelid(relation), SnapshotSelf, &after) &&
            after.filenode == before) {
            if (failure != NULL)
                ereport(WARNING, errmsg("relation \"%s\" was not fully checked: %s",
                                        RelationGetRelationName(relation), failure));
            return true;
        }
        tuplestore_clear(rows->setResult);
        pg_usleep(1000);
        CHECK_FOR_INTERRUPTS();
        AcceptInvalidationMessages();
    }
    ereport(WARNING, errmsg("relation \"%s\" was rewritten each time it was read",
                            RelationGetRelationName(relation)));
    return false;
}

static bool verify_relation(Oid oid, bool is_named, ReturnSetInfo *rows);

/*
 * A relation that was dropped after the query began usually has nothing left to be damaged. But
 * ALTER COLUMN TYPE may drop an index and give its file to a new one, which the query cannot see.
 */
static bool verify_dropped(Oid oid, Location location, ReturnSetInfo *rows)
{
    Oid successor = OidIsValid(location.filenode)
                        ? RelidByRelfilenumber(location.tablespace, location.filenode)
                        : InvalidOid;

    if (!OidIsValid(successor) || successor == oid) {
        ereport(NOTICE, errmsg("skipping relation with OID %u, which has been dropped", oid));
        return true;
    }
    ereport(NOTICE, errmsg("the file of relation with OID %u now belongs to relation with OID %u",
                           oid, successor));
    return verify_relation(successor, false, rows);
}

/* Returns false if the relation should have been checked, and was not. */
static bool verify_relation(Oid oid, bool is_named, ReturnSetInfo *rows)
{
    int level = is_named ? ERROR : WARNING;
    Relation relation;
    Location location;
    bool is_checked;

    /* Before version 17, a parallel query cannot start a subtransaction. */
    if (is_named || (PG_VERSION_NUM < 170000 && IsInParallelMode()))
        relation = try_relation_open(oid, AccessShareLock);
    else if (!open_or_warn(oid, &relation))
        return false;
    if (relation == NULL) {
        if (!is_named && ActiveSnapshotSet() && read_location(oid, GetActiveSnapshot(), &location))
            return verify_dropped(oid, location, rows);
        ereport(level, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", oid));
        return false;
    }
    is_checked = can_check(relation, level) && verify_current_file(relation, rows);
    /* The lock is released at once, or a query over every relation would fill the lock table. */
    relation_close(relation, AccessShareLock);
    return is_checked;
}

Datum pagesum_verify(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *rows = (ReturnSetInfo *)fcinfo->resultinfo;

    if (!DataChecksumsEnabled())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("data checksums are off in this cluster, so pages cannot be verified"),
                errhint("Stop the server, and run \"pagesum enable\"."));
    InitMaterializedSRF(fcinfo, 0);
    if (!verify_relation(PG_GETARG_OID(0), get_fn_expr_arg_stable(fcinfo->flinfo, 0), rows))
        report_not_checked(rows);
    return 0;
}
