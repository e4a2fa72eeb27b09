/*
 * Holds a target's portable C kernels against PostgreSQL's own checksum, built for that target, and
 * against long multiplication. It needs no Rust. It also writes a relation and a pg_control as that
 * target's server would.
 */
#include "postgres_fe.h"

#include "catalog/pg_control.h"
#include "storage/checksum.h"
#include "storage/checksum_impl.h"

#undef fopen
#undef fprintf

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define OURS(name) JOIN(PREFIX, name)
#define EXPECT(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            exit(1); \
        } \
    } while (0)

#define PAGES 50
#define BASE 100000000
#define PADDING 32
/* MAXIMUM_ALIGNOF is that of the machine on which the headers were configured. */
#define ALIGNMENT _Alignof(double)

uint16_t OURS(checksum_page)(const void *, size_t, uint32_t, bool);
void OURS(checksum_run)(const void *, size_t, size_t, uint32_t, uint16_t *, bool);
void OURS(checksum_scattered)(const void *const *, size_t, size_t, const uint32_t *, uint16_t *, bool);
void OURS(numeric_multiply)(uint32_t *, size_t, const uint32_t *, size_t, const uint32_t *, size_t);
bool OURS(numeric_carry)(uint32_t *, const uint32_t *, size_t);
bool OURS(numeric_accumulate)(int64_t *, const uint8_t *, size_t, bool);

static uint32_t noise(void)
{
    static uint64_t state = 1;
    return (uint32_t)((state = state * 6364136223846793005u + 1) >> 32);
}

static void checksums(FILE *relation)
{
    static PGAlignedBlock pages[PAGES];
    const void *starts[PAGES];
    uint32_t blocks[PAGES];
    uint16_t adjacent[PAGES], scattered[PAGES];

    for (uint32_t block = 0; block < PAGES; block++) {
        PageHeader header = (PageHeader)pages[block].data;
        for (int i = 0; i < BLCKSZ; i++)
            pages[block].data[i] = (char)noise();
        header->pd_flags = block % 8;
        header->pd_lower = SizeOfPageHeaderData + 4 * block;
        header->pd_upper = 512;
        header->pd_special = BLCKSZ - block % 3 * ALIGNMENT;
        header->pd_pagesize_version = BLCKSZ | PG_PAGE_LAYOUT_VERSION;
        header->pd_checksum = pg_checksum_page(pages[block].data, block);
        starts[block] = header;
        blocks[block] = block;
    }
    OURS(checksum_run)(pages, BLCKSZ, PAGES, 0, adjacent, false);
    OURS(checksum_scattered)(starts, BLCKSZ, PAGES, blocks, scattered, false);
    for (uint32_t block = 0; block < PAGES; block++) {
        uint16_t theirs = ((PageHeader)pages[block].data)->pd_checksum;
        EXPECT(OURS(checksum_page)(starts[block], BLCKSZ, block, false) == theirs);
        EXPECT(adjacent[block] == theirs && scattered[block] == theirs);
    }
    EXPECT(fwrite(pages, sizeof pages, 1, relation) == 1 && fclose(relation) == 0);
}

static void control(FILE *file)
{
    static union {
        ControlFileData fields;
        uint8_t bytes[PG_CONTROL_FILE_SIZE];
    } content = {{.pg_control_version = PG_CONTROL_VERSION,
                  .state = DB_SHUTDOWNED,
                  .maxAlign = ALIGNMENT,
                  .blcksz = BLCKSZ,
                  .relseg_size = RELSEG_SIZE,
                  .data_checksum_version = PG_DATA_CHECKSUM_VERSION}};
    uint32_t crc = ~0u;

    for (size_t bit = 0; bit < 8 * offsetof(ControlFileData, crc); bit++)
        crc = crc >> 1 ^ ((crc ^ content.bytes[bit / 8] >> bit % 8) & 1) * 0x82F63B78;
    content.fields.crc = ~crc;
    EXPECT(fwrite(&content, sizeof content, 1, file) == 1 && fclose(file) == 0);
}

static FILE *create(const char *path)
{
    FILE *file = fopen(path, "wb");
    EXPECT(file != NULL);
    return file;
}

static void product(size_t length)
{
    uint32_t padded[PADDING + 200 + PADDING] = {0}, lanes[1 + 416] = {0}, limbs[416];
    uint32_t *factor = padded + PADDING;
    uint64_t columns[416] = {0}, ours = 0, theirs = 0;

    for (size_t i = 0; i < length; i++)
        factor[i] = noise() % BASE;
    for (size_t i = 0; i < length; i++)
        for (size_t j = 0; j < length; j++)
            columns[i + j] += (uint64_t)factor[i] * factor[j];
    OURS(numeric_multiply)(lanes + 1, 416, factor, length, factor, length);
    OURS(numeric_carry)(limbs, lanes, 416);
    for (size_t i = 0; i < 416; i++) {
        ours = ours / BASE + limbs[i];
        theirs = theirs / BASE + columns[i];
        EXPECT(ours % BASE == theirs % BASE);
    }
}

static void sum(size_t count)
{
    uint8_t groups[2 * 200];
    int64_t lanes[200] = {0};

    for (size_t i = 0; i < count; i++) {
        groups[2 * i] = (uint8_t)(i * 50 >> 8);
        groups[2 * i + 1] = (uint8_t)(i * 50);
    }
    EXPECT(OURS(numeric_accumulate)(lanes, groups, count, true));
    for (size_t i = 0; i < count; i++)
        EXPECT(lanes[i] == -50 * (int64_t)i);
    groups[0] = 0x28;
    EXPECT(!OURS(numeric_accumulate)(lanes, groups, count, false));
}

int main(int count, char **arguments)
{
    EXPECT(count == 3);
    checksums(create(arguments[1]));
    control(create(arguments[2]));
    for (size_t length = 1; length <= 200; length++) {
        product(length);
        sum(length);
    }
    return 0;
}
