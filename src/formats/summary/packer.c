#include "formats/summary/packer.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "io/deflate.h"
#include "io/output.h"

#include <string.h>

/* A file is this, its version on the same line, each section's two lengths and bytes, and then the
 * CRC-32 of all that, lowest byte first. */
#define MAGIC "rankline summary "
#define CHECKSUM_BYTES 4

/* A section stays plain unless deflating saves a quarter, since inflating it would take longer than
 * all the rest of opening. Times are mostly noise, and a beginning this long shows it. */
#define LEAST_SAVING_DIVISOR 4
#define TRIAL_BYTES 16384

/* What deflate can do at best. */
#define MOST_INFLATION 1032

#define MOST_FILE_BYTES UINT32_MAX

static bool find_sections(struct packed_file *file, const char *path, struct error *error)
{
    const char *bytes = file->stored.bytes;
    const char *line_end = memchr(bytes, '\n', file->stored.length);
    int64_t version = 0;
    if (line_end == NULL || strncmp(bytes, MAGIC, strlen(MAGIC)) != 0 ||
        !quantity_parse_integer(bytes + strlen(MAGIC), (size_t)(line_end - bytes) - strlen(MAGIC),
                                &version)) {
        return error_set(error, "%s: is damaged, or is not a summary", path);
    }
    if (version != PACKER_VERSION) {
        return error_set(error, "%s: is a summary of version %lld, and this rankline reads %d",
                         path, (long long)version, PACKER_VERSION);
    }
    struct wire rest = {(const uint8_t *)line_end + 1, (const uint8_t *)bytes + file->stored.length,
                        false};
    bool whole = true;
    for (size_t i = 0; i < SECTION_COUNT && whole; i++) {
        file->sections[i].reading = true;
        whole = wire_varint(&rest, &file->plain_bytes[i]) &&
                wire_delimited(&rest, &file->sections[i].rest);
    }
    if (!whole || rest.end - rest.at < CHECKSUM_BYTES) {
        return error_set(error, "%s: is cut short or damaged", path);
    }
    uint32_t stated = 0;
    for (size_t i = 0; i < CHECKSUM_BYTES; i++) {
        stated |= (uint32_t)rest.at[i] << 8 * i;
    }
    return stated == deflate_checksum(bytes, file->stored.length - CHECKSUM_BYTES) ||
           error_set(error, "%s: is damaged: its checksum is wrong", path);
}

bool packed_file_read(struct packed_file *file, const struct locator *locator, struct error *error)
{
    struct source *source = source_open_locator(locator, NULL, error);
    const bool read =
        source != NULL && source_read_whole(source, MOST_FILE_BYTES, &file->stored, error);
    source_close(source);
    return read && find_sections(file, locator_name(locator), error);
}

struct packer *packed_file_section(struct packed_file *file, enum section section)
{
    struct packer *packer = &file->sections[section];
    const uint64_t stored_bytes =
        packer->reading ? (uint64_t)(packer->rest.end - packer->rest.at) : 0;
    const uint64_t length = file->plain_bytes[section];
    if (length == stored_bytes) {
        return packer;
    }
    packer->failed = length / MOST_INFLATION > stored_bytes || length > MOST_FILE_BYTES;
    uint8_t *plain = memory_resize(NULL, packer->failed ? 1 : length, 1);
    packer->failed = packer->failed || !deflate_inflate(packer->rest.at, (uint32_t)stored_bytes,
                                                        plain, (uint32_t)length);
    packer->bytes.bytes = (char *)plain;
    packer->rest = (struct wire){plain, plain + (packer->failed ? 0 : length), false};
    return packer;
}

bool packed_file_failed(const struct packed_file *file)
{
    bool failed = false;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        failed |= file->sections[i].failed;
    }
    return failed;
}

/* 0 unless it saves enough. */
static uint32_t shrink(const char *bytes, size_t length, char *out)
{
    return deflate_compress(bytes, (uint32_t)length, out,
                            (uint32_t)(length - length / LEAST_SAVING_DIVISOR - 1));
}

static void add_section(struct packer *out, const struct buffer *plain)
{
    char *deflated = memory_resize(NULL, plain->length + 1, 1);
    const bool may_shrink =
        plain->length > 0 && plain->length <= MOST_FILE_BYTES &&
        (plain->length <= TRIAL_BYTES || shrink(plain->bytes, TRIAL_BYTES, deflated) > 0);
    const uint32_t shrunk = may_shrink ? shrink(plain->bytes, plain->length, deflated) : 0;
    pack_unsigned(out, plain->length);
    const size_t length = pack_unsigned(out, shrunk > 0 ? shrunk : plain->length);
    buffer_add(&out->bytes, shrunk > 0 ? deflated : buffer_text(plain), length);
    free(deflated);
}

bool packed_file_write(struct packed_file *file, const char *path, uint64_t *bytes,
                       struct error *error)
{
    struct packer out = {0};
    buffer_format(&out.bytes, MAGIC "%d\n", PACKER_VERSION);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        add_section(&out, &file->sections[i].bytes);
    }
    const uint32_t sum = deflate_checksum(out.bytes.bytes, out.bytes.length);
    for (size_t i = 0; i < CHECKSUM_BYTES; i++) {
        buffer_add_char(&out.bytes, (char)(sum >> 8 * i));
    }
    file->stored = out.bytes;
    if (packed_file_failed(file) || file->stored.length > MOST_FILE_BYTES) {
        return error_set(error, "%s: the trace holds more than a summary can", path);
    }
    struct output output;
    if (!output_open(&output, path, NULL, 0, error)) {
        return false;
    }
    fwrite(file->stored.bytes, 1, file->stored.length, output.stream);
    *bytes += file->stored.length;
    return output_commit(&output, error);
}

void packed_file_free(struct packed_file *file)
{
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        buffer_free(&file->sections[i].bytes);
    }
    buffer_free(&file->stored);
    *file = (struct packed_file){0};
}

uint64_t pack_slowly(struct packer *packer, uint64_t value)
{
    if (packer->reading) {
        packer->failed |= !wire_varint(&packer->rest, &value);
        return packer->failed ? 0 : value;
    }
    uint8_t bytes[WIRE_MOST_VARINT_BYTES];
    buffer_add(&packer->bytes, (const char *)bytes, wire_put_varint(value, bytes));
    return value;
}

size_t pack_count(struct packer *packer, size_t count, size_t element_bytes)
{
    const int64_t most = packer->reading ? (packer->rest.end - packer->rest.at - 1) /
                                               (int64_t)(element_bytes / PACKER_MOST_GROWTH + 1)
                                         : INT32_MAX;
    PACK(packer, count, 0, quantity_min(quantity_max(most, 0), INT32_MAX));
    return packer->failed ? 0 : count;
}

void *pack_allocate(size_t count, size_t element_bytes)
{
    void *elements = memory_resize(NULL, count, element_bytes);
    memory_prepare(elements, count * element_bytes);
    return memset(elements, 0, count * element_bytes);
}

/* Gives where the bytes are, which after reading are not terminated. */
static const char *pack_bytes(struct packer *packer, const char *bytes, size_t *length)
{
    if (!packer->reading) {
        buffer_add(&packer->bytes, bytes, pack_unsigned(packer, *length));
        return bytes;
    }
    struct wire content = {0};
    packer->failed |= !wire_delimited(&packer->rest, &content);
    *length = packer->failed ? 0 : (size_t)(content.end - content.at);
    return packer->failed ? "" : (const char *)content.at;
}

void pack_words(struct packer *packer, uint32_t *words, size_t count)
{
    enum { LOW_BYTES = 3, LOW_BITS = 24 };
    uint8_t written[PACKER_MOST_WORDS * LOW_BYTES] = {0};
    uint64_t large = 0; /* a bit for each word */
    for (size_t i = 0; i < count && !packer->reading; i++) {
        large |= (uint64_t)(words[i] >> LOW_BITS != 0) << i;
        for (size_t j = 0; j < LOW_BYTES; j++) {
            written[i * LOW_BYTES + j] = (uint8_t)(words[i] >> 8 * j);
        }
    }
    size_t length = count * LOW_BYTES;
    const uint8_t *low = (const uint8_t *)pack_bytes(packer, (const char *)written, &length);
    packer->failed |= length != count * LOW_BYTES;
    for (size_t i = 0; i < count && packer->reading && !packer->failed; i++, low += LOW_BYTES) {
        words[i] = low[0] | (uint32_t)low[1] << 8 | (uint32_t)low[2] << 16;
    }
    large = pack_unsigned(packer, large);
    for (size_t i = 0; i < count && large >> i != 0; i++) {
        if (large >> i & 1) {
            words[i] |= (uint32_t)pack_between(packer, words[i] >> LOW_BITS, 1, UINT8_MAX)
                        << LOW_BITS;
        }
    }
}

void pack_text(struct packer *packer, char **text)
{
    if (pack_between(packer, *text != NULL, 0, 1) == 1) {
        size_t length = *text != NULL ? strlen(*text) : 0;
        const char *bytes = pack_bytes(packer, *text, &length);
        *text = packer->reading ? memory_copy_bytes(bytes, length) : *text;
    }
}

void pack_names(struct packer *packer, struct names *names)
{
    const size_t count = pack_count(packer, names_count(names) - 1, 1);
    for (name_id id = 1; id <= count && !packer->failed; id++) {
        size_t length = packer->reading ? 0 : names_length(names, id);
        const char *bytes =
            pack_bytes(packer, packer->reading ? "" : names_text(names, id), &length);
        packer->failed |= packer->reading && names_intern(names, bytes, length) != id;
    }
}

void pack_problems(struct packer *packer, struct problems *problems)
{
    const size_t count = pack_count(packer, problems->list.count, 1);
    for (size_t i = 0; i < count && !packer->failed; i++) {
        struct problem problem = packer->reading ? (struct problem){0} : problems->list.at[i];
        PACK(packer, problem.kind, 0, PROBLEM_KIND_COUNT - 1);
        PACK(packer, problem.offset, PROBLEM_NO_OFFSET, PACKER_MOST_AMOUNT);
        PACK(packer, problem.count, 0, PACKER_MOST_AMOUNT);
        pack_text(packer, &problem.file);
        pack_text(packer, &problem.message);
        if (packer->reading) {
            packer->failed |= problem.message == NULL;
            if (!packer->failed) {
                problems_add_copy(problems, &problem);
            }
            free(problem.file);
            free(problem.message);
        }
    }
    pack_names(packer, &problems->notes);
}
