/*
 * Only what the executor evaluates as a plain expression is replaced: outputs, filters, join
 * conditions and hash keys. Whatever it or another extension takes apart stays as it is: index
 * conditions, partition pruning, merge clauses, and all of a foreign or custom scan.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "builtins.h"
#include "fuse.h"
#include "plans.h"

typedef struct Walk Walk;

struct Walk {
    Node *(*visit)(Node *expression, Walk *walk);
    Survey survey;
    const Members *members;

    /* What a survey finds on its way. */
    bool is_in_hash_aggregate;
    bool has_trees, has_windows, has_whole, has_partial, has_final;
    /* A partial state could come from, or go to, something that we do not see. */
    bool has_unknown_steps;
    /* The numbers of the transition states of aggregates that we replace, and of the others. */
    Bitmapset *our_states, *other_states;
};

static const BuiltinAggregate *find_aggregate(Oid function)
{
    for (const BuiltinAggregate *it = builtin_aggregates; OidIsValid(it->oid); it++)
        if (it->oid == function)
            return it;
    return NULL;
}

#define VISIT(field) ((field) = (void *)walk->visit((Node *)(field), walk))

static void walk_plans(List *plans, Walk *walk);

static void walk_plan(Plan *plan, Walk *walk)
{
    if (plan == NULL)
        return;
    check_stack_depth();
    walk->is_in_hash_aggregate = false;
    switch (nodeTag(plan)) {
    case T_ForeignScan:
        walk->has_unknown_steps |= ((Scan *)plan)->scanrelid == 0;
        return;
    case T_CustomScan:
        walk->has_unknown_steps = true;
        return;
    case T_ModifyTable:
        /* Its own output is only a picture of RETURNING, for EXPLAIN. */
        walk_plan(plan->lefttree, walk);
        return;
    case T_Agg:
        walk->is_in_hash_aggregate =
            ((Agg *)plan)->aggstrategy == AGG_HASHED || ((Agg *)plan)->aggstrategy == AGG_MIXED;
        break;
    case T_Append:
        walk_plans(((Append *)plan)->appendplans, walk);
        break;
    case T_MergeAppend:
        walk_plans(((MergeAppend *)plan)->mergeplans, walk);
        break;
    case T_SubqueryScan:
        walk_plan(((SubqueryScan *)plan)->subplan, walk);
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
    walk_plan(plan->lefttree, walk);
    walk_plan(plan->righttree, walk);
}

static void walk_plans(List *plans, Walk *walk)
{
    ListCell *cell;

    foreach (cell, plans)
        walk_plan(lfirst(cell), walk);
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
    if (aggregate->aggsplit == AGGSPLIT_SIMPLE)
        walk->has_whole = true;
    else if (aggregate->aggsplit == AGGSPLIT_INITIAL_SERIAL)
        walk->has_partial = true;
    else if (aggregate->aggsplit == AGGSPLIT_FINAL_DESERIAL)
        walk->has_final = true;
    else
        walk->has_unknown_steps = true;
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
        walk->survey.may_set_up_again |= walk->is_in_hash_aggregate;
    }
    return expression_tree_walker(node, survey_node, walk);
}

static Node *survey_expression(Node *expression, Walk *walk)
{
    survey_node(expression, walk);
    return expression;
}

Survey survey_plan(PlannedStmt *statement)
{
    Walk walk = {.visit = survey_expression};
    Survey *survey = &walk.survey;

    walk_plan(statement->planTree, &walk);
    walk_plans(statement->subplans, &walk);
    if (!bms_overlap(walk.our_states, walk.other_states)) {
        survey->replaces_whole_aggregates = walk.has_whole;
        survey->replaces_split_aggregates =
            walk.has_partial && walk.has_final && !walk.has_unknown_steps;
    }
    survey->replaces_anything = walk.has_trees || walk.has_windows ||
                                survey->replaces_whole_aggregates ||
                                survey->replaces_split_aggregates;
    bms_free(walk.our_states);
    bms_free(walk.other_states);
    return *survey;
}

static bool replace_aggregate(Oid *function, const Walk *walk)
{
    const BuiltinAggregate *builtin = find_aggregate(*function);

    if (builtin != NULL)
        *function = walk->members->aggregates[builtin->statistic];
    return builtin != NULL;
}

/* An aggregate of a fused tree takes the program and its leaves itself, unless it sorts its rows. */
static void absorb_call(Aggref *aggregate, const Walk *walk)
{
    Expr *input = linitial_node(TargetEntry, aggregate->args)->expr;
    ListCell *cell;

    if (aggregate->aggorder != NIL || aggregate->aggdistinct != NIL || !IsA(input, FuncExpr) ||
        ((FuncExpr *)input)->funcid != walk->members->eval ||
        list_length(((FuncExpr *)input)->args) < 2)
        return;
    aggregate->args = aggregate->aggargtypes = NIL;
    foreach (cell, ((FuncExpr *)input)->args) {
        TargetEntry *entry = makeTargetEntry(lfirst(cell), foreach_current_index(cell) + 1, NULL, false);

        aggregate->args = lappend(aggregate->args, entry);
        aggregate->aggargtypes = lappend_oid(aggregate->aggargtypes, exprType(lfirst(cell)));
    }
}

static Node *replace_node(Node *node, Walk *walk)
{
    if (node == NULL)
        return NULL;
    if (can_fuse(node)) {
        FuncExpr *call = fuse(node, walk->members->eval);
        int32 typmod = exprTypmod(node);

        VISIT(call->args);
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
        bool may_replace = aggregate->aggsplit == AGGSPLIT_SIMPLE
                               ? walk->survey.replaces_whole_aggregates
                               : walk->survey.replaces_split_aggregates;

        if (may_replace && replace_aggregate(&aggregate->aggfnoid, walk))
            absorb_call(aggregate, walk);
    }
    return node;
}

PlannedStmt *replace_in_plan(PlannedStmt *statement, const Survey *survey, const Members *members)
{
    Walk walk = {.visit = replace_node, .survey = *survey, .members = members};
    PlannedStmt *copy = makeNode(PlannedStmt);

    *copy = *statement;
    copy->planTree = copyObjectImpl(statement->planTree);
    copy->subplans = copyObjectImpl(statement->subplans);
    walk_plan(copy->planTree, &walk);
    walk_plans(copy->subplans, &walk);
    return copy;
}
