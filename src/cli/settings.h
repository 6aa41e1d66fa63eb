/* What the command line, the configuration and the environment ask for, checked and ready to use.
 */
#ifndef RANKLINE_CLI_SETTINGS_H
#define RANKLINE_CLI_SETTINGS_H

#include "analysis/measure/flops.h"
#include "analysis/replay/whatif.h"
#include "cli/command_line.h"
#include "cli/values.h"
#include "sim/costs.h"
#include "view/common/config.h"

/* The most that --jobs may ask for. */
#define SETTINGS_MOST_THREADS 1024

/* These follow the words in their options' placeholders. */
enum colour_choice { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };
enum export_target { EXPORT_TO_CHROME, EXPORT_TO_SVG, EXPORT_TO_CHAKRA };

/* Owns all but the command line's texts. It points into itself, so it may not be copied. Options
 * that are only a flag or a text are not repeated here: ask `arguments`. */
struct settings {
    struct command_line arguments;
    struct config config;
    struct problems notes; /* about the options, for the job to take */

    struct load_request request;
    struct question question;
    struct changes changes;
    struct schedule_size size;
    const char *theme; /* NULL for the default */
    bool ascii;
    int colour; /* enum colour_choice */
    int target; /* enum export_target */
    int level;  /* enum export_level */
    int64_t width;
    int32_t rank;
    double most_bubble;
    uint64_t most_bytes; /* --max-memory gives one of these two */
    double most_memory_factor;
    bool in_use; /* by a thread that would not stop, so the process must end without freeing them */

    /* What `request` and `question` are made from. */
    struct regex *pattern;
    struct rules *rules;
    struct buffer read_options;
    struct number_ranges ranks;
    struct costs costs;
    VECTOR(struct mark_pair) pairs;
    struct texts pair_starts;
    struct texts identifiers;
    struct llama llama;
    struct workload workload;
    struct counts lengths;
};

/* Fills in settings that are zeroed but for `arguments` and `ascii`. Anything but STATUS_DONE comes
 * with an error. Free them either way. */
enum status settings_read(struct settings *settings, struct error *error);
void settings_free(struct settings *settings);

/* Whether any of these options was given. */
static inline bool settings_have(const struct settings *settings, option_set options)
{
    return command_line_have(&settings->arguments, options);
}

/* Notes, for each of these options that was given, that it is ignored and why. */
void settings_note_ignored(const struct settings *settings, option_set options, const char *why,
                           struct problems *notes);

/* The options that ask for a prediction. */
option_set settings_changing_options(void);

/* NULL if no change was asked for. */
const struct changes *settings_changes(const struct settings *settings);

/* False, naming the schedules, if there is none of that name. */
bool settings_find_schedule(const char *name, const struct schedule **schedule,
                            struct error *error);

#endif
