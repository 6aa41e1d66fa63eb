/* Inflates gzip: any number of members, padded with zeros or cut short. */
#ifndef RANKLINE_IO_GZIP_H
#define RANKLINE_IO_GZIP_H

#include "base/error.h"

#include <stddef.h>

/* Gives up to `capacity` compressed bytes, and fewer only at the end. */
typedef bool gzip_input(void *context, char *bytes, size_t capacity, size_t *length,
                        struct error *error);

struct gzip;

bool gzip_has_magic(const char *bytes, size_t length);

struct gzip *gzip_new(gzip_input *input, void *context);
void gzip_free(struct gzip *gzip);

/* Gives up to `capacity` bytes, and fewer only at the end or at damage. False if `input` fails. */
bool gzip_read(struct gzip *gzip, char *bytes, size_t capacity, size_t *length,
               struct error *error);

/* Why the bytes ended early, or NULL. */
const char *gzip_damage(const struct gzip *gzip);

#endif
