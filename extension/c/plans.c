/*
 * Only what the executor evaluates as a plain expression is replaced: outputs, filters, join
 * conditions and hash keys. Whatever it or another extension takes apart stays as it is: index
 * conditions, partition pruning, merge clauses, and all of a foreign or custom scan.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "batch/insert.h"
#include "batch/node.h"
#include "builtins.h"
#include "eval.h"
#include "fuse.h"
#include "plan_tree.h"
#include "plans.h"
#include "settings.h"

typedef struct Patch {
    Node **field;
    Node *original, *replacement;
} Patch;

typedef struct Walk Walk;

struct Walk {
    void (*visit)(Node **field, Walk *walk);

    /* What a survey finds on its way. */
    bool has_trees, has_windows, has_aggregates;
    /* The numbers of the transition states of aggregates that we replace, and of the others. */
    Bitmapset *our_states, *other_states;

    Survey survey;

    /* These are used only while replacing. */
    PlanCopy *copy;
    Bitmapset *subquery_results;
    /* The plan node whose expressions are being visited. */
    Plan *node;
};

static const BuiltinAggregate *find_aggregate(Oid function)
{
    for (const BuiltinAggregate *it = builtin_aggregates; OidIsValid(it->oid); it++)
        if (it->oid == function)
            return it;
    return NULL;
}

#define VISIT(field) walk->visit((Node **)&(field), walk)

static bool may_spill(const Plan *plan)
{
    return IsA(plan, Agg) &&
           (((Agg *)plan)->aggstrategy == AGG_HASHED || ((Agg *)plan)->aggstrategy == AGG_MIXED);
}

static bool has_aggregate_with_effects(Node *node, void *unused)
{
    if (node != NULL && IsA(node, Aggref))
        return contain_volatile_functions(node) || contain_subplans(node);
    return expression_tree_walker(node, has_aggregate_with_effects, unused);
}

/*
 * The server evaluates an aggregate's arguments again for each row that it has spilled. Which rows
 * those are depends on the size of the states, and ours are not the size of the server's.
 */
static bool may_repeat_effects(Plan *plan)
{
    return may_spill(plan) && (has_aggregate_with_effects((Node *)plan->targetlist, NULL) ||
                               has_aggregate_with_effects((Node *)plan->qual, NULL));
}

static void visit_expressions(Plan *plan, Walk *walk)
{
    walk->node = plan;
    switch (nodeTag(plan)) {
    case T_ModifyTable:
        /* Its own output is only a picture of RETURNING, for EXPLAIN. */
        return;
    case T_Agg:
        if (walk->copy != NULL && may_repeat_effects(plan))
            return;
        break;
    case T_Result:
        VISIT(((Result *)plan)->resconstantqual);
        break;
    case T_Hash:
        VISIT(((Hash *)plan)->hashkeys);
        break;
    case T_HashJoin:
        VISIT(((HashJoin *)plan)->hashkeys);
        VISIT(((HashJoin *)plan)->hashclauses);
        VISIT(((Join *)plan)->joinqual);
        break;
    case T_MergeJoin:
    case T_NestLoop:
        VISIT(((Join *)plan)->joinqual);
        break;
    default:
        break;
    }
    VISIT(plan->targetlist);
    VISIT(plan->qual);
}

static void walk_plan(Plan **link, void *context)
{
    Plan *plan = *link;
    Walk *walk = context;

    if (is_batch_node(plan)) {
        /* Its Agg node gets the rows that it leaves over. The scans below are its own. */
        visit_expressions(plan, walk);
        visit_expressions(outerPlan(plan), walk);
    } else if (!IsA(plan, ForeignScan) && !IsA(plan, CustomScan)) {
        walk->survey.may_batch |= walk->copy == NULL && may_become_batch(plan);
        visit_expressions(plan, walk);
        visit_children(plan, walk_plan, walk);
    }
}

/* The rows of all nodes are added up, because some plans spread theirs over many partitions. */
static void count_rows(Plan **link, void *rows)
{
    *(double *)rows += rows_handled_by(*link);
    if (*(double *)rows < settings.min_rows)
        visit_children(*link, count_rows, rows);
}

static void find_subquery_results(Plan **link, void *context)
{
    Walk *walk = context;
    ListCell *subquery, *parameter;

    foreach (subquery, (*link)->initPlan)
        foreach (parameter, lfirst_node(SubPlan, subquery)->setParam)
            walk->subquery_results = bms_add_member(walk->subquery_results, lfirst_int(parameter));
    visit_children(*link, find_subquery_results, walk);
}

static void survey_aggregate(Aggref *aggregate, Walk *walk)
{
    if (find_aggregate(aggregate->aggfnoid) == NULL) {
        /* A user's aggregate may be built on the server's transition function, and share its state. */
        if (aggregate->aggfnoid >= FirstGenbkiObjectId && aggregate->aggtranstype == INTERNALOID &&
            list_length(aggregate->aggargtypes) == 1 &&
            linitial_oid(aggregate->aggargtypes) == NUMERICOID && aggregate->aggtransno >= 0)
            walk->other_states = bms_add_member(walk->other_states, aggregate->aggtransno);
        return;
    }
    if (aggregate->aggtransno >= 0)
        walk->our_states = bms_add_member(walk->our_states, aggregate->aggtransno);
    walk->has_aggregates = true;
}

static bool survey_node(Node *node, Walk *walk)
{
    if (node == NULL)
        return false;
    if (IsA(node, Aggref)) {
        survey_aggregate((Aggref *)node, walk);
    } else if (IsA(node, WindowFunc)) {
        walk->has_windows |= find_aggregate(((WindowFunc *)node)->winfnoid) != NULL;
    } else if (can_fuse(node)) {
        walk->has_trees = true;
    }
    return expression_tree_walker(node, survey_node, walk);
}

static void survey_field(Node **field, Walk *walk)
{
    survey_node(*field, walk);
}

Survey survey_plan(PlannedStmt *statement)
{
    Walk walk = {.visit = survey_field};
    Survey survey = {0};
    double rows = 0;

    visit_roots(statement, count_rows, &rows);
    if (rows < settings.min_rows)
        return survey;
    visit_roots(statement, walk_plan, &walk);
    survey.may_batch = walk.survey.may_batch;
    survey.replaces_aggregates =
        walk.has_aggregates && !bms_overlap(walk.our_states, walk.other_states);
    survey.replaces_anything = walk.has_trees || walk.has_windows || survey.replaces_aggregates;
    bms_free(walk.our_states);
    bms_free(walk.other_states);
    return survey;
}

static bool replace_aggregate(Oid *function, const Walk *walk)
{
    const BuiltinAggregate *builtin = find_aggregate(*function);

    if (builtin != NULL)
        *function = walk->copy->members.aggregates[builtin->statistic];
    return builtin != NULL;
}

/* A state is passed between plan nodes only in the server's format, so each step stands alone. */
static bool is_replaceable_step(const Aggref *aggregate)
{
    return aggregate->aggsplit == AGGSPLIT_SIMPLE ||
           aggregate->aggsplit == AGGSPLIT_INITIAL_SERIAL ||
           aggregate->aggsplit == AGGSPLIT_FINAL_DESERIAL;
}

/*
 * Lets an aggregate take the result of a fused tree without storing it as a numeric.
 *
 * The server evaluates the arguments once for each row, and any error must be raised then. It calls
 * the transition function once for each grouping set, and not at all for a row that it spills. So
 * the transition function may run the tree only in a node that has one set and cannot spill.
 * Elsewhere the tree remains the argument, and its type is changed to tell both functions that the
 * result stays in the program. An aggregate that sorts its rows needs stored values.
 */
static void connect_to_tree(Aggref *aggregate, const Walk *walk)
{
    FuncExpr *call = (FuncExpr *)linitial_node(TargetEntry, aggregate->args)->expr;
    ListCell *cell;

    if (aggregate->aggorder != NIL || aggregate->aggdistinct != NIL || !IsA(call, FuncExpr) ||
        call->funcid != walk->copy->members.eval || list_length(call->args) < 2 ||
        !IsA(walk->node, Agg))
        return;
    if (may_spill(walk->node) || ((Agg *)walk->node)->groupingSets != NIL) {
        call->funcresulttype = KEPT_RESULT_TYPE;
        aggregate->aggargtypes = list_make1_oid(KEPT_RESULT_TYPE);
        return;
    }
    aggregate->args = aggregate->aggargtypes = NIL;
    foreach (cell, call->args) {
        TargetEntry *entry = makeTargetEntry(lfirst(cell), foreach_current_index(cell) + 1, NULL, false);

        aggregate->args = lappend(aggregate->args, entry);
        aggregate->aggargtypes = lappend_oid(aggregate->aggargtypes, exprType(lfirst(cell)));
    }
}

static Node *replace_node(Node *node, Walk *walk)
{
    const Node *original = node;
    PlanCopy *copy = walk->copy;

    if (node == NULL)
        return NULL;
    if (IsA(node, SubPlan)) {
        /* The executor's state points to this node, and EXPLAIN reads it from there. */
        VISIT(((SubPlan *)node)->testexpr);
        VISIT(((SubPlan *)node)->args);
        return node;
    }
    if (can_fuse(node)) {
        FuncExpr *call = fuse(node, copy->members.eval, walk->subquery_results);
        int32 typmod = exprTypmod(node);

        call->args = (List *)replace_node((Node *)call->args, walk);
        /* The typmod describes a column of the result, and a call has none. */
        return typmod == -1 ? (Node *)call
                            : (Node *)makeRelabelType((Expr *)call, NUMERICOID, typmod, InvalidOid,
                                                      COERCE_IMPLICIT_CAST);
    }
    node = expression_tree_mutator(node, replace_node, walk);
    if (IsA(node, WindowFunc)) {
        replace_aggregate(&((WindowFunc *)node)->winfnoid, walk);
    } else if (IsA(node, Aggref)) {
        Aggref *aggregate = (Aggref *)node;

        if (walk->survey.replaces_aggregates && is_replaceable_step(aggregate) &&
            replace_aggregate(&aggregate->aggfnoid, walk))
            connect_to_tree(aggregate, walk);
        if (may_spill(walk->node) && !equal(aggregate, original))
            copy->hash_aggregates = list_append_unique_ptr(copy->hash_aggregates, walk->node);
    }
    return node;
}

static void patch_field(Node **field, Walk *walk)
{
    Patch *patch;

    if (*field == NULL)
        return;
    patch = palloc(sizeof *patch);
    *patch = (Patch){.field = field, .original = *field, .replacement = replace_node(*field, walk)};
    walk->copy->patches = lappend(walk->copy->patches, patch);
}

PlanCopy *copy_plan(PlannedStmt *statement, const Survey *survey, const Members *members,
                    bool may_batch)
{
    PlanCopy *copy = palloc(sizeof *copy);
    Walk walk = {.visit = patch_field, .survey = *survey, .copy = copy};

    *copy = (PlanCopy){.statement = makeNode(PlannedStmt), .members = *members};
    *copy->statement = *statement;
    copy->statement->planTree = copyObjectImpl(statement->planTree);
    copy->statement->subplans = copyObjectImpl(statement->subplans);
    if (may_batch)
        insert_batch_nodes(copy->statement, settings.min_rows);
    visit_roots(copy->statement, find_subquery_results, &walk);
    visit_roots(copy->statement, walk_plan, &walk);
    return copy;
}

void use_replacements(const PlanCopy *copy, bool is_on)
{
    ListCell *cell;

    foreach (cell, copy->patches) {
        const Patch *patch = lfirst(cell);

        *patch->field = is_on ? patch->replacement : patch->original;
    }
}
