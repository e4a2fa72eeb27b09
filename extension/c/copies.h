/* Keeps the replaced copy of a plan for as long as the plan lives. */
#ifndef PAGESUM_COPIES_H
#define PAGESUM_COPIES_H

#include "plans.h"

/* The survey of an earlier run of this statement, or a new one. */
Survey survey_of(PlannedStmt *statement);
PlanCopy *replaced_copy_of(PlannedStmt *statement, const Survey *survey, const Members *members,
                           bool may_batch);

#endif
