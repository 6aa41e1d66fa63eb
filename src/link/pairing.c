/* Finds the Kineto trace of each execution trace. */
#include "base/buffer.h"
#include "base/memory.h"
#include "formats/json_file.h"
#include "formats/path_numbers.h"
#include "link/link.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* Words that tell which of the two a file is, or nothing at all. */
static bool is_role_word(const char *word, size_t length)
{
    static const char *const words[] = {
        "et",     "eg",     "host", "cpu",     "chakra",   "execution", "graph",
        "kineto", "device", "gpu",  "profile", "profiler", "torch",     "pytorch",
        "trace",  "traces", "pt",   "json",    "gz",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == length && strncasecmp(word, words[i], length) == 0) {
            return true;
        }
    }
    return false;
}

/* Appends the runs of letters and of digits in the first `length` bytes, but for role words. */
static void add_words(struct buffer *key, const char *path, size_t length, bool numbers_only)
{
    for (size_t start = 0, end = 1; start < length; start = end++) {
        const unsigned char first = (unsigned char)path[start];
        if (first < 0x80 && !isalnum(first)) {
            continue;
        }
        int (*const belongs)(int) = isdigit(first) ? isdigit : isalpha;
        while (end < length && belongs((unsigned char)path[end])) {
            end++;
        }
        if (isdigit(first) || (!numbers_only && !is_role_word(path + start, end - start))) {
            buffer_format(key, "%.*s ", (int)(end - start), path + start);
        }
    }
}

/* Each of these appends what a file must share with its partner, or nothing if it cannot tell. */

static void by_words(struct buffer *key, const char *path)
{
    buffer_add_char(key, '/');
    add_words(key, path, strlen(path), false);
}

static void by_rank(struct buffer *key, const char *path)
{
    if (path_rank_number(path) != UNKNOWN) {
        buffer_format(key, "%" PRId32 " in ", path_rank_number(path));
    }
}

static void by_rank_and_folder(struct buffer *key, const char *path)
{
    by_rank(key, path);
    if (key->length > 0) {
        add_words(key, path, (size_t)(path_base_name(path) - path), false);
    }
}

static void by_rank_and_step(struct buffer *key, const char *path)
{
    by_rank(key, path);
    if (key->length > 0) {
        add_words(key, path, (size_t)(path_base_name(path) - path), true);
    }
}

/* The head is empty unless it is a regular file, since looking into a pipe would use it up. */
static struct source *peek(const char *path, struct file_head *head)
{
    struct stat status;
    struct error ignored;
    struct source *source = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                                ? source_open(path, NULL, NULL, &ignored)
                                : NULL;
    *head = (struct file_head){.bytes = "", .path = path};
    if (source != NULL) {
        source_peek(source, &head->bytes, &head->length, &ignored);
    }
    return source;
}

/* TensorBoard's file names hold no rank, but in both files the first "pid" is the process's. */
static void by_process(struct buffer *key, const char *path)
{
    struct file_head head;
    struct source *source = peek(path, &head);
    struct key_walk walk = key_walk_start(&head);
    for (struct json name; key->length == 0 && key_walk_next(&walk, &name);) {
        if (json_is(name, "pid")) {
            json_add_text(key, key_walk_scalar(&walk));
        }
    }
    source_close(source);
}

struct side {
    const char *const *paths;
    size_t count;
    bool *paired;
};

/* For one key, how many unpaired files of each side have it, and the last that does. */
struct holders {
    size_t counts[2];
    size_t indices[2];
};

/* Pairs the files whose key one file of each side has, and no other. Returns how many pairs. */
static size_t pair_by(void (*make_key)(struct buffer *, const char *), const struct side *sides,
                      size_t *partners)
{
    struct names keys = {0};
    struct buffer key = {0};
    struct holders *holders = memory_alloc(sides[0].count + sides[1].count + 1, sizeof *holders);
    for (size_t s = 0; s < 2; s++) {
        for (size_t i = 0; i < sides[s].count; i++) {
            buffer_cut(&key, 0);
            if (!sides[s].paired[i]) {
                make_key(&key, sides[s].paths[i]);
            }
            struct holders *held = &holders[names_intern_text(&keys, buffer_text(&key))];
            held->counts[s]++;
            held->indices[s] = i;
        }
    }
    size_t pairs = 0;
    for (size_t id = 1; id < names_count(&keys); id++) {
        const struct holders *held = &holders[id];
        if (held->counts[0] == 1 && held->counts[1] == 1) {
            partners[held->indices[0]] = held->indices[1];
            sides[0].paired[held->indices[0]] = sides[1].paired[held->indices[1]] = true;
            pairs++;
        }
    }
    free(holders);
    buffer_free(&key);
    names_free(&keys);
    return pairs;
}

void link_pair_paths(const char *const *traces, size_t trace_count, const char *const *kinetos,
                     size_t kineto_count, size_t *partners)
{
    static void (*const ways[])(struct buffer *, const char *) = {
        by_words, by_rank_and_folder, by_rank_and_step, by_rank, by_process};
    const struct side sides[] = {{traces, trace_count, memory_alloc(trace_count, sizeof(bool))},
                                 {kinetos, kineto_count, memory_alloc(kineto_count, sizeof(bool))}};
    for (size_t i = 0; i < trace_count; i++) {
        partners[i] = LINK_NO_PARTNER;
    }
    size_t pairs = 0;
    for (size_t i = 0; i < COUNT_OF(ways) && pairs < trace_count && pairs < kineto_count; i++) {
        pairs += pair_by(ways[i], sides, partners);
    }
    if (pairs == 0 && trace_count == 1 && kineto_count == 1 &&
        (path_rank_number(traces[0]) == UNKNOWN || path_rank_number(kinetos[0]) == UNKNOWN)) {
        partners[0] = 0;
    }
    free(sides[0].paired);
    free(sides[1].paired);
}

static bool is_execution_trace(const char *path)
{
    struct file_head head;
    struct source *source = peek(path, &head);
    bool found = format_execution_trace.sniff(&head);
    source_close(source);
    return found;
}

char *link_find_trace_beside(const char *kineto)
{
    static const struct {
        const char *theirs;
        const char *ours;
    } words[] = {{"kineto", "et"}, {"device", "host"}, {"torch_profile", "chakra"}};
    struct buffer path = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        for (const char *at = kineto; (at = strstr(at, words[i].theirs)) != NULL; at++) {
            buffer_cut(&path, 0);
            buffer_format(&path, "%.*s%s%s", (int)(at - kineto), kineto, words[i].ours,
                          at + strlen(words[i].theirs));
            if (is_execution_trace(path.bytes)) {
                return buffer_take(&path);
            }
        }
    }
    buffer_free(&path);
    return NULL;
}
