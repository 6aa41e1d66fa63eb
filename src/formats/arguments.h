/* A span's arguments stay in its file until someone asks. These read its record again, by offset.
 * Whether the file has changed since it was loaded is for the caller to check. */
#ifndef RANKLINE_FORMATS_ARGUMENTS_H
#define RANKLINE_FORMATS_ARGUMENTS_H

#include "base/error.h"
#include "base/pool.h"
#include "base/vector.h"
#include "io/json.h"

/* Unsanitised. Strings are decoded, numbers keep their digits, and arrays and objects are JSON on
 * one line. */
struct argument {
    char *key;
    char *text;
};

/* Zeroed to begin with; owns its texts. */
struct arguments {
    char *category; /* NULL if there is none */
    VECTOR(struct argument) list;
};

/* Adds the category and `args` of the Chrome event at `offset` in `path`, or every member of any
 * other JSON record. Adds nothing if no record begins there. A gzip file is inflated up to the
 * offset, which can take seconds; `progress`, which may be NULL, can cancel that. */
bool arguments_read(const char *path, uint64_t offset, struct progress *progress,
                    struct arguments *arguments, struct error *error);

/* Adds the members of a JSON object, such as a span's `extra` facts. */
void arguments_add_object(struct arguments *arguments, const char *object);

void arguments_free(struct arguments *arguments);

/* For many records of one file. Ask in order of offset: a gzip file starts over to go back. */
struct record_reader;

struct record_reader *record_reader_open(const char *path, struct progress *progress,
                                         struct error *error);
void record_reader_close(struct record_reader *reader);

/* Gives the record at `offset`, well-formed and valid until the next call, or absent if none begins
 * there. False if reading fails. */
bool record_reader_get(struct record_reader *reader, uint64_t offset, struct json *record,
                       struct error *error);

#endif
