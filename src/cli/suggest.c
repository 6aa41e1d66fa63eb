#include "cli/suggest.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* Longer than any command, option or value that is listed. */
#define LONGEST_WORD 40

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) || (a == '_' && b == '-');
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Letters to add, drop, change or swap with a neighbour. */
static size_t edit_distance(const char *typed, size_t typed_length, const char *word,
                            size_t word_length)
{
    size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= typed_length; i++) {
        for (size_t j = 0; j <= word_length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            edits[i][j] = least(least(edits[i - 1][j], edits[i][j - 1]) + 1,
                                edits[i - 1][j - 1] + !same_letter(typed[i - 1], word[j - 1]));
            if (i > 1 && j > 1 && same_letter(typed[i - 1], word[j - 2]) &&
                same_letter(typed[i - 2], word[j - 1])) {
                edits[i][j] = least(edits[i][j], edits[i - 2][j - 2] + 1);
            }
        }
    }
    return edits[typed_length][word_length];
}

const char *suggest_nearest(const char *typed, const struct names *words)
{
    size_t length = strlen(typed);
    size_t allowed = length <= 4 ? 1 : (length <= 9 ? 2 : 3);
    size_t best = allowed + 1;
    const char *nearest = NULL;
    for (name_id id = 1; id < names_count(words) && length <= LONGEST_WORD; id++) {
        const char *word = names_text(words, id);
        if (strlen(word) > LONGEST_WORD) {
            continue;
        }
        size_t distance = edit_distance(typed, length, word, strlen(word));
        if (length >= 3 && (text_starts_with(word, typed) || text_ends_with(word, typed))) {
            distance = least(distance, allowed);
        }
        if (distance < best) {
            best = distance;
            nearest = word;
        }
    }
    return nearest;
}

void suggest_add_choices(struct buffer *out, const struct names *words)
{
    for (name_id id = 1; id < names_count(words); id++) {
        const char *before = id == 1 ? "" : (id + 1 < names_count(words) ? ", " : " or ");
        buffer_format(out, "%s%s", before, names_text(words, id));
    }
}

bool suggest_fail(const char *typed, const struct names *words, struct error *error)
{
    struct buffer choices = {0};
    suggest_add_choices(&choices, words);
    error_format(error, "\"%s\" is not one of %s", typed, buffer_text(&choices));
    buffer_free(&choices);
    const char *nearest = suggest_nearest(typed, words);
    return nearest != NULL && error_set(error, "%s; did you mean %s?", error->message, nearest);
}
