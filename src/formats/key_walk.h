/* The keys in the beginning of a JSON file, for sniffers. The text may be cut or damaged. */
#ifndef RANKLINE_FORMATS_KEY_WALK_H
#define RANKLINE_FORMATS_KEY_WALK_H

#include "formats/format.h"
#include "io/json.h"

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
