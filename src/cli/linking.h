/* What `link` and `export --to chakra` share: running link tasks and saying what came of them. */
#ifndef RANKLINE_CLI_LINKING_H
#define RANKLINE_CLI_LINKING_H

#include "cli/session.h"
#include "link/link.h"

/* Runs the tasks, and adds their problems to `problems` before it prints those. */
enum status linking_run(const struct settings *settings, struct link_tasks *tasks,
                        struct problems *problems);

/* The same for all that can be linked under the settings' paths. */
enum status linking_run_paths(const struct settings *settings, enum link_target target,
                              const char *output);

#endif
