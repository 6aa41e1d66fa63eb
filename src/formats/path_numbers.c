#include "formats/path_numbers.h"

#include "base/quantity.h"
#include "base/text.h"
#include "model/work.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

/* Longer numbers are dates and times. */
#define MOST_RANK_DIGITS 7

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

/* Where `word` begins if the name has it just before `end`, or NULL. `end` may be NULL too. */
static const char *word_before(const char *name, const char *end, const char *word)
{
    const size_t length = strlen(word);
    return end != NULL && (size_t)(end - name) >= length &&
                   strncasecmp(end - length, word, length) == 0
               ? end - length
               : NULL;
}

static bool is_after(const char *name, const char *at, const char *any_of)
{
    return at > name && strchr(any_of, at[-1]) != NULL;
}

static bool begins_word(const char *name, const char *at)
{
    return at == name || (at != NULL && !isalnum((unsigned char)at[-1]));
}

/* Whether the word "rank" at `word` is that of pp_rank, local_rank or the like. */
static bool is_other_rank(const char *name, const char *word)
{
    const char *end = word - is_after(name, word, "-_");
    const char *axis = word_before(name, end, "p");
    if (axis != NULL && is_after(name, axis, "pdtcePDTCE")) {
        return end == word || axis - 1 == name || !isalpha((unsigned char)axis[-2]);
    }
    return word_before(name, end, "local") != NULL ||
           (end < word && word_before(name, end, "node") != NULL);
}

/* Whether a process id and a time stamp follow, as they do a host's name in TensorBoard's files. */
static bool has_process_and_stamp(const char *after)
{
    for (const char *separator = "_."; *separator != '\0'; separator++) {
        if (*after != *separator || !isdigit((unsigned char)after[1])) {
            return false;
        }
        after += 1 + strspn(after + 1, DIGITS);
    }
    return text_starts_with(after, ".pt.");
}

/* How surely the text around a number makes it a rank; 0 for not at all. */
static int sureness(const char *name, const char *digits, const char *after)
{
    const char *word = word_before(name, digits - is_after(name, digits, "-_=. "), "rank");
    if (word != NULL) {
        return is_other_rank(name, word) ? 0 : 4;
    }
    word = word_before(name, digits, "r");
    if (word != NULL && (word == name || is_after(name, word, "-_.")) && *after == '.') {
        return 3;
    }
    if (word_before(name, digits - is_after(name, digits, "-_"), "worker") != NULL) {
        return has_process_and_stamp(after) ? 0 : 2;
    }
    /* Chakra's and PARAM's: 3.json, kineto_3.json, all_reduce.3.et, model_3_linked.json. */
    const char *ending = after + (text_starts_with(after, "_linked") ? strlen("_linked") : 0);
    return *ending == '.' && isalpha((unsigned char)ending[1]) &&
           (digits == name || begins_word(name, word_before(name, digits, "et_")) ||
            begins_word(name, word_before(name, digits, "eg_")) ||
            begins_word(name, word_before(name, digits, "kineto_")) ||
            (is_after(name, digits, "._") && (ending > after || text_starts_with(after, ".et") ||
                                              text_starts_with(after, ".chakra"))));
}

struct path_rank path_find_rank(const char *name)
{
    struct path_rank rank = {.number = UNKNOWN};
    int best = 0;
    for (const char *at = strpbrk(name, DIGITS); at != NULL;) {
        const size_t length = strspn(at, DIGITS);
        const int sure = length <= MOST_RANK_DIGITS ? sureness(name, at, at + length) : -1;
        if (sure > best || (sure == 0 && best == 0)) {
            int64_t number = 0;
            quantity_parse_integer(at, length, &number);
            rank = (struct path_rank){(int32_t)number, sure > 0, at, length};
            best = sure;
        }
        at = strpbrk(at + length, DIGITS);
    }
    return rank;
}
