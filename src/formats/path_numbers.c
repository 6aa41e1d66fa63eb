#include "formats/path_numbers.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "model/work.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define MOST_RANK_DIGITS 6

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static bool follows_a_rank_word(const char *name, const char *number)
{
    static const char *const words[] = {"rank", "worker", "r"};
    const char *end = number > name && strchr("-_", number[-1]) != NULL ? number - 1 : number;
    const char *start = end;
    while (start > name && isalpha((unsigned char)start[-1])) {
        start--;
    }
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == (size_t)(end - start) &&
            strncasecmp(start, words[i], strlen(words[i])) == 0) {
            return true;
        }
    }
    return false;
}

int32_t path_rank_number(const char *path)
{
    const char *name = path_base_name(path);
    int64_t rank = UNKNOWN;
    bool named = false;
    for (const char *at = strpbrk(name, DIGITS); at != NULL;) {
        const size_t length = strspn(at, DIGITS);
        const bool after_word = follows_a_rank_word(name, at);
        if (length <= MOST_RANK_DIGITS && (after_word || !named)) {
            quantity_parse_integer(at, length, &rank);
            named = after_word;
        }
        at = strpbrk(at + length, DIGITS);
    }
    return (int32_t)rank;
}
