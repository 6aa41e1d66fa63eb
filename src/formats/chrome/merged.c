#include "formats/chrome/merged.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <string.h>

/* Where in the file a track's or a process's spans are. */
struct region {
    struct interval offsets;
    uint32_t process;
};

struct regions {
    VECTOR_FIELDS(struct region);
};

static bool is_host(const struct chrome_trace *trace, size_t process)
{
    return (trace->processes.at[process].signs & SIGN_OPERATOR) != 0;
}

static int32_t rank_in(const char *text)
{
    const char *at = strcasestr(text, "rank");
    int64_t number = UNKNOWN;
    if (at != NULL) {
        at += strlen("rank");
        at += strspn(at, " _-=:[");
        quantity_parse_integer(at, strspn(at, "0123456789"), &number);
    }
    return number < INT32_MAX ? (int32_t)number : UNKNOWN;
}

static int32_t named_rank(const struct chrome_trace *trace, size_t index)
{
    const struct track_process *process = &trace->builder.processes.at[index];
    const name_id names[] = {process->name, process->label, process->id};
    int32_t rank = UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(names) && rank == UNKNOWN; i++) {
        rank = rank_in(chrome_text(trace, names[i]));
    }
    return rank;
}

/* Maps each rank to its host. Empty unless the hosts' names all give one, and no two the same. */
static struct map hosts_by_rank(const struct chrome_trace *trace)
{
    struct map hosts = {0};
    for (size_t i = 0; i < trace->processes.count; i++) {
        if (!is_host(trace, i)) {
            continue;
        }
        int32_t rank = named_rank(trace, i);
        if (rank == UNKNOWN || map_get(&hosts, (uint64_t)rank) != MAP_ABSENT) {
            map_free(&hosts);
            return (struct map){0};
        }
        map_put(&hosts, (uint64_t)rank, i);
    }
    return hosts;
}

static struct interval offsets_of(const struct track *track)
{
    struct interval offsets = INTERVAL_NOTHING;
    for (size_t i = 0; i < track->spans.count; i++) {
        int64_t offset = (int64_t)span_record(&track->spans.at[i]);
        offsets = interval_cover(offsets, (struct interval){offset, offset + 1});
    }
    return offsets;
}

static int compare_regions(const void *a, const void *b)
{
    return COMPARE(((const struct region *)a)->offsets.start_ns,
                   ((const struct region *)b)->offsets.start_ns);
}

/* The hosts in the file's order, each with the bytes from its first span to the next one's.
 * Empty if their spans are mixed, as in a file that was sorted by time. */
static struct regions hosts_in_order(const struct chrome_trace *trace)
{
    struct region *own = memory_alloc(trace->processes.count, sizeof *own);
    for (uint32_t i = 0; i < trace->processes.count; i++) {
        own[i] = (struct region){INTERVAL_NOTHING, i};
    }
    for (size_t i = 0; i < trace->signs.count; i++) {
        struct interval *offsets = &own[chrome_process_of(trace, i)].offsets;
        *offsets = interval_cover(*offsets, offsets_of(tracks_at(&trace->builder, i)));
    }
    struct regions hosts = {0};
    for (size_t i = 0; i < trace->processes.count; i++) {
        if (is_host(trace, i) && trace->processes.at[i].has_spans) {
            VECTOR_PUSH(&hosts, own[i]);
        }
    }
    free(own);
    VECTOR_SORT(&hosts, compare_regions);
    for (size_t i = 0; i < hosts.count; i++) {
        int64_t next = i + 1 < hosts.count ? hosts.at[i + 1].offsets.start_ns : INT64_MAX;
        hosts.count = hosts.at[i].offsets.end_ns <= next ? hosts.count : 0;
        hosts.at[i].offsets.end_ns = next;
    }
    return hosts;
}

static int compare_with_region(const void *offset, const void *region)
{
    const struct interval *offsets = &((const struct region *)region)->offsets;
    return *(const int64_t *)offset < offsets->start_ns
               ? -1
               : *(const int64_t *)offset >= offsets->end_ns;
}

/* Kineto writes a rank's operators before its kernels. */
static size_t host_before(const struct regions *hosts, const struct track *track)
{
    struct interval offsets = offsets_of(track);
    const struct region *host = hosts->count == 0
                                    ? NULL
                                    : bsearch(&offsets.start_ns, hosts->at, hosts->count,
                                              sizeof *hosts->at, compare_with_region);
    return host != NULL && offsets.end_ns <= host->offsets.end_ns ? host->process : MAP_ABSENT;
}

bool chrome_find_hosts(struct chrome_trace *trace)
{
    struct map by_rank = hosts_by_rank(trace);
    struct regions in_order = hosts_in_order(trace);
    size_t *hosts = memory_alloc(trace->signs.count, sizeof *hosts);
    bool certain = true;
    for (size_t i = 0; i < trace->signs.count && certain; i++) {
        const struct track *track = tracks_at(&trace->builder, i);
        const size_t own = (size_t)chrome_process_of(trace, i);
        hosts[i] = is_host(trace, own) ? own : map_get(&by_rank, (uint64_t)named_rank(trace, own));
        hosts[i] = hosts[i] != MAP_ABSENT ? hosts[i] : host_before(&in_order, track);
        certain = hosts[i] != MAP_ABSENT || (trace->signs.at[i] & SIGN_DEVICE) == 0 ||
                  track->spans.count == 0;
    }
    for (size_t i = 0; i < trace->signs.count && certain; i++) {
        if (hosts[i] != MAP_ABSENT && !track_is_empty(tracks_at(&trace->builder, i))) {
            struct track_owner owner = {.place = PLACE_UNKNOWN,
                                        .process = (int32_t)hosts[i],
                                        .is_process = by_rank.count == 0};
            owner.place.rank = owner.is_process ? UNKNOWN : named_rank(trace, hosts[i]);
            tracks_set_owner(&trace->builder, i, owner);
        }
    }
    free(hosts);
    map_free(&by_rank);
    VECTOR_FREE(&in_order);
    return certain;
}
