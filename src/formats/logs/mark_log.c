#include "formats/logs/mark_log.h"

#include "base/quantity.h"
#include "formats/logs/log_lines.h"
#include "io/json_syntax.h"

#include <string.h>
#include <time.h>

#define MOST_FIELD_BYTES 1024
#define MOST_PREFIX_BYTES 200
#define ZONE_STEP_NS (NS_PER_S * 15 * 60)
/* How far a text that shows no sign of being AReaL's is searched for a first mark. */
#define MOST_SEARCHED_BYTES (INT64_C(8) << 20)

struct log_reader {
    struct mark_log *log;
    struct problems *problems;
    const char *file;
    int64_t offset; /* of the current line */
    bool saw_clock;
    int64_t search_bytes; /* how far a first find is looked for; 0 to read all */
};

static void skip_blanks(struct slice *text)
{
    while (text->at < text->end && (*text->at == ' ' || *text->at == '\t')) {
        text->at++;
    }
}

/* Reads what stands between two `fence`s, the first of which comes next. */
static bool take_fenced(struct slice *text, char fence, struct slice *inside)
{
    skip_blanks(text);
    if (text->at == text->end || *text->at != fence) {
        return false;
    }
    const size_t left = slice_length(*text) - 1;
    const char *close =
        memchr(text->at + 1, fence, (size_t)quantity_min((int64_t)left, MOST_FIELD_BYTES));
    if (close == NULL) {
        return false;
    }
    *inside = (struct slice){text->at + 1, close};
    skip_blanks(inside);
    while (inside->end > inside->at && inside->end[-1] == ' ') {
        inside->end--;
    }
    text->at = close + 1;
    return inside->at < inside->end;
}

/* The digits and points that come next, after any blanks, colon or dash. */
static struct slice take_number(struct slice *text)
{
    while (text->at < text->end && *text->at != '\0' && strchr(" \t:-", *text->at) != NULL) {
        text->at++;
    }
    const char *start = text->at;
    while (text->at < text->end && (json_is_digit(*text->at) || *text->at == '.')) {
        text->at++;
    }
    return (struct slice){start, text->at};
}

static bool take_real(struct slice *text, double *value)
{
    const struct slice number = take_number(text);
    int64_t thousandths = 0;
    if (!quantity_parse_decimal(number.at, slice_length(number), 3, &thousandths)) {
        return false;
    }
    *value = (double)thousandths / 1000;
    return true;
}

/* Reads `count` digits and then, if it is there, one of `separators`. */
static bool take_digits(struct slice *text, int count, const char *separators, int *value)
{
    *value = 0;
    for (int i = 0; i < count; i++, text->at++) {
        if (text->at == text->end || !json_is_digit(*text->at)) {
            return false;
        }
        *value = *value * 10 + (*text->at - '0');
    }
    if (text->at < text->end && *text->at != '\0' && strchr(separators, *text->at) != NULL) {
        text->at++;
    }
    return true;
}

/* "20240530-10:15:02.123" or "2024-05-30 10:15:02,123". */
static bool take_clock(struct slice text, int64_t *clock_ns)
{
    struct tm date = {0};
    if (!take_digits(&text, 4, "-/", &date.tm_year) || !take_digits(&text, 2, "-/", &date.tm_mon) ||
        !take_digits(&text, 2, "- T", &date.tm_mday) ||
        !take_digits(&text, 2, ":", &date.tm_hour) || text.at[-1] != ':' ||
        !take_digits(&text, 2, ":", &date.tm_min) || !take_digits(&text, 2, ".,", &date.tm_sec) ||
        date.tm_year < 1970 || date.tm_year > 2100) {
        return false;
    }
    date.tm_year -= 1900;
    date.tm_mon -= 1;
    *clock_ns = (int64_t)timegm(&date) * NS_PER_S;
    for (int64_t unit = NS_PER_S / 10; text.at < text.end && json_is_digit(*text.at); unit /= 10) {
        *clock_ns += unit * (*text.at++ - '0');
    }
    return true;
}

/* Launchers put their own words in front of the logger's, so the clock may not come first. */
static bool find_clock(struct slice line, int64_t *clock_ns)
{
    for (const char *at = line.at; at < line.end && at - line.at < MOST_PREFIX_BYTES; at++) {
        if (json_is_digit(*at) && (at == line.at || !json_is_digit(at[-1])) &&
            take_clock((struct slice){at, line.end}, clock_ns)) {
            return true;
        }
    }
    return false;
}

static void learn_zone(struct mark_log *log, struct slice line, int64_t time_ns)
{
    int64_t clock_ns = 0;
    if (log->zone_known || !find_clock(line, &clock_ns)) {
        return;
    }
    const int64_t day_ns = NS_PER_S * 24 * 3600;
    const int64_t ahead_ns = time_ns - clock_ns;
    if (ahead_ns > -day_ns && ahead_ns < day_ns) {
        log->zone_ns =
            (ahead_ns + day_ns + ZONE_STEP_NS / 2) / ZONE_STEP_NS * ZONE_STEP_NS - day_ns;
        log->zone_known = true;
    }
}

/* The "&7&" that follows a mark's time, before any next mark. */
static int64_t find_step(struct slice text)
{
    while (text.at < text.end && *text.at != '&' && *text.at != '*') {
        text.at++;
    }
    struct slice digits;
    int64_t step = UNKNOWN;
    if (take_fenced(&text, '&', &digits) &&
        quantity_parse_integer(digits.at, slice_length(digits), &step) && step >= 0) {
        return step;
    }
    return UNKNOWN;
}

/* Processes that share a log sometimes put several marks on one line. */
static void read_marks(struct log_reader *reader, struct slice line)
{
    const char *star = line.at;
    while ((star = memchr(star, '*', (size_t)(line.end - star))) != NULL) {
        struct slice text = {star++, line.end};
        struct slice name;
        struct slice identifier;
        struct slice digits;
        if (!take_fenced(&text, '*', &name) || !take_fenced(&text, '#', &identifier)) {
            continue;
        }
        struct time_mark mark = {.offset = reader->offset};
        if (!take_fenced(&text, '$', &digits) ||
            !quantity_parse_decimal(digits.at, slice_length(digits), 0, &mark.time_ns) ||
            mark.time_ns < 0 || mark.time_ns > TIME_LIMIT_NS) {
            problems_add(reader->problems, PROBLEM_BAD_RECORD, reader->file, reader->offset, 1,
                         "the mark %.*s has no time in nanoseconds between two $",
                         (int)slice_length(name), name.at);
            continue;
        }
        struct mark_log *log = reader->log;
        mark.name = names_intern(&log->names, name.at, slice_length(name));
        mark.identifier = names_intern(&log->names, identifier.at, slice_length(identifier));
        mark.step = find_step(text);
        VECTOR_PUSH(&log->marks, mark);
        learn_zone(log, line, mark.time_ns);
        star = text.at;
    }
}

static void read_sample(struct log_reader *reader, struct slice line)
{
    struct slice text = line;
    if (!slice_skip_past(&text, "Worker Index")) {
        return;
    }
    const struct slice worker = take_number(&text);
    if (slice_length(worker) == 0 || !slice_skip_past(&text, "GPU")) {
        return;
    }
    const struct slice gpu = take_number(&text);
    if (!slice_skip_past(&text, "Compute Utilization")) {
        return;
    }
    struct gpu_sample sample = {.used_mb = -1};
    int64_t number = 0;
    if (!quantity_parse_integer(gpu.at, slice_length(gpu), &number) || number > INT32_MAX ||
        !take_real(&text, &sample.utilisation_percent) || !slice_skip_past(&text, "%") ||
        !find_clock(line, &sample.clock_ns)) {
        problems_add(reader->problems, PROBLEM_BAD_RECORD, reader->file, reader->offset, 1,
                     "a GPU sample lacks its figure, or the date and time that begin its line");
        return;
    }
    double used_mb = 0;
    if (slice_skip_past(&text, "Used Memory") && take_real(&text, &used_mb) &&
        slice_skip_past(&text, "MB")) {
        sample.used_mb = used_mb;
    }
    sample.gpu = (int32_t)number;
    sample.worker = names_intern(&reader->log->names, worker.at, slice_length(worker));
    VECTOR_PUSH(&reader->log->samples, sample);
}

static bool found_any(const struct mark_log *log)
{
    return log->marks.count > 0 || log->samples.count > 0;
}

static bool read_line(void *context, struct slice line, int64_t offset)
{
    struct log_reader *reader = context;
    reader->offset = offset;
    read_marks(reader, line);
    read_sample(reader, line);
    if (reader->search_bytes == 0) {
        return true;
    }
    int64_t clock_ns = 0;
    reader->saw_clock = reader->saw_clock || find_clock(line, &clock_ns);
    return !found_any(reader->log) && offset < reader->search_bytes;
}

bool mark_log_read(struct mark_log *log, struct source *source, struct problems *problems,
                   struct error *error)
{
    struct log_reader reader = {.log = log, .problems = problems, .file = source_name(source)};
    return log_lines_read(source, read_line, &reader, problems, error);
}

/* Takes the source, which may be NULL. */
static bool search(struct log_reader *reader, struct source *source, int64_t search_bytes)
{
    struct error ignored;
    reader->search_bytes = search_bytes;
    if (source != NULL) {
        log_lines_read(source, read_line, reader, reader->problems, &ignored);
        source_close(source);
    }
    return found_any(reader->log);
}

/* A job can log for hours before its first mark, so a long log is searched past the head.
 * A pipe cannot be read twice; it is taken on trust, and reading it tells. */
static bool search_further(const struct file_head *head, struct log_reader *reader)
{
    if (!log_goes_on(head, reader->saw_clock)) {
        return false;
    }
    if (head->locator == NULL || strcmp(head->path, "-") == 0) {
        return true;
    }
    const bool areal = strstr(head->bytes, " benchmark ") != NULL ||
                       strstr(head->bytes, "realhf") != NULL ||
                       strstr(head->bytes, "model_worker") != NULL;
    struct error ignored;
    return search(reader, source_open_locator(head->locator, NULL, &ignored),
                  areal ? INT64_MAX : MOST_SEARCHED_BYTES);
}

bool mark_log_sniff(const struct file_head *head)
{
    if (log_is_quoted(head)) {
        return false;
    }
    struct mark_log log = {0};
    struct problems problems = {0};
    struct log_reader reader = {.log = &log, .problems = &problems};
    struct error ignored;
    const bool found =
        search(&reader, source_open_memory(head->path, head->bytes, head->length, &ignored),
               INT64_MAX) ||
        search_further(head, &reader);
    problems_free(&problems);
    mark_log_free(&log);
    return found;
}

void mark_log_free(struct mark_log *log)
{
    names_free(&log->names);
    VECTOR_FREE(&log->marks);
    VECTOR_FREE(&log->samples);
}
