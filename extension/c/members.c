/*
 * Members are found through pg_depend, so neither the search path nor another's function of the same
 * name matters. The answer is kept until any function changes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "builtins.h"
#include "members.h"

static const char *const aggregate_names[] = {
    [PAGESUM_SUM] = "pagesum_sum",
    [PAGESUM_AVG] = "pagesum_avg",
    [PAGESUM_VAR_SAMP] = "pagesum_var_samp",
    [PAGESUM_VAR_POP] = "pagesum_var_pop",
    [PAGESUM_STDDEV_SAMP] = "pagesum_stddev_samp",
    [PAGESUM_STDDEV_POP] = "pagesum_stddev_pop",
};

/* Counts the changes to pg_proc. Any lookup may bring one in. */
static uint64 changes = 1;
static uint64 changes_at_lookup;
static Members known;
static bool known_to_be_usable;

static void count_change(Datum argument, int cache, uint32 hash)
{
    changes++;
}

void watch_members(void)
{
    CacheRegisterSyscacheCallback(PROCOID, count_change, 0);
}

static void note_member(Members *members, Form_pg_depend member)
{
    const char *name;

    if (member->classid == TypeRelationId && OidIsValid(get_typ_typrelid(member->objid))) {
        Oid relation = get_typ_typrelid(member->objid);

        name = get_rel_name(relation);
        if (name != NULL && strcmp(name, "pagesum_in_use") == 0)
            members->anchor = relation;
    } else if (member->classid == ProcedureRelationId && (name = get_func_name(member->objid))) {
        if (strcmp(name, "pagesum_eval") == 0)
            members->eval = member->objid;
        for (size_t index = 0; index < lengthof(aggregate_names); index++)
            if (strcmp(name, aggregate_names[index]) == 0)
                members->aggregates[index] = member->objid;
    }
}

static Members find_members(void)
{
    Members members = {0};
    Oid extension = get_extension_oid("pagesum", true);
    ScanKeyData keys[2];
    Relation dependencies;
    SysScanDesc scan;
    HeapTuple tuple;

    if (!OidIsValid(extension))
        return members;
    ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(ExtensionRelationId));
    ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(extension));
    dependencies = table_open(DependRelationId, AccessShareLock);
    scan = systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, 2, keys);
    while (HeapTupleIsValid(tuple = systable_getnext(scan)))
        if (((Form_pg_depend)GETSTRUCT(tuple))->deptype == DEPENDENCY_EXTENSION)
            note_member(&members, (Form_pg_depend)GETSTRUCT(tuple));
    systable_endscan(scan);
    table_close(dependencies, AccessShareLock);
    return members;
}

/* Not the server's own check, which raises an error if the function has just been dropped. */
static bool anyone_may_run(Oid function)
{
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    bool has_defaults, allowed;
    Datum privileges;
    Oid owner;

    if (!HeapTupleIsValid(tuple))
        return false;
    owner = ((Form_pg_proc)GETSTRUCT(tuple))->proowner;
    privileges = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proacl, &has_defaults);
    allowed = has_defaults ||
              aclmask(DatumGetAclP(privileges), ACL_ID_PUBLIC, owner, ACL_EXECUTE, ACLMASK_ANY) != 0;
    ReleaseSysCache(tuple);
    return allowed;
}

/* A replacement must neither pass a check of privileges that the built-in fails, nor the reverse. */
static bool are_usable(const Members *members)
{
    bool usable = OidIsValid(members->anchor) && anyone_may_run(members->eval);

    for (size_t index = 0; index < lengthof(members->aggregates); index++)
        usable = usable && anyone_may_run(members->aggregates[index]);
    for (const BuiltinFunction *it = builtin_functions; OidIsValid(it->oid); it++)
        usable = usable && anyone_may_run(it->oid);
    for (const BuiltinAggregate *it = builtin_aggregates; OidIsValid(it->oid); it++)
        usable = usable && anyone_may_run(it->oid);
    return usable;
}

/* An ordinary query does not read these catalogs, so it must not wait for a lock on one. */
static bool find_members_without_waiting(Members *members)
{
    static const Oid catalogs[] = {ExtensionRelationId, ExtensionNameIndexId, DependRelationId,
                                   DependReferenceIndexId};
    size_t locked = 0;
    bool has_all;

    while (locked < lengthof(catalogs) &&
           ConditionalLockRelationOid(catalogs[locked], AccessShareLock))
        locked++;
    has_all = locked == lengthof(catalogs);
    if (has_all)
        *members = find_members();
    while (locked > 0)
        UnlockRelationOid(catalogs[--locked], AccessShareLock);
    return has_all;
}

bool has_usable_members(void)
{
    while (changes_at_lookup != changes) {
        uint64 changes_before = changes;

        if (!find_members_without_waiting(&known))
            return false;
        known_to_be_usable = are_usable(&known);
        changes_at_lookup = changes_before;
    }
    return known_to_be_usable;
}

bool lock_members(Members *members)
{
    if (!has_usable_members())
        return false;
    *members = known;
    if (!ConditionalLockRelationOid(members->anchor, AccessShareLock))
        return false;
    /* Taking the lock has brought in any DROP that was committed before it. */
    if (has_usable_members() && memcmp(members, &known, sizeof known) == 0)
        return true;
    unlock_members(members);
    return false;
}

void unlock_members(const Members *members)
{
    UnlockRelationOid(members->anchor, AccessShareLock);
}
