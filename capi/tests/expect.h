#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
            exit(1); \
        } \
    } while (0)

/* Sound pages of `size` bytes with no checksum yet. */
static inline void make_pages(unsigned char *pages, size_t size, size_t count)
{
    const uint16_t header[4] = {0, 24, 512, (uint16_t)size};
    size_t i;
    for (i = 0; i < size * count; i++)
        pages[i] = (unsigned char)((i * 2654435761u) >> 13);
    for (i = 0; i < count; i++)
        memcpy(pages + i * size + 10, header, sizeof header);
}
