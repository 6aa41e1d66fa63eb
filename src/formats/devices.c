#include "formats/devices.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <string.h>

/* A rank may touch another's GPU to make a context or copy a tensor. A device whose kernels take
 * less than this part of the busiest one's gets no row, and its streams join that one's. */
#define LEAST_PART_OF_BUSIEST 100

typedef uint64_t row_set;

struct device {
    int32_t number;
    int64_t kernel_ns;
    size_t row;
};

struct parting {
    struct rank *rank;
    VECTOR(struct device) devices; /* in the order of their tracks */
    struct map device_of;          /* by a stream's process id */
    struct map row_of;             /* by correlation */
    VECTOR(struct rank *) rows;
};

static int32_t ending_number(const char *text)
{
    const char *end = text + strlen(text);
    const char *first = end;
    while (first > text && first[-1] >= '0' && first[-1] <= '9') {
        first--;
    }
    int64_t number = UNKNOWN;
    quantity_parse_integer(first, (size_t)(end - first), &number);
    return number < INT32_MAX ? (int32_t)number : UNKNOWN;
}

static void find_devices(struct parting *parting)
{
    const struct detail *detail = parting->rank->detail;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        const int32_t number = ending_number(names_text(&detail->names, track->process));
        if (track->kind != TRACK_STREAM || number == UNKNOWN) {
            continue;
        }
        if (map_get(&parting->device_of, track->process) == MAP_ABSENT) {
            map_put(&parting->device_of, track->process, parting->devices.count);
            VECTOR_PUSH(&parting->devices, (struct device){.number = number});
        }
    }
    for (size_t i = 0; i < detail->tracks.count && parting->devices.count > 1; i++) {
        const struct track *track = &detail->tracks.at[i];
        const size_t device = map_get(&parting->device_of, track->process);
        for (size_t j = 0; j < track->spans.count && device != MAP_ABSENT; j++) {
            const struct span *span = &track->spans.at[j];
            int64_t *kernel_ns = &parting->devices.at[device].kernel_ns;
            *kernel_ns =
                quantity_add(*kernel_ns, span->role == ROLE_KERNEL ? span_length_ns(span) : 0);
        }
    }
}

/* Gives each device its row, and returns how many there are. Sets the rank's own device. */
static size_t choose_rows(struct parting *parting)
{
    struct device *busiest = parting->devices.at;
    for (size_t i = 0; i < parting->devices.count; i++) {
        busiest = parting->devices.at[i].kernel_ns > busiest->kernel_ns ? &parting->devices.at[i]
                                                                        : busiest;
    }
    parting->rank->device_number = busiest->number;
    size_t count = 0;
    for (size_t i = 0; i < parting->devices.count; i++) {
        struct device *device = &parting->devices.at[i];
        device->row =
            device->kernel_ns > busiest->kernel_ns / LEAST_PART_OF_BUSIEST ? count++ : SIZE_MAX;
    }
    return count;
}

static void add_row(struct parting *parting, int32_t device, const char *noun)
{
    const struct rank *whole = parting->rank;
    struct rank *row = rank_new(rank_file(whole, 0));
    struct buffer label = {0};
    buffer_format(&label, "%s %d", noun, device);
    if (whole->place.rank != UNKNOWN) {
        buffer_format(&label, " of rank %d", whole->place.rank);
    }
    /* Further rows are numbered past the job's ranks, so that none passes for a missing one. */
    const int64_t number = whole->place.rank + (int64_t)parting->rows.count * whole->world_size;
    if (whole->place.rank != UNKNOWN && whole->world_size != UNKNOWN && number < INT32_MAX) {
        row->place.rank = (int32_t)number;
    }
    row->device_number = device;
    row->label = names_intern_text(&row->names, label.bytes);
    row->host = names_carry(&row->names, &whole->names, whole->host);
    row->time_base = whole->time_base;
    buffer_free(&label);
    VECTOR_PUSH(&parting->rows, row);
}

static bool is_step(const struct detail *detail, const struct span *span)
{
    return span->role == ROLE_ANNOTATION &&
           (detail_facts(detail, span)->step != UNKNOWN ||
            text_starts_with(names_text(&detail->names, span->name), "ProfilerStep"));
}

/* The rows of each span of a host's track, which the caller frees. */
static row_set *find_rows(const struct parting *parting, const struct spans *spans)
{
    row_set *rows = memory_alloc(spans->count, sizeof *rows);
    size_t *parents = memory_alloc(spans->count, sizeof *parents); /* one past; 0 for none */
    for (size_t i = 0; i < spans->count; i++) {
        size_t parent = i;
        while (parent > 0 && span_end_ns(&spans->at[parent - 1]) <= spans->at[i].start_ns) {
            parent = parents[parent - 1];
        }
        parents[i] = parent;
        const size_t row = map_get(&parting->row_of, span_correlation(&spans->at[i]));
        rows[i] = row != MAP_ABSENT ? (row_set)1 << row : 0;
    }
    row_set of_thread = 0;
    for (size_t i = spans->count; i-- > 0;) {
        *(parents[i] > 0 ? &rows[parents[i] - 1] : &of_thread) |= rows[i];
    }
    for (size_t i = 0; i < spans->count; i++) {
        const row_set around = parents[i] > 0 ? rows[parents[i] - 1] : of_thread;
        rows[i] = rows[i] != 0 ? rows[i] : around != 0 ? around : 1;
    }
    for (size_t i = 0; i < spans->count; i++) {
        rows[i] = is_step(parting->rank->detail, &spans->at[i]) ? UINT64_MAX : rows[i];
    }
    free(parents);
    return rows;
}

/* The first row also takes the marks and samples. */
static void share_track(struct parting *parting, size_t index)
{
    struct detail *detail = parting->rank->detail;
    struct track whole = detail->tracks.at[index];
    row_set *rows = find_rows(parting, &whole.spans);
    for (size_t row = 0; row < parting->rows.count; row++) {
        struct track *part = &detail->tracks.at[index];
        *part = row == 0 ? whole
                         : (struct track){.kind = whole.kind,
                                          .name = whole.name,
                                          .process = whole.process,
                                          .thread = whole.thread};
        part->spans = (struct spans){0};
        for (size_t i = 0; i < whole.spans.count; i++) {
            if ((rows[i] >> row & 1) != 0) {
                VECTOR_PUSH(&part->spans, whole.spans.at[i]);
            }
        }
        if (part->spans.count + part->marks.count + part->samples.count > 0) {
            detail_take_track(parting->rows.at[row]->detail, detail, index);
        }
    }
    VECTOR_FREE(&whole.spans);
    free(rows);
}

static void fill_rows(struct parting *parting)
{
    struct detail *detail = parting->rank->detail;
    size_t busiest_row = 0;
    while (parting->rows.at[busiest_row]->device_number != parting->rank->device_number) {
        busiest_row++;
    }
    size_t *rows = memory_alloc(detail->tracks.count, sizeof *rows); /* one past; 0 for a host's */
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        const size_t device = map_get(&parting->device_of, track->process);
        if (device == MAP_ABSENT || track->kind == TRACK_THREAD) {
            continue;
        }
        const size_t row = parting->devices.at[device].row;
        rows[i] = (row != SIZE_MAX ? row : busiest_row) + 1;
        for (size_t j = 0; j < track->spans.count; j++) {
            if (span_correlation(&track->spans.at[j]) != 0) {
                map_put(&parting->row_of, span_correlation(&track->spans.at[j]), rows[i] - 1);
            }
        }
    }
    for (size_t i = 0; i < detail->tracks.count; i++) {
        if (rows[i] == 0) {
            share_track(parting, i);
            continue;
        }
        /* The row says which device it is, unless it took in another's streams. */
        struct track *track = &detail->tracks.at[i];
        const char *own = strstr(names_text(&detail->names, track->name), ": ");
        if (own != NULL && track->kind == TRACK_STREAM &&
            parting->devices.at[map_get(&parting->device_of, track->process)].row != SIZE_MAX) {
            track->name = names_intern_text(&detail->names, own + strlen(": "));
        }
        detail_take_track(parting->rows.at[rows[i] - 1]->detail, detail, i);
    }
    free(rows);
}

void devices_part(struct recording *recording, const char *noun)
{
    struct rank *rank = VECTOR_LAST(&recording->ranks);
    struct parting parting = {.rank = rank};
    find_devices(&parting);
    const size_t count = parting.devices.count > 0 ? choose_rows(&parting) : 0;
    if (count > DEVICES_MOST) {
        rank->device_number = UNKNOWN;
        problems_add(&recording->problems, PROBLEM_OVER_LIMIT, rank_file(rank, 0),
                     PROBLEM_NO_OFFSET, 1,
                     "a process drives more than %d devices, so they share one row", DEVICES_MOST);
    } else if (count > 1) {
        for (size_t i = 0; i < parting.devices.count; i++) {
            if (parting.devices.at[i].row != SIZE_MAX) {
                add_row(&parting, parting.devices.at[i].number, noun);
            }
        }
        fill_rows(&parting);
        struct rank *first = parting.rows.at[0];
        detail_free(rank->detail);
        rank->detail = first->detail;
        first->detail = NULL;
        rank->device_number = first->device_number;
        rank->label = names_carry(&rank->names, &first->names, first->label);
        rank_free(first);
        VECTOR_APPEND(&recording->ranks, parting.rows.at + 1, count - 1);
        problems_note(&recording->problems,
                      "a process drives several devices, so each is numbered as a rank of its own");
    }
    VECTOR_FREE(&parting.devices);
    VECTOR_FREE(&parting.rows);
    map_free(&parting.device_of);
    map_free(&parting.row_of);
}
