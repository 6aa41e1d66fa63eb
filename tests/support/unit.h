/* What every unit test includes. */
#ifndef RANKLINE_TESTS_UNIT_H
#define RANKLINE_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Declares a test that takes no state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* The next number of a seeded sequence that is the same on every machine. */
uint64_t unit_random(uint64_t *seed);

/* The same from 0 up to, but not including, `bound`. */
int64_t unit_random_below(uint64_t *seed, int64_t bound);

/* The path of a file in the source tree, such as "samples/1f1b". The caller frees it. */
char *unit_source_path(const char *relative);

#endif
