/* Finds what to replace in a finished plan, and makes a copy with the replacements. */
#ifndef PAGESUM_PLANS_H
#define PAGESUM_PLANS_H

#include "nodes/plannodes.h"

#include "members.h"

typedef struct Survey {
    bool replaces_anything;
    bool replaces_aggregates;
    bool may_batch;
} Survey;

/* It shares all but the plan trees with the original statement. */
typedef struct PlanCopy {
    PlannedStmt *statement;
    Members members;
    /* The fields of the plan that use_replacements sets. */
    List *patches;
    /* The Agg nodes that may spill to disk, and whose aggregates have replacements. */
    List *hash_aggregates;
} PlanCopy;

Survey survey_plan(PlannedStmt *statement);
/*
 * The copy is in the current context. It holds the built-in expressions until use_replacements is
 * called. Its batch nodes stay, since they need nothing from the catalog.
 */
PlanCopy *copy_plan(PlannedStmt *statement, const Survey *survey, const Members *members,
                    bool may_batch);
/* Puts either our expressions or the original ones into the copy. */
void use_replacements(const PlanCopy *copy, bool is_on);

#endif
