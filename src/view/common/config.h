/* The user's configuration file: keys, theme and rules. */
#ifndef RANKLINE_VIEW_COMMON_CONFIG_H
#define RANKLINE_VIEW_COMMON_CONFIG_H

#include "base/buffer.h"
#include "base/error.h"
#include "view/common/keymap.h"

#define CONFIG_FORMAT_VERSION 1

/* Zeroed is the default configuration; owns everything in it. */
struct config {
    char *path;           /* of the file it came from, for messages; NULL if there is none */
    char *theme;          /* a name or a path, as --theme takes it; NULL if not set */
    VECTOR(char *) rules; /* "CLASS=REGEX", as --rule takes them; the caller compiles them */
    struct bindings keys;
    bool no_mouse; /* start without capturing the mouse */
};

/* Reads config.json from the user's folder into a zeroed configuration, which the caller frees
 * either way. Having no such file is not an error. */
bool config_load(struct config *config, struct error *error);

/* The same from a file that must exist. */
bool config_load_file(struct config *config, const char *path, struct error *error);

void config_free(struct config *config);

#endif
