/* Finds what to replace in a finished plan, and makes a copy with the replacements. */
#ifndef PAGESUM_PLANS_H
#define PAGESUM_PLANS_H

#include "nodes/plannodes.h"

#include "members.h"

typedef struct Survey {
    bool replaces_anything;
    bool replaces_whole_aggregates;
    /* Those in a partial and a final step, which must both be ours. */
    bool replaces_split_aggregates;
    /* A hash aggregate that spills sets up its arguments anew. */
    bool may_set_up_again;
} Survey;

Survey survey_plan(PlannedStmt *statement);
/* The copy is in the current context, and shares all but the plan trees with the statement. */
PlannedStmt *replace_in_plan(PlannedStmt *statement, const Survey *survey, const Members *members);

#endif
