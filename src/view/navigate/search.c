#include "view/navigate/search.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { KEPT_MATCHES_EACH_SIDE = 8192 };

struct searching {
    struct regex *regex; /* its own, since the viewer's may be replaced meanwhile */
    struct occurrence_request request;
    int direction;
    bool from_match; /* the anchor is a match, to be stepped over */
    struct occurrences matches;
};

static void start_searching(struct search *search, struct occurrence anchor, int direction,
                            bool from_match);

static struct regex *compile(const char *pattern, struct error *error)
{
    bool capitals = false;
    for (const char *at = pattern; *at != '\0'; at++) {
        if (*at == '\\' && at[1] != '\0') {
            at++;
        } else {
            capitals = capitals || isupper((unsigned char)*at);
        }
    }
    return regex_compile(pattern, capitals ? REGEX_EXACT_CASE : REGEX_ANY_CASE, error);
}

static void visit(struct search *search, size_t ordinal)
{
    const struct occurrence match = search->matches.kept.at[ordinal - search->matches.skipped];
    search->visited = true;
    search->current = match;
    search->ordinal = ordinal;
    open_ranks_cancel(search->open_ranks);
    if (match.kind == OCCURRENCE_ITEM) {
        navigator_jump(search->navigator, match.rank_index, ROW_NO_LANE, match.index);
        return;
    }
    const struct job *job = search->navigator->shown->job;
    const struct interval start = {match.start_ns, match.start_ns};
    open_ranks_jump(search->open_ranks,
                    (struct span_target){
                        .rank_index = match.rank_index,
                        .track = match.track,
                        .index = match.index,
                        .mark = match.kind == OCCURRENCE_MARK,
                        .stored = job_stored_interval(job, job->ranks.at[match.rank_index], start),
                    });
}

/* Goes to the first match from `anchor` in a direction, searching again if that is not among the
 * kept ones. `fresh` says that they were kept around this very anchor. */
static redo_set move_from(struct search *search, struct occurrence anchor, int direction,
                          bool from_match, bool fresh)
{
    const struct occurrences *matches = &search->matches;
    const size_t kept_end = matches->skipped + matches->kept.count;
    if (matches->total == 0) {
        context_warn(search->context, "nothing matches %s", search->pattern);
        return REDO_NOTHING;
    }
    const size_t before = matches->skipped + occurrences_count_before(matches, &anchor);
    const bool placed = (before > matches->skipped || matches->skipped == 0) &&
                        (before < kept_end || kept_end == matches->total);
    size_t ordinal = direction > 0 ? before + from_match : before - 1;
    if (!placed && !fresh) {
        start_searching(search, anchor, direction, from_match);
        return REDO_NOTHING;
    }
    if (ordinal >= matches->total) {
        ordinal = direction > 0 ? 0 : matches->total - 1;
        anchor = (struct occurrence){.start_ns = direction > 0 ? INT64_MIN : INT64_MAX};
        from_match = false;
    }
    if (ordinal >= matches->skipped && ordinal < kept_end) {
        visit(search, ordinal);
        return REDO_FOCUS;
    }
    start_searching(search, anchor, direction, from_match);
    return REDO_NOTHING;
}

static bool find(void *work, const struct job *job, struct progress *progress, struct error *error)
{
    struct searching *searching = work;
    return occurrences_find(job, &searching->request, progress, &searching->matches, error);
}

static redo_set finish_searching(void *owner, void *work, const struct error *failure)
{
    struct search *search = owner;
    struct searching *searching = work;
    int moves = search->owed_moves;
    search->owed_moves = 0;
    if (failure != NULL) {
        search->lit = false;
        context_warn(search->context, "%s", failure->message);
        return REDO_NOTHING;
    }
    VECTOR_FREE(&search->matches.kept);
    search->matches = searching->matches;
    search->found = true;
    searching->matches.kept = (struct occurrence_list){0};
    redo_set redo = move_from(search, searching->request.anchor, searching->direction,
                              searching->from_match, true);
    for (; moves != 0; moves -= COMPARE(moves, 0)) {
        redo |= search_move(search, COMPARE(moves, 0));
    }
    const size_t unread = search->matches.unread_ranks;
    if (unread > 0) {
        redo |= open_ranks_report(search->navigator, search->matches.unread_index,
                                  &search->matches.unread_cause);
        context_warn(search->context, "the spans of %zu rank%s could not be searched: %s", unread,
                     text_plural(unread), search->matches.unread_cause.message);
    }
    return redo;
}

static void release_searching(void *work)
{
    regex_free(((struct searching *)work)->regex);
    VECTOR_FREE(&((struct searching *)work)->matches.kept);
}

static void start_searching(struct search *search, struct occurrence anchor, int direction,
                            bool from_match)
{
    static const struct background_kind kind = {find, finish_searching, release_searching};
    struct error unused;
    struct searching *searching = memory_alloc(1, sizeof *searching);
    searching->regex = compile(search->pattern, &unused);
    searching->request = (struct occurrence_request){searching->regex, search->rank_index,
                                                     search->navigator->shown->bounds, anchor,
                                                     KEPT_MATCHES_EACH_SIDE};
    searching->direction = direction;
    searching->from_match = from_match;
    background_start(&search->context->background, search, &kind, search->navigator->shown,
                     searching);
}

bool search_light(struct search *search, const char *pattern, struct error *error)
{
    struct regex *regex = compile(pattern, error);
    if (regex == NULL) {
        return false;
    }
    background_cancel(&search->context->background, search);
    search_forget_matches(search);
    search_free(search);
    search->pattern = memory_copy_text(pattern);
    search->regex = regex;
    search->serial++;
    search->lit = true;
    return true;
}

static bool begin(struct search *search, const char *pattern, size_t rank_index, int64_t from_ns,
                  struct error *error)
{
    if (!search_light(search, pattern, error)) {
        return false;
    }
    search->rank_index = rank_index;
    start_searching(search, (struct occurrence){.start_ns = from_ns}, 1, false);
    return true;
}

bool search_submit(struct search *search, const char *pattern, struct error *error)
{
    return begin(search, pattern, SEARCH_ANY_RANK, search->navigator->position.viewport.left_ns,
                 error);
}

void search_for_name(struct search *search, const char *name, size_t rank_index, int64_t from_ns)
{
    /* A pattern has a limit on its size, and a kernel's name has none. */
    enum { MOST_NAME_BYTES = 8000 };
    struct buffer pattern = {0};
    struct error error;
    buffer_add_text(&pattern, "(?-i)^");
    const char *const end = name + strlen(name);
    const char *at = name;
    while (at < end && at - name < MOST_NAME_BYTES) {
        const char *const start = at;
        if (text_decode(&at, end) == TEXT_REPLACEMENT) {
            at = start;
            break;
        }
        buffer_repeat(&pattern, "\\", strchr("\\^$.|?*+()[]{}", *start) != NULL);
        buffer_add(&pattern, start, (size_t)(at - start));
    }
    buffer_repeat(&pattern, "$", at == end);
    if (!begin(search, pattern.bytes, rank_index, from_ns, &error)) {
        context_warn(search->context, "%s", error.message);
    }
    buffer_free(&pattern);
}

bool search_is_at_match(const struct search *search)
{
    const struct selection *selection = &search->navigator->position.selection;
    return search->visited && selection->chosen &&
           selection->rank_index == search->current.rank_index &&
           selection->pick.time.start_ns == search->current.start_ns;
}

redo_set search_move(struct search *search, int direction)
{
    if (search->pattern == NULL) {
        context_warn(search->context, "no search yet: %s begins one",
                     keymap_hint(&search->context->keymap, ACTION_SEARCH).text);
        return REDO_NOTHING;
    }
    search->lit = true;
    if (background_busy(&search->context->background, search)) {
        search->owed_moves += direction;
        return REDO_NOTHING;
    }
    const bool from_match =
        search_is_at_match(search) || (search->visited && search->open_ranks->jumping);
    const struct occurrence anchor =
        from_match ? search->current
                   : (struct occurrence){.start_ns = search->navigator->position.cursor_ns};
    if (search->found) {
        return move_from(search, anchor, direction, from_match, false);
    }
    start_searching(search, anchor, direction, false);
    return REDO_NOTHING;
}

bool search_cancel(struct search *search)
{
    const bool was_lit = search->lit;
    if (background_busy(&search->context->background, search)) {
        context_remark(search->context, "search cancelled");
    }
    background_cancel(&search->context->background, search);
    search->owed_moves = 0;
    search->lit = false;
    return was_lit;
}

void search_forget_matches(struct search *search)
{
    VECTOR_FREE(&search->matches.kept);
    search->found = search->visited = false;
    search->owed_moves = 0;
    search->rank_index = SEARCH_ANY_RANK;
}

void search_free(struct search *search)
{
    regex_free(search->regex);
    free(search->pattern);
}
