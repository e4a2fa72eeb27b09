#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "types.h"

PagesumType batch_type_of(Oid type)
{
    switch (type < FirstGenbkiObjectId ? type : getBaseType(type)) {
    case BOOLOID:
        return PAGESUM_BOOL;
    case INT2OID:
        return PAGESUM_INT2;
    case INT4OID:
    case DATEOID:
        return PAGESUM_INT4;
    case INT8OID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return PAGESUM_INT8;
    case NUMERICOID:
        return PAGESUM_NUMERIC;
    case TEXTOID:
    case VARCHAROID:
        return PAGESUM_TEXT;
    case BPCHAROID:
        return PAGESUM_PADDED_TEXT;
    default:
        return PAGESUM_OTHER;
    }
}

#define VARIANCES(type, partial)                                                                   \
    {F_VAR_SAMP_##type, PAGESUM_SQUARES, PAGESUM_VAR_SAMP, PAGESUM_AS_NUMERIC, partial},           \
    {F_VARIANCE_##type, PAGESUM_SQUARES, PAGESUM_VAR_SAMP, PAGESUM_AS_NUMERIC, partial},           \
    {F_VAR_POP_##type, PAGESUM_SQUARES, PAGESUM_VAR_POP, PAGESUM_AS_NUMERIC, partial},             \
    {F_STDDEV_SAMP_##type, PAGESUM_SQUARES, PAGESUM_STDDEV_SAMP, PAGESUM_AS_NUMERIC, partial},     \
    {F_STDDEV_##type, PAGESUM_SQUARES, PAGESUM_STDDEV_SAMP, PAGESUM_AS_NUMERIC, partial},          \
    {F_STDDEV_POP_##type, PAGESUM_SQUARES, PAGESUM_STDDEV_POP, PAGESUM_AS_NUMERIC, partial}
#define SUMS(type, sum, partial_sum, partial_avg)                                                  \
    {F_SUM_##type, PAGESUM_SUMS, PAGESUM_SUM, sum, partial_sum},                                   \
    {F_AVG_##type, PAGESUM_SUMS, PAGESUM_AVG, PAGESUM_AS_NUMERIC, partial_avg}
#define EXTREMES(type, form)                                                                       \
    {F_MIN_##type, PAGESUM_LEAST, 0, form, form}, {F_MAX_##type, PAGESUM_GREATEST, 0, form, form}

static const KnownAggregate known_aggregates[] = {
    {F_COUNT_, PAGESUM_COUNT, 0, PAGESUM_AS_INTEGER, PAGESUM_AS_INTEGER},
    {F_COUNT_ANY, PAGESUM_COUNT, 0, PAGESUM_AS_INTEGER, PAGESUM_AS_INTEGER},
    SUMS(NUMERIC, PAGESUM_AS_NUMERIC, PAGESUM_SERIALIZED, PAGESUM_SERIALIZED),
    SUMS(INT8, PAGESUM_AS_NUMERIC, PAGESUM_SERIALIZED_INTEGERS, PAGESUM_SERIALIZED_INTEGERS),
    SUMS(INT4, PAGESUM_AS_INTEGER, PAGESUM_AS_INTEGER, PARTIAL_AS_PAIR),
    SUMS(INT2, PAGESUM_AS_INTEGER, PAGESUM_AS_INTEGER, PARTIAL_AS_PAIR),
    VARIANCES(NUMERIC, PAGESUM_SERIALIZED),
    VARIANCES(INT8, PAGESUM_SERIALIZED),
    VARIANCES(INT4, PAGESUM_SERIALIZED_INTEGERS),
    VARIANCES(INT2, PAGESUM_SERIALIZED_INTEGERS),
    EXTREMES(NUMERIC, PAGESUM_AS_NUMERIC),
    EXTREMES(INT8, PAGESUM_AS_INTEGER),
    EXTREMES(INT4, PAGESUM_AS_INTEGER),
    EXTREMES(INT2, PAGESUM_AS_INTEGER),
    EXTREMES(DATE, PAGESUM_AS_INTEGER),
    EXTREMES(TIMESTAMP, PAGESUM_AS_INTEGER),
    EXTREMES(TIMESTAMPTZ, PAGESUM_AS_INTEGER),
};

const KnownAggregate *find_known_aggregate(Oid function)
{
    for (size_t index = 0; index < lengthof(known_aggregates); index++)
        if (known_aggregates[index].oid == function)
            return &known_aggregates[index];
    return NULL;
}

#define EACH_SIZE(name) case F_INT2##name: case F_INT4##name: case F_INT8##name
#define EACH_PAIR_OF_SIZES(name)                                                                   \
    EACH_SIZE(name): case F_INT24##name: case F_INT42##name: case F_INT28##name:                   \
    case F_INT82##name: case F_INT48##name: case F_INT84##name

PagesumOperation integer_operation_of(Oid function)
{
    switch (function) {
    EACH_PAIR_OF_SIZES(PL):
        return PAGESUM_ADD;
    EACH_PAIR_OF_SIZES(MI):
        return PAGESUM_SUBTRACT;
    EACH_PAIR_OF_SIZES(MUL):
        return PAGESUM_MULTIPLY;
    EACH_PAIR_OF_SIZES(DIV):
        return PAGESUM_DIV_TRUNC;
    EACH_SIZE(MOD):
        return PAGESUM_MODULO;
    EACH_SIZE(UM):
        return PAGESUM_NEGATE;
    EACH_SIZE(ABS):
    case F_ABS_INT2:
    case F_ABS_INT4:
    case F_ABS_INT8:
        return PAGESUM_ABS;
    case F_INT4_INT2:
    case F_INT8_INT2:
    case F_INT8_INT4:
        return PAGESUM_INTEGER;
    default:
        return PAGESUM_ARGUMENT;
    }
}

static bool is_integer(Oid type)
{
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool is_local_time(Oid type)
{
    return type == DATEOID || type == TIMESTAMPOID;
}

int orders_of(Oid operator, Oid collation, Oid types[2])
{
    /* The index of a name is the set of its orders. */
    static const char *const names[] = {NULL, "<", "=", "<=", ">", "<>", ">="};
    const char *name;
    int orders = lengthof(names) - 1;

    if (operator >= FirstGenbkiObjectId)
        return 0;
    op_input_types(operator, &types[0], &types[1]);
    if (batch_type_of(types[0]) == PAGESUM_OTHER ||
        !(types[0] == types[1] || (is_integer(types[0]) && is_integer(types[1])) ||
          (is_local_time(types[0]) && is_local_time(types[1]))))
        return 0;
    name = get_opname(operator);
    while (orders > 0 && strcmp(name, names[orders]) != 0)
        orders--;
    if (is_text(batch_type_of(types[0])) &&
        !((orders == PAGESUM_EQUAL || orders == (PAGESUM_LESS | PAGESUM_GREATER)) &&
          OidIsValid(collation) && get_collation_isdeterministic(collation)))
        return 0;
    return orders;
}
