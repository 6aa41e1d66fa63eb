#include "view/search.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/keymap.h"
#include "view/state.h"

#include <ctype.h>
#include <string.h>

enum { KEPT_MATCHES_EACH_SIDE = 8192 };

struct searching {
    struct regex *regex; /* its own, since the viewer's may be replaced meanwhile */
    struct match_request request;
    int direction;
    bool from_match; /* the anchor is a match, to be stepped over */
    struct matches matches;
};

static void start_searching(struct viewer *viewer, struct match anchor, int direction,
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

static void visit(struct viewer *viewer, size_t ordinal)
{
    struct search *search = &viewer->search;
    const struct match match = search->matches.kept.at[ordinal - search->matches.skipped];
    search->visited = true;
    search->current = match;
    search->ordinal = ordinal;
    viewer->panes.focused = false;
    viewer->open_ranks.jumping = false;
    if (match.kind == MATCH_ITEM) {
        selection_jump(viewer, match.rank_index, SELECTION_NO_LANE, match.index);
        return;
    }
    const struct job *job = state_job(viewer);
    const struct interval start = {match.start_ns, match.start_ns};
    open_ranks_jump(viewer,
                    (struct span_target){
                        .rank_index = match.rank_index,
                        .track = match.track,
                        .index = match.index,
                        .mark = match.kind == MATCH_MARK,
                        .stored = job_stored_interval(job, job->ranks.at[match.rank_index], start),
                    });
}

/* Goes to the first match from `anchor` in a direction, searching again if that is not among the
 * kept ones. `fresh` says that they were kept around this very anchor. */
static void move_from(struct viewer *viewer, struct match anchor, int direction, bool from_match,
                      bool fresh)
{
    const struct matches *matches = &viewer->search.matches;
    const size_t kept_end = matches->skipped + matches->kept.count;
    if (matches->total == 0) {
        state_warn(viewer, "nothing matches %s", viewer->search.pattern);
        return;
    }
    const size_t before = matches->skipped + matches_count_before(matches, &anchor);
    const bool placed = (before > matches->skipped || matches->skipped == 0) &&
                        (before < kept_end || kept_end == matches->total);
    size_t ordinal = direction > 0 ? before + from_match : before - 1;
    if (!placed && !fresh) {
        start_searching(viewer, anchor, direction, from_match);
        return;
    }
    if (ordinal >= matches->total) {
        ordinal = direction > 0 ? 0 : matches->total - 1;
        anchor = (struct match){.start_ns = direction > 0 ? INT64_MIN : INT64_MAX};
        from_match = false;
    }
    if (ordinal >= matches->skipped && ordinal < kept_end) {
        visit(viewer, ordinal);
    } else {
        start_searching(viewer, anchor, direction, from_match);
    }
}

static bool find(void *work, const struct job *job, struct progress *progress, struct error *error)
{
    struct searching *searching = work;
    return matches_find(job, &searching->request, progress, &searching->matches, error);
}

static void finish_searching(struct viewer *viewer, void *work, const struct error *failure)
{
    struct searching *searching = work;
    struct search *search = &viewer->search;
    int moves = search->owed_moves;
    search->owed_moves = 0;
    if (failure != NULL) {
        search->lit = false;
        state_warn(viewer, "%s", failure->message);
        return;
    }
    VECTOR_FREE(&search->matches.kept);
    search->matches = searching->matches;
    search->found = true;
    searching->matches.kept = (struct match_list){0};
    move_from(viewer, searching->request.anchor, searching->direction, searching->from_match, true);
    for (; moves != 0; moves -= COMPARE(moves, 0)) {
        search_move(viewer, COMPARE(moves, 0));
    }
    const size_t unread = search->matches.unread_ranks;
    if (unread > 0) {
        open_ranks_report(viewer, search->matches.unread_index, &search->matches.unread_cause);
        state_warn(viewer, "the spans of %zu rank%s could not be searched: %s", unread,
                   text_plural(unread), search->matches.unread_cause.message);
    }
}

static void release_searching(void *work, const struct job *job)
{
    (void)job;
    struct searching *searching = work;
    regex_free(searching->regex);
    VECTOR_FREE(&searching->matches.kept);
}

static void start_searching(struct viewer *viewer, struct match anchor, int direction,
                            bool from_match)
{
    static const struct chore_kind kind = {find, finish_searching, release_searching};
    struct error unused;
    struct searching *searching = memory_alloc(1, sizeof *searching);
    searching->regex = compile(viewer->search.pattern, &unused);
    searching->request =
        (struct match_request){searching->regex, viewer->search.rank_index, viewer->subject->bounds,
                               anchor, KEPT_MATCHES_EACH_SIDE};
    searching->direction = direction;
    searching->from_match = from_match;
    background_start(&viewer->background, SLOT_SEARCH, &kind, viewer->subject, searching);
}

static bool begin(struct viewer *viewer, const char *pattern, size_t rank_index, int64_t from_ns,
                  struct error *error)
{
    struct search *search = &viewer->search;
    struct regex *regex = compile(pattern, error);
    if (regex == NULL) {
        return false;
    }
    search_forget_matches(viewer);
    search_free(search);
    search->pattern = memory_copy_text(pattern);
    search->regex = regex;
    search->serial++;
    search->lit = true;
    search->rank_index = rank_index;
    start_searching(viewer, (struct match){.start_ns = from_ns}, 1, false);
    return true;
}

bool search_submit(struct viewer *viewer, const char *pattern, struct error *error)
{
    if (pattern[0] == '\0') {
        search_move(viewer, 1);
        return true;
    }
    return begin(viewer, pattern, MATCHES_ANY_RANK, viewer->position.viewport.left_ns, error);
}

void search_for_name(struct viewer *viewer, const char *name, size_t rank_index, int64_t from_ns)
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
    if (!begin(viewer, pattern.bytes, rank_index, from_ns, &error)) {
        state_warn(viewer, "%s", error.message);
    }
    buffer_free(&pattern);
}

bool search_is_at_match(const struct viewer *viewer)
{
    const struct search *search = &viewer->search;
    const struct selection *selection = &viewer->position.selection;
    return search->visited && selection->chosen &&
           selection->rank_index == search->current.rank_index &&
           selection->pick.time.start_ns == search->current.start_ns;
}

void search_move(struct viewer *viewer, int direction)
{
    struct search *search = &viewer->search;
    if (search->pattern == NULL) {
        state_warn(viewer, "no search yet: %s begins one",
                   keymap_hint(&viewer->keymap, ACTION_SEARCH).text);
        return;
    }
    search->lit = true;
    if (background_busy(&viewer->background, SLOT_SEARCH)) {
        search->owed_moves += direction;
        return;
    }
    const bool from_match =
        search_is_at_match(viewer) || (search->visited && viewer->open_ranks.jumping);
    const struct match anchor =
        from_match ? search->current : (struct match){.start_ns = viewer->position.cursor_ns};
    if (search->found) {
        move_from(viewer, anchor, direction, from_match, false);
    } else {
        start_searching(viewer, anchor, direction, false);
    }
}

bool search_cancel(struct viewer *viewer)
{
    const bool was_lit = viewer->search.lit;
    if (background_busy(&viewer->background, SLOT_SEARCH)) {
        state_remark(viewer, "search cancelled");
    }
    background_cancel(&viewer->background, SLOT_SEARCH);
    viewer->search.owed_moves = 0;
    viewer->search.lit = false;
    return was_lit;
}

void search_forget_matches(struct viewer *viewer)
{
    struct search *search = &viewer->search;
    background_cancel(&viewer->background, SLOT_SEARCH);
    VECTOR_FREE(&search->matches.kept);
    search->found = search->visited = false;
    search->owed_moves = 0;
    search->rank_index = MATCHES_ANY_RANK;
}

void search_free(struct search *search)
{
    if (search->regex != NULL) {
        regex_free(search->regex);
    }
    free(search->pattern);
}
