/* Walks over a finished plan, and estimates its work. */
#ifndef PAGESUM_PLAN_TREE_H
#define PAGESUM_PLAN_TREE_H

#include "nodes/plannodes.h"

/* It may replace the node that the link points to, which is never NULL. */
typedef void PlanVisitor(Plan **link, void *context);

void visit_children(Plan *plan, PlanVisitor *visit, void *context);
/* The main plan and the subplans. */
void visit_roots(PlannedStmt *statement, PlanVisitor *visit, void *context);
/* The rows that one run of a node returns or, for a sequential scan, reads. */
double rows_handled_by(const Plan *plan);

#endif
