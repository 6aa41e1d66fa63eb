#include "formats/logs/mark_log.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <string.h>
#include <time.h>

#define READ_BYTES 65536
#define MOST_FIELD_BYTES 1024
#define MOST_PREFIX_BYTES 200
#define ZONE_STEP_NS (NS_PER_S * 15 * 60)
/* How far a text that shows no sign of being AReaL's is searched for a first mark. */
#define MOST_SEARCHED_BYTES (INT64_C(8) << 20)

struct slice {
    const char *at;
    const char *end;
};

struct log_reader {
    struct mark_log *log;
    struct problems *problems;
    const char *file;
    struct buffer plain; /* the current line without its colour codes */
    int64_t offset;      /* of the current line */
    bool saw_clock;
    bool wants_clock;
};

static size_t length_of(struct slice slice)
{
    return (size_t)(slice.end - slice.at);
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static void skip_blanks(struct slice *text)
{
    while (text->at < text->end && (*text->at == ' ' || *text->at == '\t')) {
        text->at++;
    }
}

/* Steps past the next `words`. */
static bool skip_past(struct slice *text, const char *words)
{
    const char *found = memmem(text->at, length_of(*text), words, strlen(words));
    if (found != NULL) {
        text->at = found + strlen(words);
    }
    return found != NULL;
}

/* Reads what stands between two `fence`s, the first of which comes next. */
static bool take_fenced(struct slice *text, char fence, struct slice *inside)
{
    skip_blanks(text);
    if (text->at == text->end || *text->at != fence) {
        return false;
    }
    const size_t left = length_of(*text) - 1;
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
    while (text->at < text->end && (is_digit(*text->at) || *text->at == '.')) {
        text->at++;
    }
    return (struct slice){start, text->at};
}

static bool take_real(struct slice *text, double *value)
{
    const struct slice number = take_number(text);
    int64_t thousandths = 0;
    if (!quantity_parse_decimal(number.at, length_of(number), 3, &thousandths)) {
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
        if (text->at == text->end || !is_digit(*text->at)) {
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
    for (int64_t unit = NS_PER_S / 10; text.at < text.end && is_digit(*text.at); unit /= 10) {
        *clock_ns += unit * (*text.at++ - '0');
    }
    return true;
}

/* Launchers put their own words in front of the logger's, so the clock may not come first. */
static bool find_clock(struct slice line, int64_t *clock_ns)
{
    for (const char *at = line.at; at < line.end && at - line.at < MOST_PREFIX_BYTES; at++) {
        if (is_digit(*at) && (at == line.at || !is_digit(at[-1])) &&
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
        quantity_parse_integer(digits.at, length_of(digits), &step) && step >= 0) {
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
            !quantity_parse_decimal(digits.at, length_of(digits), 0, &mark.time_ns) ||
            mark.time_ns < 0 || mark.time_ns > TIME_LIMIT_NS) {
            problems_add(reader->problems, PROBLEM_BAD_RECORD, reader->file, reader->offset, 1,
                         "the mark %.*s has no time in nanoseconds between two $",
                         (int)length_of(name), name.at);
            continue;
        }
        struct mark_log *log = reader->log;
        mark.name = names_intern(&log->names, name.at, length_of(name));
        mark.identifier = names_intern(&log->names, identifier.at, length_of(identifier));
        mark.step = find_step(text);
        VECTOR_PUSH(&log->marks, mark);
        learn_zone(log, line, mark.time_ns);
        star = text.at;
    }
}

static void read_sample(struct log_reader *reader, struct slice line)
{
    struct slice text = line;
    if (!skip_past(&text, "Worker Index")) {
        return;
    }
    const struct slice worker = take_number(&text);
    if (length_of(worker) == 0 || !skip_past(&text, "GPU")) {
        return;
    }
    const struct slice gpu = take_number(&text);
    if (!skip_past(&text, "Compute Utilization")) {
        return;
    }
    struct gpu_sample sample = {.used_mb = -1};
    int64_t number = 0;
    if (!quantity_parse_integer(gpu.at, length_of(gpu), &number) || number > INT32_MAX ||
        !take_real(&text, &sample.utilisation_percent) || !skip_past(&text, "%") ||
        !find_clock(line, &sample.clock_ns)) {
        problems_add(reader->problems, PROBLEM_BAD_RECORD, reader->file, reader->offset, 1,
                     "a GPU sample lacks its figure, or the date and time that begin its line");
        return;
    }
    double used_mb = 0;
    if (skip_past(&text, "Used Memory") && take_real(&text, &used_mb) && skip_past(&text, "MB")) {
        sample.used_mb = used_mb;
    }
    sample.gpu = (int32_t)number;
    sample.worker = names_intern(&reader->log->names, worker.at, length_of(worker));
    VECTOR_PUSH(&reader->log->samples, sample);
}

static struct slice without_colours(struct slice line, struct buffer *plain)
{
    if (memchr(line.at, '\033', length_of(line)) == NULL) {
        return line;
    }
    buffer_cut(plain, 0);
    for (const char *at = line.at; at < line.end;) {
        if (at[0] != '\033' || at + 1 == line.end || at[1] != '[') {
            buffer_add_char(plain, *at++);
            continue;
        }
        for (at += 2; at < line.end && (is_digit(*at) || *at == ';' || *at == ':');) {
            at++;
        }
        at += at < line.end;
    }
    return (struct slice){buffer_text(plain), buffer_text(plain) + plain->length};
}

static void read_line(struct log_reader *reader, struct slice raw)
{
    const struct slice line = without_colours(raw, &reader->plain);
    read_marks(reader, line);
    read_sample(reader, line);
    int64_t clock_ns = 0;
    if (reader->wants_clock && !reader->saw_clock && find_clock(line, &clock_ns)) {
        reader->saw_clock = true;
    }
    reader->offset += (int64_t)length_of(raw) + 1;
}

/* Reads the whole lines of `text`, whose first `known` bytes end none, and returns their length. */
static size_t read_lines(struct log_reader *reader, struct slice text, size_t known)
{
    const char *start = text.at;
    const char *next = text.at + known;
    const char ending = memchr(next, '\n', (size_t)(text.end - next)) != NULL ? '\n' : '\r';
    while ((next = memchr(next, ending, (size_t)(text.end - next))) != NULL) {
        for (const char *back; (back = memchr(start, '\r', (size_t)(next - start))) != NULL;) {
            read_line(reader, (struct slice){start, back});
            start = back + 1;
        }
        read_line(reader, (struct slice){start, next});
        start = ++next;
    }
    return (size_t)(start - text.at);
}

static bool found_any(const struct mark_log *log)
{
    return log->marks.count > 0 || log->samples.count > 0;
}

/* Reads to the end, or if `search_bytes` is not negative, that far or to the first find. */
static bool read_source(struct log_reader *reader, struct source *source, int64_t search_bytes,
                        struct error *error)
{
    VECTOR(char) held = {0};
    bool readable = true;
    for (size_t added = READ_BYTES; added == READ_BYTES;) {
        VECTOR_RESERVE(&held, held.count + READ_BYTES);
        readable = source_read(source, held.at + held.count, READ_BYTES, &added, error);
        if (!readable) {
            break;
        }
        const struct slice text = {held.at, held.at + held.count + added};
        const size_t used = read_lines(reader, text, held.count);
        held.count += added - used;
        if (used > 0) {
            memmove(held.at, held.at + used, held.count);
        }
        if (held.count > MARK_LOG_MOST_LINE_BYTES) {
            problems_add(reader->problems, PROBLEM_OVER_LIMIT, reader->file, reader->offset, 1,
                         "a line is over %s long, so a mark in it may be missed",
                         quantity_size(MARK_LOG_MOST_LINE_BYTES).text);
        }
        if (held.count > MARK_LOG_MOST_LINE_BYTES || added < READ_BYTES) {
            read_line(reader, (struct slice){held.at, held.at + held.count});
            reader->offset--; /* no line end was read */
            held.count = 0;
        }
        if (search_bytes >= 0 && (found_any(reader->log) || reader->offset > search_bytes)) {
            break;
        }
    }
    VECTOR_FREE(&held);
    return readable;
}

bool mark_log_read(struct mark_log *log, struct source *source, struct problems *problems,
                   struct error *error)
{
    struct log_reader reader = {.log = log, .problems = problems, .file = source_name(source)};
    const bool readable = read_source(&reader, source, -1, error);
    if (readable && source_damage(source) != NULL) {
        problems_add(problems, PROBLEM_TRUNCATED_FILE, reader.file, reader.offset, 1, "%s",
                     source_damage(source));
    }
    buffer_free(&reader.plain);
    return readable;
}

static bool ends_with_any(const char *path, const char *const *endings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_ends_with(path, endings[i])) {
            return true;
        }
    }
    return false;
}

/* A job can log for hours before its first mark, so a long log is searched past the head.
 * A pipe cannot be read twice; it is taken on trust, and reading it tells. */
static bool search_further(const struct file_head *head, struct log_reader *reader)
{
    static const char *const logs[] = {".log", ".out", ".err", ".txt", ".log.gz", "-"};
    if (head->length < SOURCE_PEEK_BYTES || memchr(head->bytes, 0, head->length) != NULL ||
        (!reader->saw_clock && !ends_with_any(head->path, logs, COUNT_OF(logs)))) {
        return false;
    }
    if (head->locator == NULL || strcmp(head->path, "-") == 0) {
        return true;
    }
    const bool areal = strstr(head->bytes, " benchmark ") != NULL ||
                       strstr(head->bytes, "realhf") != NULL ||
                       strstr(head->bytes, "model_worker") != NULL;
    struct error ignored;
    struct source *source = source_open_locator(head->locator, NULL, &ignored);
    if (source != NULL) {
        read_source(reader, source, areal ? INT64_MAX : MOST_SEARCHED_BYTES, &ignored);
        source_close(source);
    }
    return found_any(reader->log);
}

bool mark_log_sniff(const struct file_head *head)
{
    /* Documents and programs quote marks without being logs. */
    static const char *const quoting[] = {".md", ".rst", ".html", ".py", ".ipynb", "README"};
    if (ends_with_any(head->path, quoting, COUNT_OF(quoting))) {
        return false;
    }
    struct mark_log log = {0};
    struct problems problems = {0};
    struct log_reader reader = {.log = &log, .problems = &problems, .wants_clock = true};
    const struct slice text = {head->bytes, head->bytes + head->length};
    read_line(&reader, (struct slice){text.at + read_lines(&reader, text, 0), text.end});
    const bool found = found_any(&log) || search_further(head, &reader);
    buffer_free(&reader.plain);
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
