#include "formats/path_numbers.h"

#include "base/quantity.h"
#include "model/work.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

/* Longer numbers are dates and times. */
#define MOST_RANK_DIGITS 7

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static bool fits(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

/* How surely the text around a number makes it a rank; 0 for not at all. `before` is never empty.
 */
static int sureness(const char *before, const char *after)
{
    if (fits("*rank?([-_=. ])", before)) {
        return fits("*@([!a-z][pdtce]p[-_]|[pdtce]p|local?([-_])|node[-_])rank?([-_=. ])", before)
                   ? 0
                   : 4;
    }
    if (fits("*[-_./]r", before) && *after == '.') {
        return 3;
    }
    if (fits("*worker?([-_])", before)) {
        /* Not a host called worker-3, which the process id and a time stamp follow. */
        return fits("_+([0-9]).+([0-9]).pt.*", after) ? 0 : 2;
    }
    return fits("*@(/|[!a-z0-9]@(et|eg|kineto)_)", before)
               ? fits("?(_linked).[a-z]*", after)
               : fits("*[._]", before) && fits("@(.et|.chakra|_linked.[a-z])*", after);
}

struct path_rank path_find_rank(const char *name)
{
    struct path_rank rank = {.number = UNKNOWN};
    int best = 0;
    for (const char *at = strpbrk(name, DIGITS); at != NULL;) {
        const size_t length = strspn(at, DIGITS);
        char before[16]; /* enough for the longest word that counts */
        const int kept = (int)quantity_min(at - name, sizeof before - 2);
        snprintf(before, sizeof before, "/%.*s", kept, at - kept);
        const int sure = length <= MOST_RANK_DIGITS ? sureness(before, at + length) : -1;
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
