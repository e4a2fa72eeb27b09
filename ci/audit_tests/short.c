/* So short a loop that none is left of it, with vectors or without. */
void scale_eight(float *restrict out, const float *restrict in)
{
    for (int i = 0; i < 8; i++)
        out[i] = 3 * in[i] + 1;
}
