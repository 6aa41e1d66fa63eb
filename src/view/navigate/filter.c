#include "view/navigate/filter.h"

#include "base/memory.h"
#include "load/discover/request.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>

/* The numbers to keep of one field of a rank's place. */
struct choice {
    size_t field; /* its offset in struct place */
    VECTOR(struct number_range) ranges;
};

static const char *read_axis(const char *text, size_t *field)
{
    static const struct {
        const char *word;
        size_t field;
    } axes[] = {
        {"ranks", offsetof(struct place, rank)},      {"rank", offsetof(struct place, rank)},
        {"stage", offsetof(struct place, pp_rank)},   {"pp", offsetof(struct place, pp_rank)},
        {"replica", offsetof(struct place, dp_rank)}, {"dp", offsetof(struct place, dp_rank)},
        {"tp", offsetof(struct place, tp_rank)},      {"cp", offsetof(struct place, cp_rank)},
    };
    *field = offsetof(struct place, rank);
    for (size_t i = 0; i < COUNT_OF(axes); i++) {
        if (strncasecmp(text, axes[i].word, strlen(axes[i].word)) == 0) {
            *field = axes[i].field;
            return text + strlen(axes[i].word);
        }
    }
    return text;
}

static bool read_number(const char **text, int64_t *number)
{
    *text += strspn(*text, " ");
    const size_t length = strspn(*text, "0123456789");
    const bool good = length > 0 && quantity_parse_integer(*text, length, number);
    *text += length + strspn(*text + length, " ");
    return good;
}

static bool read_choice(const char *text, struct choice *choice)
{
    text = read_axis(text + strspn(text, " "), &choice->field);
    text += strspn(text, " =");
    do {
        struct number_range range;
        if (!read_number(&text, &range.first)) {
            return false;
        }
        range.last = range.first;
        if (*text == '-') {
            text++;
            if (!read_number(&text, &range.last)) {
                return false;
            }
        }
        VECTOR_PUSH(&choice->ranges, range);
        text += *text == ',';
    } while (*text != '\0');
    return true;
}

static void keep_chosen(const struct job *job, const struct choice *choice, bool *kept)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        int32_t number = 0;
        memcpy(&number, (const char *)&job->ranks.at[i]->place + choice->field, sizeof number);
        for (size_t j = 0; j < choice->ranges.count; j++) {
            kept[i] |= number >= choice->ranges.at[j].first && number <= choice->ranges.at[j].last;
        }
    }
}

static bool keep_matching(const struct job *job, const char *pattern, bool *kept,
                          struct error *error)
{
    struct regex *regex = regex_compile(pattern, REGEX_ANY_CASE, error);
    if (regex == NULL) {
        return false;
    }
    struct regex_match *match = regex_match_new();
    struct buffer name = {0};
    enum regex_result result = REGEX_NO_MATCH;
    for (size_t i = 0; i < job->ranks.count && result != REGEX_TOO_COSTLY; i++) {
        const struct rank *rank = job->ranks.at[i];
        const char *file = rank_file(rank, 0);
        const char *last_slash = strrchr(file, '/');
        buffer_cut(&name, 0);
        buffer_format(&name, "rank %d", rank->place.rank);
        const char *const texts[] = {name.bytes, names_text(&rank->names, rank->label),
                                     names_text(&rank->names, rank->host),
                                     last_slash != NULL ? last_slash + 1 : file};
        result = REGEX_NO_MATCH;
        for (size_t j = 0; j < COUNT_OF(texts) && result == REGEX_NO_MATCH; j++) {
            result = regex_search(regex, texts[j], strlen(texts[j]), match);
        }
        kept[i] = result == REGEX_MATCH;
    }
    buffer_free(&name);
    regex_match_free(match);
    regex_free(regex);
    return result != REGEX_TOO_COSTLY || error_set(error, "the pattern takes too much effort");
}

bool filter_submit(struct arrangement *arrangement, const char *text, struct error *error)
{
    const struct job *job = arrangement->shown->job;
    if (text[strspn(text, " ")] == '\0') {
        arrangement_filter(arrangement, NULL);
        return true;
    }
    bool *kept = memory_alloc(job->ranks.count, sizeof *kept);
    struct choice choice = {0};
    bool good = true;
    if (read_choice(text, &choice)) {
        keep_chosen(job, &choice, kept);
    } else {
        good = keep_matching(job, text, kept, error);
    }
    if (good && memchr(kept, true, job->ranks.count * sizeof *kept) == NULL) {
        good = error_set(error, "no rank matches");
    }
    if (good) {
        arrangement_filter(arrangement, kept);
    }
    VECTOR_FREE(&choice.ranges);
    free(kept);
    return good;
}
