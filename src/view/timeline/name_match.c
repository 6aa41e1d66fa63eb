#include "view/timeline/name_match.h"

#include "base/text.h"
#include "model/span_name.h"

#include <string.h>

struct name_matcher name_matcher_make(const struct regex *regex, const struct progress *progress)
{
    return (struct name_matcher){
        .regex = regex, .progress = progress, .scratch = regex_match_new()};
}

void name_matcher_free(struct name_matcher *matcher)
{
    regex_match_free(matcher->scratch);
    names_free(&matcher->labels);
    VECTOR_FREE(&matcher->label_results);
}

static bool text_matches(struct name_matcher *matcher, const char *text)
{
    if (matcher->too_costly || progress_cancelled(matcher->progress)) {
        return false;
    }
    const enum regex_result result =
        regex_search(matcher->regex, text, strlen(text), matcher->scratch);
    matcher->too_costly = result == REGEX_TOO_COSTLY;
    return result == REGEX_MATCH;
}

static bool name_matches(struct name_matcher *matcher, const char *name)
{
    bool found = name[0] != '\0' && text_matches(matcher, name);
    if (!found && (text_starts_with(name, "_Z") || strpbrk(name, "<(") != NULL)) {
        struct buffer shown = {0};
        span_name_add_short(&shown, name);
        found = text_matches(matcher, buffer_text(&shown));
        buffer_free(&shown);
    }
    return found;
}

uint8_t name_matcher_try(struct name_matcher *matcher, uint8_t *results, const struct names *names,
                         name_id id)
{
    if (results[id] == NAME_MATCH_UNTRIED) {
        results[id] = name_matches(matcher, names_text(names, id)) ? NAME_MATCH_YES : NAME_MATCH_NO;
    }
    return results[id];
}

bool name_matcher_has_label(struct name_matcher *matcher, const struct work *work)
{
    const name_id id = names_intern_text(&matcher->labels, work_label(work).text);
    while (matcher->label_results.count <= id) {
        VECTOR_PUSH(&matcher->label_results, NAME_MATCH_UNTRIED);
    }
    return name_matcher_try(matcher, matcher->label_results.at, &matcher->labels, id) ==
           NAME_MATCH_YES;
}
