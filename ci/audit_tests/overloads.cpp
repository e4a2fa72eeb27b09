/* Two functions of one name, in a library that asks about the processor for some other reason. */
void scale(float *values, unsigned long count)
{
    for (unsigned long i = 0; i < count; i++)
        values[i] *= 3;
}

void scale(double *values, unsigned long count)
{
    for (unsigned long i = 1; i < count; i++)
        values[i] = 3 * values[i - 1];
}

int has_sse4()
{
    return __builtin_cpu_supports("sse4.2");
}
