#include "load/discover/naming.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

enum naming {
    NAMING_MEGATRON,
    NAMING_VLLM,
    NAMING_SGLANG,
    NAMING_PP_RANK,
    NAMING_DP_RANK,
    NAMING_TP_RANK,
    NAMING_PP,
    NAMING_DP,
    NAMING_TP,
    NAMING_STEP,
    NAMING_STAMP,
    NAMING_STEP_FOLDER,
    NAMING_RANK_FOLDER,
    NAMING_HOST_FOLDER,
    NAMING_ASCEND_FOLDER,
    NAMING_ASCEND_INFO,
    NAMING_COUNT
};

#define WORD "(?<![a-z0-9])"
#define RANK "(?<rank>\\d{1,7})(?!\\d)"
#define STEP "(?:iteration|iter|step)[-_=]?(?<step>\\d{1,9})(?!\\d)"

/* Of the namings that give the same number, the first to match wins. */
static const char *const patterns[NAMING_COUNT] = {
    [NAMING_MEGATRON] = "event_times_PP(?<pp_size>\\d+)_VPP(?:(?<chunks>\\d+)|None)"
                        "_TPxCPxDP_rank_(?<other>\\d+)_pp_rank_(?<pp>\\d+)_rank_" RANK,
    [NAMING_VLLM] = "dp(?<dp>\\d+)_pp(?<pp>\\d+)_tp(?<tp>\\d+)_(?<other>dcp\\d+_ep\\d+)",
    [NAMING_SGLANG] = "-TP-(?<tp>\\d+)(?:-DP-(?<dp>\\d+))?(?:-PP-(?<pp>\\d+))?"
                      "(?:-EP-(?<other>\\d+))?",
    [NAMING_PP_RANK] = WORD "pp[-_]?rank[-_=]?(?<pp>\\d+)",
    [NAMING_DP_RANK] = WORD "dp[-_]?rank[-_=]?(?<dp>\\d+)",
    [NAMING_TP_RANK] = WORD "tp[-_]?rank[-_=]?(?<tp>\\d+)",
    [NAMING_PP] = WORD "pp(?<pp>\\d+)",
    [NAMING_DP] = WORD "dp(?<dp>\\d+)",
    [NAMING_TP] = WORD "tp(?<tp>\\d+)",
    [NAMING_STEP] = WORD STEP,
    /* PyTorch's TensorBoard handler adds a time; Meta's adds a date and the process id. */
    [NAMING_STAMP] = "(?<whole>(?:\\.[a-z]{3}(?:_\\d+){4})?\\.(?<stamp>\\d+))\\.pt\\.trace\\.",
    [NAMING_STEP_FOLDER] = "^(?:[a-z]+[-_])?" STEP "$",
    [NAMING_RANK_FOLDER] = "^(?:global[-_]?)?(?:rank|worker)[-_=]?" RANK "$",
    [NAMING_HOST_FOLDER] = "^(?:node|host|machine)[-_=]?\\d+$",
    /* Ascend's profiler makes a folder for each rank and cycle, named after its process. */
    [NAMING_ASCEND_FOLDER] = "(?:^|/)(?<whole>[^/]*_ascend_(?:pt|ms)/)",
    [NAMING_ASCEND_INFO] = "^profiler_info_" RANK "\\.json$",
};

/* What becomes of each byte of a name in its keys. */
enum mark { MARK_KEPT, MARK_PLACE, MARK_STEP, MARK_STAMP };

struct namer {
    struct regex *regexes[NAMING_COUNT];
    struct regex_match *match;
    struct names *keys;
    struct buffer key;

    /* Of the file at hand. */
    struct trace_file *file;
    const char *name;
    size_t length;
    struct buffer marks; /* an enum mark for each byte of the name */
    struct buffer worker;
};

bool naming_search(const struct regex *pattern, const char *path, size_t root_bytes,
                   struct regex_match *match)
{
    const char *name = path_base_name(path);
    const char *relative = path + root_bytes;
    return regex_search(pattern, name, strlen(name), match) == REGEX_MATCH ||
           (relative < name &&
            regex_search(pattern, relative, strlen(relative), match) == REGEX_MATCH);
}

/* Patterns are compiled when first needed, since most runs need few. */
static bool search(struct namer *namer, enum naming naming, const char *subject, size_t length)
{
    if (namer->regexes[naming] == NULL) {
        struct error error;
        namer->regexes[naming] = regex_compile(patterns[naming], REGEX_ANY_CASE, &error);
        assert(namer->regexes[naming] != NULL);
    }
    return regex_search(namer->regexes[naming], subject, length, namer->match) == REGEX_MATCH;
}

static bool search_name(struct namer *namer, enum naming naming)
{
    return search(namer, naming, namer->name, namer->length);
}

static void mark_group(struct namer *namer, const char *group, enum mark mark)
{
    const char *bytes = NULL;
    size_t length = 0;
    if (regex_group(namer->match, group, &bytes, &length) && bytes >= namer->name &&
        bytes + length <= namer->name + namer->length) {
        memset(namer->marks.bytes + (bytes - namer->name), (int)mark, length);
    }
}

static bool take_group(struct namer *namer, const char *group, enum mark mark, int32_t *number)
{
    if (*number != UNKNOWN || !regex_group_number(namer->match, group, number)) {
        return false;
    }
    mark_group(namer, group, mark);
    return true;
}

static void take_place(struct namer *namer)
{
    struct trace_file *file = namer->file;
    if (take_group(namer, "rank", MARK_PLACE, &file->place.rank)) {
        file->hint = HINT_NAMED;
    }
    take_group(namer, "pp", MARK_PLACE, &file->place.pp_rank);
    take_group(namer, "dp", MARK_PLACE, &file->place.dp_rank);
    take_group(namer, "tp", MARK_PLACE, &file->place.tp_rank);
    mark_group(namer, "other", MARK_PLACE);
}

static void take_places(struct namer *namer, enum naming first, enum naming last)
{
    for (enum naming naming = first; naming <= last; naming++) {
        if (search_name(namer, naming)) {
            take_place(namer);
        }
    }
}

/* A bare number counts only if it is the name's last, and nothing else explains it. */
static void read_rank(struct namer *namer, enum rank_hint hint)
{
    const struct path_rank rank = path_find_rank(namer->name);
    char *marks = rank.number != UNKNOWN ? namer->marks.bytes + (rank.digits - namer->name) : NULL;
    if (marks != NULL && namer->file->hint == HINT_NONE &&
        (hint == HINT_NAMED
             ? rank.named
             : *marks == MARK_KEPT && strpbrk(rank.digits + rank.length, "0123456789") == NULL)) {
        namer->file->hint = hint;
        namer->file->place.rank = rank.number;
        memset(marks, MARK_PLACE, rank.length);
    }
}

static void read_stamp(struct namer *namer)
{
    const char *bytes = NULL;
    size_t length = 0;
    if (search_name(namer, NAMING_STAMP) && regex_group(namer->match, "stamp", &bytes, &length)) {
        if (!quantity_parse_integer(bytes, length, &namer->file->stamp)) {
            namer->file->stamp = 0;
        }
        mark_group(namer, "whole", MARK_STAMP);
    }
}

static void read_name(struct namer *namer, bool place_is_given)
{
    struct trace_file *file = namer->file;
    if (search_name(namer, NAMING_MEGATRON)) {
        regex_group_number(namer->match, "pp_size", &file->pp_size);
        file->chunks = 1;
        regex_group_number(namer->match, "chunks", &file->chunks);
        take_place(namer);
        return;
    }
    read_stamp(namer);
    if (search_name(namer, NAMING_STEP)) {
        take_group(namer, "step", MARK_STEP, &file->step);
    }
    if (place_is_given) {
        return;
    }
    take_places(namer, NAMING_VLLM, NAMING_TP_RANK);
    read_rank(namer, HINT_NAMED);
    if (!trace_file_has_axes(file)) {
        take_places(namer, NAMING_PP, NAMING_TP);
        file->axes_may_be_sizes = trace_file_has_axes(file);
    }
}

/* The length of the path up to the end of the folder of one Ascend rank, or 0. */
static size_t ascend_folder_length(struct namer *namer, const char *path)
{
    const char *bytes = NULL;
    size_t length = 0;
    return strstr(path, "_ascend_") != NULL &&
                   search(namer, NAMING_ASCEND_FOLDER, path, strlen(path)) &&
                   regex_group(namer->match, "whole", &bytes, &length)
               ? (size_t)(bytes - path) + length
               : 0;
}

static bool is_in_ascend_folder(struct namer *namer, const char *part)
{
    const char *path = namer->file->locator.path;
    const size_t length = ascend_folder_length(namer, path);
    return length > 0 && (strchr(part, '/') + 1 == path + length ||
                          text_starts_with(part, "ASCEND_PROFILER_OUTPUT/"));
}

/* An Ascend trace does not say its rank, but the name of another file in its rank's folder does. */
static void take_ascend_ranks(struct namer *namer, struct trace_files *files)
{
    struct map ranks = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < files->count; i++) {
            struct trace_file *file = &files->at[i];
            const char *path = file->locator.path;
            const size_t length = ascend_folder_length(namer, path);
            const name_id folder = names_intern(namer->keys, path, length);
            int32_t rank = UNKNOWN;
            if (length > 0 &&
                search(namer, NAMING_ASCEND_INFO, path + length, strlen(path + length)) &&
                regex_group_number(namer->match, "rank", &rank)) {
                map_put(&ranks, folder, (size_t)rank);
            } else if (file->hint != HINT_NAMED && map_get(&ranks, folder) != MAP_ABSENT) {
                file->place.rank = (int32_t)map_get(&ranks, folder);
                file->hint = HINT_NAMED;
            }
        }
    }
    map_free(&ranks);
}

/* Sets `folder`, and begins the worker's key. */
static void read_folders(struct namer *namer)
{
    struct trace_file *file = namer->file;
    buffer_cut(&namer->key, 0);
    buffer_cut(&namer->worker, 0);
    buffer_add(&namer->key, file->locator.path, file->root_bytes);
    buffer_add(&namer->worker, file->locator.path, file->root_bytes);
    for (const char *part = file->locator.path + file->root_bytes; part < namer->name;) {
        size_t length = strcspn(part, "/");
        if (search(namer, NAMING_STEP_FOLDER, part, length)) {
            regex_group_number(namer->match, "step", &file->step);
        } else {
            buffer_add(&namer->worker, part, length + 1);
            if (search(namer, NAMING_RANK_FOLDER, part, length)) {
                if (file->hint == HINT_NONE &&
                    regex_group_number(namer->match, "rank", &file->place.rank)) {
                    file->hint = HINT_NAMED;
                }
            } else if (!search(namer, NAMING_HOST_FOLDER, part, length) &&
                       !is_in_ascend_folder(namer, part)) {
                buffer_add(&namer->key, part, length + 1);
            }
        }
        part += length + 1;
    }
    file->folder = names_intern_text(namer->keys, buffer_text(&namer->key));
}

/* Appends the name with a star for each run of bytes that is marked `first_hidden` or later, or is
 * a number if `hide_digits`. */
static void add_masked(struct buffer *out, const struct namer *namer, enum mark first_hidden,
                       bool hide_digits)
{
    bool hiding = false;
    for (size_t i = 0; i < namer->length; i++) {
        enum mark mark = (enum mark)namer->marks.bytes[i];
        bool hidden =
            mark >= first_hidden || (hide_digits && isdigit((unsigned char)namer->name[i]));
        if (!hidden) {
            buffer_add_char(out, namer->name[i]);
        } else if (!hiding) {
            buffer_add_char(out, '*');
        }
        hiding = hidden;
    }
}

static name_id masked_key(struct namer *namer, bool hide_digits)
{
    const struct trace_file *file = namer->file;
    buffer_cut(&namer->key, 0);
    if (file->stamp != 0 && file->hint != HINT_NAMED && !trace_file_has_axes(file)) {
        /* What comes before the stamp is a host and a process, which may be called anything. */
        buffer_add_text(&namer->key, "*.pt.trace.json");
    } else {
        add_masked(&namer->key, namer, MARK_PLACE, hide_digits && file->pp_size == UNKNOWN);
    }
    return names_intern_text(namer->keys, buffer_text(&namer->key));
}

static void name_file(struct namer *namer, struct trace_file *file, const struct regex *pattern)
{
    namer->file = file;
    namer->name = path_base_name(file->locator.path);
    namer->length = source_plain_length(namer->name);
    buffer_cut(&namer->marks, 0);
    buffer_add_text(&namer->marks, namer->name);
    buffer_add_char(&namer->marks, MARK_KEPT);
    memset(namer->marks.bytes, MARK_KEPT, namer->marks.length);

    if (pattern != NULL &&
        naming_search(pattern, file->locator.path, file->root_bytes, namer->match)) {
        take_place(namer);
        take_group(namer, "step", MARK_STEP, &file->step);
    }
    bool place_is_given = file->hint != HINT_NONE || trace_file_has_axes(file);
    /* The number in /dev/fd/63 is no rank. */
    bool telling = !text_starts_with(file->locator.path, "/dev/");
    if (telling) {
        read_name(namer, place_is_given);
    }
    read_folders(namer);
    if (telling && !place_is_given && file->stamp == 0) {
        read_rank(namer, HINT_NUMBER);
    }
    file->pattern = masked_key(namer, true);
    file->series = masked_key(namer, false);
    add_masked(&namer->worker, namer, MARK_STEP, false);
    file->worker = names_intern_text(namer->keys, buffer_text(&namer->worker));
}

void naming_read(struct trace_files *files, const struct regex *pattern, struct names *keys)
{
    struct namer namer = {.match = regex_match_new(), .keys = keys};
    for (size_t i = 0; i < files->count; i++) {
        name_file(&namer, &files->at[i], pattern);
    }
    take_ascend_ranks(&namer, files);
    for (size_t i = 0; i < COUNT_OF(namer.regexes); i++) {
        regex_free(namer.regexes[i]);
    }
    regex_match_free(namer.match);
    buffer_free(&namer.key);
    buffer_free(&namer.marks);
    buffer_free(&namer.worker);
}
