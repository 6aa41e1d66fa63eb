/* The three questions that json_shapes asks of a run of bytes, in each instruction set. An answer
 * has a bit for each byte, the first byte lowest. */
#ifndef RANKLINE_IO_JSON_LANES_H
#define RANKLINE_IO_JSON_LANES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi")))

/* NOLINTBEGIN(portability-simd-intrinsics): chosen at run time, beside the portable ones */

static inline bool first_lanes_set(uint32_t lanes, uint32_t count)
{
    return (uint32_t)__builtin_ctzll(~(uint64_t)lanes) >= count;
}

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

#endif
#endif
