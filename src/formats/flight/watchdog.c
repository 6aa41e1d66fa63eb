/* The lines that NCCL's watchdog logs when a call times out, among any others: a rank for each that
 * logged anything, with an unfinished call for each timeout. */
#include "base/hash.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "formats/flight/calls.h"
#include "formats/logs/log_lines.h"
#include "formats/path_numbers.h"
#include "formats/tracks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DAY_NS (86400 * NS_PER_S)
#define MOST_FIELD_BYTES 128

/* A timeout ends a job, so a long log is searched near its end; a compressed one from its start. */
#define MOST_SEARCHED_BYTES (8 << 20)

struct timeout {
    int32_t rank;
    int64_t sequence;
    int64_t elements;
    int64_t waited_ns;
    int64_t logged_ns; /* since the year began, or UNKNOWN */
    name_id operation; /* these are the reader's names */
    name_id group;
    name_id description;
};

struct reader {
    struct track_builder builder;
    struct names names;
    int32_t own_rank; /* by the file's name, or UNKNOWN */
    VECTOR(struct timeout) timeouts;
    struct map latest;  /* by rank and sequence number: an index in `timeouts` */
    struct map told;    /* the timeouts that were seen, by all that they say */
    struct map tracks;  /* by rank */
    bool guessed_ranks; /* from a line's own "Rank", which may be one within a group */
};

/* Steps over the digits that come next. UNKNOWN if there are none. */
static int64_t take_number(struct slice *text)
{
    const char *first = text->at;
    while (text->at < text->end && *text->at >= '0' && *text->at <= '9') {
        text->at++;
    }
    int64_t number = UNKNOWN;
    quantity_parse_integer(first, (size_t)(text->at - first), &number);
    return number;
}

static int64_t number_after(struct slice text, const char *words)
{
    return slice_skip_past(&text, words) ? take_number(&text) : UNKNOWN;
}

/* Moves on to the fields of a timed-out call. Older versions of PyTorch log no sequence number. */
static bool skip_to_work(struct slice *text)
{
    for (struct slice rest = *text; slice_skip_past(&rest, "WorkNCCL(");) {
        const size_t length = strlen("SeqNum=");
        if (slice_length(rest) >= length &&
            (memcmp(rest.at, "SeqNum=", length) == 0 || memcmp(rest.at, "OpType=", length) == 0)) {
            *text = rest;
            return true;
        }
    }
    return false;
}

/* Steps over the text up to any of `stops`. */
static name_id take_word(struct reader *reader, struct slice *text, const char *stops)
{
    const char *first = text->at;
    while (text->at < text->end && text->at - first < MOST_FIELD_BYTES &&
           strchr(stops, *text->at) == NULL) {
        text->at++;
    }
    return names_intern(&reader->names, first, (size_t)(text->at - first));
}

static bool take_byte(struct slice *text, char byte)
{
    const bool comes = text->at < text->end && *text->at == byte;
    text->at += comes;
    return comes;
}

/* "[E710 18:00:32.426182607" has a month and a day, but no year. */
static int64_t find_time(struct slice text)
{
    static const int64_t days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    const int64_t date = slice_skip_past(&text, "[E") ? take_number(&text) : UNKNOWN;
    const int64_t hour = take_byte(&text, ' ') ? take_number(&text) : UNKNOWN;
    const int64_t minute = take_byte(&text, ':') ? take_number(&text) : UNKNOWN;
    const char *seconds = text.at + take_byte(&(struct slice){text.at, text.end}, ':');
    const char *end = memchr(text.at, ' ', slice_length(text));
    int64_t seconds_ns = 0;
    if (date < 100 || date >= 1300 || hour < 0 || hour > 23 || minute < 0 || minute > 59 ||
        end == NULL || !quantity_parse_decimal(seconds, (size_t)(end - seconds), 9, &seconds_ns) ||
        seconds_ns < 0 || seconds_ns > 61 * NS_PER_S) {
        return UNKNOWN;
    }
    return (days_before[date / 100 - 1] + date % 100) * DAY_NS +
           (hour * 60 + minute) * 60 * NS_PER_S + seconds_ns;
}

/* "[PG ID 2 PG GUID 5(tp) Rank 1]" or, in older logs, "[PG 5 (tp) Rank 1]". */
static void read_group(struct reader *reader, struct slice text, struct timeout *timeout)
{
    if (!slice_skip_past(&text, "PG GUID ") && !slice_skip_past(&text, "[PG ")) {
        return;
    }
    timeout->group = take_word(reader, &text, " (]");
    take_byte(&text, ' ');
    timeout->description = take_byte(&text, '(') ? take_word(reader, &text, ")") : NAME_EMPTY;
}

static size_t find_track(struct reader *reader, int32_t rank)
{
    size_t track = map_get(&reader->tracks, (uint32_t)rank);
    if (track == MAP_ABSENT) {
        char number[16];
        snprintf(number, sizeof number, "%d", rank);
        track = tracks_find(&reader->builder, TRACK_THREAD, tracks_name(&reader->builder, number),
                            tracks_name(&reader->builder, "timeouts"));
    }
    if (track != TRACK_NONE) {
        struct track_owner owner = TRACK_OWNER_UNKNOWN;
        owner.place.rank = rank;
        tracks_set_owner(&reader->builder, track, owner);
        map_put(&reader->tracks, (uint32_t)rank, track);
    }
    return track;
}

/* The same timeout is logged again with the exception that it raises. */
static void read_timeout(struct reader *reader, int32_t rank, struct slice text, struct slice work)
{
    struct timeout timeout = {rank, number_after(work, "SeqNum="), number_after(work, "NumelIn="),
                              .logged_ns = find_time(text)};
    timeout.operation =
        slice_skip_past(&work, "OpType=") ? take_word(reader, &work, ",)") : NAME_EMPTY;
    const int64_t waited_ms = quantity_max(number_after(work, "ran for "), 0);
    timeout.waited_ns = quantity_min(waited_ms, DAY_NS / NS_PER_MS) * NS_PER_MS;
    const uint64_t place = hash_mix((uint32_t)rank, hash_mix(0, (uint64_t)timeout.sequence));
    const uint64_t all = hash_mix(hash_mix(place, timeout.operation), (uint64_t)timeout.elements);
    if (map_get(&reader->told, all) == MAP_ABSENT) {
        map_put(&reader->told, all, reader->timeouts.count);
        VECTOR_PUSH(&reader->timeouts, timeout);
    }
    map_put(&reader->latest, place, map_get(&reader->told, all));
    read_group(reader, text, &reader->timeouts.at[map_get(&reader->told, all)]);
}

/* What one rank wrote on a line. `rank` is UNKNOWN if it has no prefix. */
static void read_message(struct reader *reader, int32_t rank, struct slice text)
{
    struct slice work = text;
    const bool times_out = skip_to_work(&work);
    const int64_t sequence =
        quantity_max(number_after(text, "work sequence id: "),
                     quantity_max(number_after(text, "watchdog at work: "),
                                  number_after(text, "Timeout at NCCL work: ")));
    if (rank == UNKNOWN && (times_out || sequence != UNKNOWN)) {
        const int64_t within = number_after(text, "Rank ");
        rank =
            reader->own_rank != UNKNOWN || within >= INT32_MAX ? reader->own_rank : (int32_t)within;
        reader->guessed_ranks |= reader->own_rank == UNKNOWN;
    }
    if (rank == UNKNOWN || find_track(reader, rank) == TRACK_NONE) {
        return;
    }
    const size_t index =
        map_get(&reader->latest, hash_mix((uint32_t)rank, hash_mix(0, (uint64_t)sequence)));
    if (times_out) {
        read_timeout(reader, rank, text, work);
    } else if (sequence != UNKNOWN && index != MAP_ABSENT) {
        read_group(reader, text, &reader->timeouts.at[index]);
    }
}

/* Only "[rank3]:" is a global rank. One rank's line may begin in the middle of another's. */
static bool read_line(void *context, struct slice line, int64_t offset)
{
    (void)offset;
    int32_t rank = UNKNOWN;
    for (struct slice rest = line; slice_skip_past(&rest, "[rank");) {
        const char *prefix = rest.at - strlen("[rank");
        const int64_t number = take_number(&rest);
        if (number != UNKNOWN && number < INT32_MAX && take_byte(&rest, ']') &&
            take_byte(&rest, ':')) {
            read_message(context, rank, (struct slice){line.at, prefix});
            rank = (int32_t)number;
            line.at = rest.at;
        }
    }
    read_message(context, rank, line);
    return true;
}

static int compare_timeouts(const void *a, const void *b)
{
    return COMPARE(((const struct timeout *)a)->rank, ((const struct timeout *)b)->rank);
}

static void add_call(const struct reader *reader, const struct timeout *timeout, int64_t latest_ns,
                     struct rank *rank)
{
    const struct names *names = &reader->names;
    const char *spelling = names_text(names, timeout->operation);
    struct call call = flight_call(spelling);
    call.end_ns = timeout->logged_ns != UNKNOWN ? timeout->logged_ns : latest_ns;
    call.start_ns = call.end_ns - timeout->waited_ns;
    call.sequence = timeout->sequence;
    call.record = RECORD_NO_OFFSET + (record_id)(timeout - reader->timeouts.at);
    call.unfinished = true;
    if (timeout->elements != UNKNOWN && call.kind != CALL_BATCH) {
        char text[48];
        snprintf(text, sizeof text, "%" PRId64 " elements", timeout->elements);
        call.tensors = names_intern_text(&rank->names, text);
    }
    if (timeout->group != NAME_EMPTY) {
        call.group = (int32_t)rank->groups.count;
        const name_id name = names_carry(&rank->names, names, timeout->group);
        if (call.group > 0 && VECTOR_LAST(&rank->groups).name == name) {
            call.group--;
        } else {
            VECTOR_PUSH(&rank->groups, (struct process_group){
                                           name, .description = names_carry(&rank->names, names,
                                                                            timeout->description)});
        }
    }
    flight_add_call(rank, call, spelling);
    const struct span_fields span = {call.start_ns,
                                     call.end_ns,
                                     call.record,
                                     names_intern_text(&rank->detail->names, spelling),
                                     .role = ROLE_COMMUNICATION,
                                     .span_class = operation_class(call.operation)};
    detail_add_span(rank->detail, &rank->detail->tracks.at[0].spans, &span);
}

/* Ranks and timeouts are both in order of rank. */
static void add_calls(struct reader *reader, const struct ranks *ranks)
{
    int64_t latest_ns = DAY_NS;
    for (size_t i = 0; i < reader->timeouts.count; i++) {
        latest_ns = quantity_max(latest_ns, reader->timeouts.at[i].logged_ns);
    }
    VECTOR_SORT(&reader->timeouts, compare_timeouts);
    for (size_t i = 0, next = 0; i < ranks->count; i++) {
        struct rank *rank = ranks->at[i];
        for (; next < reader->timeouts.count && reader->timeouts.at[next].rank == rank->place.rank;
             next++) {
            add_call(reader, &reader->timeouts.at[next], latest_ns, rank);
        }
        detail_sort(rank->detail);
        flight_finish_rank(rank, CALLS_LOGGED);
    }
}

static bool read_watchdog_log(struct source *source, const struct read_options *options,
                              struct recording *recording, struct error *error)
{
    (void)options;
    const struct path_rank named = path_find_rank(path_base_name(source_name(source)));
    struct reader reader = {.own_rank = named.named ? named.number : UNKNOWN};
    tracks_open(&reader.builder, source_name(source), recording);
    bool read = log_lines_read(source, read_line, &reader, &recording->problems, error);
    if (reader.tracks.count == 0 && reader.own_rank != UNKNOWN) {
        find_track(&reader, reader.own_rank);
    }
    read = read && tracks_settle(&reader.builder, error) && tracks_part(&reader.builder, error) &&
           (recording->ranks.count > 0 ||
            error_set(error, "%s: no line says which rank wrote it", source_name(source)));
    if (read) {
        add_calls(&reader, &recording->ranks);
    }
    if (reader.guessed_ranks) {
        problems_note(&recording->problems, "some lines lack the prefix [rankN], so their own "
                                            "\"Rank\" is taken, which may be one within a group");
    }
    tracks_close(&reader.builder);
    names_free(&reader.names);
    VECTOR_FREE(&reader.timeouts);
    map_free(&reader.latest);
    map_free(&reader.told);
    map_free(&reader.tracks);
    return read;
}

static bool sniff_watchdog_log(const struct file_head *head)
{
    if (log_is_quoted(head) || !log_is_text(head)) {
        return false;
    }
    const bool found = skip_to_work(&(struct slice){head->bytes, head->bytes + head->length});
    struct error ignored;
    struct source *source =
        !found && head->locator != NULL && log_goes_on(head, strstr(head->bytes, "[rank") != NULL)
            ? source_open_locator(head->locator, NULL, &ignored)
            : NULL;
    if (source == NULL) {
        return found;
    }
    char *bytes = memory_resize(NULL, MOST_SEARCHED_BYTES, 1);
    uint64_t size = 0;
    size_t length = 0;
    const bool read = source_is_seekable(source, &size) && size > MOST_SEARCHED_BYTES
                          ? source_read_at(source, size - MOST_SEARCHED_BYTES, bytes,
                                           MOST_SEARCHED_BYTES, &length, &ignored)
                          : source_read(source, bytes, MOST_SEARCHED_BYTES, &length, &ignored);
    const bool found_later = read && skip_to_work(&(struct slice){bytes, bytes + length});
    free(bytes);
    source_close(source);
    return found_later;
}

const struct format format_watchdog_log = {
    .name = "watchdog-log",
    .description = "a log with timeouts of NCCL's watchdog",
    .use = FORMAT_TIMED,
    .sniff = sniff_watchdog_log,
    .read = read_watchdog_log,
    .is_log = true,
};
