/* Shapes form a tree. A node is a run of text between values; its children are the runs that
 * have been seen to come next. */
#include "io/json_shapes.h"

#include "base/memory.h"
#include "base/names.h"
#include "io/json_syntax.h"

#include <stdlib.h>
#include <string.h>

/* The three questions that are asked of a run of bytes, in each instruction set. An answer
 * has a bit for each byte, the first byte lowest. */
#define LANE_COUNT 32

/* These look at LANE_COUNT bytes. Only the lowest bit set in an answer can be relied on. */
struct json_lanes {
    bool (*begins_with)(const char *at, const char *text, uint32_t length);
    uint32_t (*string_stops)(const char *at); /* quotes, backslashes and control characters */
    uint32_t (*non_digits)(const char *at);
};

static inline bool portable_begins_with(const char *at, const char *text, uint32_t length)
{
    return memcmp(at, text, length) == 0;
}

static inline uint32_t portable_string_stops(const char *at)
{
    for (uint32_t i = 0; i < LANE_COUNT; i++) {
        if (at[i] == '"' || at[i] == '\\' || (unsigned char)at[i] < ' ') {
            return UINT32_C(1) << i;
        }
    }
    return 0;
}

static inline uint32_t portable_non_digits(const char *at)
{
    for (uint32_t i = 0; i < LANE_COUNT; i++) {
        if (at[i] < '0' || at[i] > '9') {
            return UINT32_C(1) << i;
        }
    }
    return 0;
}

static inline bool first_lanes_set(uint32_t lanes, uint32_t count)
{
    return (uint32_t)__builtin_ctzll(~(uint64_t)lanes) >= count;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi")))

/* NOLINTBEGIN(portability-simd-intrinsics): chosen at run time, beside the portable ones */

static inline __m128i sse2_load(const char *at)
{
    return _mm_loadu_si128((const __m128i *)(const void *)at);
}

static inline uint32_t sse2_join(__m128i low, __m128i high)
{
    return (uint32_t)_mm_movemask_epi8(low) | (uint32_t)_mm_movemask_epi8(high) << 16;
}

static inline bool sse2_begins_with(const char *at, const char *text, uint32_t length)
{
    return first_lanes_set(sse2_join(_mm_cmpeq_epi8(sse2_load(at), sse2_load(text)),
                                     _mm_cmpeq_epi8(sse2_load(at + 16), sse2_load(text + 16))),
                           length);
}

static inline __m128i sse2_stops(__m128i bytes)
{
    __m128i controls = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1)), bytes);
    return _mm_or_si128(controls, _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                               _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
}

static inline uint32_t sse2_string_stops(const char *at)
{
    return sse2_join(sse2_stops(sse2_load(at)), sse2_stops(sse2_load(at + 16)));
}

static inline __m128i sse2_others(__m128i bytes)
{
    return _mm_or_si128(_mm_cmpgt_epi8(_mm_set1_epi8('0'), bytes),
                        _mm_cmpgt_epi8(bytes, _mm_set1_epi8('9')));
}

static inline uint32_t sse2_non_digits(const char *at)
{
    return sse2_join(sse2_others(sse2_load(at)), sse2_others(sse2_load(at + 16)));
}

AVX2 static inline __m256i avx2_load(const char *at)
{
    return _mm256_loadu_si256((const __m256i *)(const void *)at);
}

AVX2 static inline bool avx2_begins_with(const char *at, const char *text, uint32_t length)
{
    __m256i same = _mm256_cmpeq_epi8(avx2_load(at), avx2_load(text));
    return first_lanes_set((uint32_t)_mm256_movemask_epi8(same), length);
}

AVX2 static inline uint32_t avx2_string_stops(const char *at)
{
    __m256i bytes = avx2_load(at);
    __m256i controls = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(' ' - 1)), bytes);
    __m256i marks = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')),
                                    _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
    return (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(controls, marks));
}

AVX2 static inline uint32_t avx2_non_digits(const char *at)
{
    __m256i bytes = avx2_load(at);
    __m256i others = _mm256_or_si256(_mm256_cmpgt_epi8(_mm256_set1_epi8('0'), bytes),
                                     _mm256_cmpgt_epi8(bytes, _mm256_set1_epi8('9')));
    return (uint32_t)_mm256_movemask_epi8(others);
}

/* NOLINTEND(portability-simd-intrinsics) */

#elif defined(__AARCH64EL__)
#include <arm_neon.h>

static inline uint8x16_t neon_load(const char *at)
{
    return vld1q_u8((const uint8_t *)at);
}

/* NEON cannot gather a bit from each byte. So each keeps its own bit, and eights are summed. */
static inline uint32_t neon_join(uint8x16_t low, uint8x16_t high)
{
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201)));
    const uint8x16_t twos = vpaddq_u8(vandq_u8(low, bits), vandq_u8(high, bits));
    const uint8x16_t fours = vpaddq_u8(twos, twos);
    return vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(fours, fours)), 0);
}

static inline bool neon_begins_with(const char *at, const char *text, uint32_t length)
{
    return first_lanes_set(neon_join(vceqq_u8(neon_load(at), neon_load(text)),
                                     vceqq_u8(neon_load(at + 16), neon_load(text + 16))),
                           length);
}

static inline uint8x16_t neon_stops(uint8x16_t bytes)
{
    return vorrq_u8(vcltq_u8(bytes, vdupq_n_u8(' ')),
                    vorrq_u8(vceqq_u8(bytes, vdupq_n_u8('"')), vceqq_u8(bytes, vdupq_n_u8('\\'))));
}

static inline uint32_t neon_string_stops(const char *at)
{
    return neon_join(neon_stops(neon_load(at)), neon_stops(neon_load(at + 16)));
}

static inline uint8x16_t neon_others(uint8x16_t bytes)
{
    return vcgtq_u8(vsubq_u8(bytes, vdupq_n_u8('0')), vdupq_n_u8(9));
}

static inline uint32_t neon_non_digits(const char *at)
{
    return neon_join(neon_others(neon_load(at)), neon_others(neon_load(at + 16)));
}

#endif

/* Records that never repeat a shape would grow the tree, and slow it, without end. */
#define MOST_NODES 8192
#define MOST_SIBLINGS 24
#define MOST_GAPS 256

#define DOUBT_PER_CHANGE 3
#define MOST_DOUBT 1024

#define UNWANTED JSON_MOST_FIELDS

/* What follows a run, if not the value of a field. */
enum { THEN_MORE_TEXT = UNWANTED + 1, THEN_END };

struct shape_node {
    char text[LANE_COUNT];
    struct shape_node *child;
    struct shape_node *sibling;
    uint64_t present; /* the fields on the path to here */
    uint8_t length;
    uint8_t then;
    uint16_t doubt;        /* rises when its value's length changes, and falls when not */
    uint32_t usual_length; /* of its value */
};

/* Text between values, in the record being parsed. */
struct gap {
    const char *first;
    const char *end;
    uint32_t then;
};

typedef bool matcher(struct shape_node *node, const char *at, const char *end,
                     struct json_fields *fields);

struct json_shapes {
    const struct json_schema *schema;
    matcher *match;
    struct names keys[2]; /* outer and inner */
    uint8_t field_of[2][JSON_MOST_FIELDS + 1];
    struct buffer decoded;
    struct shape_node *root;
    struct shape_node *nodes;
    size_t node_count;
    struct gap gaps[MOST_GAPS];
    size_t gap_count; /* past MOST_GAPS if the record is not to be learnt */
    const char *gap_start;
    size_t parsed_count;
};

#define INLINE static inline __attribute__((always_inline))

/* The end of the value at `at`, or NULL. The usual strings and numbers take no call. */
INLINE const char *skip_value(struct json_lanes lanes, const char *at, const char *end)
{
    if (*at == '"') {
        const char *stop = at + 1;
        uint32_t stops = 0;
        while ((stops = lanes.string_stops(stop)) == 0) {
            stop += LANE_COUNT;
        }
        stop += __builtin_ctz(stops);
        if (__builtin_expect(*stop == '"', true)) {
            return stop + 1;
        }
    } else if (json_is_digit(*at)) {
        const char *stop = at + __builtin_ctzll(lanes.non_digits(at) | UINT64_C(1) << LANE_COUNT);
        if (*stop == '.' && json_is_digit(stop[1])) {
            stop++;
            stop += __builtin_ctzll(lanes.non_digits(stop) | UINT64_C(1) << LANE_COUNT);
        }
        if (__builtin_expect(*stop == ',' || (unsigned char)*stop <= ' ' || *stop == '}', true)) {
            return stop;
        }
    } else if (json_is_space(*at)) {
        return NULL;
    }
    const char *stop = at;
    /* A value that could be nested to the limit is left for the whole record to be judged. */
    const size_t outer_levels = 2;
    bool sound =
        json_skip_value_within(&stop, end, JSON_MOST_DEPTH - outer_levels) == JSON_WELL_FORMED;
    return sound ? stop : NULL;
}

/* Returns `length`. Finding a value's end takes a dozen cycles, and the next run waits on it.
 * Where the length seldom changes it is taken from the node instead, behind a branch that the
 * processor predicts, so that the work on several values overlaps. */
INLINE size_t foresee(struct shape_node *node, size_t length)
{
    size_t usual = node->usual_length;
    size_t foreseen = usual;
    __asm__("" : "+r"(foreseen)); /* or the compiler, seeing that they are equal, uses `length` */
    if (node->doubt < MOST_DOUBT) {
        if (__builtin_expect(length == usual, true)) {
            node->doubt = (uint16_t)(node->doubt - (node->doubt > 0));
            __asm__ volatile(""); /* keeps it a branch */
            return foreseen;
        }
        node->usual_length = (uint32_t)length;
        node->doubt += DOUBT_PER_CHANGE;
    }
    return length;
}

INLINE bool match(struct json_lanes lanes, struct shape_node *node, const char *at, const char *end,
                  struct json_fields *fields)
{
    const char *first = at;
    while (node != NULL) {
        if (!lanes.begins_with(at, node->text, node->length)) {
            node = node->sibling;
            continue;
        }
        const char *value = at + node->length;
        if (node->then <= UNWANTED) {
            const char *stop = skip_value(lanes, value, end);
            if (stop == NULL) {
                node = node->sibling;
                continue;
            }
            fields->values[node->then] = (struct json){value, (size_t)(stop - value)};
            at = value + foresee(node, (size_t)(stop - value));
        } else if (node->then == THEN_END) {
            fields->record = (struct json){first, (size_t)(value - first)};
            fields->present = node->present;
            return true;
        } else {
            at = value;
        }
        node = node->child;
    }
    return false;
}

#define DEFINE_MATCHER(set)                                                                        \
    __attribute__((flatten)) static bool match_##set(struct shape_node *node, const char *at,      \
                                                     const char *end, struct json_fields *fields)  \
    {                                                                                              \
        const struct json_lanes lanes = {set##_begins_with, set##_string_stops, set##_non_digits}; \
        return match(lanes, node, at, end, fields);                                                \
    }

#ifdef __x86_64__
static matcher match_avx2 AVX2;
DEFINE_MATCHER(avx2)
DEFINE_MATCHER(sse2)
#elif defined(__AARCH64EL__)
DEFINE_MATCHER(neon)
#endif
DEFINE_MATCHER(portable)

static bool is_wanted(enum json_instructions wanted, enum json_instructions set, const char *name)
{
    const char *named = wanted == JSON_BEST ? getenv(JSON_INSTRUCTIONS_VARIABLE) : NULL;
    return wanted == set || (named != NULL && strcmp(named, name) == 0);
}

static matcher *choose_matcher(enum json_instructions wanted)
{
    if (is_wanted(wanted, JSON_PORTABLE, "portable")) {
        return match_portable;
    }
#ifdef __x86_64__
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
    return has_avx2 && !is_wanted(wanted, JSON_SSE2, "sse2") ? match_avx2 : match_sse2;
#elif defined(__AARCH64EL__)
    return match_neon; /* every such processor has it */
#else
    return match_portable;
#endif
}

struct json_shapes *json_shapes_new(const struct json_schema *schema,
                                    enum json_instructions instructions)
{
    struct json_shapes *shapes = memory_alloc(1, sizeof *shapes);
    shapes->schema = schema;
    shapes->match = choose_matcher(instructions);
    shapes->nodes = memory_resize(NULL, MOST_NODES, sizeof *shapes->nodes);
    memset(shapes->field_of, UNWANTED, sizeof shapes->field_of);
    for (size_t i = 0; i < schema->key_count; i++) {
        bool inner = schema->keys[i].is_inner;
        name_id id = names_intern_text(&shapes->keys[inner], schema->keys[i].key);
        shapes->field_of[inner][id] = (uint8_t)i;
    }
    return shapes;
}

void json_shapes_free(struct json_shapes *shapes)
{
    if (shapes != NULL) {
        names_free(&shapes->keys[0]);
        names_free(&shapes->keys[1]);
        buffer_free(&shapes->decoded);
        free(shapes->nodes);
        free(shapes);
    }
}

/* Notes the text up to `value`, in runs that fit a node. */
static void add_gap(struct json_shapes *shapes, struct json value, uint32_t then)
{
    const char *first = shapes->gap_start;
    for (; shapes->gap_count < MOST_GAPS && value.bytes - first > LANE_COUNT; first += LANE_COUNT) {
        shapes->gaps[shapes->gap_count++] = (struct gap){first, first + LANE_COUNT, THEN_MORE_TEXT};
    }
    if (shapes->gap_count < MOST_GAPS) {
        shapes->gaps[shapes->gap_count] = (struct gap){first, value.bytes, then};
    }
    shapes->gap_count++;
    shapes->gap_start = value.bytes + value.length;
}

static void take_member(struct json_shapes *shapes, bool inner, struct json key, struct json value,
                        struct json_fields *fields)
{
    name_id id = NAME_EMPTY;
    const char *text = json_text(key, &shapes->decoded);
    names_find(&shapes->keys[inner], text, shapes->decoded.length, &id);
    uint32_t field = shapes->field_of[inner][id];
    fields->values[field] = value;
    fields->present |= UINT64_C(1) << field;
    add_gap(shapes, value, field);
}

void json_shapes_parse(struct json_shapes *shapes, struct json record, struct json_fields *fields)
{
    fields->record = record;
    fields->present = 0;
    shapes->gap_count = 0;
    shapes->gap_start = record.bytes;
    struct json_cursor outer = json_enter(record);
    struct json key;
    struct json value;
    while (json_next_member(&outer, &key, &value)) {
        if (!json_is(key, shapes->schema->inner_key)) {
            take_member(shapes, false, key, value, fields);
        } else if (json_type(value) == JSON_OBJECT) {
            struct json_cursor inner = json_enter(value);
            while (json_next_member(&inner, &key, &value)) {
                take_member(shapes, true, key, value, fields);
            }
        } else if (json_type(value) != JSON_NULL) {
            /* Learnt as a value, it would let an object pass without being looked into; null is
             * simply part of the text. */
            shapes->gap_count = MOST_GAPS + 1;
        }
    }
    add_gap(shapes, (struct json){record.bytes + record.length, 0}, THEN_END);
}

static bool node_is(const struct shape_node *node, const struct gap *gap)
{
    return node->then == gap->then && node->length == gap->end - gap->first &&
           memcmp(node->text, gap->first, node->length) == 0;
}

/* Adds the shape of the record just parsed. */
static void learn(struct json_shapes *shapes)
{
    if (shapes->gap_count > MOST_GAPS) {
        return;
    }
    if (shapes->node_count + shapes->gap_count > MOST_NODES) {
        shapes->node_count = 0;
        shapes->root = NULL;
    }
    struct shape_node **link = &shapes->root;
    uint64_t present = 0;
    for (size_t i = 0; i < shapes->gap_count; i++) {
        const struct gap *gap = &shapes->gaps[i];
        present |= gap->then <= UNWANTED ? UINT64_C(1) << gap->then : 0;
        for (size_t tried = 1; *link != NULL && !node_is(*link, gap); tried++) {
            if (tried == MOST_SIBLINGS) {
                *link = NULL; /* the newest gives way */
                break;
            }
            link = &(*link)->sibling;
        }
        if (*link == NULL) {
            struct shape_node *node = *link = &shapes->nodes[shapes->node_count++];
            *node = (struct shape_node){.present = present,
                                        .length = (uint8_t)(gap->end - gap->first),
                                        .then = (uint8_t)gap->then};
            memcpy(node->text, gap->first, node->length);
        }
        link = &(*link)->child;
    }
}

bool json_shapes_read(struct json_shapes *shapes, const char *at, const char *end,
                      struct json_fields *fields)
{
    if (shapes->match(shapes->root, at, end, fields)) {
        return true;
    }
    const char *stop = at;
    if (*at != '{' || json_skip_value(&stop, end) != JSON_WELL_FORMED) {
        return false;
    }
    json_shapes_parse(shapes, (struct json){at, (size_t)(stop - at)}, fields);
    learn(shapes);
    shapes->parsed_count++;
    return true;
}

size_t json_shapes_parsed_count(const struct json_shapes *shapes)
{
    return shapes->parsed_count;
}
