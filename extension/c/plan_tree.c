#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "plan_tree.h"

static void visit_link(Plan **link, PlanVisitor *visit, void *context)
{
    if (*link != NULL)
        visit(link, context);
}

static void visit_list(List *plans, PlanVisitor *visit, void *context)
{
    ListCell *cell;

    foreach (cell, plans)
        visit_link((Plan **)&lfirst(cell), visit, context);
}

void visit_children(Plan *plan, PlanVisitor *visit, void *context)
{
    check_stack_depth();
    if (IsA(plan, Append))
        visit_list(((Append *)plan)->appendplans, visit, context);
    else if (IsA(plan, MergeAppend))
        visit_list(((MergeAppend *)plan)->mergeplans, visit, context);
    else if (IsA(plan, SubqueryScan))
        visit_link(&((SubqueryScan *)plan)->subplan, visit, context);
    visit_link(&plan->lefttree, visit, context);
    visit_link(&plan->righttree, visit, context);
}

void visit_roots(PlannedStmt *statement, PlanVisitor *visit, void *context)
{
    visit_link(&statement->planTree, visit, context);
    visit_list(statement->subplans, visit, context);
}

/* A plan records only the rows that pass a filter. Reading a row costs about twice cpu_tuple_cost.
 */
double rows_handled_by(const Plan *plan)
{
    if (!IsA(plan, SeqScan) || plan->qual == NIL || cpu_tuple_cost <= 0)
        return plan->plan_rows;
    return Max(plan->plan_rows, (plan->total_cost - plan->startup_cost) / (2 * cpu_tuple_cost));
}
