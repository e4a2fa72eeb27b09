/* Code that is not PostgreSQL's, some of it made to look like it. */
#include <stddef.h>
#include <stdint.h>

/* The same prime, and a shift by 17 of something else. */
uint32_t hash(const uint32_t *words, size_t count)
{
    uint32_t sum = 2166136261;
    for (size_t i = 0; i < count; i++) {
        sum = (sum ^ words[i]) * 16777619;
        sum ^= sum >> 17;
        sum += 1;
    }
    return sum;
}

void scale(float *restrict out, const float *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = 3 * in[i] + 1;
}

void add_bytes(uint8_t *restrict out, const uint8_t *restrict in, size_t count)
{
#ifdef NARROW
#pragma GCC unroll 1
    for (size_t i = 0; i + 16 <= count; i += 16) {
        typedef uint8_t bytes __attribute__((vector_size(16), aligned(1)));
        *(bytes *)(out + i) += *(const bytes *)(in + i);
    }
#else
    for (size_t i = 0; i < count; i++)
        out[i] += in[i];
#endif
}

/* Scalar work beside vector moves, vector zeros, and the sign of one float. */
struct record {
    double fields[8];
};

double moves(struct record *restrict out, const struct record *restrict in, size_t count)
{
    double chain = 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = in[i];
        chain = __builtin_fabs(-(chain * in[i].fields[0]) + (double)i);
    }
    return chain;
}

static __attribute__((noinline)) void triple(float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] *= 3;
}

/* A scalar loop whose every turn goes through a jump table, beside a call of a vectorized one. */
void cases(float *values, const int *kinds, size_t count)
{
    triple(values, count);
    for (size_t i = 0; i < count; i++) {
        switch (kinds[i]) {
        case 0: values[i] += 1; break;
        case 1: values[i] *= 3; break;
        case 2: values[i] /= 7; break;
        case 3: values[i] -= 9; break;
        case 4: values[0] = 1; break;
        case 5: values[1] = 4; break;
        default: __builtin_unreachable();
        }
    }
}

int no_loop(int value)
{
    return value + 1;
}
