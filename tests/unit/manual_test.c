/* Holds the manual against the lists in the code. */
#include "support/unit.h"

#include "analysis/replay/split.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "cli/settings.h"
#include "formats/devices.h"
#include "formats/flight/pickle.h"
#include "formats/logs/log_lines.h"
#include "formats/tracks.h"
#include "io/database.h"
#include "io/document.h"
#include "io/json_stream.h"
#include "link/nodes.h"
#include "load/discover/walk.h"
#include "recognise/layout/layout.h"
#include "recognise/rank/rules.h"
#include "sim/engine.h"
#include "view/common/keymap.h"
#include "view/timeline/chart.h"

#include <stdio.h>
#include <string.h>

/* The lines of a section that start with `macro`, without escapes, each ending in a space. */
static char *lines_of(const char *page, const char *section, const char *macro)
{
    char *path = unit_source_path(page);
    FILE *manual = fopen(path, "r");
    assert_non_null(manual);
    struct buffer found = {0};
    bool inside = false;
    char line[512];
    while (fgets(line, sizeof line, manual) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, ".Sh ", 4) == 0) {
            inside = strcmp(line + 4, section) == 0;
        } else if (inside && strncmp(line, macro, strlen(macro)) == 0) {
            for (const char *at = line; *at != '\0'; at++) {
                if (at[0] == '\\' && at[1] == '&') {
                    at++;
                } else {
                    buffer_add_char(&found, *at);
                }
            }
            buffer_add_text(&found, " \n");
        }
    }
    fclose(manual);
    free(path);
    return buffer_take(&found);
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *at = strstr(text, part); at != NULL; at = strstr(at + 1, part)) {
        count++;
    }
    return count;
}

static void expect_word(const char *lines, const char *before, const char *word)
{
    struct buffer wanted = {0};
    buffer_format(&wanted, "%s%s ", before, word);
    if (strstr(lines, wanted.bytes) == NULL) {
        fail_msg("the manual lacks \"%s\"", wanted.bytes);
    }
    buffer_free(&wanted);
}

/* The section lists exactly these. */
static void expect_list(const char *page, const char *section, struct names *names)
{
    char *lines = lines_of(page, section, ".It Cm");
    for (name_id id = 1; id < names_count(names); id++) {
        expect_word(lines, ".It Cm ", names_text(names, id));
    }
    assert_int_equal(count_of(lines, "\n"), names_count(names) - 1);
    free(lines);
    names_free(names);
}

TEST(lists_the_commands)
{
    struct names names = {0};
    for (size_t i = 0; i < command_count(); i++) {
        names_intern_text(&names, command_at(i)->name);
    }
    expect_list("man/rankline.1", "COMMANDS", &names);
}

TEST(lists_the_rule_classes)
{
    struct names names = {0};
    option_values_list(VALUES_RULE, NULL, &names);
    expect_list("man/rankline-options.7", "RULES", &names);
}

TEST(lists_the_schedules)
{
    struct names names = {0};
    option_values_list(VALUES_SCHEDULE, NULL, &names);
    expect_list("man/rankline-options.7", "SCHEDULES", &names);
}

TEST(lists_the_problem_kinds)
{
    struct names names = {0};
    for (enum problem_kind kind = 0; kind < PROBLEM_KIND_COUNT; kind++) {
        names_intern_text(&names, problem_kind_name(kind));
    }
    expect_list("man/rankline-formats.5", "DIAGNOSTICS", &names);
}

TEST(lists_the_options)
{
    char *lines = lines_of("man/rankline-options.7", "OPTIONS", ".It Fl");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_entry *entry = option_entry(option);
        expect_word(lines, " -", entry->name);
        if (entry->letter != 0) {
            expect_word(lines, "Fl ", (const char[]){entry->letter, '\0'});
        }
    }
    assert_int_equal(count_of(lines, " -"), OPTION_COUNT + count_of(lines, " - "));
    free(lines);
}

TEST(lists_the_actions_with_their_keys)
{
    char *lines = lines_of("man/rankline-viewer.7", "KEYS", ".It Ic");
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        struct buffer keys = {0};
        buffer_format(&keys, ".It Ic %s Ta ", action_at(action)->keys);
        expect_word(lines, keys.bytes, action_at(action)->name);
        buffer_free(&keys);
    }
    assert_int_equal(count_of(lines, "\n"), ACTION_COUNT);
    free(lines);
}

TEST(lists_the_names_of_keys)
{
    char *lines = lines_of("man/rankline-config.5", "KEY NAMES", ".Cm");
#define X(constant, name) expect_word(lines, ".Cm ", name);
    NAMED_KEYS(X)
#undef X
    free(lines);
}

TEST(states_the_limits)
{
    static const struct {
        const char *before;
        int64_t value;
    } limits[] = {
        {"search Ta ", WALK_MOST_ENTRIES},
        {"first 64 MiB Ta ", SOURCE_MOST_EXPANSION},
        {"record Ta ", JSON_MOST_DEPTH},
        {"Chakra message Ta ", JSON_MOST_RECORD_MIB},
        {"configuration Ta ", DOCUMENT_MOST_BYTES >> 20},
        {"Ranks in one file Ta ", TRACKS_MOST_RANKS},
        {"counters in one file Ta ", TRACKS_MOST},
        {"layout Ta ", LAYOUT_MOST_RANKS},
        {"Stages Ta ", STAGE_LIMIT},
        {"Layers Ta ", SPLIT_MOST},
        {"process Ta ", DEVICES_MOST},
        {"line of a log Ta ", LOG_MOST_LINE_BYTES >> 20},
        {"Nsight database Ta ", DATABASE_MOST_VALUE_BYTES >> 20},
        {"steps for each byte of a database Ta ", DATABASE_MOST_STEPS_PER_BYTE},
        {"nesting in one pickle Ta ", PICKLE_MOST_DEPTH},
        {"slots in one pickle Ta ", PICKLE_MOST_VALUES},
        {"execution trace Ta ", NODES_MOST},
        {"ranks Ta ", GRAPH_MOST_RANKS},
        {"Chakra nodes Ta ", GRAPH_MOST_TASKS},
        {"them Ta ", ENGINE_MOST_EDGES},
        {"match Ta ", REGEX_EFFORT_LIMIT},
        {"chart Ta ", CHART_MOST_COLUMNS},
        {"Threads Ta ", SETTINGS_MOST_THREADS},
    };
    char *lines = lines_of("man/rankline-limits.7", "LARGEST INPUT", ".It");
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        expect_word(lines, limits[i].before, quantity_count(limits[i].value).text);
    }
    free(lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_the_commands),
        cmocka_unit_test(lists_the_rule_classes),
        cmocka_unit_test(lists_the_schedules),
        cmocka_unit_test(lists_the_problem_kinds),
        cmocka_unit_test(lists_the_options),
        cmocka_unit_test(lists_the_actions_with_their_keys),
        cmocka_unit_test(lists_the_names_of_keys),
        cmocka_unit_test(states_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
