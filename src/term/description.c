#include "term/description.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Last, because term.h makes macros of words such as `lines` and `columns`. */
#include <curses.h>
#include <term.h>

#define BUILT_IN_NAME "rankline-ansi"
#define TERMINFO_MAGIC 0432
#define TERMINFO_ABSENT 0xffff

struct capability {
    const char *name;
    const char *text;
};

/* What every terminal since the VT220 understands, or ignores. */
static const struct capability capabilities[] = {
    {"cr", "\r"},
    {"clear", "\033[H\033[2J"},
    {"el", "\033[K"},
    {"ed", "\033[J"},
    {"cup", "\033[%i%p1%d;%p2%dH"},
    {"cub1", "\b"},
    {"cuf", "\033[%p1%dC"},
    {"civis", "\033[?25l"},
    {"cnorm", "\033[?25h"},
    {"smcup", "\033[?1049h"},
    {"rmcup", "\033[?1049l"},
    {"smam", "\033[?7h"},
    {"rmam", "\033[?7l"},
    {"sgr0", "\033[m"},
    {"bold", "\033[1m"},
    {"dim", "\033[2m"},
    {"smul", "\033[4m"},
    {"rev", "\033[7m"},
    {"op", "\033[39;49m"},
    {"setaf", "\033[%?%p1%{8}%<%t3%p1%d%e38;5;%p1%d%;m"},
    {"setab", "\033[%?%p1%{8}%<%t4%p1%d%e48;5;%p1%d%;m"},
    {"kmous", "\033[M"},
};

static size_t count_names(const char *const *names)
{
    size_t count = 0;
    while (names[count] != NULL) {
        count++;
    }
    return count;
}

static void add_short(struct buffer *out, size_t value)
{
    buffer_add_char(out, (char)(value & 0xff));
    buffer_add_char(out, (char)(value >> 8));
}

static void add_strings(struct buffer *offsets, struct buffer *table)
{
    for (const char *const *name = strnames; *name != NULL; name++) {
        size_t offset = TERMINFO_ABSENT;
        for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
            if (strcmp(*name, capabilities[i].name) == 0) {
                offset = table->length;
                buffer_add(table, capabilities[i].text, strlen(capabilities[i].text) + 1);
            }
        }
        add_short(offsets, offset);
    }
}

/* The compiled form that term(5) describes. */
static void compile_built_in(struct buffer *out, size_t colours)
{
    struct buffer offsets = {0};
    struct buffer table = {0};
    add_strings(&offsets, &table);
    const size_t header[] = {TERMINFO_MAGIC,        sizeof BUILT_IN_NAME,  count_names(boolnames),
                             count_names(numnames), count_names(strnames), table.length};
    for (size_t i = 0; i < COUNT_OF(header); i++) {
        add_short(out, header[i]);
    }
    buffer_add(out, BUILT_IN_NAME, sizeof BUILT_IN_NAME);
    for (const char *const *name = boolnames; *name != NULL; name++) {
        buffer_add_char(out, (char)(strcmp(*name, "am") == 0 || strcmp(*name, "xenl") == 0));
    }
    buffer_add(out, "", out->length % 2);
    for (const char *const *name = numnames; *name != NULL; name++) {
        const size_t value = strcmp(*name, "colors") == 0  ? colours
                             : strcmp(*name, "pairs") == 0 ? colours * colours / 2 - 1
                                                           : 0;
        add_short(out, colours > 0 && value > 0 ? value : TERMINFO_ABSENT);
    }
    buffer_add(out, offsets.bytes, offsets.length);
    buffer_add(out, table.bytes, table.length);
    buffer_free(&offsets);
    buffer_free(&table);
}

/* Curses takes a whole description from $TERMINFO, in place of the name of a folder. */
static void offer_built_in(const char *wanted)
{
    const size_t colours = text_starts_with(wanted, "vt") ? 0
                           : strcmp(wanted, "linux") == 0 ? 16
                                                          : 256;
    struct buffer compiled = {0};
    struct buffer text = {0};
    compile_built_in(&compiled, colours);
    buffer_add_text(&text, "hex:");
    for (size_t i = 0; i < compiled.length; i++) {
        buffer_format(&text, "%02x", (unsigned char)compiled.bytes[i]);
    }
    setenv("TERMINFO", buffer_text(&text), 1);
    buffer_free(&compiled);
    buffer_free(&text);
}

static bool try_name(const char *name, struct description *description)
{
    int status = 0;
    if (name[0] == '\0' || setupterm(name, STDOUT_FILENO, &status) != OK) {
        return false;
    }
    const bool usable = cursor_address != NULL;
    if (usable) {
        description->name = name;
        description->depth = max_colors >= 256 ? COLOURS_256
                             : max_colors >= 8 ? COLOURS_8
                                               : COLOURS_NONE;
    }
    del_curterm(cur_term);
    return usable;
}

struct description description_choose(void)
{
    const char *wanted = getenv("TERM");
    wanted = wanted != NULL ? wanted : "";
    struct description description = {0};
    if (try_name(wanted, &description)) {
        return description;
    }
    description.substitute = true;
    const bool multiplexer = text_starts_with(wanted, "tmux") || text_starts_with(wanted, "screen");
    const char *relative = multiplexer                      ? "screen-256color"
                           : text_starts_with(wanted, "vt") ? "vt100"
                                                            : "xterm-256color";
    if (!try_name(relative, &description)) {
        offer_built_in(wanted);
        try_name(BUILT_IN_NAME, &description);
    }
    return description;
}
