#include "formats/nsight/capture.h"

#ifdef HAVE_SQLITE

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/detail.h"

#include <stdio.h>
#include <string.h>

enum setting { RANK, WORLD_SIZE, NODE, NODES, RANKS_PER_NODE, SETTING_COUNT };

/* Variables and a launcher's options. Of those for one setting, the first that is there wins. */
static const struct {
    const char *name;
    enum setting setting;
} sources[] = {
    {"RANK", RANK},
    {"OMPI_COMM_WORLD_RANK", RANK},
    {"PMI_RANK", RANK},
    {"PMIX_RANK", RANK},
    {"PALS_RANKID", RANK},
    {"SLURM_PROCID", RANK},
    {"WORLD_SIZE", WORLD_SIZE},
    {"OMPI_COMM_WORLD_SIZE", WORLD_SIZE},
    {"PMI_SIZE", WORLD_SIZE},
    {"SLURM_NTASKS", WORLD_SIZE},
    {"--node_rank", NODE},
    {"--machine_rank", NODE},
    {"NODE_RANK", NODE},
    {"SLURM_NODEID", NODE},
    {"--nnodes", NODES},
    {"--num_machines", NODES},
    {"--num_nodes", NODES},
    {"--nproc_per_node", RANKS_PER_NODE},
    {"--num_gpus", RANKS_PER_NODE},
};

struct reader {
    struct capture capture;
    int32_t values[COUNT_OF(sources)];
    size_t awaited; /* the source whose value is the next argument, or the count of them */
};

/* Options are spelt with hyphens or underscores. The count of sources if it is none. */
static size_t find_source(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *known = sources[i].name;
        size_t same = 0;
        while (same < length &&
               (known[same] == name[same] || (known[same] == '_' && name[same] == '-'))) {
            same++;
        }
        if (same == length && known[same] == '\0') {
            return i;
        }
    }
    return COUNT_OF(sources);
}

static void take_value(struct reader *reader, size_t source, const char *text, size_t length)
{
    const size_t quotes = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    int64_t number = 0;
    reader->capture.names_nodes |= source < COUNT_OF(sources) && sources[source].setting == NODES;
    if (source < COUNT_OF(sources) && reader->values[source] == UNKNOWN &&
        quantity_parse_integer(text + quotes, length - 2 * quotes, &number) && number >= 0 &&
        number < INT32_MAX) {
        reader->values[source] = (int32_t)number;
    }
}

/* Takes NAME=VALUE. */
static void take_assignment(struct reader *reader, const char *text, size_t length)
{
    const char *equals = memchr(text, '=', length);
    if (equals != NULL) {
        const size_t name_length = (size_t)(equals - text);
        take_value(reader, find_source(text, name_length), equals + 1, length - name_length - 1);
    }
}

static void take_argument(struct reader *reader, const char *text)
{
    const size_t length = strlen(text);
    take_value(reader, reader->awaited, text, length);
    reader->awaited = text[0] == '-' ? find_source(text, length) : COUNT_OF(sources);
    take_assignment(reader, text, length);
    reader->capture.is_launcher |=
        text_ends_with(text, "torchrun") || text_starts_with(text, "torch.distributed.");
}

static void take_setting(struct reader *reader, const char *name, const char *value)
{
    struct capture *capture = &reader->capture;
    if (strcmp(name, "PROCESS_0:ENVIRONMENT_VARIABLE") == 0) {
        take_assignment(reader, value, strlen(value));
    } else if (strcmp(name, "PROCESS_0:COMMAND") == 0 ||
               text_starts_with(name, "PROCESS_0:ARGUMENT_")) {
        take_argument(reader, value);
    } else if (strcmp(name, "DeviceEnvironment") == 0) {
        for (const char *at = value; *at != '\0'; at += strspn(at, ";")) {
            const size_t length = strcspn(at, ";");
            take_assignment(reader, at, length);
            at += length;
        }
    } else if (strcmp(name, "Hostname") == 0) {
        snprintf(capture->host, sizeof capture->host, "%s", value);
    } else if (strcmp(name, "EXPORT_PARAM_TIME_NORMALIZE") == 0 && strcmp(value, "true") == 0) {
        capture->has_utc = true;
        capture->base_ns = 0;
    }
}

static void read_start(struct tables *tables, struct capture *capture)
{
    sqlite3_stmt *query = tables_select(tables, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs", "");
    if (tables_next(tables, query)) {
        const int64_t start_ns = sqlite3_column_int64(query, 1);
        capture->has_utc = start_ns > 0 && start_ns <= TIME_LIMIT_NS;
        capture->base_ns = capture->has_utc ? start_ns : 0;
    }
    sqlite3_finalize(query);
}

/* The index of the source that gives a setting, or the count of them. */
static size_t choose_source(const struct reader *reader, enum setting setting)
{
    size_t i = 0;
    while (i < COUNT_OF(sources) &&
           (sources[i].setting != setting || reader->values[i] == UNKNOWN)) {
        i++;
    }
    return i;
}

struct capture capture_read(struct tables *tables)
{
    static const char *const settings[] = {"META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV",
                                           "META_DATA_EXPORT", "EXPORT_META_DATA"};
    struct reader reader = {.awaited = COUNT_OF(sources)};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        reader.values[i] = UNKNOWN;
    }
    read_start(tables, &reader.capture);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        sqlite3_stmt *query = tables_select(tables, settings[i], "name value", "");
        while (tables_next(tables, query)) {
            take_setting(&reader, tables_text(tables, query, 1), tables_text(tables, query, 2));
        }
        sqlite3_finalize(query);
    }
    struct capture *capture = &reader.capture;
    int32_t *const fields[SETTING_COUNT] = {&capture->rank, &capture->world_size, &capture->node,
                                            &capture->nodes, &capture->ranks_per_node};
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const size_t source = choose_source(&reader, setting);
        *fields[setting] = source < COUNT_OF(sources) ? reader.values[source] : UNKNOWN;
    }
    if (capture->world_size <= capture->rank) {
        capture->world_size = UNKNOWN;
    }
    return *capture;
}

#endif
