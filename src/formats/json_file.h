/* Reading a JSON file of any size a record at a time, through whatever damage it has. */
#ifndef RANKLINE_FORMATS_JSON_FILE_H
#define RANKLINE_FORMATS_JSON_FILE_H

#include "formats/format.h"
#include "io/json_stream.h"

/* Values are well-formed, having been repaired if need be, and last only for the call. `offset` is
 * where the record or key begins. A callback may be NULL; one that returns false ends the reading,
 * which is no failure. */
struct json_visitor {
    /* The key of the top-level array that holds the records, in any letter case. The objects of a
     * bare array are records too, and so are top-level objects without this key, such as one to a
     * line. With NULL, a top-level object is never a record: all its members go to `member`. */
    const char *array_key;
    bool (*record)(void *context, struct json record, uint64_t offset);
    /* Every other member of the top-level object, before or after the records. */
    bool (*member)(void *context, struct json key, struct json value, uint64_t offset);
    void *context;
};

/* Reads to the end. Repairs, losses and a cut file or gzip stream go to `problems`, under the
 * source's name. False only if reading fails or is cancelled. */
bool json_file_read(struct source *source, const struct json_visitor *visitor,
                    struct problems *problems, struct error *error);

/* For a reader that drives a stream itself. The first reports an item's fault, if it has one. The
 * second reports what cut the source short, if anything did, `offset` bytes in. */
void json_file_report(const struct json_item *item, const char *file, struct problems *problems);
void json_file_report_end(const struct source *source, uint64_t offset, struct problems *problems);

/* A start and a length in microseconds. False unless they make a possible span. */
bool json_file_read_time(struct json start_us, struct json length_us, struct interval *time);

/* Adds a rank's process groups from a list of objects that each have "ranks". */
void json_file_read_groups(struct json list, const char *name_key, const char *description_key,
                           struct rank *rank);

/* The keys in the beginning of a JSON file, for sniffers. The text may be cut or damaged. */
struct key_walk {
    const char *at; /* after a step, where the key's value begins */
    const char *end;
    char opening; /* '{' or '[', or 0 if the file is no JSON and the walk gives nothing */
    int depth;    /* objects and arrays around the last key */
};

struct key_walk key_walk_start(const struct file_head *head);

/* `key` is a string value. */
bool key_walk_next(struct key_walk *walk, struct json *key);

/* The last key's value if it is a string or a number that the head holds whole; else absent. */
struct json key_walk_scalar(const struct key_walk *walk);

#endif
